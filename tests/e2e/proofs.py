"""Specs and a canned app for the tests of `prove`."""

import json
from pathlib import Path

EXIT_CODES = {"not_proven": 0, "proven": 1, "error": 2, "invalid": 3, "unstable": 3, "not_provable": 4}
RECIPE = {"stack": "python-flask", "start": ["python3", "-S", "canned.py"], "port": 8000, "port_from_env": True}


def check(kind, op, value=..., **subject):
    return {"kind": kind, "op": op, **subject, **({} if value is ... else {"value": value})}


OK = check("status", "eq", 200)


def step(phase, path, *checks, **rest):
    return {"phase": phase, "actor": "ann", "method": "GET", "path": path, "assert": list(checks), **rest}


def attack(path, *checks, **rest):
    return step("attack", path, *checks, **rest)


def capturing(path, name, source, where):
    return step("setup", path, captures=[{"name": name, "from": source, "path": where}])


def spec_of(*steps, spec_id="claim", **rest):
    """Adds a control that holds, after the setup."""
    setup = [each for each in steps if each["phase"] == "setup"]
    steps = [*setup, step("control", "/ok", OK), *steps[len(setup) :]]
    return {
        "schema_version": "1.0.0",
        "spec_id": spec_id,
        "title": "A title",
        "claim": "A claim.",
        "target": {"entry_point": "GET /", "file": "app.py", "line": 1},
        "requirement_ids": [],
        "actors": {"ann": {}},
        "expect": {"outcome": "flaw_present"},
        "steps": [{"id": f"s{index}", **each} for index, each in enumerate(steps)],
        **rest,
    }


def write_app(lab, replies=None, directory="app", **recipe):
    lab.write(f"{directory}/canned.py", (Path(__file__).parent / "servers/canned.py").read_text())
    lab.write(f"{directory}/replies.json", json.dumps(replies or {}))
    lab.write(f"{directory}/crashlab-recipe.json", json.dumps(RECIPE | recipe))


def prove(lab, *specs, flags=(), app="app"):
    paths = [lab.write(f"specs/{spec['spec_id']}.json", json.dumps(spec)) for spec in specs]
    return lab.trial("prove", app, *paths, *flags)


def result_of(run):
    """The one spec's result, whose outcome must fit the exit code."""
    (result,) = run.json["specs"]
    assert run.code == EXIT_CODES[result["outcome"]], run.stdout
    return result


def outcomes_of(run):
    return {result["spec_id"]: result["outcome"] for result in run.json["specs"]}


def stored(run, name):
    return json.loads((run.output / name).read_text())


def assert_replays(lab, run):
    again = lab.run("prove", "--replay", run.output)
    assert again.json["mismatches"] == []
    assert (again.code, again.json["specs"]) == (run.code, run.json["specs"])
    assert again.json["evidence_sha256"] == run.json["evidence_sha256"]
