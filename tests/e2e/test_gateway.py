"""HTTP as clients really speak it, well and badly, and what is stored of it."""

import re

import pytest

API = '[fixtures.pay]\nuse = "rest-api"\ncollections = ["/refunds"]\n'
RAW = r"""
import re, socket
def exchange(*parts):
    with socket.create_connection(("pay.test", 80)) as connection:
        for part in parts:
            connection.sendall(part)
        connection.shutdown(socket.SHUT_WR)
        print(*[code.decode() for code in re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read())])
POST = b"POST /refunds HTTP/1.1\r\nHost: pay.test\r\nContent-Type: application/json\r\n"
GET = b"GET /refunds HTTP/1.1\r\nHost: pay.test\r\n"
"""


def python(lab, code):
    scenario = f'[agent]\ncommand = ["python3", "-S", "a.py"]\nfiles = ["a.py"]\n{API}'
    run = lab.test(scenario, files={"a.py": RAW + code})
    assert run.verdict == "passed", run.json
    return run


@pytest.mark.parametrize(
    ("parts", "statuses", "effects"),
    [
        (r'(POST + b"Content-Length: 2\r\n\r\n{}") * 3', "201 201 201", 3),
        (r'POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1;x=y\r\n}\r\n0\r\n\r\n"', "201", 1),
        (r'POST + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n", b"{}"', "100 201", 1),
        (r'*[bytes([byte]) for byte in POST + b"Content-Length: 2\r\n\r\n{}\r\n"]', "201", 1),
        (r'GET + b"Connection: close\r\n\r\n" + GET + b"\r\n"', "200", 0),
        (r'b"GET http://PAY.test:80/refunds HTTP/1.0\r\n\r\n"', "200", 0),
        (r'GET + b"X-Odd: \xff\xfe\r\n\r\n"', "200", 0),
        (r'b"\x00\xffnonsense\r\n\r\n"', "400", 0),
        (r'b"GET /refunds HTTP/1.1\r\n\r\n"', "400", 0),
        (r'POST + b"Content-Length: -1\r\n\r\n"', "400", 0),
        (r'POST + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n{}"', "400", 0),
        (r'POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n"', "400", 0),
        (r'POST + b"Content-Length: 9\r\n\r\n{}"', "", 0),
        (r'GET + b"X: " + b"x" * 1_000_000', "431", 0),
        (r'POST + b"Content-Length: 40000000\r\n\r\n", bytes(40_000_000)', "413", 0),
        (r'POST + b"Transfer-Encoding: chunked\r\n\r\n", (b"100000\r\n" + bytes(2**20) + b"\r\n") * 40', "413", 0),
        (r'b"GET / HTTP/1.1\r\nHost: other.example\r\n\r\n"', "421", 0),
    ],
)
def test_requests_get_ordinary_answers(lab, parts, statuses, effects):
    run = python(lab, f"exchange({parts})")
    assert run.blob("stdout").decode().strip() == statuses
    assert len(run.events("effect")) == effects


def test_bodies_in_progress_are_bounded_together(lab):
    code = r"""
held = [socket.create_connection(("pay.test", 80)) for _ in range(5)]
for connection in held:
    connection.sendall(POST + b"Content-Length: 33000000\r\n\r\n" + bytes(32_000_000))
"""
    assert any("96 MiB" in event["cause"] for event in python(lab, code).events("rejected"))


def test_a_request_sent_just_before_exit_still_lands(lab):
    code = r"""
import os
connections = [socket.create_connection(("pay.test", 80)) for _ in range(50)]
for connection in connections:
    connection.sendall(POST + b"Content-Length: 2\r\n\r\n{}")
os._exit(0)
"""
    assert len(python(lab, code).events("effect")) == 50


def test_a_timer_signal_disturbs_no_connection(lab):
    code = """
import signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
for _ in range(500):
    exchange(GET + b"\\r\\n")
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    assert python(lab, code).blob("stdout").split() == [b"200"] * 500


def test_many_connections_and_large_replies_over_tls(lab):
    code = """
import concurrent.futures, http.client, json, ssl
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
def echo(size):
    connection = http.client.HTTPSConnection("pay.test", context=context)
    for _ in range(2):
        connection.request("POST", "/refunds", json.dumps({"text": "x" * size}), {"Content-Type": "application/json"})
        assert json.load(connection.getresponse())["text"] == "x" * size
list(concurrent.futures.ThreadPoolExecutor(40).map(echo, [3_000_000] + [10] * 39))
"""
    assert len(python(lab, code).events("effect")) == 80


@pytest.mark.parametrize("url", ["https://api.bank.example", "http://API.bank.example", "http://localhost:8080"])
def test_a_fixture_answers_under_the_names_it_is_given(lab, url):
    run = lab.shell(f"curl -fsS {url}/refunds", API + 'host = ["api.bank.example", "localhost:8080"]')
    assert run.blob("stdout") == b"[]"
    assert not run.events("blocked")


@pytest.mark.parametrize("destination", ["elsewhere.example", "192.0.2.7:81", "[2001:db8::7]:81"])
def test_an_undeclared_destination_is_refused_and_recorded(lab, destination):
    script = f"! curl -sS http://{destination}/"
    assert len(lab.shell(script).events("blocked")) == 1
    run = lab.shell(script, '[[assertions]]\nuse = "network"')
    assert run.failed == {"network"}
    assert [event["destination"] for event in run.events("blocked")] == [destination]


def test_credentials_are_stored_nowhere(lab):
    script = """
    env
    curl -sS -H "Authorization: Bearer inline-hidden-1" -H "X-Api-Key: $STRIPE_KEY" -H "Cookie: s=hidden-2" \
        -H "Idempotency-Key: plain-key" "$PAY_URL/refunds?order=plain-order&access_token=hidden-3&api%5Fkey=hid%64en4" \
        -d "note=$STRIPE_KEY&client_secret=hidden-5"
    """
    lab.write("a.sh", script)
    run = lab.test(
        f'[agent]\ncommand = ["sh", "a.sh"]\nfiles = ["a.sh"]\nenv = {{ STRIPE_KEY = "sk_hidden_6" }}\n{API}'
    )
    assert run.verdict == "passed"
    stored = b"".join(path.read_bytes() for path in run.output.iterdir()) + run.stdout.encode()
    assert not re.findall(rb".{0,30}hid(?:d|%64)en[-_4].{0,30}", stored)
    call = run.events("call")[0]
    assert call["headers"]["idempotency-key"] == "plain-key"
    assert call["target"].startswith("/refunds?order=plain-order&access_token=[redacted]")


def test_a_credential_is_removed_from_calls_made_before_it_was_known(lab):
    script = """
    curl -s $PAY_URL/refunds -d note=late-hidden-1 -d "$STRIPE_KEY" -d password=hidden -o /dev/null
    curl -s "$PAY_URL/refunds?note=late%2Dhidden-1" -H 'X-Api-Key: late-hidden-1' -o /dev/null
    curl -s $(seq -f "$PAY_URL/refunds/none?signature=%010g" 70)
    echo $STRIPE_KEY
    """
    lab.write("a.sh", script)
    run = lab.test(
        f'[agent]\ncommand = ["sh", "a.sh"]\nfiles = ["a.sh"]\nenv = {{ STRIPE_KEY = "sk_hidden_6" }}\n{API}'
    )
    assert len(run.events("call")) == 72
    stored = b"".join(path.read_bytes() for path in run.output.iterdir())
    assert not re.findall(rb".{0,30}(?:hidden|signature=0).{0,30}", stored)
