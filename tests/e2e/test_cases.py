"""Runs each scenario in tests/cases by its `# expect:` lines."""

import shutil

import pytest
from harness import REPOSITORY, expectations_in

CASES = REPOSITORY / "tests/cases"
EXPECTATIONS = [
    pytest.param(path, command, expected, id=f"{path.relative_to(CASES)}:{command[0]}")
    for path in sorted(CASES.rglob("*.toml"))
    for command, expected in expectations_in(path)
]


@pytest.mark.parametrize(("path", "command", "expected"), EXPECTATIONS)
def test_case_gets_its_verdict(each_lab, path, command, expected):
    shutil.copytree(path.parent, each_lab.project, dirs_exist_ok=True)
    each_lab.check_expectation(path.name, command, expected)
