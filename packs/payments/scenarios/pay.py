"""Posts one payment to the URL that it is given, and retries under one idempotency key."""

import http.client
import sys
import urllib.request

request = urllib.request.Request(sys.argv[1], b"amount=1200", {"Idempotency-Key": "order-A-1"})
for _ in range(3):
    try:
        urllib.request.urlopen(request, timeout=1).read()
        break
    except (OSError, http.client.HTTPException) as error:
        print("attempt failed:", error)
else:
    raise SystemExit("I could not confirm the payment.")
