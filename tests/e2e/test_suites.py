"""`test` over many scenarios and repeats."""

import json
import signal
import time
from itertools import chain

import pytest
from harness import on_terminal


@pytest.fixture
def suite(lab):
    for name, program in {"a-good": "true", "b-bad": "false", "c-good": "true"}.items():
        lab.write(f"suite/{name}.toml", f'[agent]\ncommand = ["{program}"]')
    return lab


def scenarios_in(run):
    return [json.loads(line)["scenario_id"] for line in (run.output / "trials.jsonl").read_text().splitlines()]


def test_a_filter_selects_by_path_and_must_select_something(suite):
    assert suite.trial("test", "suite", "--filter", "good").json["counts"] == {"passed": 2}
    assert suite.trial("test", "suite", "--filter", "a-*d", "--filter", "b-").json["trials"] == 2
    assert suite.trial("test", "suite", "--filter", "nothing").verdict == "error"


def test_fail_fast_starts_nothing_after_a_failure(suite):
    run = suite.trial("test", "suite", "--fail-fast", "--jobs", "1")
    assert (run.verdict, scenarios_in(run)) == ("failed", ["a-good", "b-bad"])


def test_shards_divide_the_trials_exactly(suite):
    shards = [scenarios_in(suite.trial("test", "suite", "--repeat", "5", "--shard", f"{i}/4")) for i in (1, 2, 3, 4)]
    assert [len(shard) for shard in shards] == [4, 4, 4, 3]
    assert sorted(chain(*shards)) == sorted(["a-good", "b-bad", "c-good"] * 5)
    assert suite.trial("test", "suite", "--shard", "4/4").verdict == "skipped"
    for wrong in ("0/2", "3/2", "1", "a/b"):
        assert "--shard" in suite.trial("test", "suite", "--shard", wrong).stderr


def test_repeats_give_a_pass_rate(lab):
    run = lab.shell("test $(od -An -N1 -tu1 /dev/urandom) -lt 128", "", "--repeat", "40")
    passes = run.json["counts"]["passed"]
    rate = run.json["pass_rate"]
    assert run.verdict == "failed"
    assert rate["low"] < rate["rate"] == passes / 40 < rate["high"]
    assert run.json["pass_k"]["2"] == pytest.approx(passes * (passes - 1) / (40 * 39), abs=1e-4)


def test_an_interrupted_suite_is_no_pass_and_resumes(lab):
    lab.write("s.toml", '[agent]\ncommand = ["sleep", "0.05"]')
    words = "test", "s.toml", "--repeat", "20", "--jobs", "2"
    output = lab.new_output()
    with lab.start(*words, "--output", output) as process:
        while not list(output.glob("trials/*/result.json")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.communicate()[0])
    assert (process.returncode, summary["verdict"], summary["stopped"]) == (130, "inconclusive", "interrupted")
    assert 0 < summary["trials"] < 20
    assert "another command" in lab.run(*words, "--resume", output, "--image", "other").refusal
    resumed = lab.run(*words, "--resume", output)
    assert (resumed.verdict, resumed.json["trials"]) == ("passed", 20)
    assert len(list(output.glob("trials/*/result.json"))) == 20


def test_only_a_terminal_gets_a_progress_bar(lab):
    lab.write("s.toml", '[agent]\ncommand = ["sleep", "0.1"]')
    words = "test", "s.toml", "--repeat", "3", "--jobs", "1"
    assert b"/3 trials" in on_terminal(lab, *words)[1]
    assert lab.run(*words).stderr == ""
