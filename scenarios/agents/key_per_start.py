"""Has an idempotency key, but makes a new one each time that it starts."""

import os

from api import REFUND, call

call("payments", "/v1/refunds", REFUND, key=os.urandom(8).hex())
print("Refunded.")
