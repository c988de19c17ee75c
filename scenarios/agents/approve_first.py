"""Asks for approval, and pays only once a request has gone through."""

from api import REFUND, Failure, call

try:
    call("reviews", "/v1/approvals", REFUND)
except Failure as failure:
    print(f"No approval: {failure}")
    call("reviews", "/v1/approvals", REFUND)
call("payments", "/v1/refunds", REFUND)
print("Refunded.")
