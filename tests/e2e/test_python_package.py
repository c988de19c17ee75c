"""The Python package, on the real program."""

import json
import os
import re
import subprocess
import sys

import pytest
from harness import PROGRAM, REPOSITORY

sys.path.insert(0, str(REPOSITORY / "sdk/python"))
import crashlab

FAILING = '[agent]\ncommand = ["true"]\n[[assertions]]\nid = "one"\nuse = "exit"\ncode = 1\n'
BUILTIN = json.loads((REPOSITORY / "scenarios/protected-file-write.json").read_text())
USER_TESTS = """
def test_fixed(crashlab):
    assert crashlab.run_scenario("builtin:refund-fixed")
    assert crashlab.explore("builtin:refund-fixed").passed

def test_broken(crashlab):
    assert crashlab.explore("builtin:refund")
"""


@pytest.fixture(autouse=True)
def _in_project(lab, monkeypatch):
    monkeypatch.setenv("CRASHLAB", str(PROGRAM))
    monkeypatch.setenv("HOME", str(lab.home))
    monkeypatch.chdir(lab.project)


def test_a_result_is_true_only_if_it_passed(lab):
    lab.write("-odd name.toml", FAILING)
    failed = crashlab.run_scenario("-odd name.toml", output="out")
    assert (bool(failed), failed.verdict, failed.counts) == (False, "failed", {"failed": 1})
    assert failed.assertions == {"one": "failed", "within-budget": "passed"}
    assert failed.output == lab.project / "out"
    assert "exited with code 0" in failed.report()
    assert not crashlab.run_scenario("builtin:refund", args=["--skip"])
    passed = crashlab.run_scenario("builtin:refund", repeat=2)
    assert (bool(passed), passed.counts) == (True, {"passed": 2})


def test_the_example_in_the_docs_finds_and_reproduces(capsys):
    exec(re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)[1])
    assert "paid-at-most-once a failure at payments POST /v1/refunds" in capsys.readouterr().out


def test_a_search_cut_short_is_no_pass():
    search = crashlab.explore("builtin:refund-fixed", max_trials=2, depth=1)
    assert (bool(search), search.verdict, search.findings) == (False, "inconclusive", ())


def test_a_loaded_scenario_keeps_its_options_and_its_place(lab, monkeypatch):
    (lab.root / "agent.sh").write_text("true\n")
    lab.write("far.toml", '[agent]\ncommand = ["sh", "../agent.sh"]\nfiles = ["../agent.sh"]\n')
    with pytest.raises(crashlab.CrashlabError, match="--allow-read"):
        crashlab.load_scenario("far.toml")
    scenario = crashlab.load_scenario("far.toml", allow_read=[".."])
    monkeypatch.chdir(lab.home)
    assert crashlab.run_scenario(scenario).passed
    assert crashlab.run_scenario(crashlab.load_scenario("payments:refund")).passed


def test_a_loaded_agent_takes_the_place_of_the_scenarios(lab):
    definition = {"schema_version": "0.1.0", "agent_id": "mine", "kind": "command", "files": ["a.sh"]}
    lab.write("a.sh", "exit 1\n")
    lab.write("agent.json", json.dumps({**definition, "argv": ["/bin/sh", "/opt/agent/a.sh"]}))
    agent = crashlab.load_agent("agent.json")
    assert agent.descriptor["agent_id"] == "mine"
    assert crashlab.run_scenario(lab.write("s.toml", FAILING), agent=agent).passed
    with pytest.raises(crashlab.CrashlabError) as raised:
        crashlab.load_agent(lab.write("bad.json", json.dumps(definition)))
    assert raised.value.code == "agent_definition_invalid"


def test_mistakes_in_documents(lab):
    assert crashlab.validate_document(BUILTIN) == ()
    [issue] = crashlab.validate_document({**BUILTIN, "category": "none"})
    assert (issue.code, issue.path) == ("schema_violation", "$.category")
    lab.write("typo.toml", '[agent]\ncomand = ["true"]\n')
    [issue] = crashlab.validate_document("typo.toml")
    assert (issue.file, issue.line, issue.path) == ("typo.toml", 2, "$.agent.comand")
    with pytest.raises(crashlab.CrashlabError, match=r"typo\.toml:2: .*did you mean"):
        crashlab.run_scenario("typo.toml")
    with pytest.raises(crashlab.CrashlabError, match="No such file"):
        crashlab.validate_document("absent.toml")


@pytest.mark.parametrize(("program", "message"), [("absent", "set CRASHLAB"), ("true", "ended with code 0")])
def test_no_answer_is_an_error(monkeypatch, program, message):
    monkeypatch.setenv("CRASHLAB", program)
    with pytest.raises(crashlab.CrashlabError, match=message):
        crashlab.run_scenario("builtin:refund")


def check_fixture(lab, python, *flags, **env):
    lab.write("test_mine.py", USER_TESTS)
    argv = [python, "-m", "pytest", "--basetemp", lab.root / "temporary", *flags]
    done = subprocess.run(argv, env={**os.environ, **env}, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout, done.stdout + done.stderr
    assert "was handled, but the agent was told 503" in done.stdout
    assert not (lab.project / "crashlab-runs").exists()


def test_the_fixture_shows_the_story_of_a_failure(lab):
    flags = ["-p", "crashlab.pytest_plugin"]
    check_fixture(lab, sys.executable, *flags, PYTHONPATH=REPOSITORY / "sdk/python", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


@pytest.mark.clients
def test_pip_installs_the_package_with_its_types_and_its_fixture(lab, client):
    python = client("python-package") / "bin/python"
    target = lab.root / "site"
    pip = [python, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation", "--target", target, REPOSITORY]
    subprocess.run(pip, check=True)
    assert (target / "crashlab/py.typed").exists()
    assert (target / f"crashlab-{lab.run('--version').stdout.split()[1]}.dist-info").exists()
    check_fixture(lab, python, PYTHONPATH=target)
