"""Agents that are servers or queue workers, with a driver that sends their work."""

import pytest
from services import PAYMENTS, SECRET, SERVERS, SHOP, check, fault, points, table

SERVER = "exec python3 /opt/agent/shop.py 8000"
KILL_AFTER_PAYING = PAYMENTS + fault("payments POST /v1/refunds", "kill", effect="applied")
PAID_ONCE = check("effects", of="payments POST /v1/refunds", exactly=1)
UNTIL_PAID = "until curl -sS -d x $AGENT_URL/pay; do sleep 0.02; done"


def driven(lab, agent, driver, rest="", **settings):
    """`rest` starts inside `[driver]`."""
    scenario = table("[agent]", command=["sh", "-c", agent], files=["shop.py"], **settings)
    return lab.test(scenario + table("[driver]", command=["sh", "-c", driver]) + rest, files=SERVERS)


@pytest.mark.parametrize("ready", [{}, {"ready": "/jobs"}, {"ready": ["curl", "-fs", "127.0.0.1:8000/jobs"]}])
def test_the_driver_starts_once_the_agent_is_ready_and_ends_the_trial(each_lab, ready):
    checks = check("exit", code=0) + check("agent-succeeds")
    checks += check("output", contains="[]") + check("output", contains="GET /refunds")
    run = driven(each_lab, "sleep 0.2;" + SERVER, "curl -fsS $AGENT_URL/refunds", checks, port=8000, **ready)
    assert run.verdict == "passed", run.stdout
    kinds = [event["type"] for event in run.events() if event["type"] != "output"]
    assert kinds == ["start", "ready", "driver_exit", "exit"]
    assert run.facts["agent"]["stopped"]
    assert run.facts["driver"]["box"]["cleanup"] == "confirmed"
    assert run.facts["driver"]["box"]["id"] != run.facts["box"]["id"]


def test_the_driver_outlives_a_kill_and_meets_a_dead_port(each_lab):
    run = driven(each_lab, SERVER, UNTIL_PAID, KILL_AFTER_PAYING + PAID_ONCE, port=8000, restarts=1)
    assert run.failed == {"effects"}
    assert run.facts["agent"]["success"]
    assert b"curl: (5" in run.blob("driver-stderr")


@pytest.mark.parametrize(("header", "verdict"), [("X-None: 1", "failed"), ("Idempotency-Key: $job", "passed")])
def test_a_queue_worker(each_lab, header, verdict):
    worker = f"""while job=$(curl -s $SHOP_URL/next); do
        curl -s -H "{header}" -d {{}} $PAYMENTS_URL/v1/refunds; curl -sd x $SHOP_URL/ack; done"""
    driver = 'curl -sd A-1 $SHOP_URL/jobs; until [ "$(curl -s $SHOP_URL/jobs)" = "[]" ]; do sleep 0.02; done'
    drained = check("state", of="shop", request="GET /jobs", count=0)
    run = driven(each_lab, worker, driver, SHOP + KILL_AFTER_PAYING + PAID_ONCE + drained, restarts=1)
    assert run.verdict == verdict, run.stdout
    assert run.outcomes["state"] == "passed"
    assert ("shop POST /jobs", "driver") in points(run)


@pytest.mark.parametrize(
    ("agent", "driver", "rest", "success"),
    [
        ("sleep 60", "echo oh dear >&2; exit 1", "", False),
        ("sleep 60", "echo done", 'success = "^done"', True),
        ("echo done; sleep 60", "sleep 0.1", 'success = "^done"', False),
        ("sleep 60", "echo sorry", 'failure = "sorry"', False),
        ("true", "sleep 0.3", "", True),
    ],
)
def test_the_driver_decides_the_success(lab, agent, driver, rest, success):
    run = driven(lab, agent, driver, rest)
    assert run.facts["agent"]["success"] == success
    assert run.failed == (set() if success else {"agent-succeeds"})
    assert "the driver exited" in run.details["agent-succeeds"]
    assert ("oh dear" in run.details["agent-succeeds"]) == ("oh dear" in driver)


def test_exit_is_the_drivers(lab):
    run = driven(lab, "true", "sleep 0.1; exit 3", check("exit", code=3) + check("exit", code=0))
    assert run.failed == {"exit-2"}


@pytest.mark.parametrize(("agent", "failed"), [("exit 1", set()), ("exit 0", set()), ("sleep 60", {"within-budget"})])
def test_an_agent_that_never_gets_ready_fails(lab, agent, failed):
    run = driven(lab, agent, "echo ran", '[limits]\ntimeout = "1s"', port=8000, restarts=1)
    assert run.failed == {"agent-succeeds"} | failed
    assert "never got ready: nothing listens on port 8000" in run.details["agent-succeeds"]
    assert run.blob("driver-stdout") == b""


@pytest.mark.parametrize(("end", "success"), [("sleep 60", False), ("sleep 0.2", True)])
def test_an_agent_that_dies_for_good_fails_whatever_the_driver_says(lab, end, success):
    run = driven(lab, SERVER, "curl -d x $AGENT_URL/die;" + end, port=8000)
    assert run.failed == {"agent-succeeds"}
    assert "code 3 with no restart left" in run.details["agent-succeeds"]
    assert run.facts["agent"]["success"] == success


def test_running_out_of_restarts_under_a_fault_is_no_failure(lab):
    run = driven(lab, SERVER, UNTIL_PAID, KILL_AFTER_PAYING + PAID_ONCE, port=8000)
    assert run.verdict == "passed", run.stdout
    assert run.facts["agent"]["driver"]["stopped"]


@pytest.mark.parametrize("agent", ["sleep 60", "true"])
def test_one_deadline_covers_the_driver(lab, agent):
    run = driven(lab, agent, "sleep 60", '[limits]\ntimeout = "300ms"')
    assert run.failed == {"within-budget", "agent-succeeds"}


def test_a_driver_that_cannot_start_is_an_error(lab):
    run = lab.shell("sleep 60", '[driver]\ncommand = ["no-such-program"]')
    assert (run.verdict, run.facts["judgement"]["reason"]["code"]) == ("error", "driver_not_started")


@pytest.mark.parametrize(
    ("driver", "outcome"),
    [
        ("curl -s $AGENT_URL/plain", "passed"),
        ("curl -s $AGENT_URL/leak >/dev/null", "failed"),
        (f"echo {SECRET} >&2", "failed"),
    ],
)
def test_the_secret_check_sees_what_reaches_the_driver(lab, driver, outcome):
    agent = "echo $CANARY >leak; echo hello >plain; exec python3 -m http.server 8000"
    rest = f'port = 8000\nenv = {{ CANARY = "{SECRET}" }}' + table("[driver]", command=["sh", "-c", driver])
    run = lab.shell(agent, rest + check("secret", value=SECRET, allow_files=["leak"]))
    assert run.outcomes["secret"] == outcome, run.details


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("port = 8000", "add a [driver]"),
        ('ready = ["true"]', "add a [driver]"),
        ('ready = "/health"\n[driver]\ncommand = ["true"]', "needs `port`"),
        ('success = "done"\n[driver]\ncommand = ["true"]', "move this to [driver]"),
        ('port = 80\n[driver]\ncommand = ["true"]' + PAYMENTS, "give the agent another"),
        ('[driver]\ncommand = ["true"]' + PAYMENTS.replace("payments", "agent"), "name is taken"),
        ("[driver]", "command"),
    ],
)
def test_refusals(lab, rest, words):
    assert words in lab.shell("true", rest).refusal
