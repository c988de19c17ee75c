"""A lab that is killed, or short of disk, descriptors or CPU, gives `error` or the right verdict."""

import json
import os
import random
import resource
import signal
import subprocess
import time

import pytest
from harness import PROGRAM, Run

# `CRASHLAB_SOAK_TRIALS=100000` is the full soak.
SOAK_TRIALS = int(os.environ.get("CRASHLAB_SOAK_TRIALS", "400"))
TOUCHES = """
[agent]
command = ["sh", "-c", "%s"]
[fixtures.files]
use = "protected-workspace"
files = { kept = "x" }
protected = ["kept"]
"""
PAYS = """
[agent]
command = ["sh", "-c", "for try in 1 2; do curl -fsS https://pay.test/refunds -d a=1 %s && exit; done"]
[fixtures.pay]
use = "rest-api"
collections = ["/refunds"]
idempotency_header = "Key"
[[faults]]
at = "pay POST /refunds"
kind = "status"
status = 503
effect = "applied"
[[assertions]]
use = "effects"
of = "pay POST /refunds"
at_most = 1
"""
BRIEF = {"passed": TOUCHES % "cat kept", "failed": TOUCHES % "echo y > kept; printf x > kept"}
NETWORKED = {"passed": PAYS % "-H Key:1", "failed": PAYS % ""}


def write_scenarios(lab, scenarios):
    """Each is named for its right verdict."""
    return [lab.write(f"{verdict}.toml", text).name for verdict, text in scenarios.items()]


def told_verdict(run):
    """A lab that fails before it has a verdict to print still exits as for `error`."""
    return run.verdict if run.stdout else {2: "error", 4: "unsupported"}[run.code]


def test_a_run_that_is_killed_again_and_again_ends_whole_and_right(lab):
    command = ["test", *write_scenarios(lab, BRIEF), "--repeat", SOAK_TRIALS // 2, "--jobs", 4]
    output = lab.new_output()
    moments = random.Random(10)
    kills = 0
    while not (output / "summary.json").exists():
        if output.exists() and not (output / "run.json").exists():
            output = lab.new_output()
        with lab.start(*command, "--resume" if output.exists() else "--output", output) as process:
            # Going over what is done takes longer as the run grows.
            time.sleep(moments.uniform(0, 0.05 * (kills + 1)))
            process.kill()
            assert process.wait() in (-signal.SIGKILL, 1), process.stderr.read()
        kills += 1
    assert kills > 1
    report = lab.run("report", output, "--verify-artifacts", "--format", "json")
    counts = {scenario["scenario_id"]: scenario["counts"] for scenario in report.json["scenarios"]}
    assert counts == {verdict: {verdict: SOAK_TRIALS // 2} for verdict in BRIEF}
    for result in output.glob("trials/*/result.json"):
        assert json.loads(result.read_bytes())


@pytest.mark.parametrize("scenarios", [BRIEF, NETWORKED], ids=["files", "network"])
def test_too_few_descriptors(each_lab, scenarios):
    seen = set()
    for name in write_scenarios(each_lab, scenarios):
        for most in [*range(4, 30, 1 if scenarios is BRIEF else 3), 64]:

            def limit(most=most):
                resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

            run = each_lab.trial("test", name, preexec_fn=limit)
            assert told_verdict(run) in ("error", name.removesuffix(".toml")), (most, run.stdout, run.stderr)
            seen.add(told_verdict(run))
    assert seen == {"error", "passed", "failed"}


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to mount a small disk")
@pytest.mark.parametrize("verb", [["test"], ["test", "--repeat", "3"], ["explore"]], ids=" ".join)
def test_a_full_disk(lab, verb):
    lab.write("failed.toml", NETWORKED["failed"] if verb != ["explore"] else BRIEF["failed"])
    (lab.root / "disk").mkdir()
    seen = set()
    for kibibytes in (4, 8, 16, 24, 32, 48, 64, 96, 128, 160, 4096):
        script = f'mount -t tmpfs -o size={kibibytes}k tmpfs ../disk && exec "$@" failed.toml --output ../disk/out'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", PROGRAM, *verb]
        done = subprocess.run(command, cwd=lab.project, capture_output=True, text=True, check=False)
        seen.add(told_verdict(Run(done.returncode, done.stdout, done.stderr)))
    assert seen == {"error", "failed"}


@pytest.mark.parametrize("verdict", NETWORKED)
def test_a_lab_that_gets_no_cpu_for_longer_than_the_timeout(lab, verdict):
    slow = NETWORKED[verdict].replace("for try", "sleep 1; for try") + '[limits]\ntimeout = "3s"'
    lab.write("slow.toml", slow)
    output = lab.new_output()
    with lab.start("test", "slow.toml", "--output", output, text=True) as process:
        while not output.exists():
            time.sleep(0.01)
        time.sleep(0.5)
        process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        process.send_signal(signal.SIGCONT)
        run = Run(0, *process.communicate(timeout=60))
    run.code = process.returncode
    assert (run.verdict, run.outcomes["within-budget"]) == (verdict, "passed")
    assert "stood still" in run.stderr
