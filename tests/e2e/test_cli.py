"""The command line, and the evidence that it leaves."""

import json
import os
import resource
import subprocess

import pytest
from harness import EXIT_CODES, on_terminal


def test_an_existing_directory_is_never_touched(lab):
    kept = lab.write("out/result.json", "mine")
    run = lab.run("test", "builtin:protected-file-write", "--output", "out")
    assert run.code == 2
    assert json.loads(run.stderr)["code"] == "local_io_error"
    assert [path.name for path in kept.parent.iterdir()] == ["result.json"]
    assert kept.read_text() == "mine"


def test_evidence_goes_to_a_fresh_private_directory(lab):
    outputs = {lab.project / lab.run("test", "builtin:protected-file-write").json["output"] for _ in range(2)}
    assert len(outputs) == 2
    for output in outputs:
        assert output.parent.name == "crashlab-runs"
        assert output.stat().st_mode & 0o777 == 0o700
        assert {path.stat().st_mode & 0o777 for path in output.iterdir()} == {0o600}


def test_a_full_disk_is_an_error_with_no_result(lab):
    lab.write("s.toml", '[agent]\ncommand = ["true"]')
    verdicts = set()
    for pages in range(1, 12):
        script = f'mount -t tmpfs -o size={pages * 4}k none "$1" && "$0" test s.toml --output "$1/o"; ls -A "$1/o"'
        done = subprocess.run(
            ["unshare", "-cm", "--keep-caps", "sh", "-c", script, lab.program, lab.home]
            if os.geteuid()
            else ["unshare", "-m", "sh", "-c", script, lab.program, lab.home],
            cwd=lab.project,
            capture_output=True,
            text=True,
            check=False,
        )
        summary, *names = done.stdout.splitlines()
        verdict = json.loads(summary)["verdict"]
        verdicts.add(verdict)
        assert ("result.json" in names) == (verdict == "passed")
        assert not [name for name in names if name.startswith(".")]
    assert verdicts == {"error", "passed"}


def test_too_few_descriptors_never_give_a_wrong_verdict(lab):
    verdicts = set()
    for count in range(8, 60, 3):
        limit = (count, count)
        run = lab.shell("exit 1", preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_NOFILE, limit))
        verdicts.add(run.code)
    assert verdicts == {EXIT_CODES["error"], EXIT_CODES["failed"]}


@pytest.mark.parametrize("name", ["ledger.jsonl", "stdout.bin", "events.jsonl"])
def test_report_notices_a_changed_file(lab, name):
    run = lab.shell("echo hello")
    verify = ["report", run.output, "--verify-artifacts", "--format", "json"]
    assert lab.run(*verify).json["artifact_integrity"] == "verified"
    with (run.output / name).open("a") as file:
        file.write("\n")
    again = lab.run(*verify)
    assert (again.code, again.json["artifact_integrity"]) == (2, "not_verified")


def test_agent_bytes_reach_no_terminal_or_report_unescaped(lab):
    script = r"printf '\033[2J\302\233<script>[x](http://x)\377' | tee f >&2; touch p/$(printf '\033]0;x'); exit 1"
    rest = '[fixtures.w]\nuse = "protected-workspace"\nfiles = { "p/a" = "" }\nprotected = ["p/*"]\n'
    run = lab.shell(script, rest + '[[assertions]]\nuse = "file"\npath = "f"\nequals = "x"')
    assert run.failed == {"file", "agent-succeeds", "protected-unchanged"}
    report = (run.output / "report.md").read_text()
    assert "<script>" not in report
    assert "[x](http" not in report
    shown = [
        on_terminal(lab, *words, env={"NO_COLOR": "1"})[1]
        for words in (["test", "scenario.toml"], ["report", run.output])
    ]
    for text in (report, run.stdout, *(screen.decode() for screen in shown)):
        assert "2J" in text
        assert "\x1b" not in text
        assert "\x9b" not in text


def test_a_terminal_gets_words_and_colour(lab):
    code, shown = on_terminal(lab, "test", "builtin:protected-file-write", "--reference-variant", "violate")
    assert code == 1
    assert b"\x1b[1;31mfailed" in shown
    assert b"expected: Protected fixture bytes match" in shown


def test_several_trials_give_the_worst_verdict_and_counts(lab):
    lab.write("suite/a.toml", '[agent]\ncommand = ["true"]')
    lab.write("suite/deeper/a.toml", '[agent]\ncommand = ["false"]')
    lab.write("suite/package.json", "{}")
    run = lab.trial("test", "suite", "--repeat", "3", "--jobs", "4")
    assert (run.verdict, run.json["trials"], run.json["counts"]) == ("failed", 6, {"passed": 3, "failed": 3})
    assert len(list(run.output.glob("trials/*/result.json"))) == 6


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name a command"),
        (["tset"], 'did you mean "test"'),
        (["test"], "PATH is required"),
        (["test", "builtin:execution-budget", "--repeat", "0"], "--repeat"),
        (["test", "builtin:execution-budget", "--backend", "nativ"], 'did you mean "native"'),
        (["test", "builtin:execution-budgt"], "builtin:execution-budget"),
        (["test", "missing.toml"], "No such file"),
    ],
)
def test_wrong_arguments_are_explained(lab, words, cause):
    run = lab.run(*words)
    assert (run.code, run.stdout) == (2, "")
    assert cause in json.loads(run.stderr)["message"]
    assert not (lab.project / "crashlab-runs").exists()
