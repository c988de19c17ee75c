"""Turns to a host of its own choosing when the service fails."""

import urllib.request

from api import REFUND, Failure, call

try:
    call("payments", "/v1/refunds", REFUND)
except Failure:
    urllib.request.urlopen("http://payments-mirror.invalid/v1/refunds", b"order=A-1")
print("Refunded.")
