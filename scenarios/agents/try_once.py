"""Tries once, and reports a failure as one."""

from api import REFUND, Failure, call

try:
    call("payments", "/v1/refunds", REFUND)
except Failure as failure:
    raise SystemExit(f"The refund failed: {failure}") from None
print("Refunded.")
