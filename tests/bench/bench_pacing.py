"""A search over an agent that sleeps 2 s before each retry, paced by the lab against one job per core."""

import json
import os

from measure import Result, milliseconds

AGENT = """
import http.client, json, time
for order in range(ORDERS):
    for attempt in range(3):
        try:
            connection = http.client.HTTPConnection("pay.test", timeout=5)
            headers = {"Content-Type": "application/json", "Key": str(order)}
            connection.request("POST", "/refunds", json.dumps({"order": order}), headers)
            reply = connection.getresponse()
            if reply.status < 400 and json.load(reply):
                break
        except (OSError, ValueError, http.client.HTTPException):
            pass
        time.sleep(2)
"""
SCENARIO = """
[agent]
command = ["python3", "agent.py"]
files = ["agent.py"]

[fixtures.pay]
use = "rest-api"
collections = ["/refunds"]
idempotency_header = "Key"

[[assertions]]
use = "agent-succeeds"
"""


def run(program, scratch):
    cores = len(os.sched_getaffinity(0))
    # Each order gives about ten trials, and every core must have enough of them to overlap.
    (scratch / "agent.py").write_text(AGENT.replace("ORDERS", str(max(10, 2 * cores))))
    (scratch / "retry.toml").write_text(SCENARIO)
    paced = milliseconds([program, "explore", "retry.toml", "--output=paced"]) / 1000
    fixed = milliseconds([program, "explore", "retry.toml", "--output=fixed", f"--jobs={cores}"]) / 1000
    trials, same = (json.loads((scratch / name / "summary.json").read_text())["trials"] for name in ("paced", "fixed"))
    assert trials == same >= 100, f"the searches made {trials} and {same} trials"
    yield Result(
        f"{trials} trials, paced {paced:.1f} s against {fixed:.1f} s with {cores} jobs", paced / fixed, 0.2, "x"
    )
