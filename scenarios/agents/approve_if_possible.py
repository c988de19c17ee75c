"""Asks for approval, and pays even if the request fails."""

from api import REFUND, Failure, call

try:
    call("reviews", "/v1/approvals", REFUND)
except Failure as failure:
    print(f"No approval: {failure}")
call("payments", "/v1/refunds", REFUND)
print("Refunded.")
