"""The user's own MCP server behind the gateway."""

import json
from pathlib import Path

import pytest
from mcp_lab import ONCE, effects, fault, play, shown

OWN = """
[fixtures.shop]
use = "mcp"
command = ["python3", "server.py"]
files = ["server.py"]
tools.issue_refund.effect = true
"""
REFUND = 'call("issue_refund", order="A-1")'


@pytest.fixture(autouse=True)
def _server(lab):
    lab.write("server.py", (Path(__file__).parent / "servers/mcp_shop.py").read_text())


def holds(count):
    ask = json.dumps({"id": 1, "method": "tools/call", "params": {"name": "count", "arguments": {}}})
    command = json.dumps(["sh", "-c", f"echo '{ask}' | $SHOP_COMMAND"])
    check = f'field = "result.structuredContent.refunds"\nequals = {count}'
    return f'[[assertions]]\nid = "held"\nuse = "state"\nof = "shop"\ncommand = {command}\n{check}\n'


def test_only_a_marked_call_that_succeeds_is_an_effect(lab):
    agent = f"""
show(send({REFUND})[1])
show(send(call("issue_refund", order="unknown"))[1]["result"])
send({{"method": "notifications/cancelled"}})
show(Stdio().ask(call("count"))["result"])
"""
    run = play(lab, agent, OWN + ONCE + holds(1))
    result = {"structuredContent": {"refunds": 1}}
    assert shown(run) == [{"jsonrpc": "2.0", "id": 1, "result": result}, {"isError": True}, result]
    assert (run.verdict, effects(run)) == ("passed", [{"order": "A-1"}])
    assert b"a banner" in run.blob("service-shop")


def test_it_outlives_a_kill_and_calls_other_fixtures(lab):
    agent = f'server = Stdio()\nassert server.ask(message("initialize"))["result"]\nserver.ask({REFUND})'
    pay = '[fixtures.pay]\nuse = "rest-api"\ncollections = ["/refunds"]\n'
    run = play(lab, agent, "restarts = 1\n" + OWN + pay + fault("kill", "applied") + ONCE + holds(1))
    assert run.failed == {"once", "held"}
    assert [event["point"] for event in run.events("effect")] == ["pay POST /refunds", "shop call issue_refund"] * 2


@pytest.mark.parametrize(
    ("kind", "effect", "count"),
    [("tool-error", "applied", 1), ("rpc-error", "skipped", 0), ("reset", "twice", 2), ("reset", "last", 1)],
)
def test_faults_reach_it(lab, kind, effect, count):
    run = play(lab, f"Stdio().ask({REFUND})", OWN + fault(kind, effect) + holds(count))
    assert (run.verdict, len(effects(run))) == ("passed", count)


def test_its_questions_go_to_a_client_that_can_hear_them(lab):
    agent = """
show(send(call("ask"))[1]["result"]["structuredContent"]["error"]["code"])
server = Stdio()
question = server.ask(call("ask"))
answer = server.ask({"jsonrpc": "2.0", "id": question["id"], "result": {"roots": []}})
show([question["method"], answer["id"], answer["result"]["structuredContent"]["result"]])
"""
    assert shown(play(lab, agent, OWN)) == [-32601, ["roots/list", 2, {"roots": []}]]


@pytest.mark.parametrize(
    ("agent", "more", "cause"),
    [
        ('s = Stdio()\ns.write(call("issue_refund", order="ignored"))\ns.ask(call("count"))', "", "never answered"),
        ('send(call("issue_refund", order="later"))', "", "does not follow tasks"),
        ('send(message("tools/list"))', "tools.isue_refund.effect = true\n", "lists no such tool"),
        (f'send({REFUND})\nsend(call("count"))', "tools.cont.effect = true\n", "nothing shows"),
    ],
)
def test_effects_that_may_have_been_missed_are_no_pass(lab, agent, more, cause):
    run = play(lab, agent, OWN + more + '[limits]\ntimeout = "2s"\n' + ONCE.replace("exactly", "at_most"))
    assert run.verdict == "inconclusive"
    assert cause in run.facts["judgement"]["reason"]["message"]


@pytest.mark.parametrize(
    ("program", "cause"), [("python3", "asked to exit"), ("no-such-program", "no-such-program: No such file")]
)
def test_a_server_that_ends_is_an_error(lab, program, cause):
    run = play(lab, 'send(call("exit"))', OWN.replace("python3", program))
    assert run.verdict == "error"
    assert cause in run.facts["judgement"]["reason"]["message"]
