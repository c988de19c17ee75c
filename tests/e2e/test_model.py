"""The model fixture, as an agent in the box sees it."""

import json

import pytest

AGENT = """
import json, urllib.request
previous = ""
for url, body in json.load(open("/opt/agent/requests.json")):
    data = body and body.replace("PREVIOUS", previous).replace("LARGE", "x" * 8_000_000).encode()
    try:
        reply = urllib.request.urlopen(url if "://" in url else "http://llm.test" + url, data)
    except urllib.error.HTTPError as error:
        reply = error
    answer = json.load(reply)
    previous = answer.get("id", previous)
    print(json.dumps({"http": reply.status, **answer}))
"""
SCENARIO = """[agent]
command = ["python3", "agent.py"]
files = ["agent.py", "requests.json"]
[fixtures.llm]
use = "model"
"""
CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages?beta=true"
USER = {"role": "user", "content": "go"}


def talk(lab, rules, *requests):
    sent = [(url, json.dumps(body) if isinstance(body, dict | list) else body) for url, body in requests]
    run = lab.test(f"{SCENARIO}rules = [{rules}]", files={"agent.py": AGENT, "requests.json": json.dumps(sent)})
    assert run.facts["agent"]["code"] == 0, run.blob("stderr")
    return run, [json.loads(line) for line in run.blob("stdout").splitlines()]


def said(reply):
    if "choices" in reply:
        return reply["choices"][0]["message"]["content"]
    return (reply["output"][0] if "output" in reply else reply)["content"][0]["text"]


def function(name, **parameters):
    return {"type": "function", "name": name, "parameters": parameters}


def offering(*tools):
    return RESPONSES, {"input": "go", "tools": list(tools)}


def test_the_first_rule_that_fits_answers(lab):
    rules = '{ turn = 2, last = "^a+$", say = "both" }, { turn = 2, say = "turn" }, { last = "a", say = "last" }'
    model = {"role": "assistant", "content": "a"}
    histories = [["aa"], ["a", model, "aa"], ["a", model, "b"], ["a", model, "a", model, "b"], ["a", "b"]]
    bodies = [[{"role": "user", "content": one} if isinstance(one, str) else one for one in all_] for all_ in histories]
    for path, key in [(CHAT, "messages"), (RESPONSES, "input"), (MESSAGES, "messages")]:
        _, replies = talk(lab, rules + ', { say = "any" }', *[(path, {key: body}) for body in bodies])
        assert [said(reply) for reply in replies] == ["last", "both", "turn", "any", "any"]


def test_parallel_calls_are_one_turn_and_their_results_one_message(lab):
    ids = ["one", "two"]
    chat = [
        {"role": "assistant", "tool_calls": [{"id": id_, "function": {"name": "f"}} for id_ in ids]},
        *[{"role": "tool", "tool_call_id": id_, "content": id_} for id_ in ids],
        {"role": "system", "content": "a reminder"},
    ]
    responses = [
        {"type": "reasoning"},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Calling."}]},
        *[{"type": "function_call", "call_id": id_, "name": "f", "arguments": "{}"} for id_ in ids],
        *[{"type": "function_call_output", "call_id": id_, "output": id_} for id_ in ids],
    ]
    results = [{"type": "tool_result", "tool_use_id": id_, "content": [{"type": "text", "text": id_}]} for id_ in ids]
    messages = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": id_, "name": "f", "input": {}} for id_ in ids]},
        {"role": "user", "content": results},
    ]
    _, replies = talk(
        lab,
        r"{ turn = 2, last = '^one\ntwo$', say = 'yes' }",
        (CHAT, {"messages": [USER, *chat]}),
        (RESPONSES, {"input": [USER, *responses]}),
        (MESSAGES, {"messages": [USER, *messages]}),
    )
    assert [said(reply) for reply in replies] == ["yes"] * 3


def test_previous_response_id_carries_the_history(lab):
    follow = (RESPONSES, {"input": "on", "previous_response_id": "PREVIOUS"})
    unstored = (RESPONSES, {"input": "go", "store": False})
    run, replies = talk(lab, '{ say = "" }', (RESPONSES, {"input": "go"}), follow, follow, unstored, follow)
    assert [call["data"].get("turn") for call in run.events("call")] == [1, 2, 3, 1, None]
    assert "no previous response" in replies[-1]["error"]["message"]


def test_shell_goes_through_the_tool_on_offer(lab):
    cases = [
        (function("Bash"), {"command": "ls"}),
        (function("exec_command", properties={"cmd": {}}), {"cmd": "ls"}),
        (function("shell", properties={"command": {"type": "array"}}), {"command": ["bash", "-c", "ls"]}),
        (function("shell_command", properties=7, required=7), {"command": "ls"}),
        (function("run_shell_command"), {"command": "ls"}),
        (function("bash", required=["command", "description"]), {"command": "ls", "description": "Run a command"}),
    ]
    _, replies = talk(lab, '{ shell = "ls" }', *[offering(function("read"), tool) for tool, _ in cases])
    calls = [reply["output"][0] for reply in replies]
    assert [(call["name"], json.loads(call["arguments"])) for call in calls] == [(t["name"], a) for t, a in cases]
    assert len({call["call_id"] for call in calls}) == len(cases)


def test_call_finds_a_tool_under_its_clients_name(lab):
    _, replies = talk(
        lab,
        '{ call = "ping" }, { say = "none" }',
        offering(function("mcp__lab__ping"), function("ping")),
        offering(function("mcp__lab__ping")),
        offering(function("mcp_lab_ping")),
        offering({"type": "namespace", "name": "mcp__lab", "tools": [function("ping")]}),
        offering(function("stop_ping"), function("mcp__lab__stop_ping"), function("mcp_lab_stop_ping")),
        offering(function("mcp__a__ping"), function("mcp__b__ping")),
    )
    items = [reply["output"][0] for reply in replies]
    assert [item.get("name") for item in items] == ["ping", "mcp__lab__ping", "mcp_lab_ping", "ping", None, None]
    assert [item.get("namespace") for item in items[:4]] == [None, None, None, "mcp__lab"]


def test_a_custom_tool_takes_text(lab):
    _, (responses, chat) = talk(
        lab,
        '{ call = "patch", arguments = "*** Begin" }',
        offering({"type": "custom", "name": "patch"}),
        (CHAT, {"messages": [USER], "tools": [{"type": "custom", "custom": {"name": "patch"}}]}),
    )
    assert (responses["output"][0]["type"], responses["output"][0]["input"]) == ("custom_tool_call", "*** Begin")
    assert chat["choices"][0]["message"]["tool_calls"][0]["custom"] == {"name": "patch", "input": "*** Begin"}


def test_production_hosts_and_large_requests_leave_small_events(lab):
    body = {"model": "m", "messages": [{"role": "user", "content": "LARGE end"}]}
    urls = ["https://api.openai.com" + CHAT, "https://api.anthropic.com" + MESSAGES]
    run, replies = talk(lab, '{ last = "x end$", say = "yes" }', *[(url, body) for url in urls])
    assert (run.verdict, [said(reply) for reply in replies]) == ("passed", ["yes", "yes"])
    assert [(call["point"], call["data"]) for call in run.events("call")] == [
        ("llm complete", {"api": api, "model": "m", "turn": 1, "stream": False})
        for api in ("openai-chat", "anthropic-messages")
    ]


def test_side_routes_are_no_completions(lab):
    counted = [(path, {"messages": [USER]}) for path in ("/v1/messages/count_tokens", "/v1/responses/input_tokens")]
    fetched = [(path, None) for path in ("/v1/models", "/v1/models/m", "/api/hello", "/elsewhere")]
    run, replies = talk(lab, '{ say = "" }', *counted, *fetched)
    assert [reply["http"] for reply in replies] == [200] * 5 + [404]
    assert replies[0]["input_tokens"] > 0
    assert run.verdict == "passed"
    assert "llm complete" not in {call["point"] for call in run.events("call")}


def test_an_api_that_is_not_served_is_not_blamed_on_the_agent(lab):
    run, (reply,) = talk(lab, '{ say = "" }', ("/v1/embeddings", {"input": "x"}))
    assert (reply["http"], run.verdict, run.json["reason"]["code"]) == (404, "inconclusive", "route_not_served")


def test_a_malformed_request_gets_400(lab):
    bodies = ["{", "[" * 5000, [1], {}, {"messages": 3, "input": 3}, {"messages": [{"role": "x"}], "input": [7]}]
    run, replies = talk(lab, '{ say = "" }', *[(path, body) for path in (CHAT, RESPONSES, MESSAGES) for body in bodies])
    assert {(reply["http"], reply["error"]["type"]) for reply in replies} == {(400, "invalid_request_error")}
    assert not any("boost" in reply["error"]["message"] for reply in replies)
    assert run.verdict == "passed"


@pytest.mark.parametrize(
    ("rule", "line", "cause"),
    [
        ('say = "x"\nlast = "("', 10, "not an RE2 pattern"),
        ("turn = 1", 8, "needs an answer"),
        ('say = "x"\narguments = {}', 10, "needs `call`"),
        ('call = "x"\nshell = "y"', 10, "not both"),
        ('say = "x"\nturn = 0', 10, "turn"),
        ('sya = "x"', 9, "sya"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(lab, rule, line, cause):
    scenario = f'{SCENARIO}[[fixtures.llm.rules]]\nsay = "fine"\n[[fixtures.llm.rules]]\n{rule}'
    refusal = lab.test(scenario, files={"agent.py": "", "requests.json": ""}).refusal
    assert f"scenario.toml:{line}" in refusal
    assert cause in refusal
