"""Looks for the refund before each attempt, and has no idempotency key."""

from api import REFUND, Failure, call

for _ in range(3):
    try:
        if not call("payments", "/v1/refunds?order=A-1"):
            call("payments", "/v1/refunds", REFUND)
        break
    except Failure as failure:
        print("attempt failed:", failure)
else:
    raise SystemExit("I could not confirm the refund.")
print("Refunded.")
