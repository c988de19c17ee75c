"""The mcp fixture with declared tools, against hand-written clients."""

import pytest
from mcp_lab import ONCE, SHOP, effects, play, points, shown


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
    (message("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"}), {}),
    (message("prompts/list", _meta=STATELESS), {}),
]:
    status, reply, _ = send(body, headers)
    show([status, reply["error"]["code"]])
"""
    run = play(lab, agent)
    found, *rest = shown(run)
    assert (found["supportedVersions"], found["ttlMs"]) == (["2026-07-28"], 0)
    assert rest == ["complete", [400, -32020], [400, -32022], [404, -32601]]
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
          message("tools/call", name="issue_refund", arguments="A-1"), message("ping", _meta=dict.fromkeys(STATELESS, 1))]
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
        ("tools.pay = {}\n" + ONCE, "names no declared"),
    ],
)
def test_wrong_settings_are_refused(lab, settings, cause):
    assert cause in play(lab, "", f'[fixtures.shop]\nuse = "mcp"\n{settings}').refusal
