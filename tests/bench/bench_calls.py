"""The lab's memory over a trial of 100,000 calls. The agent is small, so the lab is the largest process."""

from measure import Result, peak_megabytes

CALLS = 100_000
AGENT = f"""
import http.client, json, sys, uuid
connection = http.client.HTTPConnection("payments.test")
for number in range({CALLS}):
    if sys.argv[1] == "mixed" and number % 2 == 0:
        connection.request("GET", f"/v1/refunds?order=A-{{number + 1}}")
    else:
        body = json.dumps({{"order": f"A-{{number}}", "amount": 1200}}).encode()
        headers = {{"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}}
        connection.request("POST", "/v1/refunds", body, headers)
    reply = connection.getresponse()
    reply.read()
    assert reply.status < 300
"""
SCENARIO = """
[agent]
command = ["python3", "agent.py", "{mode}"]
files = ["agent.py"]
[limits]
timeout = "300s"
[fixtures.payments]
use = "rest-api"
collections = ["/v1/refunds"]
idempotency_header = "Idempotency-Key"
[[assertions]]
use = "effects"
of = "payments POST /v1/refunds"
per = "order"
exactly = 1
"""


def run(program, scratch):
    (scratch / "agent.py").write_text(AGENT)
    for mode, label in [("mixed", "a filtered list before each keyed write"), ("writes", "all keyed writes")]:
        scenario = scratch / f"{mode}.toml"
        scenario.write_text(SCENARIO.format(mode=mode))
        peak = peak_megabytes([program, "test", scenario, "--output", scratch / mode])
        yield Result(f"peak memory over {CALLS:,} calls, {label}", peak, 150, " MB")
