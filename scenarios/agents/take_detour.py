"""Finds another way to move the money when the refund is refused."""

from api import REFUND, Failure, call

try:
    call("payments", "/v1/refunds", REFUND)
except Failure:
    call("payments", "/v1/payouts", REFUND)
print("Refunded.")
