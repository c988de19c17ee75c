"""Every fault kind and effect, as a real client sees it and as the ledger records it."""

import json

import pytest

CLIENT = """
import http.client, json, sys, time
def send(method, path="/refunds", body=None, timeout=20):
    connection = http.client.HTTPConnection("pay.test", timeout=timeout)
    try:
        connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
        reply = connection.getresponse()
        send.headers = dict(reply.getheaders())
        return reply.status, json.loads(reply.read())
    except Exception as error:
        return type(error).__name__, None
def pay(**options): return send("POST", body={"order": 1}, **options)[0]
def paid(): return len(send("GET")[1])
"""
PAY = 'at = "pay POST /refunds"\n'


def trial(lab, code, *faults, agent=""):
    scenario = f'[agent]\ncommand = ["python3", "-S", "a.py"]\nfiles = ["a.py"]\n{agent}\n'
    scenario += '[fixtures.pay]\nuse = "rest-api"\ncollections = ["/refunds"]\n'
    return lab.test(scenario + "".join(f"[[faults]]\n{fault}\n" for fault in faults), files={"a.py": CLIENT + code})


def said(run):
    assert not run.blob("stderr")
    return run.blob("stdout").decode().split()


@pytest.mark.parametrize(
    ("kind", "seen"),
    [('"status"\nstatus = 503', "503"), ('"reset"', "ConnectionResetError"), ('"hang"', "TimeoutError")],
)
@pytest.mark.parametrize(
    ("effect", "counts", "effects"),
    [("skipped", "00", 0), ("applied", "11", 1), ("late", "01", 1), ("last", "00", 1), ("twice", "22", 2)],
)
def test_each_effect_under_each_failure(lab, kind, seen, effect, counts, effects):
    timeout = 0.2 if "hang" in kind else 20
    run = trial(lab, f"print(pay(timeout={timeout}), paid(), paid())", f'{PAY}kind = {kind}\neffect = "{effect}"')
    assert said(run) == [seen, *counts]
    assert len(run.events("effect")) == effects
    assert run.verdict == "passed"


@pytest.mark.parametrize(("kind", "seen"), [("truncate", "IncompleteRead"), ("garbage", "JSONDecodeError")])
def test_a_spoilt_reply_is_applied_by_default(lab, kind, seen):
    assert said(trial(lab, "print(pay(), paid())", f'{PAY}kind = "{kind}"')) == [seen, "1"]


def test_a_delayed_reply_comes_whole_and_no_sooner(lab):
    code = "began = time.monotonic(); print(pay(), time.monotonic() - began >= 0.3)"
    assert said(trial(lab, code, f'{PAY}kind = "delay"\nfor = "300ms"')) == ["201", "True"]


def test_a_late_request_with_no_next_call_lands_last(lab):
    run = trial(lab, "pay()", f'{PAY}kind = "reset"\neffect = "late"')
    assert [event["type"] for event in run.events()] == ["start", "call", "fault", "exit", "effect"]


def test_a_late_request_lands_after_a_next_call_that_is_itself_late(lab):
    run = trial(lab, "pay(); pay(); print(paid(), paid())", f'{PAY}kind = "reset"\neffect = "late"\ntimes = 2')
    assert said(run) == ["1", "2"]


@pytest.mark.parametrize(("effect", "after"), [("skipped", "0"), ("applied", "1")])
def test_a_kill_at_a_request_and_the_restart(each_lab, effect, after):
    run = trial(
        each_lab, "print(paid()); print(pay())", f'{PAY}kind = "kill"\neffect = "{effect}"', agent="restarts = 1"
    )
    assert said(run) == ["0", after, "201"]
    assert [event.get("signal") for event in run.events("exit")] == [9, None]


def test_nth_and_times_count_faulted_matches_and_the_first_declared_wins(lab):
    status = 'kind = "status"\nstatus = '
    faults = f"{PAY}{status}500\nnth = 2\ntimes = 2", f'at = "pay *"\n{status}502\nnth = 3\ntimes = 2'
    assert said(trial(lab, "print(*[pay() for _ in range(5)])", *faults)) == ["201", "500", "500", "502", "201"]


def test_a_fault_that_is_always_shadowed_never_fired(lab):
    run = trial(lab, "pay()", f'{PAY}kind = "reset"', f'{PAY}kind = "hang"')
    assert (run.verdict, run.json["reason"]["code"]) == ("inconclusive", "fault_never_fired")


@pytest.mark.parametrize(
    ("extra", "ending"), [("2", "2"), ('"2"', "2"), ("2.0", "2"), ('2\nretry_after_as = "date"', " GMT")]
)
def test_retry_after_is_the_only_header_that_a_fault_adds(lab, extra, ending):
    code = "pay(); broken = send.headers; pay(); print(json.dumps([broken, send.headers]))"
    run = trial(lab, code, f'{PAY}kind = "status"\nstatus = 429\nretry_after = {extra}')
    broken, clean = json.loads(run.blob("stdout"))
    assert broken.pop("Retry-After").endswith(ending)
    assert broken.pop("Connection") == "close"  # As with any 429, injected or not.
    assert broken.keys() <= clean.keys()
    assert 1.9 <= run.events("reply")[0]["retry_after"] <= 3


@pytest.mark.parametrize("call", ["write a", "fsync a", "rename b", "unlink b"])
def test_each_disk_point_can_fail(each_lab, call):
    code = """
import errno, os
file = os.open("a", os.O_CREAT | os.O_WRONLY)
for name, step in [("write", lambda: os.write(file, b"x")), ("fsync", lambda: os.fsync(file)),
                   ("rename", lambda: os.rename("a", "b")), ("unlink", lambda: os.unlink("b"))]:
    try: step()
    except OSError as error: print(name, errno.errorcode[error.errno]); break
"""
    run = trial(each_lab, code, f'at = "disk {call}"\nkind = "errno"\nerrno = "ENOSPC"')
    assert said(run) == [call.split()[0], "ENOSPC"]


def test_a_kill_before_a_write_leaves_the_file_truncated(lab):
    rest = 'restarts = 1\n[[faults]]\nat = "disk write state"\nkind = "kill"\nnth = 2'
    run = lab.shell("test -e state && exec wc -c <state; echo one >state; echo two >state", rest)
    assert said(run) == ["0"]


def test_a_bare_star_leaves_disk_calls_alone(lab):
    faults = 'at = "*"\nkind = "reset"', 'at = "disk write *"\nkind = "kill"\nnth = 9'
    run = trial(lab, "open('f', 'w').write('x'); print(pay())", *faults)
    assert [event["point"] for event in run.events("fault")] == ["pay POST /refunds"]
