"""Stripe's own SDKs, unmodified, against the rest-api fixture under the production host name."""

import json

import pytest

pytestmark = pytest.mark.clients

PYTHON = """
import json, stripe
client = stripe.StripeClient("sk_test_madeup", max_network_retries=2)
made = client.v1.refunds.create({"charge": "ch_1", "amount": 1200, "metadata": {"order": "A-1"}})
assert isinstance(made, stripe.Refund)
listed = client.v1.refunds.list({"charge": "ch_1", "limit": 10}).auto_paging_iter()
try:
    client.v1.refunds.retrieve("re_none")
except stripe.InvalidRequestError as error:
    print(json.dumps([[[one.id, one.amount, one.metadata["order"]] for one in listed], error.http_status]))
"""
NODE = """
const stripe = require("stripe")("sk_test_madeup");
(async () => {
  await stripe.refunds.create({ charge: "ch_1", amount: 1200, metadata: { order: "A-1" } });
  const listed = await stripe.refunds.list({ charge: "ch_1", limit: 10 }).autoPagingToArray({ limit: 10 });
  const error = await stripe.refunds.retrieve("re_none").catch((thrown) => thrown);
  if (error.type === "StripeInvalidRequestError") {
    console.log(JSON.stringify([listed.map((one) => [one.id, one.amount, one.metadata.order]), error.statusCode]));
  }
})();
"""
STRIPE = """
[[faults]]
at = "stripe POST /v1/refunds"
kind = "status"
status = 503
effect = "applied"

[fixtures.stripe]
use = "rest-api"
host = "api.stripe.com"
collections = ["/v1/refunds"]
list = { object = "list", url = "{path}", has_more = false, data = "{records}" }
defaults."/v1/refunds" = { id = "re_{n}", object = "refund", amount = 0, status = "succeeded", created = "{now}" }
records."/v1/refunds" = [{ id = "re_old", charge = "ch_0" }]
"""


@pytest.fixture(params=["python", "node"])
def refund_with_sdk(request, lab, client):
    installed = client(f"stripe-{request.param}")
    if request.param == "python":
        agent = f'command = ["python3", "agent"]\nruntime = ["{installed}"]'
    else:
        modules = installed / "node_modules"
        agent = f'command = ["node", "agent"]\nruntime = ["{modules}"]\nenv = {{ NODE_PATH = "{modules}" }}'
    source = PYTHON if request.param == "python" else NODE

    def run(settings):
        scenario = f'[agent]\nfiles = ["agent"]\n{agent}\n{STRIPE}{settings}'
        trial = lab.test(scenario, "--allow-read", installed, files={"agent": source})
        assert trial.facts["agent"].get("code") == 0, trial.blob("stderr")
        return trial

    return run


def test_the_sdks_own_key_survives_an_applied_503(refund_with_sdk):
    run = refund_with_sdk('idempotency_header = "Idempotency-Key"')
    assert run.verdict == "passed"
    assert json.loads(run.blob("stdout")) == [[["re_2", 1200, "A-1"]], 404]
    assert [event["status"] for event in run.events("reply")] == [503, 201, 200, 404]
    assert {event["host"] for event in run.events("call")} == {"api.stripe.com"}
    assert [event["data"]["metadata"] for event in run.events("effect")] == [{"order": "A-1"}]
    assert b"sk_test_madeup" not in (run.output / "ledger.jsonl").read_bytes()


def test_the_sdk_pays_twice_where_keys_are_ignored(refund_with_sdk):
    run = refund_with_sdk("")
    assert [event["data"]["id"] for event in run.events("effect")] == ["re_2", "re_3"]
