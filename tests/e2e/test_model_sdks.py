"""OpenAI's and Anthropic's own SDKs, unmodified, against the model fixture."""

import json

import pytest
from harness import REPOSITORY
from provider_mock import Provider

pytestmark = pytest.mark.clients

TEXT = 'Zahlung über "12 €" 😀\n'
ARGUMENTS = {"order": "Ä-1", "lines": [1, 2], "note": "a long enough note"}
MODEL = f"""
[fixtures.llm]
use = "model"
[[fixtures.llm.rules]]
last = "pay"
say = "Paying."
call = "pay"
arguments = {{ order = "Ä-1", lines = [1, 2], note = "a long enough note" }}
optional = true
[[fixtures.llm.rules]]
say = {json.dumps(TEXT, ensure_ascii=False)}
"""
# Why each API says that it stopped: after a text, after a call, at the token limit.
STOPS = {
    "chat": ("stop", "tool_calls", "length"),
    "responses": ("completed", "completed", "incomplete"),
    "messages": ("end_turn", "tool_use", "max_tokens"),
}
WAYS = [(api, stream) for api in STOPS for stream in (False, True)]
STREAMS = [way for way in WAYS if way[1]]
EARLIER_CALL = {
    "chat": {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "pay", "arguments": '{"n":1}'}}]},
    "responses": {"type": "function_call", "call_id": "c", "name": "pay", "arguments": '{"n":1}'},
    "messages": {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "pay", "input": {"n": 1}}]},
}
# The type of the error for each status: OpenAI's, then Anthropic's.
ERRORS = {
    400: ("invalid_request_error", "invalid_request_error"),
    401: ("invalid_request_error", "authentication_error"),
    403: ("request_forbidden", "permission_error"),
    404: ("invalid_request_error", "not_found_error"),
    413: ("invalid_request_error", "request_too_large"),
    429: ("requests", "rate_limit_error"),
    500: ("server_error", "api_error"),
    503: ("server_error", "api_error"),
    529: ("server_error", "overloaded_error"),
}


def asking(prompt, ways=WAYS):
    return [(api, stream, [{"role": "user", "content": prompt}]) for api, stream in ways]


def fault(kind, times, nth=1, more=""):
    return f'[[faults]]\nat = "llm complete"\nkind = "{kind}"\nnth = {nth}\ntimes = {times}\n{more}\n'


def parsed(calls):
    try:
        return [json.loads(call) for call in calls]
    except ValueError:
        return "not JSON"


@pytest.fixture(params=["py", "js"])
def printed_by(request, lab, client):
    """Runs a script of tests/clients/model-sdks, which must pass, and gives its lines."""
    installed = client("model-sdks")
    modules = installed / "node_modules"
    program, runtime = ("python3", installed) if request.param == "py" else ("node", modules)

    def run(name, arguments, rest, *flags):
        script = f"{name}.{request.param}"
        agent = f"""[agent]
            command = {json.dumps([program, script, *arguments])}
            files = ["{script}"]
            runtime = ["{runtime}"]
            env = {{ NODE_PATH = "{modules}" }}"""
        source = (REPOSITORY / "tests/clients/model-sdks" / script).read_text()
        trial = lab.test(agent + rest, "--allow-read", installed, *flags, files={script: source})
        assert (trial.verdict, trial.facts["agent"]["code"]) == ("passed", 0), (
            trial.stdout + trial.blob("stderr").decode()
        )
        return trial.blob("stdout").decode().splitlines()

    return run


@pytest.fixture
def ask(printed_by):
    def run(requests, faults=""):
        return [json.loads(line) for line in printed_by("agent", [json.dumps(requests)], MODEL + faults)]

    return run


def test_a_tool_loop_is_recorded_and_replayed(printed_by):
    model = '\n[fixtures.llm]\nuse = "model"\nrecording = "model.jsonl"'
    with Provider() as provider:
        assert printed_by("loop", [], model, "--live", "--record", "--upstream", provider.url) == ["Done."] * 6
    assert len(provider.requests) == 12
    assert printed_by("loop", [], model) == ["Done."] * 6


def test_texts_and_calls(ask):
    replies = [(one["text"], parsed(one["calls"]), one["stop"]) for one in ask(asking("hi") + asking("pay"))]
    texts = [(TEXT, [], STOPS[api][0]) for api, _ in WAYS]
    assert replies == texts + [("Paying.", [ARGUMENTS], STOPS[api][1]) for api, _ in WAYS]


def test_errors(ask):
    size = len(WAYS)
    faults = [fault("status", size, 1 + index * size, f"status = {status}") for index, status in enumerate(ERRORS)]
    assert ask(asking("hi") * len(ERRORS), "".join(faults)) == [
        {"status": status, "type": types[api == "messages"]} for status, types in ERRORS.items() for api, _ in WAYS
    ]


def test_own_faults(ask):
    repeats = [(api, stream, [*history, EARLIER_CALL[api], *history]) for api, stream, history in asking("hi")]
    faults = (
        fault("stream_error", 3) + fault("early_end", 3, 4) + fault("cut_arguments", 6, 7) + fault("repeat_call", 6)
    )
    replies = ask(asking("pay", STREAMS) * 2 + asking("pay") + repeats, faults)
    assert [one["type"] for one in replies[:3]] == ["server_error", "server_error", "overloaded_error"]
    for ended in replies[3:6]:
        assert "raised" in ended or (ended["stop"] in (None, "in_progress") and parsed(ended["calls"]) != [ARGUMENTS])
    for (api, _), cut in zip(WAYS, replies[6:12], strict=True):
        assert (cut["stop"], len(cut["calls"])) == (STOPS[api][2], 1)
        assert parsed(cut["calls"]) != [ARGUMENTS]
    assert [parsed(one["calls"]) for one in replies[12:]] == [[{"n": 1}]] * 6
