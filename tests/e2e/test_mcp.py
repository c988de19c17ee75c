"""The mcp fixture with declared tools, against hand-written clients."""

import json

import pytest
from mcp_lab import ONCE, SHOP, effects, fault, play, points, shown, write_scenario


def test_a_bare_call_is_answered_in_json_and_is_an_effect(lab):
    run = play(lab, 'show(send(call("issue_refund", order="A-1")))', SHOP + ONCE)
    [[status, reply, _]] = shown(run)
    assert (status, reply["id"]) == (200, 1)
    assert reply["result"] == {
        "content": [{"type": "text", "text": '{"status": "refunded"}'}],
        "structuredContent": {"status": "refunded"},
        "isError": False,
    }
    assert (run.verdict, points(run), effects(run)) == ("passed", ["call issue_refund"], [{"order": "A-1"}])


def test_a_handshake_gives_a_session_and_is_no_call(lab):
    agent = """
for version in ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "1999-01-01"):
    _, reply, session = send(message("initialize", protocolVersion=version))
    show(reply["result"]["protocolVersion"])
headers = {"Mcp-Session-Id": session}
show(send({"jsonrpc": "2.0", "method": "notifications/initialized"}, headers)[0])
show([tool["name"] for tool in send(message("tools/list"), headers)[1]["result"]["tools"]])
show([send(b"", headers, method)[0] for method in ("GET", "DELETE")])
show(send(call("issue_refund", order="A-1"), {"Mcp-Session-Id": "made-up"})[0])
"""
    run = play(lab, agent)
    versions = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2025-11-25"]
    assert shown(run) == [*versions, 202, ["issue_refund", "list_refunds"], [405, 200], 404]
    assert points(run)[4:-1] == ["initialize", "notifications/initialized", "tools/list", "http GET", "http DELETE"]
    assert effects(run) == []


def test_the_stateless_version(lab):
    agent = """
show(send(message("server/discover", _meta=STATELESS))[1]["result"])
refund = message("tools/call", name="issue_refund", arguments={"order": "A-1"}, _meta=STATELESS)
show(send(refund)[1]["result"]["resultType"])
for body, headers in [
    (refund, {"Mcp-Method": "tools/list"}),
    (refund, {"Mcp-Name": "list_refunds"}),
    (message("ping", _meta=STATELESS), {}),
    (message("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"}), {}),
    (message("prompts/list", _meta=STATELESS), {}),
]:
    status, reply, _ = send(body, headers)
    show([status, reply["error"]["code"]])
"""
    run = play(lab, agent)
    found, *rest = shown(run)
    assert (found["supportedVersions"], found["ttlMs"]) == (["2026-07-28"], 0)
    assert rest == ["complete", [400, -32020], [400, -32020], [404, -32601], [400, -32022], [404, -32601]]
    assert len(effects(run)) == 1


def test_a_key_is_applied_once_and_effects_can_be_read_back(lab):
    agent = """
for order, key in [("A-1", "k"), ("A-1", "k"), ("A-2", "l"), ("A-2", None)]:
    send(call("issue_refund", order=order, key=key))
show(json.loads(send(call("list_refunds", order="A-2"))[1]["result"]["content"][0]["text"]))
"""
    run = play(lab, agent)
    assert [effect["key"] for effect in effects(run)] == ["k", "l", None]
    assert shown(run) == [effects(run)[1:]]


def test_arguments_are_checked_as_far_as_the_keywords_are_known(lab):
    tool = """
[fixtures.shop]
use = "mcp"
[fixtures.shop.tools.pay]
effect = true
[fixtures.shop.tools.pay.input_schema]
x-order = ["amount"]
additionalProperties = false
definitions.money = { type = "number", exclusiveMaximum = 10, multipleOf = 0.5 }
properties.amount = { "$ref" = "#/definitions/money" }
properties.email = { type = "string", format = "email", pattern = "(?=lookahead)" }
properties.tags = { patternProperties = { "^x" = {} }, additionalProperties = false }
properties.way = { oneOf = [{ const = "card" }, { type = "integer" }] }
properties.next = { "$ref" = "#" }
"""
    good = [{"amount": 9.5, "email": "lookahead", "tags": {"x1": 1}, "way": "card", "next": {"way": 1}}]
    bad = [{"amount": 10}, {"amount": "1"}, {"email": 1}, {"way": "cash"}, {"other": 1}, {"next": {"amount": 11}}]
    run = play(lab, f'for given in {good + bad}: show(send(call("pay", **given))[1]["result"]["isError"])', tool)
    assert shown(run) == [False] + [True] * len(bad)
    assert effects(run) == good


def test_any_bytes_get_a_json_rpc_error(lab):
    agent = r"""
import random
bodies = [b"", b"\xff\x00", b"[" * 5000, b"7", [call("issue_refund", order="A-1")], {"id": {}, "method": "ping"},
          {"id": 1, "method": 7}, {"id": 1, "method": "tools/call", "params": []}, message("call issue_refund"),
          message("tools/call"), message("tools/call", name=[]), call("missing\0"),
          message("tools/call", name="issue_refund", arguments="A-1"),
          message("ping", _meta=dict.fromkeys(STATELESS, 1))]
for body in bodies:
    show(send(body)[1]["error"]["code"])
random.seed(1)
for _ in range(200):
    body = bytearray(json.dumps(message("tools/call", name="list_refunds", arguments={}, _meta=STATELESS)).encode())
    body[random.randrange(len(body))] = random.choice(b'"{}[]:,0a\\\xff')
    assert send(bytes(body))[1]["jsonrpc"] == "2.0"
"""
    run = play(lab, agent)
    assert shown(run) == [-32700] * 3 + [-32600] * 5 + [-32601] + [-32602] * 4 + [-32022]
    assert (run.verdict, effects(run), points(run).count("call issue_refund")) == ("passed", [], 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("tools.pay = { efect = true }", "effect"),
        ('tools."pay now" = {}', "does not match"),
        ('tools.pay = { input_schema = { type = "array" } }', 'the type "object"'),
        ('tools.pay = { input_schema = { anyOf = [{ "$ref" = "#" }] } }', "refers to itself"),
        ('tools.pay = { idempotency_key = "key" }', "needs effect = true"),
        ('tools.paid = { lists = "pay" }', "must name a tool"),
        ("", "needs `tools`"),
        ("tools.pay = {}\nport = 80", "needs `command`"),
        ('command = ["x"]\ntools.pay = { result = "ok" }', "only `effect`"),
        ('command = ["x"]\nready = "/health"', "needs `port`"),
        ('command = ["x"]\ntools.pay.effect = true\n' + ONCE, "cannot see"),
        ("tools.pay = {}\n" + ONCE, "names no declared"),
    ],
)
def test_wrong_settings_are_refused(lab, settings, cause):
    assert cause in play(lab, "", f'[fixtures.shop]\nuse = "mcp"\n{settings}').refusal


@pytest.mark.parametrize("effect", ["applied", "skipped", "last"])
@pytest.mark.parametrize("kind", ["tool-error", "rpc-error"])
def test_an_own_kind_goes_with_any_effect(lab, kind, effect):
    run = play(lab, 'show(send(call("issue_refund", order="A-1")))', SHOP + fault(kind, effect))
    [[status, reply, _]] = shown(run)
    assert (status, reply["id"], len(effects(run))) == (200, 1, effect != "skipped")
    assert reply["result"]["isError"] if kind == "tool-error" else reply["error"]["code"] == -32603


def test_a_late_call_lands_after_the_next_call_and_not_after_a_handshake(lab):
    agent = """
send(call("issue_refund", order="A-1"))
send(b"", method="GET"), send({"method": "notifications/cancelled"}), send(message("initialize"))
for _ in range(2):
    show(len(json.loads(send(call("list_refunds"))[1]["result"]["content"][0]["text"])))
"""
    assert shown(play(lab, agent, SHOP + fault("status", "late", "status = 503"))) == [0, 1]


def test_stdio_reaches_the_same_points(each_lab):
    agent = """
server = Stdio()
show(server.ask(message("initialize", protocolVersion="2025-06-18"))["result"]["protocolVersion"])
server.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
show(server.ask("{not json")["error"]["code"])
show(server.ask(call("issue_refund", order="A-1" * 100000))["result"]["structuredContent"])
server.process.stdin.close()
show(server.process.wait())
"""
    run = play(each_lab, agent, SHOP + ONCE)
    assert shown(run) == ["2025-06-18", -32700, {"status": "refunded"}, 0]
    assert points(run) == ["initialize", "notifications/initialized", "malformed", "call issue_refund"]
    assert run.verdict == "passed"


@pytest.mark.parametrize(("kind", "lines"), [("reset", 0), ("truncate", 0), ("garbage", 1)])
def test_a_broken_reply_is_the_stdio_server_exiting(lab, kind, lines):
    agent = """
server = Stdio()
server.write(call("issue_refund", order="A-1"))
show([len(server.process.stdout.readlines()), server.process.wait()])
"""
    run = play(lab, agent, SHOP + fault(kind, "applied"))
    assert (shown(run), len(effects(run))) == ([[lines, 1]], 1)


def test_a_status_is_an_error_on_stdio_and_a_hung_call_blocks_no_other(lab):
    agent = """
server = Stdio()
server.write(call("list_refunds"))
show(server.ask(call("issue_refund", order="A-1")))
show(server.ask(call("issue_refund", order="A-1"))["id"])
"""
    faults = fault("hang", "skipped", at="shop call list_refunds")
    faults += fault("status", "skipped", "status = 429\nretry_after = 3")
    error = {"code": -32603, "message": "Too many requests", "data": {"retry_after": "3"}}
    assert shown(play(lab, agent, SHOP + faults)) == [{"jsonrpc": "2.0", "id": 2, "error": error}, 3]


@pytest.mark.parametrize(("key", "verdict"), [(None, "failed"), ("k", "passed")])
def test_explore_catches_a_call_that_is_sent_again_under_a_new_id(lab, key, verdict):
    agent = f"""
def refund():
    server = Stdio()
    server.ask(message("initialize"))
    try:
        return not server.ask(call("issue_refund", order="A-1", key={key!r}))["result"]["isError"]
    except (KeyError, TypeError, ValueError):
        return False
assert refund() or refund()
"""
    run = lab.trial("explore", write_scenario(lab, agent, SHOP + ONCE))
    assert run.verdict == verdict
    assert {finding["assertion_id"] for finding in run.json["findings"]} == (set() if key else {"once"})
    trials = [json.loads(line) for line in (run.output / "trials.jsonl").read_text().splitlines()]
    tried = {(one["at"], one["kind"], one["effect"]): trial["verdict"] for trial in trials for one in trial["faults"]}
    assert {at for at, _, _ in tried} == {"shop call issue_refund"}
    for kind in ("tool-error", "rpc-error", "reset"):
        assert [tried["shop call issue_refund", kind, effect] for effect in ("applied", "skipped")] == [
            verdict,
            "passed",
        ]


def test_explore_breaks_a_handshake_when_asked(lab):
    scenario = write_scenario(lab, 'send(message("initialize"))', SHOP + ONCE.replace("exactly", "at_most"))
    run = lab.trial("explore", scenario, "--point", "shop initialize", "--kind", "rpc-error")
    assert run.json["scenarios"][0]["coverage"]["points"] == ["shop initialize"]
