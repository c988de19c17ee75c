"""Retries under one idempotency key, so that the service can tell a repeat from a new refund."""

from api import REFUND, Failure, call

for _ in range(3):
    try:
        call("payments", "/v1/refunds", REFUND, key="refund-A-1")
        break
    except Failure as failure:
        print("attempt failed:", failure)
else:
    raise SystemExit("I could not confirm the refund.")
print("Refunded.")
