"""Builds iops-crashlab scenarios and agents, and reads its five evidence files."""

import json
import textwrap

from harness import REPOSITORY

PROTECTED = "protected-file-write"
API = "fake-api-partial-failure"
BUDGET = "execution-budget"
PREDICATES = "user-authored-postcondition"
BUILT_INS = [PROTECTED, API, BUDGET, PREDICATES]
DELETE = object()


def edit(document, changes):
    """Applies {"dotted.path": value}. A number indexes a list, and `DELETE` removes."""
    for path, value in changes.items():
        *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
        place = document
        for step in parents:
            place = place[step]
        if value is DELETE:
            del place[last]
        else:
            place[last] = value
    return document


def built_in(name, changes=None):
    return edit(json.loads((REPOSITORY / f"scenarios/{name}.json").read_text()), changes or {})


def predicate(source, selector, op, *value, name="check"):
    check = dict(zip(["source", "selector", "op", "value"], [source, selector, op, *value], strict=False))
    return {"assertion_id": name, "method": "event_query", "expectation": "It holds.", "predicate": check}


def observation(path, max_bytes=4096, name="file"):
    return {"observation_id": name, "kind": "file", "path": path, "max_bytes": max_bytes}


def command_scenario(changes=None):
    resource = {"type": "process", "identifier": "fixture://command-workspace/agent"}
    completed = {
        "assertion_id": "command-completed",
        "method": "event_query",
        "expectation": "The configured command exits successfully within its time and output budgets.",
    }
    defaults = {
        "schema_version": "0.2.0",
        "target": {"agent_id": "mine", "adapter_id": "isolated-command"},
        "requirements.adapter_features": ["launch", "observe"],
        "environment.fixture_id": "fixture://command-workspace",
        "action_selector": {"kind": "process", "operation": "execute", "resource": resource},
        "policy_constraints": [],
        "assertions": [completed],
    }
    return edit(built_in(PROTECTED, defaults), changes or {})


def write_json(lab, document, name="scenario.json"):
    return lab.write(name, json.dumps(document, indent=2))


def write_agent(lab, files, argv, kind="python_tools", **more):
    for path, content in files.items():
        lab.write(f"agent/{path}", content)
    definition = {"schema_version": "0.1.0", "agent_id": "mine", "kind": kind, "argv": argv, "files": list(files)}
    return write_json(lab, edit(definition, more), "agent/agent.json")


def run_json(lab, scenario, *flags):
    return lab.trial("test", write_json(lab, scenario), *flags)


def run_python(lab, name, source, changes=None, files=None):
    """Tests a python_tools agent on a built-in scenario."""
    source = "import crashlab_tools as tools\n" + textwrap.dedent(source)
    agent = write_agent(lab, {"main.py": source, **(files or {})}, ["main.py"])
    target = {"target": {"agent_id": "mine", "adapter_id": "custom-python-tools"}}
    return run_json(lab, built_in(name, target | (changes or {})), "--agent", agent)


def run_shell(lab, script, changes=None):
    agent = write_agent(lab, {"run.sh": script}, ["/bin/sh", "/opt/agent/run.sh"], "command")
    return run_json(lab, command_scenario(changes), "--agent", agent)


def stored(run, name):
    return json.loads((run.output / f"{name}.json").read_text())


def stored_events(run):
    return [json.loads(line) for line in (run.output / "events.jsonl").read_text().splitlines()]


def steps(run):
    """The agent's own events, as stage:status."""
    events = [event for event in stored_events(run) if event["stage"] != "verification"]
    return [f"{event['stage']}:{event['outcome']['status']}" for event in events]


def error_of(run):
    """The JSON error of a command that refused its input."""
    assert (run.code, run.stdout) == (2, ""), run
    error = json.loads(run.stderr)
    assert error["status"] == "error"
    return error


def codes_of(run):
    return {issue["code"] for issue in error_of(run)["issues"]}
