"""Runs each built-in TOML scenario by its `# expect:` line."""

import re
import tomllib

import pytest
from harness import REPOSITORY

SCENARIOS = REPOSITORY / "scenarios"
NAMES = sorted(path.stem for path in SCENARIOS.glob("*.toml"))
LESSONS = [name for name in NAMES if f"{name}-fixed" in NAMES]


def source(name):
    return (SCENARIOS / f"{name}.toml").read_text()


@pytest.mark.parametrize("name", NAMES)
def test_builtin_gets_its_verdict(rootless_lab, name):
    verdict, *failed = re.search(r"^# expect: test -> (.+)$", source(name), re.MULTILINE)[1].split()
    run = rootless_lab.trial("test", f"builtin:{name}")
    assert (run.verdict, run.failed) == (verdict, set(failed))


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
