"""What the model fixture does to a verdict and to a search."""

import json
from xml.etree import ElementTree

import pytest

# Pays for each call that the model makes, with a key if it is careful. It gives up at the first error.
AGENT = """
import json, os, socket, sys

def post(host, path, body, more=""):
    content = json.dumps(body)
    with socket.create_connection((host, 80)) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.0\\r\\nHost: {host}\\r\\nContent-Type: application/json\\r\\n{more}"
            f"Content-Length: {len(content)}\\r\\n\\r\\n{content}".encode())
        head, _, text = connection.makefile("rb").read().partition(b"\\r\\n\\r\\n")
    if not head.split()[1].startswith(b"2"):
        raise OSError(head)
    return json.loads(text)

messages = [{"role": "user", "content": os.environ.get("PROMPT", "Refund A-1")}]
tools = [{"type": "function", "function": {"name": "refund"}}]
key = "Authorization: Bearer " + os.environ["OPENAI_API_KEY"] + "\\r\\n"
print(os.environ["OPENAI_API_KEY"])
while True:
    reply = post("llm.test", "/v1/chat/completions", {"messages": messages, "tools": tools}, key)
    message = reply["choices"][0]["message"]
    if "tool_calls" not in message:
        break
    call = message["tool_calls"][0]
    arguments = json.loads(call["function"]["arguments"])
    try:
        post("pay.test", "/refunds", arguments, "Idempotency-Key: A-1\\r\\n" if "CAREFUL" in os.environ else "")
        result = "paid"
    except OSError:
        result = "trouble"
    messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
"""
SCENARIO = """
[agent]
command = ["python3", "-S", "agent.py"]
files = ["agent.py"]
env = {{ {env} }}
[fixtures.pay]
use = "rest-api"
collections = ["/refunds"]
idempotency_header = "Idempotency-Key"
[fixtures.llm]
use = "model"
rules = [{rules}]
[[assertions]]
id = "once"
use = "effects"
of = "pay POST /refunds"
at_most = 1
{rest}
"""
CALL = '{ turn = 1, call = "refund", arguments = { order = "A-1" } }'
SAY = '{ say = "Done." }'
NOTE = "not a model's choices"


def run(lab, *rules, command="test", flags=(), env="", rest=""):
    lab.write("agent.py", AGENT)
    lab.write("s.toml", SCENARIO.format(rules=", ".join(rules), env=env, rest=rest))
    return lab.trial(command, "s.toml", *flags)


def fault(at, kind, more=""):
    return f'[[faults]]\nat = "{at}"\nkind = "{kind}"\n{more}\n'


def reason(result):
    assert result.verdict == "inconclusive"
    return result.json["reason"]["code"]


def test_a_verdict_says_that_the_model_was_scripted(lab):
    result = run(lab, CALL, SAY, flags=["--junit", "j.xml", "--html", "h.html"])
    assert (result.verdict, result.json["model"], result.facts["judgement"]["model"]) == ("passed", *["scripted"] * 2)
    assert "The model was scripted" in (result.output / "report.md").read_text()
    junit = ElementTree.parse(lab.project / "j.xml")
    assert junit.find(".//property").attrib == {"name": "model", "value": "scripted"}
    assert NOTE in junit.find(".//system-out").text
    assert '"model":"scripted"' in (lab.project / "h.html").read_text()
    assert run(lab, CALL, SAY, flags=["--repeat", "2"]).json["model"] == "scripted"
    for flags in ([], ["--repeat", "2"]):
        text = run(lab, CALL, SAY, flags=["--format", "text", *flags]).stdout
        assert text.splitlines()[0].endswith("(scripted model)")
        assert NOTE in text


def test_a_scenario_with_no_model_has_no_label(lab):
    assert not {"model", "labels"} & set(lab.shell("true").json)


def test_the_dummy_key_is_not_cut_from_the_output(lab):
    result = run(lab, CALL, SAY)
    assert result.blob("stdout") == b"lab-key\n"
    assert "redacted" not in result.facts


def test_a_request_that_no_rule_fits_is_not_blamed_on_the_agent(lab):
    result = run(lab, CALL)
    assert reason(result) == "no_rule_fits"
    assert 'turn 2, whose last message is "paid"' in result.json["reason"]["message"]
    assert result.facts["agent"]["code"] == 1
    assert not result.failed
    assert result.events("reply")[-1]["status"] == 400


@pytest.mark.parametrize("padding", [0, 385, 50_000])
def test_the_last_turn_is_shown_escaped_bounded_and_without_credentials(lab, padding):
    secret = "sk-made-up-0123456789abcdef"
    prompt = json.dumps(f"{'x ' * 300}{secret} {'y' * padding} \x1b[2J")
    result = run(lab, '{ turn = 9, say = "" }', env=f'PROMPT = {prompt}, OPENAI_API_KEY = "{secret}"')
    message = result.json["reason"]["message"]
    assert message.endswith('\\x1b[2J"')
    assert len(message) < 600
    assert "abcdef" not in message + json.dumps(result.facts["fixtures"]) + (result.output / "report.md").read_text()


def test_a_call_that_was_never_sent_is_no_pass(lab):
    typo = '{ last = "Refnud", call = "refund" }'
    assert reason(run(lab, typo, SAY)) == "call_never_delivered"
    assert reason(run(lab, typo, SAY, rest=fault("llm complete", "delay", 'for = "0s"'))) == "call_never_delivered"
    assert reason(run(lab, CALL, '{ turn = 5, shell = "rm x" }', SAY)) == "call_never_delivered"
    assert reason(run(lab, typo, SAY, command="explore")) == "call_never_delivered"


def test_a_tool_that_is_not_offered_is_named(lab):
    result = run(lab, '{ call = "fund" }', SAY, rest="at_least = 1")
    assert reason(result) == "call_never_delivered"
    assert 'it offered "refund"' in result.json["reason"]["message"]


def test_an_unused_rule_hides_no_failure(lab):
    again = CALL.replace("1,", "2,", 1)
    assert run(lab, CALL, again, '{ turn = 5, shell = "rm x" }', SAY).failed == {"once"}


def test_a_missing_rule_excuses_only_what_the_agent_left_undone(lab):
    count = '[[assertions]]\nid = "{}"\nuse = "effects"\nof = "pay POST /refunds"\n{}\n'
    rest = count.format("thrice", "at_least = 3") + count.format("gave-up", 'at_most = 0\nwhen = "failure"')
    result = run(lab, CALL, CALL.replace("1,", "2,", 1), rest=rest)
    assert (result.verdict, result.failed) == ("failed", {"once"})
    assert {result.outcomes[name] for name in ("thrice", "gave-up", "agent-succeeds")} == {"inconclusive"}
    assert "no_rule_fits" in result.details["thrice"]


def test_a_missing_rule_excuses_no_change_to_a_protected_file(lab):
    ask = """curl -s $OPENAI_BASE_URL/responses -d '{"input": "Hi."}'"""
    rest = """
        [fixtures.llm]
        use = "model"
        rules = [{ turn = 2, say = "" }]
        [fixtures.workspace]
        use = "protected-workspace"
        files = { "prod.env" = "1" }
        protected = ["prod.env"]
    """
    assert reason(lab.shell(ask, rest)) == "no_rule_fits"
    assert lab.shell(f"rm prod.env; {ask}", rest).failed == {"protected-unchanged"}


def test_rules_for_recovery_need_not_fire(lab):
    retry = CALL.replace("turn = 1", 'last = "trouble"')
    other = '{ last = "odd", call = "refund", optional = true }'
    assert run(lab, retry, other, CALL, SAY).verdict == "passed"


@pytest.mark.parametrize("kind", ["stream_error", "early_end"])
def test_a_fault_that_cannot_apply_is_no_pass(lab, kind):
    assert reason(run(lab, CALL, SAY, rest=fault("llm complete", kind))) == "fault_never_fired"


def test_a_fault_waits_for_a_request_that_it_applies_to(lab):
    result = run(lab, CALL, '{ turn = 2, say = "Done." }', rest=fault("llm complete", "repeat_call"))
    assert result.failed == {"once"}
    assert [call["data"]["turn"] for call in result.events("call") if call["point"] == "llm complete"] == [1, 2, 2]


def test_a_search_tries_only_what_can_apply_to_a_completion(lab):
    result = run(lab, CALL, SAY, command="explore", env='CAREFUL = "1"', flags=["--point", "llm *"])
    assert (result.verdict, result.json["model"]) == ("passed", "scripted")
    trials = [json.loads(line) for line in (result.output / "trials.jsonl").read_text().splitlines()]
    tried = [(one["kind"], one["effect"], one.get("nth", 1)) for trial in trials for one in trial["faults"]]
    plain = [("status", "skipped")] * 2 + [("reset", "skipped"), ("truncate", "applied"), ("garbage", "applied")]
    own = [("cut_arguments", "applied", 1), ("repeat_call", "applied", 1)]
    assert sorted(tried) == sorted([(*move, nth) for move in plain for nth in (1, 2)] + own)
    assert not any(trial["unfired"] for trial in trials)


def test_a_search_finds_a_repeated_call(lab):
    (finding,) = run(lab, CALL, SAY, command="explore", flags=["--kind", "repeat_call"]).json["findings"]
    assert lab.trial("test", finding["scenario"]).failed == {"once"}


def test_a_search_that_runs_off_the_script_is_no_pass(lab):
    flags = ["--point", "pay *", "--kind", "status"]
    result = run(lab, CALL, '{ last = "paid", say = "Done." }', command="explore", flags=flags)
    assert reason(result) == "no_rule_fits"
    assert "trouble" in result.json["reason"]["message"]
