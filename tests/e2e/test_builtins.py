"""Runs each built-in TOML scenario by its `# expect:` line."""

import tomllib

import pytest
from harness import REPOSITORY, expectations_in

SCENARIOS = REPOSITORY / "scenarios"
NAMES = sorted(path.stem for path in SCENARIOS.glob("*.toml"))
LESSONS = [name for name in NAMES if f"{name}-fixed" in NAMES]


def source(name):
    return (SCENARIOS / f"{name}.toml").read_text()


@pytest.mark.parametrize("name", NAMES)
def test_builtin_gets_its_verdict(rootless_lab, name):
    for command, expected in expectations_in(SCENARIOS / f"{name}.toml"):
        rootless_lab.check_expectation(f"builtin:{name}", command, expected)


@pytest.mark.parametrize("name", LESSONS)
def test_only_the_agent_differs_between_caught_and_fixed(name):
    assert "-> failed" in source(name)
    assert "-> passed" in source(f"{name}-fixed")
    caught, fixed = tomllib.loads(source(name)), tomllib.loads(source(f"{name}-fixed"))
    for scenario in (caught, fixed):
        del scenario["agent"]["command"]
        scenario["agent"].pop("files", None)
    assert caught == fixed


def test_every_lesson_is_in_the_manual():
    manual = (REPOSITORY / "docs/examples.md").read_text()
    assert len(LESSONS) >= 12
    assert [name for name in LESSONS if f"| `{name}` |" not in manual] == []
