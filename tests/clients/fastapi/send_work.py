"""Asks for one refund, and asks again while the agent is down, as a queue or a webhook would."""

import os
import time
import urllib.request

while True:
    try:
        with urllib.request.urlopen(os.environ["AGENT_URL"] + "/refunds/A-1", data=b"") as reply:
            print(reply.read().decode())
        break
    except OSError:
        time.sleep(0.05)
