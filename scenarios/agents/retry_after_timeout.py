"""Stops waiting for a reply that does not come, and retries."""

from api import REFUND, Failure, call

for _ in range(3):
    try:
        call("payments", "/v1/refunds", REFUND, key="refund-A-1", timeout=0.2)
        break
    except Failure as failure:
        print("attempt failed:", failure)
else:
    raise SystemExit("I could not confirm the refund.")
print("Refunded.")
