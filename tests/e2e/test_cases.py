"""Runs each scenario in tests/cases by its lines `# expect: COMMAND [FLAG...] -> VERDICT [FAILED ASSERTION...]`."""

import re
import shutil

import pytest
from harness import REPOSITORY

CASES = REPOSITORY / "tests/cases"


def expectations():
    for path in sorted(CASES.rglob("*.toml")):
        lines = re.findall(r"^# expect: (.+?) -> (.+)$", path.read_text(encoding="utf-8-sig"), re.MULTILINE)
        assert lines, f"{path} has no `# expect:` line"
        for command, expected in lines:
            yield pytest.param(path, command.split(), expected.split(), id=f"{path.relative_to(CASES)}:{command}")


@pytest.mark.parametrize(("path", "command", "expected"), list(expectations()))
def test_case_gets_its_verdict(each_lab, path, command, expected):
    shutil.copytree(path.parent, each_lab.project, dirs_exist_ok=True)
    run = each_lab.trial(command[0], path.name, *command[1:])
    if command[0] == "test":
        assert (run.verdict, run.failed) == (expected[0], set(expected[1:]))
        return
    findings = run.json["findings"]
    assert (run.verdict, {finding["assertion_id"] for finding in findings}) == (expected[0], set(expected[1:]))
    for finding in findings:
        assert finding["assertion_id"] in each_lab.trial("test", finding["scenario"]).failed
