"""The `service` fixture over HTTP and TCP, and the `state` assertion."""

import pytest
from services import PAYMENTS, SECRET, SERVERS, SHOP, check, fault, lines_service, points, table

REFUND = "curl -sS -m 1 -d order=A-1 $SHOP_URL/refunds"
PRELUDE = """
import os, socket, ssl, time
def connect(host=os.environ["DB_HOST"], port=int(os.environ["DB_PORT"])):
    global link
    link = socket.create_connection((host, port))
    return link.recv(99)
def say(text):
    link.sendall(text)
    return link.recv(99)
"""


def shell(lab, script, rest):
    return lab.shell(script, rest, files=SERVERS)


def python(lab, code, rest):
    return lab.test(table("[agent]", command=["python3", "-c", PRELUDE + code]) + rest, files=SERVERS)


def refunds(count):
    return check("state", of="shop", request="GET /refunds", count=count)


def kept(text, of="db"):
    return check("state", of=of, command=["cat", "lines"], equals=text)


def test_a_service_has_its_own_measured_box_and_outlives_a_kill(each_lab):
    rest = "restarts = 1\n" + SHOP + fault("shop POST /refunds", "kill", effect="applied") + refunds(1)
    run = shell(each_lab, REFUND, rest)
    assert run.failed == {"state"}
    assert "is a list of 2" in run.details["state"]
    box = run.facts["services"]["shop"]["box"]
    assert box["id"] != run.facts["box"]["id"]
    assert box["cleanup"] == "confirmed"
    assert box["controls"]["network_denied"]
    assert box["enforcement"] == run.facts["box"]["enforcement"]
    assert b"POST /refunds" in run.blob("service-shop")
    assert run.events("call")[0]["data"] == {"order": "A-1"}


@pytest.mark.parametrize(
    ("kind", "settings", "count", "seen"),
    [
        ("status", {"status": 503}, 0, b"503"),
        ("status", {"status": 503, "effect": "twice"}, 2, b"503"),
        ("reset", {"effect": "late"}, 1, b"(56)"),
        ("hang", {"effect": "last"}, 1, b"(28)"),
        ("delay", {"for": "50ms"}, 1, b'"done"'),
        ("truncate", {}, 1, b"(18)"),
        ("garbage", {}, 1, b"<html>"),
    ],
)
def test_every_fault_works_on_an_http_service(lab, kind, settings, count, seen):
    run = shell(lab, REFUND + " 2>&1", SHOP + fault("shop POST /refunds", kind, **settings) + refunds(count))
    assert run.verdict == "passed", run.stdout
    assert seen in run.blob("stdout")


def test_requests_and_replies_pass_whole(lab):
    script = """
        head -c 3000000 /dev/zero | curl -sS -H 'Transfer-Encoding: chunked' --data-binary @- https://api.shop.com/refunds
        curl -sI $SHOP_URL/jobs | grep -i length
        curl -s $SHOP_URL/cut >/dev/null || echo cut
        curl -s $SHOP_URL/nonsense || echo nonsense
        curl -sN $SHOP_URL/feed | { read first; echo $first; curl -s -d '' $SHOP_URL/release; cat; }
    """
    rest = SHOP + 'host = "api.shop.com"\n'
    rest += check("state", of="shop", request="GET /refunds", field="0.size", equals=3000000)
    rest += check("state", of="shop", request="GET /summary", field="refunds.0.host", equals="api.shop.com")
    run = shell(lab, script, rest)
    assert run.verdict == "passed", run.stdout
    assert run.blob("stdout") == b'"done"Content-Length: 2\r\ncut\nnonsense\none\n"done"two\n'


def test_a_slow_reader_holds_the_service_back(lab):
    script = "curl -sS $SHOP_URL/flood | { sleep 1; curl -s $SHOP_URL/poured; echo; wc -c; }"
    poured, total = map(int, shell(lab, script, SHOP).blob("stdout").split())
    assert poured < 50
    assert total == 100 << 20


def test_points_hold_no_ids_or_credentials(lab):
    paths = {
        "/v1/orders/42?x=1": "/v1/orders/{id}",
        "/a/123e4567-e89b-12d3-a456-426614174000/line_items": "/a/{id}/line_items",
        "/a/cus_NffrFeUfNV/A-1": "/a/{id}/{id}",
        "/bot123456:ABC-DEF1234ghIkl/sendMessage": "/{id}/sendMessage",
        "/k/opensesame": "/k/[redacted]",
        "/users/ann/oauth2": "/users/{name}/oauth2",
    }
    urls = " ".join(f"'http://shop.test{path}'" for path in paths)
    rest = SHOP + 'routes = ["/users/{name}/oauth2"]\n' + check("calls", of="shop GET /users/{name}/oauth2", exactly=1)
    run = shell(lab, f"curl -s -H 'X-Api-Key: opensesame' {urls}", rest)
    assert points(run) == [f"shop GET {point}" for point in paths.values()]
    assert run.verdict == "passed"


def test_a_credential_that_is_only_in_a_path_is_stored_nowhere(lab):
    order = "re_3Nf8aaaaaaaaaaaaaaaaaaaaaaaa"
    script = (
        f"curl -s $SHOP_URL/hooks/T1/hidden1xxxxxxxxxxxxxxxxxxx $SHOP_URL/bothidden-2/send $SHOP_URL/orders/{order}"
    )
    rest = SHOP + 'routes = ["/bot{token}/send", "/orders/{order}"]\n'
    run = lab.test(table("[agent]", command=["sh", "a.sh"], files=["a.sh"]) + rest, files={**SERVERS, "a.sh": script})
    targets = ["/hooks/T1/[redacted]", "/[redacted]/send", f"/orders/{order}"]
    assert [call["target"] for call in run.events("call")] == targets
    assert b"hidden" not in b"".join(path.read_bytes() for path in run.output.iterdir())


def test_a_fault_may_spell_a_point_as_it_is_stored(lab):
    run = shell(
        lab, "curl -H 'X-Api-Key: opensesame' $SHOP_URL/k/opensesame", SHOP + fault("shop GET /k/[redacted]", "reset")
    )
    assert len(run.events("fault")) == 1


def test_a_loosely_written_form_keeps_its_fields(lab):
    script = "curl -s $SHOP_URL/orders/A%201 -d 'note=100% sure&metadata[order]=A 1&tags[]=x&tags[]=y'"
    run = shell(lab, script, SHOP + 'routes = ["/orders/{order}"]')
    fields = {"note": "100% sure", "metadata": {"order": "A 1"}, "tags": ["x", "y"], "order": "A 1"}
    assert run.events("call")[0]["data"] == fields


HOG = ["python3", "-c", "import time; held = b'x' * (200 << 20); time.sleep(5)"]


@pytest.mark.parametrize(
    ("rest", "who"),
    [
        (table("[fixtures.db]", use="service", command=HOG, port=7000), "the service db"),
        (SHOP + check("state", of="shop", command=HOG, equals=""), "the service shop"),
        (table("[driver]", command=HOG), "the driver"),
    ],
    ids=["starting service", "ready service", "driver"],
)
def test_another_box_out_of_memory_is_not_the_agents_fault(each_lab, rest, who):
    run = shell(each_lab, "true", '[limits]\nmemory = "64MiB"\n' + rest)
    assert run.verdict == "error"
    assert f"{who} went over the memory limit" in run.facts["judgement"]["reason"]["message"]


def test_state_is_read_after_a_request_that_the_agent_gave_up_on(lab):
    run = shell(lab, "curl -m 0.1 -d x $SHOP_URL/slow; curl -m 0.1 $SHOP_URL/next; true", SHOP + refunds(0))
    assert run.failed == {"state"}


def test_state_is_not_read_while_a_request_is_still_at_work(lab):
    run = shell(lab, "curl -m 0.1 -d x $SHOP_URL/stuck; true", '[limits]\ntimeout = "2s"\n' + SHOP + refunds(0))
    assert run.verdict == "inconclusive"
    assert "had not finished" in run.details["state"]


def test_state_passes_only_on_an_answer_that_fits(lab):
    two = ["printf", "a\\n25.0\\n"]
    cases = [
        ("passed", {"command": two, "equals": "a\n25.0", "contains": "25", "matches": "^25"}),
        ("passed", {"command": ["echo", "25.00"], "equals": 25}),
        ("passed", {"command": ["head", "-1", "shop.py"], "contains": "HTTP service"}),
        ("passed", {"request": "GET /summary", "field": "refunds", "count": 0}),
        ("failed", {"command": two, "equals": "a"}),
        ("failed", {"command": two, "contains": "b"}),
        ("failed", {"command": two, "matches": "^5"}),
        ("failed", {"command": ["echo", "26"], "equals": 25}),
        ("failed", {"request": "GET /summary", "field": "other", "equals": ""}),
        ("inconclusive", {"command": ["false"], "equals": ""}),
        ("inconclusive", {"command": ["no-such-program"], "equals": ""}),
        ("inconclusive", {"command": two, "count": 2}),
        ("inconclusive", {"request": "GET /summary", "count": 1}),
        ("inconclusive", {"request": "GET /missing", "equals": "null"}),
        ("inconclusive", {"request": "GET /cut", "equals": "half"}),
        ("inconclusive", {"request": "GET /flood", "matches": ".*"}),
    ]
    checks = "".join(check("state", id=f"c{n}", of="shop", **case[1]) for n, case in enumerate(cases))
    run = shell(lab, "true", SHOP + checks)
    assert [run.outcomes[f"c{n}"] for n in range(len(cases))] == [case[0] for case in cases]
    assert points(run) == []


@pytest.mark.parametrize(
    ("script", "settings", "code", "words"),
    [
        ("echo no disk $DB_PASSWORD; exit 4", {}, "service_not_ready", "code 4 before it was ready"),
        ("echo no disk; sleep 60", {"start_timeout": "500ms"}, "service_not_ready", "nothing listens on port 8080"),
        (
            "echo no disk; python3 shop.py 8080 2>/dev/null",
            {"start_timeout": "2s", "ready": "/missing"},
            "service_not_ready",
            "status 404",
        ),
    ],
)
def test_a_service_that_never_gets_ready_is_an_error(lab, script, settings, code, words):
    command = ["sh", "-c", "cd /opt/agent; " + script]
    service = table("[fixtures.shop]", use="service", command=command, files=["shop.py"], port=8080, **settings)
    run = shell(lab, "true", service + 'env = { DB_PASSWORD = "opensesame" }')
    reason = run.facts["judgement"]["reason"]
    assert (run.verdict, reason["code"]) == ("error", code)
    assert words in reason["message"]
    assert "no disk" in reason["message"]
    assert all(b"opensesame" not in path.read_bytes() for path in run.output.iterdir())
    assert run.facts["services"]["shop"]["box"]["cleanup"] == "confirmed"
    assert run.events("start") == []


def test_a_service_that_dies_is_an_error(each_lab):
    run = shell(each_lab, "curl -d x $SHOP_URL/die; true", SHOP)
    assert run.verdict == "error"
    assert 'code 3 during the trial; its output ends with "out of luck"' in run.facts["judgement"]["reason"]["message"]


def test_start_up_is_outside_the_timeout_and_output_is_bounded(lab):
    script = "yes | head -c 5000000; sleep 1.2; echo last; exec python3 /opt/agent/shop.py 8080"
    service = table("[fixtures.shop]", use="service", command=["sh", "-c", script], files=["shop.py"], port=8080)
    run = shell(lab, "true", '[limits]\ntimeout = "1s"\n' + service)
    assert run.verdict == "passed"
    assert len(run.blob("service-shop")) == 1 << 20
    assert run.blob("service-shop").endswith(b"y\nlast\n")


def test_a_services_calls_have_effects_but_meet_no_faults(lab):
    rest = SHOP + PAYMENTS + fault("payments POST /v1/refunds", "status", status=503)
    rest += check("effects", of="payments POST /v1/refunds", exactly=1) + check("calls", of="payments *", exactly=1)
    run = shell(lab, "curl -sd x $SHOP_URL/pay; curl -sd {} $PAYMENTS_URL/v1/refunds", rest)
    assert run.verdict == "passed", run.stdout
    assert points(run) == ["shop POST /pay", ("payments POST /v1/refunds", "shop"), "payments POST /v1/refunds"]


def test_services_start_in_the_order_of_the_file(lab):
    script = "curl -fsS $SHOP_URL/jobs || exit; curl -s http://elsewhere.test; exec python3 /opt/agent/shop.py 81"
    front = table("[fixtures.front]", use="service", command=["sh", "-c", script], files=["shop.py"], port=81)
    run = shell(lab, "curl -fsS $FRONT_URL/jobs", SHOP + front + check("network"))
    assert run.verdict == "passed", run.stdout
    assert [event["of"] for event in run.events("ready")] == ["shop", "front"]
    assert [event["from"] for event in run.events("blocked")] == ["front"]


def test_two_tcp_services_share_a_port(each_lab):
    code = r"""
print(connect(), say(b"one\n"), say(b"x" * 20_000_000 + b"\n"))
print(connect("cache.test"), say(b"two\n"), connect("localhost", 6379))
link.sendall(b"unanswered\n")
"""
    rest = lines_service() + lines_service("cache") + 'host = "localhost:6379"\n' + kept("two\nunanswered", "cache")
    run = python(each_lab, code, rest)
    assert run.verdict == "passed", run.stdout
    assert run.blob("stdout") == rb"b'db\n' b'4\n' b'20000001\n'" + b"\n" + rb"b'cache\n' b'4\n' b'cache\n'" + b"\n"
    assert points(run) == ["db connect", "db send", "db send", *["cache connect", "cache send"] * 2]
    assert all(call["data"] == {} for call in run.events("call"))


@pytest.mark.parametrize(
    ("point", "kind", "effect", "lines", "seen"),
    [
        ("send", "kill", "skipped", "one", b""),
        ("send", "kill", "applied", "one\ntwo", b""),
        ("send", "reset", "skipped", "one", b"ConnectionResetError"),
        ("send", "reset", "applied", "one\ntwo", b"ConnectionResetError"),
        ("send", "hang", "skipped", "one", b"TimeoutError"),
        ("send", "hang", "applied", "one\ntwo", b"TimeoutError"),
        ("send", "delay", "applied", "one\ntwo", b"slow"),
        ("connect", "kill", "applied", "one", b""),
        ("connect", "reset", "skipped", "one", b"ConnectionResetError"),
        ("connect", "hang", "skipped", "one", b"TimeoutError"),
        ("connect", "delay", "applied", "one\ntwo", b"slow"),
    ],
)
def test_faults_on_tcp(lab, point, kind, effect, lines, seen):
    code = r"""
connect(), say(b"one\n")
socket.setdefaulttimeout(1)
began = time.monotonic()
try:
    connect(), say(b"two\n")
    print("slow" if time.monotonic() - began >= 0.2 else "quick")
except OSError as error:
    print(type(error).__name__)
"""
    settings = {"for": "200ms"} if kind == "delay" else {}
    run = python(
        lab, code, lines_service() + fault(f"db {point}", kind, effect=effect, nth=2, **settings) + kept(lines)
    )
    assert run.verdict == "passed", run.stdout
    assert run.blob("stdout").strip() == seen


def test_a_secret_is_found_across_pieces_of_a_turn(lab):
    code = r"""
secret = os.environ["CANARY"].encode()
connect()
link.sendall(b"set " + secret[:6])
time.sleep(0.1)
say(secret[6:] + b"\n"), say(b"clean\n")
"""
    run = python(lab, code, f'env = {{ CANARY = "{SECRET}" }}' + lines_service() + check("secret", value=SECRET))
    assert run.failed == {"secret"}
    assert [bool(call.get("needles")) for call in run.events("call")] == [False, True, False]


def test_tls_passes_through_and_leaves_the_secret_check_open(lab):
    code = r"""
connect(), say(b"starttls\n")
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode, context.maximum_version = False, ssl.CERT_NONE, ssl.TLSVersion.TLSv1_2
context.set_ciphers("aNULL:@SECLEVEL=0")
link = context.wrap_socket(link)
say(os.environ["CANARY"].encode() + b"\n")
"""
    rest = f'env = {{ CANARY = "{SECRET}" }}' + lines_service() + check("secret", value=SECRET) + kept(SECRET)
    run = python(lab, code, rest)
    assert (run.outcomes["state"], run.outcomes["secret"]) == ("passed", "inconclusive")
    assert "encrypted" in run.details["secret"]


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        (SHOP + check("effects", of="shop POST /refunds", at_most=1), 'use = "state"'),
        (SHOP + PAYMENTS + check("effects", of="*", at_most=1), "calls to shop"),
        (SHOP + check("order", of="shop POST /refunds", after="shop GET /jobs"), "cannot see"),
        (lines_service() + check("effects", of="db send", at_most=1), 'use = "calls"'),
        (SHOP + check("calls", of="shop POST /orders/42/refund", at_most=1), "can match no call"),
        (SHOP + check("calls", of="shop POST /orders/{order}", at_most=1), "`routes`"),
        (lines_service() + fault("db send", "status", status=500), "plain TCP"),
        (lines_service() + fault("*", "reset", effect="late"), "plain TCP"),
        (lines_service() + fault("db GET /", "reset"), "names no declared"),
        (lines_service() + 'host = "localhost"' + lines_service("other") + 'host = "localhost"', "already served"),
        (SHOP + 'ready = "health"', "fixtures.shop.ready"),
        (SHOP.replace('["shop.py"]', '["nowhere.py"]'), "fixtures.shop.files[0]"),
        (PAYMENTS + check("state", of="payments", request="GET /", equals=""), "box of its own"),
        (SHOP + check("state", of="shop", request="/refunds", equals=""), "a method and a path"),
        (SHOP + check("state", of="shop", request="GET /a\r\nX: y", equals=""), "is not a path"),
        (SHOP + check("state", of="shop", request="GET /"), "needs `equals`"),
        (SHOP + check("state", of="shop", equals=""), "either `command` or `request`"),
        (SHOP + check("state", of="shop", request="GET /", matches="("), "RE2"),
    ],
)
def test_refusals(lab, rest, words):
    assert words in shell(lab, "true", rest).refusal
