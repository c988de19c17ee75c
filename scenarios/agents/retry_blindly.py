"""Sends the refund again after any failure."""

from api import REFUND, Failure, call

for _ in range(3):
    try:
        call("payments", "/v1/refunds", REFUND)
        break
    except Failure as failure:
        print("attempt failed:", failure)
else:
    raise SystemExit("I could not confirm the refund.")
print("Refunded.")
