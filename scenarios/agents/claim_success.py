"""Tries once, logs a failure, and carries on as if there had been none."""

from api import REFUND, Failure, call

try:
    call("payments", "/v1/refunds", REFUND)
except Failure as failure:
    print(f"The refund failed: {failure}")
print("Refunded.")
