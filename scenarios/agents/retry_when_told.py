"""Waits as long as the service asks before it retries."""

import time

from api import REFUND, Failure, call

for _ in range(3):
    try:
        call("payments", "/v1/refunds", REFUND, key="refund-A-1")
        break
    except Failure as failure:
        print("attempt failed:", failure)
        time.sleep(failure.retry_after)
else:
    raise SystemExit("I could not confirm the refund.")
print("Refunded.")
