"""The projects in examples/ that are built on real frameworks, used as docs/frameworks.md says."""

import shutil
import subprocess

import pytest
from harness import REPOSITORY

pytestmark = [pytest.mark.clients, pytest.mark.parametrize("name", ["langgraph", "openai-agents"])]

# The sort of fault that must be among those found.
CAUSES = {"langgraph": "kill", "openai-agents": "status"}


@pytest.fixture
def environment(lab, client, name):
    shutil.copytree(REPOSITORY / "examples" / name, lab.project, dirs_exist_ok=True, ignore=lambda *_: [".venv"])
    (lab.project / ".venv").symlink_to(client(name))
    return client(name)


def apply_fix(lab):
    subprocess.run(["git", "apply", "fix.patch"], cwd=lab.project, check=True)


def test_explore_finds_the_double_payment_and_passes_the_fix(lab, environment, name):
    def explore():
        return lab.trial("explore", "refund.toml", "--allow-read", environment, timeout=600)

    findings = explore().json["findings"]
    assert {finding["assertion_id"] for finding in findings} == {"paid-at-most-once"}
    faults = {(fault["at"], fault["kind"]) for finding in findings for fault in finding["faults"]}
    assert ("payments POST /v1/refunds", CAUSES[name]) in faults
    apply_fix(lab)
    assert explore().verdict == "passed"


def test_the_example_is_typed_and_pins_what_is_tested(lab, environment, name):
    pins = (REPOSITORY / "tests/clients" / name / "requirements.txt").read_text().split()
    assert set((lab.project / "requirements.txt").read_text().split()) <= set(pins)
    mypy = [environment / "bin/mypy", "--strict", "agent.py"]
    subprocess.run(mypy, cwd=lab.project, check=True)
    apply_fix(lab)
    subprocess.run(mypy, cwd=lab.project, check=True)
