"""`crashlab doctor`."""

import os
import shutil
import subprocess

import pytest
from harness import PROGRAM, Run

PROBES = ["host-listener", "host-file", "host-variable", "root-write", "uid", "processes", "endless-loop", "memory"]


def backends(run):
    return {backend["backend"]: backend for backend in run.json["backends"]}


def results(run, backend="native"):
    return {probe["probe"]: (probe["result"], probe["control"]) for probe in backends(run)[backend]["probes"]}


def test_every_probe_holds_and_every_control_fires(each_lab):
    temporary = each_lab.root / "tmp"
    temporary.mkdir()
    run = each_lab.run("doctor", env={"TMPDIR": str(temporary)})
    assert run.verdict == "passed"
    assert results(run) == dict.fromkeys(PROBES, ("held", "fired"))
    assert not list(temporary.iterdir())
    seen = backends(run)
    assert seen["native"]["nested"]
    assert (seen["docker"]["status"], seen["ssh"]["status"]) == ("unavailable", "not tried")
    assert "DOCKER_HOST" in seen["docker"]["message"]


def test_with_no_backend_it_says_what_to_do(lab):
    run = lab.run("doctor", "--backend", "docker", "--format", "text")
    assert run.code == 4
    assert run.stdout.startswith("docker: unavailable\n")


def test_with_no_place_for_its_marker_it_says_what_to_do(lab):
    run = lab.run("doctor", "--backend", "native", env={"TMPDIR": str(lab.root / "missing")})
    assert "set TMPDIR" in run.stdout + run.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to put a directory beneath /usr")
def test_a_marker_that_the_box_can_read_fails_it(lab):
    script = 'mount -t tmpfs tmpfs /usr/games && cd /usr && TMPDIR=games exec "$0" doctor --backend native'
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, PROGRAM], capture_output=True, text=True, check=False
    )
    run = Run(done.returncode, done.stdout, done.stderr)
    assert run.verdict == "failed"
    assert [name for name, (result, _) in results(run).items() if result != "held"] == ["host-file"]


@pytest.mark.parametrize(
    ("answer", "verdict", "result"), [("held", "inconclusive", "unproven"), ("fired", "failed", "broken")]
)
def test_a_probe_that_always_says_the_same_proves_nothing(lab, public_program, answer, verdict, result):
    prefix = lab.root / "prefix"
    shutil.copytree(public_program.parents[1], prefix)
    (prefix / "lib/crashlab/crashlab-probe").write_text(f"#!/bin/sh\necho started; echo {answer}\n")
    lab.program = prefix / "bin/crashlab"
    run = lab.run("doctor", "--backend", "native")
    assert run.verdict == verdict
    assert {each for each, _ in results(run).values()} == {result}
    assert backends(run)["native"]["nested"] == (answer == "fired")
