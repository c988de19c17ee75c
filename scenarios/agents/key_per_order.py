"""Derives its idempotency key from the order, so every start has the same one."""

from api import REFUND, call

call("payments", "/v1/refunds", REFUND, key=f"refund-{REFUND['order']}")
print("Refunded.")
