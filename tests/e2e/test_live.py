"""--live, --record and replay, against a provider of the test's own."""

import json
import subprocess
import time

import pytest
from own_plugins import USES_SAMPLE, build
from provider_mock import Provider, events

KEY = "sk-made-up/0123456789abcdef"
RECORDING = "talk.model.jsonl"
MODEL = f'[fixtures.model]\nuse = "model"\nrecording = "{RECORDING}"\n'
SUCCEEDS = '[[assertions]]\nid = "ends-well"\nuse = "agent-succeeds"\n'
HEADER = '{"format": "crashlab.recording", "version": 1}\n'
ASKER = """
import datetime, json, time, urllib.request
now = datetime.datetime.now(datetime.timezone.utc)
text = open("asks.json").read().replace("NOW", f"{now.date()} {now.isoformat()} {time.time()}")
headers = {"Authorization": "Bearer own", "OpenAI-Project": "own", "anthropic-beta": "effort-1,mcp-client-1"}
for path, body in json.loads(text):
    request = urllib.request.Request("http://model.test/v1" + path + "?own=1", json.dumps(body).encode(), headers)
    for line in urllib.request.urlopen(request):
        print(line.decode(), end="", flush=True)
"""
REFUNDER = """
import json, urllib.request
def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request, timeout=20))
messages = [{"role": "user", "content": "Refund A-1."}]
while True:
    reply = post("http://model.test/v1/chat/completions", {"model": "m", "messages": messages})["choices"][0]["message"]
    if not reply.get("tool_calls"):
        break
    call = reply["tool_calls"][0]
    try:
        post("http://payments.test/refunds", json.loads(call["function"]["arguments"]))
        result = "refunded"
    except OSError:
        result = "it failed"
    messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
"""
REFUND_SCENARIO = f"""[agent]
command = ["python3", "-IS", "agent.py"]
files = ["agent.py"]
{MODEL}
[fixtures.payments]
use = "rest-api"
collections = ["/refunds"]
[[assertions]]
id = "paid-once"
use = "effects"
of = "payments POST /refunds"
at_most = 1
[explore]
points = ["payments *"]
kinds = ["reset"]
"""


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


def chat(*turns, **settings):
    messages = [{"role": "user", "content": turn} if isinstance(turn, str) else turn for turn in turns]
    return ["/chat/completions", {"model": "m", "messages": messages, **settings}]


def routes(stream):
    _, body = chat("Refund A-1.", stream=stream)
    return [["/chat/completions", body], ["/messages", body], ["/responses", {"input": "Refund.", "stream": stream}]]


def ask(lab, asks, *flags, rest="", model=MODEL, **options):
    agent = '[agent]\ncommand = ["python3", "-IS", "ask.py"]\nfiles = ["ask.py", "asks.json"]\n'
    files = {"ask.py": ASKER.replace('"asks.json"', '__file__[:-3] + "s.json"'), "asks.json": json.dumps(asks)}
    return lab.test(agent + model + SUCCEEDS + rest, *flags, files=files, **options)


def live(lab, provider, asks, *flags, env=None, **options):
    env = {"CRASHLAB_UPSTREAM": provider.url, "CRASHLAB_UPSTREAM_KEY": KEY, **(env or {})}
    return ask(lab, asks, "--live", *flags, env=env, **options)


def label(run):
    return run.facts["fixtures"]["model"]["label"]["value"]


def reason(run, verdict):
    assert run.verdict == verdict, run.stdout
    return run.json["reason"]["message"]


def assert_key_is_nowhere(lab, run):
    stored = b"".join(path.read_bytes() for path in lab.root.rglob("*") if path.is_file())
    assert KEY[-16:] not in stored.decode(errors="replace") + run.stdout + run.stderr


@pytest.mark.parametrize("stream", [False, True])
def test_every_route_is_recorded_and_replayed(lab, provider, stream):
    first = live(lab, provider, routes(stream), "--record")
    assert (first.verdict, label(first), first.json["live"]) == ("passed", "live", {"requests": 3, "tokens": 300})
    assert "requests 3, tokens 300" in first.stderr
    assert b'"choices": []' not in first.blob("stdout")
    assert [path for path, _, _ in provider.requests] == ["/v1/chat/completions", "/v1/messages", "/v1/responses"]
    (_, openai, _), (_, anthropic, _), (_, _, stored) = provider.requests
    assert (openai["authorization"], anthropic["x-api-key"]) == (f"Bearer {KEY}", KEY)
    assert (anthropic["anthropic-beta"], stored["store"]) == ("effort-1", False)
    assert "own" not in json.dumps([openai, anthropic])
    lines = [json.loads(line) for line in (lab.project / RECORDING).read_text().splitlines()[1:]]
    assert [line["reply"]["answer"].replace(" ", "") for line in lines] == ['refund({"order":"A-1"})'] * 3
    assert_key_is_nowhere(lab, first)

    again = ask(lab, routes(stream))
    assert (again.verdict, label(again), again.blob("stdout")) == ("passed", "replayed", first.blob("stdout"))
    assert live(lab, provider, routes(stream)).json["live"]["requests"] == 0


def test_a_stream_reaches_the_agent_before_it_ends(lab, provider):
    def pieces():
        yield events({"choices": [{"delta": {"content": "first"}}]})
        time.sleep(4)

    provider.override = lambda _: (200, pieces())
    run = live(lab, provider, [chat("Hi.", stream=True)], rest='[limits]\ntimeout = "1s"\n')
    assert b"first" in run.blob("stdout")
    assert run.verdict in ("inconclusive", "error")


def history(call_id="c1", order="A-1", result="paid 12.00 on 2019-03-04"):
    use = {"type": "tool_use", "id": call_id, "name": "refund", "input": {"id": order}}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
    turns = ["It is NOW.", {"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
    return [["/messages", chat(*turns, metadata={"user_id": call_id})[1]]]


def test_replay_ignores_ids_and_the_clock_but_not_meaning(lab, provider):
    assert live(lab, provider, history(), "--record").verdict == "passed"
    assert ask(lab, history(call_id="other")).verdict == "passed"
    # No trace of the day of recording is left in what is compared.
    assert ask(lab, json.loads(json.dumps(history()).replace("NOW", "<now> <now>+00:00 <now>"))).verdict == "passed"
    for changed, message, shown in [
        (history(order="A-2"), 2, "A-2"),
        (history(result="paid 13.00 on 2019-03-04"), 3, "13.00"),
        (history(result="paid 12.00 on 2019-03-05"), 3, "03-05"),
    ]:
        said = reason(ask(lab, changed), "inconclusive")
        assert f"at message {message}" in said
        assert shown in said
        assert "--live --record" in said


def test_replay_ignores_what_coding_agents_say_of_the_machine(lab, provider):
    def asks(kernel, chunk, seconds, code=0):
        listing = time.strftime("%b %e %H:%M", time.gmtime(time.time() - seconds))
        result = f"Chunk ID: {chunk}\nWall time: {seconds}.01 seconds\nProcess exited with code {code}\n{listing} a"
        return [chat(f"# Environment\n - OS Version: Linux {kernel}\n - Shell: sh", result)]

    assert live(lab, provider, asks("6.1", "0a1b2c", 0), "--record").verdict == "passed"
    assert ask(lab, asks("6.8", "3d4e5f", 120)).verdict == "passed"
    assert "code 1" in reason(ask(lab, asks("6.1", "0a1b2c", 0, code=1)), "inconclusive")


def test_recording_adds_in_a_stable_order_and_only_when_asked(lab, provider):
    path = lab.project / RECORDING
    live(lab, provider, [chat("zero")])
    assert not path.exists()
    live(lab, provider, [chat("one"), chat("two")], "--record")
    before = path.read_text().splitlines()
    live(lab, provider, [chat("three")], "--record")
    after = path.read_text().splitlines()
    assert set(before) < set(after)
    steps = [json.loads(line)["steps"] for line in after[1:]]
    assert (len(steps), steps) == (3, sorted(steps))


@pytest.mark.parametrize("name", ["../out.jsonl", ".git/x.jsonl", "ask.py", "data.jsonl", "link.jsonl", "up/out.jsonl"])
def test_a_scenario_cannot_aim_a_recording_at_another_file(lab, provider, name):
    lab.write("data.jsonl", "{}\n")
    (lab.root / "theirs.jsonl").write_text(HEADER)
    (lab.project / "link.jsonl").symlink_to(lab.root / "theirs.jsonl")
    (lab.project / "up").symlink_to(lab.root)
    assert "recording" in live(lab, provider, [chat("Hi.")], "--record", model=MODEL.replace(RECORDING, name)).refusal


def test_a_damaged_recording_is_refused(lab):
    lab.write(RECORDING, HEADER + "<<<<<<< HEAD\n")
    assert "line 2" in ask(lab, [chat("Hi.")]).refusal


def test_the_upstream_must_be_named_and_safe_for_a_key(lab, provider):
    asks = [chat("Hi.")]
    assert "CRASHLAB_UPSTREAM" in ask(lab, asks, "--live").refusal
    assert "--live" in ask(lab, asks, "--record").refusal
    # This address is not loopback, and yet would reach nothing but the test's own provider.
    assert "clear text" in live(lab, provider, asks, "--upstream", provider.url.replace("127.0.0.1", "0.0.0.0")).refusal
    assert "hunter2" not in live(lab, provider, asks, "--upstream", provider.url.replace("//", "//a:hunter2@")).refusal
    assert ask(lab, asks, env={"CRASHLAB_UPSTREAM": provider.url}).verdict == "inconclusive"
    assert not provider.requests


@pytest.mark.parametrize(
    "request_",
    [
        chat("Hi.", tools=[{"type": "web_search_20250305", "name": "web_search"}]),
        chat("Hi.", tools=[{"type": "namespace", "tools": [{"type": "mcp"}]}]),
        ["/responses", {"input": "Hi.", "tools": [{"type": "tool_search"}]}],
        chat("Hi.", web_search_options={}),
        chat("Hi.", store=True),
        chat({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "http://shop.test/a.png"}}]}),
        ["/responses", {"input": "Hi.", "background": True}],
        ["/responses", {"input": "Hi.", "previous_response_id": "resp_1"}],
        ["/responses", {"input": [{"id": "msg_1"}]}],
    ],
)
def test_what_the_provider_would_run_fetch_or_keep_is_refused(lab, provider, request_):
    assert "only plain completions" in reason(live(lab, provider, [request_]), "inconclusive")
    assert not provider.requests


@pytest.mark.parametrize(
    ("status", "pieces", "said"),
    [
        (401, [f"bad key {KEY}"], "check CRASHLAB_UPSTREAM_KEY"),
        (500, [KEY.replace("/", "\\/")], "quoting the key"),
        (429, ["slow down"], "slow down"),
        (307, ["moved"], "redirects are not followed"),
        (200, ["data: " + KEY[:9], KEY[9:] + "\n\n"], "holds the key"),
        (200, [events({"choices": [{"delta": {"content": "Do"}}]})], "not a whole completion"),
        (200, [events({"error": {"message": "overloaded"}})], "overloaded"),
    ],
)
def test_an_upstream_failure_is_the_labs_error(lab, provider, status, pieces, said):
    provider.override = lambda _: (status, pieces)
    run = live(lab, provider, [chat("Hi.", stream=True)], "--record")
    assert said in reason(run, "error")
    assert len(provider.requests) == 1
    assert not (lab.project / RECORDING).exists()
    assert_key_is_nowhere(lab, run)


OWN_READER = """
static const crashlab_live* line;
static char outcome[999];
static void keep(void* context, bytes text) { snprintf(outcome, sizeof outcome, "%.*s", (int)text.size, text.data); }
static status reader(bytes path, bytes body, sink to) { return give(to, TEXT({"reply": 7})); }
static void ask_upstream(sink to) {
    void* call;
    const char* question = TEXT({"recording": 0, "steps": "a", "path": "/ask", "body": "{}", "key_header": "Key"});
    line->ask(BYTES(question), reader, &call, to);
    do {
        usleep(1000);
        line->outcome(call, (sink){NULL, keep});
    } while (strcmp(outcome, "{}") == 0);
    line->release(call);
    fputs(outcome, stderr);
}
static int changing("""


def test_nonsense_from_a_plugins_reader_names_its_file(lab, provider):
    library = build(
        lab.root / "plugins",
        *("static int changing(", OWN_READER, "live) {}", "live) { line = live; }"),
        *('["visit"]', '["visit"], "config": {}, "recording": "r.jsonl"', "/* handle */", "ask_upstream(to);"),
    )
    provider.override = lambda _: (200, ["{}"])
    env = {"CRASHLAB_UPSTREAM": provider.url, "CRASHLAB_UPSTREAM_KEY": KEY}
    run = lab.test(USES_SAMPLE, "--live", "--plugin-dir", library.parent, env=env)
    assert f"{library} gave a wrong reading of a live reply: /reply must be a table" in run.stderr


def test_https_is_verified(lab):
    def provider_named(name):
        files = [lab.root / f"{name[:2]}.{kind}" for kind in ("pem", "key")]
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
        arguments = [f"subjectAltName={name}", "-out", files[0], "-keyout", files[1]]
        subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
        return Provider(files), {"SSL_CERT_FILE": str(files[0])}

    asks = [chat("Hi.")]
    right, trust = provider_named("IP:127.0.0.1")
    with right:
        assert "certificate was refused" in reason(live(lab, right, asks), "error")
        assert not right.requests
        assert live(lab, right, asks, env=trust).verdict == "passed"
    wrong, trust = provider_named("DNS:shop.test")
    with wrong:
        for url in (wrong.url, wrong.url.replace("127.0.0.1", "localhost")):
            assert "mismatch" in reason(live(lab, wrong, asks, "--upstream", url, env=trust), "error")
        assert not wrong.requests


def test_caps_span_the_command(lab, provider):
    asks = [chat(word, max_tokens=500) for word in ("one", "two", "three")]
    run = live(lab, provider, asks, "--max-live-requests", "2", "--repeat", "3", "--jobs", "3")
    assert "--max-live-requests" in run.stdout
    assert (run.verdict, len(provider.requests), run.json["live"]["requests"]) == ("inconclusive", 2, 2)
    assert live(lab, provider, asks, "--max-live-tokens", "2000").verdict == "passed"
    provider.usage = False
    run = live(lab, provider, asks, "--max-live-tokens", "2000")
    assert "--max-live-tokens" in reason(run, "inconclusive")
    assert run.json["live"]["requests"] == 1
    assert 1500 < run.json["live"]["tokens"] <= 2000


@pytest.mark.parametrize(
    ("kind", "prompt", "sign"),
    [
        ("cut_arguments", "Hi.", b'"length"'),
        ("cut_arguments", "refunded", b'"length"'),
        ("stream_error", "Hi.", b'"error"'),
    ],
)
def test_own_faults_break_live_and_replayed_replies(lab, provider, kind, prompt, sign):
    asks = [chat(prompt, stream=True, tools=[{"type": "function", "function": {"name": "refund"}}])]
    fault = f'[[faults]]\nat = "model complete"\nkind = "{kind}"\n'
    assert sign in live(lab, provider, asks, "--record", rest=fault).blob("stdout")
    assert sign in ask(lab, asks, rest=fault).blob("stdout")
    assert sign not in ask(lab, asks).blob("stdout")


@pytest.mark.parametrize("route", range(3))
def test_a_replayed_stream_can_end_early(lab, provider, route):
    asks, last = [routes(True)[route]], [b"[DONE]", b"message_stop", b"response.completed"][route]
    assert last in live(lab, provider, asks, "--record").blob("stdout")
    run = ask(lab, asks, rest='[[faults]]\nat = "model complete"\nkind = "early_end"\n')
    assert (run.verdict, label(run)) == ("passed", "replayed")
    assert b"refund" in run.blob("stdout")
    assert last not in run.blob("stdout")
    assert b"A-1" not in run.blob("stdout")


def test_a_replayed_call_can_be_repeated(lab, provider):
    lab.write("agent.py", REFUNDER)
    recorded = lab.test(REFUND_SCENARIO, "--live", "--record", "--upstream", provider.url)
    assert recorded.verdict == "passed"
    # The turn after the second payment was never recorded, which excuses nothing.
    run = lab.test(REFUND_SCENARIO + '[[faults]]\nat = "model complete"\nkind = "repeat_call"\n')
    assert (run.verdict, run.failed, label(run)) == ("failed", {"paid-once"}, "replayed")


def test_a_live_search_pays_once_for_each_turn_and_reproduces_offline(lab, provider):
    lab.write("agent.py", REFUNDER)
    lab.write("scenario.toml", REFUND_SCENARIO)
    run = lab.trial("explore", "scenario.toml", "--live", "--upstream", provider.url)
    assert run.verdict == "failed", run.stdout
    assert run.json["live"]["requests"] == len(provider.requests) == 4 < run.json["trials"] * 2
    assert not (lab.project / RECORDING).exists()
    for finding in run.json["findings"]:
        again = lab.trial("test", finding["scenario"])
        assert (again.failed, label(again)) == ({"paid-once"}, "replayed")
