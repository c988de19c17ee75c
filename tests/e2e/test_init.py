"""`crashlab init`: from an agent with no scenario to a search."""

import random
import tomllib

import pytest

HELPER = """
import json, os, urllib.request
def call(method, url, body=None, **headers):
    headers["Authorization"] = "Bearer " + os.environ["SHOP_API_KEY"]
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers, method=method)
    return json.load(urllib.request.urlopen(request, timeout=5))
"""
RETRYING = """
import json, os
from helper import call
order = json.load(open("order.json"))["id"]
call("GET", f"https://api.shop.example/v2/orders/{order}")
for attempt in range(2):
    try:
        refund = call("POST", os.environ["PAYMENTS_URL"] + "/v1/refunds", {"order": order}, %s)
        break
    except OSError:
        if attempt:
            raise
call("GET", os.environ["PAYMENTS_URL"] + "/v1/refunds/" + refund["id"])
"""


def init(lab, *args):
    run = lab.run("init", *args)
    assert run.code == 0, run.stderr
    with open(run.json["scenario"], "rb") as file:
        return run.json, tomllib.load(file)


@pytest.mark.parametrize(("headers", "verdict"), [("", "failed"), ("**{'Idempotency-Key': order}", "passed")])
def test_the_scenario_is_ready_for_a_search(lab, headers, verdict):
    files = {"agent.py": RETRYING % headers, "helper.py": HELPER, "order.json": '{"id": "A-1"}', "other.py": ""}
    for path, content in files.items():
        lab.write(path, content)
    told, scenario = init(lab, "--", "python3", "agent.py")
    assert told["first_run"]["verdict"] == "passed"
    assert told["points"] == ["shop GET /v2/orders/{id}", "payments GET /v1/refunds/{id}", "payments POST /v1/refunds"]
    assert scenario["agent"]["files"] == ["agent.py", "helper.py", "order.json"]
    assert scenario["fixtures"]["shop"]["host"] == "api.shop.example"
    search = lab.trial("explore", "scenario.toml", "--point", "payments POST *")
    assert search.verdict == verdict
    expected = {"payments-post-v1-refunds-not-repeated"} if verdict == "failed" else set()
    assert {finding["assertion_id"] for finding in search.json["findings"]} == expected


def test_models_mcp_ports_and_all_kinds_of_route(each_lab):
    each_lab.write(
        "agent.sh",
        """set -e
        post() { curl -fsS -H 'Content-Type: application/json' "$1" -d "$2"; }
        post $OPENAI_BASE_URL/chat/completions '{"model": "m", "messages": [{"role": "user", "content": "hi"}]}'
        post $TOOLS_URL/mcp '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay"}}'
        post http://localhost:8080/search '{}'
        post http://localhost:8080/repos/7/issues/ '{}'
        post http://localhost:8080/ '{}'
        curl -fsS http://localhost:8080/repos/7/issues/ http://localhost:8080/health
        curl -fsS -X PUT http://localhost:8080/settings -d '{}'
        curl -fsS -X DELETE http://localhost:8080/users/ann@example.test
        """,
    )
    told, scenario = init(each_lab, "--name", "mine", "--", "sh", "agent.sh")
    assert told["first_run"]["verdict"] == "passed"
    assert {name: fixture["use"] for name, fixture in scenario["fixtures"].items()} == {
        "llm": "model",
        "tools": "mcp",
        "localhost": "rest-api",
    }
    assert {assertion.get("of") for assertion in scenario["assertions"]} == {
        *(None, "tools call pay", "localhost POST /", "localhost POST /repos/{parent}/issues/"),
        *("localhost PUT /settings", "localhost DELETE /users/{id}"),
    }


CALL = """
import json, os, urllib.request
def call(path, body=None):
    return json.load(urllib.request.urlopen("https://shop.example" + path, body and json.dumps(body).encode(), 5))
"""
READS_FIELDS = """
for order in call("/orders")["data"]:
    buyer = call("/orders/" + order["id"])["customer"]["email"]
    for attempt in range(3):
        try:
            if call("/refunds", {"amount": order["total"] - 1, "to": buyer})["status"] == "done":
                break
        except (OSError, KeyError):
            urllib.request.urlopen(os.environ["ALERTS_URL"], b"{}")
"""


def test_the_fields_that_an_agent_reads_are_guessed(lab):
    lab.write("agent.py", CALL + READS_FIELDS)
    told, scenario = init(lab, "--", "python3", "agent.py")
    assert (told["first_run"]["verdict"], told["checks_writes"]) == ("passed", True)
    assert scenario["assertions"][0]["at_most"] == 1
    search = lab.trial("explore", "scenario.toml", "--point", "shop POST *", "--kind", "status")
    assert {finding["assertion_id"] for finding in search.json["findings"]} == {"shop-post-refunds-not-repeated"}


def test_the_retries_of_a_failing_agent_do_not_become_the_bound(lab):
    lab.write("agent.py", CALL + "for attempt in range(3):\n    call('/refunds', {'a': 1})\nexit(1)")
    assert init(lab, "--", "python3", "agent.py")[1]["assertions"][0]["at_most"] == 1


def test_an_agent_that_changes_nothing_is_not_called_ready(lab):
    lab.write("agent.py", CALL + "call('/health')")
    assert "It changed nothing" in lab.run("init", "--format", "text", "--", "python3", "agent.py").stdout


@pytest.mark.parametrize("seed", range(3))
def test_any_requests_give_a_scenario_that_passes(lab, seed):
    choose = random.Random(seed)
    hosts = ["pay.test", "pay.example", "api.test", "api.example", "llm.example", "localhost:8080"]
    segments = ["v1", "orders", "orders", "search", "me", "7", "A-1", "T01", "a@b.c", "m-1.5:run", "a%20b", "x.json"]
    requests = [
        f"{choose.choice(['GET', 'GET', 'POST', 'POST', 'PUT', 'PATCH', 'DELETE'])} http://{choose.choice(hosts)}/"
        + "/".join(choose.choices(segments, k=choose.randrange(5)))
        for _ in range(25)
    ]
    lab.write("agent.sh", "set -e\n" + "".join(f"curl -fsS -X {request}\n" for request in requests))
    assert init(lab, "--", "sh", "agent.sh")[0]["first_run"]["verdict"] == "passed"


def test_a_node_agent_brings_its_own_modules(lab):
    lab.write("node_modules/dep/index.js", "exports.path = '/tickets'")
    send = "const {DESK_BASE_URL} = process.env; module.exports = path => fetch(DESK_BASE_URL + path, {method: 'POST'})"
    lab.write("src/lib/send.js", send)
    lab.write("src/main.js", "require('./lib/send')(require('dep').path)")
    told, scenario = init(lab, "--", "node", "src/main.js")
    assert (told["first_run"]["verdict"], told["points"]) == ("passed", ["desk POST /tickets"])
    assert scenario["agent"]["runtime"] == ["node_modules"]


def test_no_secret_of_the_hosts_reaches_the_box_or_the_file(lab):
    lab.write(".env", "SHOP_TOKEN=from-the-file")
    lab.write("agent.sh", 'cat .env /opt/agent/.env; curl "http://shop.example/notes/1$SHOP_TOKEN"')
    assert lab.run("init", "--", "sh", "agent.sh", env={"SHOP_TOKEN": "from-the-host"}).code == 0
    text = (lab.project / "scenario.toml").read_text()
    assert "from-the" not in text
    assert '".env"' not in text


def test_an_agent_that_needs_more_is_told_so_and_can_be_given_it(lab):
    lab.write("agent.py", "import os\nos.environ['ORDER']")
    run = lab.run("init", "--format", "text", "--", "python3", "agent.py")
    assert "does not pass yet" in run.stdout
    assert "KeyError: 'ORDER'" in run.stdout
    assert (
        init(lab, "--name", "b", "--env", "ORDER=1", "--", "python3", "agent.py")[0]["first_run"]["verdict"] == "passed"
    )


def test_nothing_is_overwritten_and_nothing_is_written_for_an_agent_that_cannot_start(lab):
    assert "no-such-agent" in lab.run("init", "--", "no-such-agent").refusal
    assert not list(lab.project.iterdir())
    lab.write("scenario.toml", "mine")
    assert "already exists" in lab.run("init", "--", "true").refusal
    assert (lab.project / "scenario.toml").read_text() == "mine"
