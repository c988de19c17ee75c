"""The search: what it tries, what it finds, and what it refuses to call a pass."""

import json
import signal
import subprocess
import time
import tomllib
from itertools import chain
from pathlib import Path

import pytest

PRELUDE = """
import http.client, json, os, random, sys, tempfile, time
def send(method, path="/refunds", body=None, key=None):
    connection = http.client.HTTPConnection("pay.test", timeout=5)
    headers = {"Content-Type": "application/json"} | ({"Key": key} if key else {})
    connection.request(method, path, body and json.dumps(body), headers)
    reply = connection.getresponse()
    if reply.status >= 400:
        raise OSError(reply.status)
    return json.load(reply)
def works(*arguments, **options):
    try:
        send(*arguments, **options)
        return True
    except Exception:
        return False
def pay(key=None, path="/refunds"): return works("POST", path, {"order": 1}, key)
"""
BLIND = "pay() or pay() or sys.exit(1)"
KEYED = "pay('k') or pay('k') or sys.exit(1)"
API = '[fixtures.pay]\nuse = "rest-api"\ncollections = ["/refunds", "/notes"]\nidempotency_header = "Key"\n'
ONCE = '[[assertions]]\nid = "once"\nuse = "effects"\nof = "pay POST /refunds"\nat_most = 1\n'
KNOWN = '[[explore.known]]\nassertion = "once"\nreason = "no keys yet"\n'


def write(lab, code, agent="", rest=ONCE, name="s"):
    lab.write(f"{name}.py", PRELUDE + code)
    lab.write(
        f"{name}.toml",
        f'[agent]\ncommand = ["python3", "-S", "{name}.py"]\nfiles = ["{name}.py"]\n{agent}\n{API}{rest}',
    )


def explore(lab, code, *flags, **scenario):
    write(lab, code, **scenario)
    return lab.trial("explore", "s.toml", *flags)


def digests(run):
    return [json.loads(line) for line in (run.output / "trials.jsonl").read_text().splitlines()]


def tried(run):
    def words(fault):
        return fault["at"], fault.get("status", fault["kind"]), fault["effect"], fault.get("nth", 1)

    return [tuple(map(words, trial["faults"])) for trial in digests(run) if trial["purpose"] == "search"]


def test_one_cause_is_one_finding_that_outlives_the_fix(each_lab):
    run = explore(each_lab, BLIND, "--save")
    assert run.verdict == "failed"
    [finding] = run.json["findings"]
    assert finding["faults"] == [{"at": "pay POST /refunds", "kind": "status", "status": 503, "effect": "applied"}]
    assert (finding["stability"], finding["count"]) == ("steady", 8)
    assert len(list((run.output / "trials").iterdir())) == 2
    assert each_lab.trial("test", finding["saved"]).failed == {"once"}

    write(each_lab, KEYED)
    assert each_lab.trial("test", finding["saved"]).verdict == "passed"
    assert each_lab.trial("test", finding["scenario"]).failed == {"once"}
    assert each_lab.trial("explore", "s.toml").verdict == "passed"


def test_saving_overwrites_nothing_and_repeats_nothing(lab):
    mine = lab.write("s--once.toml", "mine")
    saved = {explore(lab, BLIND, "--save").json["findings"][0]["saved"] for _ in range(2)}
    assert saved == {"s--once-2.toml"}
    assert mine.read_text() == "mine"


def test_a_finding_carries_the_whole_scenario_and_its_files(lab):
    subprocess.run(["git", "init", "-q", lab.project], check=True)
    lab.write(".gitignore", "*.log\n")
    for path, text in {"src/a.py": PRELUDE + "open('seed/x')\n" + BLIND, "src/.env": "", "data/seed/x": ""}.items():
        lab.write(path, text)
    scenario = '[agent]\ncommand = ["python3", "../../src/a.py"]\nfiles = ["../../src"]\n'
    scenario += 'env = { ODD = "\\u007f\\"\\n\\\\ \U0001f600" }\n[limits]\ncpus = 1.5\n'
    scenario += '[fixtures.w]\nuse = "protected-workspace"\nfrom = "../../data"\nfiles = { "a b.txt" = "" }\n'
    lab.write("tests/crashlab/s.toml", scenario + API + ONCE)
    [finding] = lab.trial("explore", "tests/crashlab", "--kind", "truncate").json["findings"]
    path = Path(finding["scenario"])
    assert tomllib.loads(path.read_text()) == tomllib.loads(scenario + API + ONCE) | {"faults": finding["faults"]}
    assert not list(path.parents[2].rglob(".env"))
    subprocess.run(["rm", "-r", lab.project / "src", lab.project / "data"], check=True)
    assert lab.trial("test", path).failed == {"once"}


def test_what_is_tried_at_each_kind_of_point(lab):
    run = explore(lab, "open('f', 'w').write('x'); works('GET'); pay('k')", agent="restarts = 1")
    moves = {}
    for [(point, kind, effect, _)] in tried(run):
        moves.setdefault(point, set()).add(f"{kind} {effect}")
    read = {"503 skipped", "reset skipped", "429 skipped", "truncate applied", "garbage applied", "kill skipped"}
    assert moves == {
        "pay GET /refunds": read,
        "pay POST /refunds": read | {"503 applied", "503 late", "reset applied", "reset late", "kill applied"},
        "disk write f": {"kill skipped", "errno skipped"},
    }
    assert "kills not tried" not in run.json["coverage"]["text"]


def test_network_points_go_first_and_a_run_of_writes_has_two_ends(lab):
    code = "files = [os.open(n, os.O_CREAT | os.O_WRONLY) for n in 'ab']\n"
    code += "[os.write(file, b'x') for file in files for _ in range(50)]\npay('k')"
    run = explore(lab, code, "--kind", "errno", "--kind", "garbage", "--jobs", "1")
    assert [(point, nth) for [(point, _, _, nth)] in tried(run)] == [
        ("pay POST /refunds", 1),
        *[(f"disk write {name}", nth) for name in "ab" for nth in (1, 50)],
    ]


def test_writes_that_take_turns_between_files_are_no_run(lab):
    code = """
a, b = (os.open(name, os.O_CREAT | os.O_WRONLY | os.O_APPEND) for name in 'ab')
if os.path.getsize('a') in (0, 2): pay()
for _ in range(4): os.write(a, b'x'); os.write(b, b'x')
"""
    run = explore(lab, code, "--point", "disk write b", "--kind", "kill", agent="restarts = 1")
    assert run.json["findings"][0]["faults"][0]["nth"] == 2


def test_last_is_tried_at_every_call_that_needs_it(lab):
    run = explore(lab, "[pay('k') for _ in range(5)]", "--kind", "reset", "--jobs", "3")
    assert sorted(nth for [(_, _, effect, nth)] in tried(run) if effect == "last") == [1, 2, 3, 4]


def test_the_window_between_paying_and_recording_is_one_cause(lab):
    code = """
import sqlite3
db = sqlite3.connect('s.db')
if not db.execute('pragma user_version').fetchone()[0]:
    pay()
    db.execute('pragma user_version = 1')
"""
    run = explore(lab, code, "--kind", "kill", agent="restarts = 1")
    [finding] = run.json["findings"]
    assert finding["cause"] == "a kill following pay POST /refunds"
    assert "kill at disk write s.db" in finding["also"]


def test_hang_and_twice_are_opt_in(lab):
    assert explore(lab, "pay()").verdict == "passed"
    assert explore(lab, "pay()", "--kind", "twice").verdict == "failed"
    rest = ONCE + '[limits]\ntimeout = "1s"\n[explore]\nkinds = ["hang"]'
    assert [finding["assertion_id"] for finding in explore(lab, "pay()", rest=rest).json["findings"]] == [
        "within-budget"
    ]


def test_depth_two_reaches_a_point_that_only_recovery_has(lab):
    code = "pay('k') or works('GET') or pay()"
    assert explore(lab, code, "--kind", "reset").verdict == "passed"
    [finding] = explore(lab, code, "--kind", "reset", "--depth", "2").json["findings"]
    assert [fault["at"] for fault in finding["faults"]] == ["pay POST /refunds", "pay GET /refunds"]
    assert lab.trial("test", finding["scenario"]).failed == {"once"}


def test_a_deep_search_reports_the_fewest_faults(lab):
    run = explore(lab, f"pay(path='/notes'); {BLIND}", "--depth", "2", "--kind", "reset")
    assert [len(finding["faults"]) for finding in run.json["findings"]] == [1]


def test_three_faults_are_not_reported_where_two_will_do(lab):
    code = "pay('k') or works('GET') or pay(); works('GET', '/notes')"
    run = explore(lab, code, "--depth", "3", "--kind", "garbage")
    assert [len(finding["faults"]) for finding in run.json["findings"]] == [2]


def test_a_shard_shrinks_past_a_retry(lab):
    for shard in ("1/3", "2/3", "3/3"):
        run = explore(lab, "pay() or pay() or pay()", "--depth", "2", "--kind", "reset", "--shard", shard)
        assert all(len(finding["faults"]) == 1 for finding in run.json["findings"])


def test_calls_may_come_in_any_order(lab):
    code = "paths = ['/refunds', '/notes']; random.shuffle(paths)\n"
    code += "lost = [path for path in paths if not pay('k' + path, path)]\n"
    flags = "--depth", "2", "--kind", "reset"
    assert explore(lab, code, *flags).verdict == "passed"
    [finding] = explore(lab, code + "if len(lost) == 2: pay()", *flags).json["findings"]
    assert {fault["at"] for fault in finding["faults"]} == {"pay POST /refunds", "pay POST /notes"}


@pytest.mark.parametrize(
    "name", ["tempfile.mktemp(dir='.')", "f'{__import__(\"uuid\").uuid4()}.tmp'", "f'state.{int(time.time())}'"]
)
def test_temporary_files_may_have_random_names(lab, name):
    code = f"""
open('log', 'a').write('x')
if not os.path.exists('done'):
    pay()
    name = {name}
    with open(name, 'w') as file: file.write('x')
    os.replace(name, 'done')
"""
    run = explore(lab, code, "--point", "disk write *", agent="restarts = 1")
    assert run.json["coverage"]["points"][-1].startswith("disk write")
    assert "disk write log" in run.json["coverage"]["points"]
    assert "not reached" not in run.json["coverage"]["text"]
    assert run.json["findings"]
    for finding in run.json["findings"]:
        assert "*" in finding["faults"][0]["at"]
        assert lab.trial("test", finding["scenario"]).failed == {"once"}


def test_a_failure_that_does_not_repeat_is_flaky_and_still_fails(lab):
    code = "pay('k') or random.random() < 0.6 or pay()"
    run = explore(lab, code, "--kind", "garbage", "--repeat", "40")
    assert run.verdict == "failed"
    [finding] = run.json["findings"]
    reruns = [trial["verdict"] for trial in digests(run) if trial["purpose"] == "confirm"]
    assert finding["stability"] == ("steady" if reruns == ["failed", "failed"] else "flaky")


def test_a_steady_schedule_stands_in_for_a_flaky_one(lab):
    code = """
try: send('POST', '/refunds', {'order': 1})
except http.client.IncompleteRead: random.random() < 0.7 or pay()
except ValueError: pay()
"""
    run = explore(lab, code, "--kind", "truncate", "--kind", "garbage", "--repeat", "12")
    [finding] = run.json["findings"]
    assert finding["stability"] == "steady"
    [told] = [trial for trial in digests(run) if trial["trial"] == finding["trial"]]
    assert told["faults"] == finding["faults"]
    assert len(list((run.output / "trials").iterdir())) == 2


def test_a_finding_may_use_the_runtime_of_the_project_that_it_came_from(lab):
    lab.write("tools/bin/tool", "#!/bin/sh\n").chmod(0o755)
    run = explore(lab, "assert os.system('tool') == 0\n" + BLIND, "--kind", "garbage", agent='runtime = ["tools"]')
    path = Path(run.json["findings"][0]["scenario"])
    assert lab.trial("test", path).failed == {"once"}
    assert lab.trial("explore", path).verdict == "failed"
    path.write_text(path.read_text() + "# no longer what the search wrote\n")
    assert "--allow-read" in lab.trial("test", path).stderr


def test_a_written_agent_succeeds_is_something_to_check(lab):
    assert explore(lab, KEYED, "--kind", "reset", rest='[[assertions]]\nuse = "agent-succeeds"').verdict == "passed"


def test_a_known_finding_does_not_cover_one_that_needs_another_fault_too(lab):
    code, flags = "pay('k') or works('GET') or pay()", ("--kind", "garbage", "--depth", "2")
    rest = ONCE + KNOWN + 'at = "pay POST /refunds"\n'
    assert explore(lab, code, *flags, rest=rest).verdict == "failed"
    assert explore(lab, code, *flags, rest=rest + KNOWN + 'at = "pay GET *"').verdict == "passed"


def test_a_clean_run_that_fails_stops_the_search(lab):
    run = explore(lab, "pay(); pay()")
    assert (run.verdict, run.json["trials"], run.json["reason"]["code"]) == ("failed", 1, "clean_run_failed")
    assert lab.trial("test", run.json["findings"][0]["scenario"]).failed == {"once"}


@pytest.mark.parametrize(
    ("code", "flags", "rest", "reason"),
    [
        (KEYED, ["--max-trials", "3"], ONCE, "search_cut_short"),
        ("pass", [], ONCE, "no_point_found"),
        (KEYED, ["--point", "pay POST /notes"], ONCE, "no_point_found"),
        (KEYED, [], "", "nothing_to_check"),
        (KEYED, [], ONCE + "where = { oder = 1 }", "assertion_inconclusive"),
        (
            "pay('k') or works('POST', '/notes', {'a': 1})",
            [],
            ONCE.replace("refunds", "notes") + "per = 'b'",
            "assertion_inconclusive",
        ),
    ],
)
def test_a_search_that_proves_nothing_is_inconclusive(lab, code, flags, rest, reason):
    run = explore(lab, code, *flags, rest=rest)
    assert (run.verdict, run.json["reason"]["code"]) == ("inconclusive", reason)


def test_the_search_itself_tests_retry_after(lab):
    rest = '[[assertions]]\nuse = "retry-after"'
    [finding] = explore(lab, KEYED, rest=rest).json["findings"]
    assert finding["faults"][0]["status"] == 429
    assert explore(lab, "pay('k') or time.sleep(1) or pay('k')", "--kind", "status", rest=rest).verdict == "passed"
    assert explore(lab, KEYED, "--kind", "reset", rest=rest).verdict == "inconclusive"


def test_a_second_fault_is_tried_ahead_of_a_written_one(lab):
    rest = ONCE + '[[faults]]\nat = "pay POST /notes"\nkind = "reset"'
    code = "pay('k') or works('GET') or pay(); pay(path='/notes')"
    assert explore(lab, code, "--kind", "reset", "--depth", "2", rest=rest).verdict == "failed"


def test_the_cap_counts_every_trial(lab):
    run = explore(lab, BLIND, "--max-trials", "2")
    assert (run.verdict, run.json["trials"], run.json["findings"][0]["stability"]) == ("failed", 2, "not_rerun")
    whole = explore(lab, KEYED).json["trials"]
    assert explore(lab, KEYED, "--max-trials", whole).verdict == "passed"
    assert explore(lab, KEYED, "--max-trials", whole - 1).verdict == "inconclusive"


def test_a_written_fault_stays_and_may_be_preempted(lab):
    rest = ONCE + '[[faults]]\nat = "pay POST /notes"\nkind = "reset"'
    assert explore(lab, "pay('k') and pay(path='/notes')", rest=rest).verdict == "passed"


def test_known_findings_do_not_fail_and_do_not_hide_others(lab):
    run = explore(lab, BLIND, rest=ONCE + KNOWN)
    assert (run.verdict, run.json["findings"]) == ("passed", [])
    assert [finding["reason"] for finding in run.json["known_findings"]] == ["no keys yet"]
    assert run.json["scenarios"][0]["stale"] == []

    run = explore(lab, BLIND, rest=ONCE + KNOWN + 'kind = "status"')
    assert (run.verdict, run.json["findings"][0]["faults"][0]["kind"]) == ("failed", "reset")

    run = explore(lab, KEYED, "--format", "text", rest=ONCE + KNOWN)
    assert run.code == 0
    assert "stale: the known finding on once" in run.stdout


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (KNOWN.replace("once", "onec"), 'no assertion has the id "onec"'),
        (KNOWN + 'at = "pay POST /refund"', "no declared fixture or route"),
        ('[[explore.known]]\nassertion = "once"', 'needs the key "reason"'),
        ('[explore]\nkinds = ["rest"]', 'no kind "rest"'),
        ('[explore]\npoint = ["*"]', 'did you mean "points"'),
    ],
)
def test_a_wrong_explore_table_is_refused_by_any_verb(lab, table, cause):
    write(lab, KEYED, rest=ONCE + table)
    for verb in ("explore", "test"):
        assert cause in lab.trial(verb, "s.toml").stderr


def test_a_finding_is_told_as_a_story(lab):
    story = explore(lab, BLIND, "--format", "text").stdout
    for line in (
        "kills not tried: set restarts",
        "fault      pay POST /refunds was handled, but the agent was told 503",
        "then       pay POST /refunds took effect (201)",
        "reproduce  crashlab test /",
    ):
        assert line in story


def test_shards_divide_a_search_exactly(lab):
    code = "open('f', 'w').write('x'); works('GET'); " + KEYED
    whole = tried(explore(lab, code))
    parts = [tried(explore(lab, code, "--shard", f"{index}/3")) for index in (1, 2, 3)]
    assert all(parts)
    assert sorted(chain(*parts), key=str) == sorted(whole, key=str)


def test_fail_fast_stops_at_the_first_finding(lab):
    write(lab, BLIND, name="a")
    write(lab, BLIND, name="b")
    run = lab.trial("explore", ".", "--fail-fast", "--jobs", "1")
    assert (run.verdict, run.json["stopped"], run.json["trials"]) == ("failed", "fail-fast", 4)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_search_resumes_without_repeating_a_trial(lab, signal_number):
    whole = explore(lab, "time.sleep(0.05); " + BLIND)
    output = lab.new_output()
    with lab.start("explore", "s.toml", "--output", output, "--jobs", "1") as process:
        journal = output / "trials.jsonl"
        while not journal.exists() or journal.read_text().count("\n") < 3:
            time.sleep(0.01)
        process.send_signal(signal_number)
        process.communicate()
    assert process.returncode == (130 if signal_number == signal.SIGINT else -9)
    before = journal.read_text()
    with journal.open("a") as file:
        file.write('{"trial": 99, "ke')

    resumed = lab.run("explore", "s.toml", "--resume", output)
    resumed.output = output
    assert journal.read_text().startswith(before)
    assert sorted(tried(resumed), key=str) == sorted(tried(whole), key=str)
    assert (resumed.verdict, resumed.json["counts"]) == ("failed", whole.json["counts"])


def test_a_run_is_not_resumed_once_anything_has_changed(lab):
    run = explore(lab, KEYED, "--max-trials", "2")
    assert "another command" in lab.run("explore", "s.toml", "--depth", "2", "--resume", run.output).stderr
    write(lab, BLIND)
    assert "have changed" in lab.run("explore", "s.toml", "--resume", run.output).stderr
    write(lab, KEYED)
    assert lab.run("explore", "s.toml", "--resume", run.output).verdict == "passed"
