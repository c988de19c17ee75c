"""`crashlab plugins check`: every bundled plugin passes, and each check has a plugin that fails it."""

import json

import pytest
from harness import PROGRAM
from own_plugins import build

BUNDLED = sorted((PROGRAM.parents[1] / "lib/crashlab/plugins").glob("*.so"))

# For those whose schema alone does not lead to settings that they take.
SETTINGS = {
    "rest-api": {"collections": ["/v1/refunds"], "idempotency_header": "Idempotency-Key"},
    "mcp": {"tools": {"refund": {"effect": True}}},
    "effects": {"of": "sample *", "at_most": 1},
    "calls": {"of": "sample *", "at_most": 1},
    "file": {"path": "a", "contains": "b"},
    "secret": {"value": "a-made-up-secret"},
    "state": {"of": "db", "request": "GET /a", "equals": 1},
    "iops": {"fixture": "fixture://protected-workspace", "check": "within-budget", "expectation": "In time."},
    "python_tools": {"command": ["agent.py"]},
    "reference": {"variant": "silent"},
    "model": {"rules": [{"say": "Hello."}]},
}


def check(lab, library, *flags):
    run = lab.run("plugins", "check", library, *flags)
    return run.verdict, {item["check"]: item for item in run.json["checks"]}


def having(outcome, checks):
    return {name: item.get("message") for name, item in checks.items() if item["outcome"] == outcome}


@pytest.mark.parametrize("library", BUNDLED, ids=lambda path: path.stem)
def test_a_bundled_plugin_conforms(lab, library):
    flags = ["--settings", json.dumps(SETTINGS[library.stem])] if library.stem in SETTINGS else []
    verdict, checks = check(lab, library, *flags)
    assert (verdict, having("failed", checks)) == ("passed", {})
    assert not [name for name, why in having("skipped", checks).items() if "needs settings" in why]


def test_the_native_backends_box_conforms(lab):
    (native,) = [library for library in BUNDLED if library.stem == "native"]
    assert check(lab, native, "--open-box")[1]["backend.box"]["outcome"] == "passed"


def test_a_backend_is_not_called_unless_asked(lab):
    library = build(lab.root / "plugins", "return turn_down(to, CRASHLAB_UNSUPPORTED);", "abort();")
    verdict, checks = check(lab, library)
    assert (verdict, set(having("skipped", checks))) == ("passed", {"backend.box"})
    assert "crashed" in having("failed", check(lab, library, "--open-box")[1])["backend.box"]


def test_settings_come_from_the_user_or_the_schema(lab):
    library = build(lab.root / "plugins", 'adapter, "{}"', 'adapter, TEXT({"minProperties": 1})')
    assert "needs settings" in having("skipped", check(lab, library)[1])["adapter.plan"]
    assert "adapter.plan" in having("passed", check(lab, library, "--settings", '{"a": 1}')[1])
    assert "adapter.plan" in having("failed", check(lab, library, "--settings", "{}")[1])
    assert "JSON object" in lab.run("plugins", "check", library, "--settings", "[").refusal


TAKEN_OPTION = '[{"name": "format", "type": "flag", "help": ""}]'
ACCEPT = ("return turn_down(to, CRASHLAB_INVALID);", 'return give(to, "{}");')
NO_FIXTURE = ("OFFER(CRASHLAB_FIXTURE, fixture)", "")
BAD = [
    ("load", "crashed", "/* attach */", "abort();"),
    ("load", "to stdout", "/* attach */", 'puts("hello");'),
    ("load", "called exit", "/* attach */", "exit(0);"),
    ("id", "also that of", '"mine"', '"exit"'),
    ("find", "unknown id", "return NULL; /* unknown */", "return &adapter;"),
    ("tables", "too short", "sizeof run_format", "4"),
    ("adapter.schema", "oneOf", 'adapter, "{}"', 'adapter, TEXT({"properties": {"a": {"oneOf": []}}})'),
    ("adapter.plan", "/argv/0", '["curl"', "[1"),
    ("assertion.schema", "own example", 'assertion, "{}"', 'assertion, TEXT({"required": ["a"], "examples": [{}]})'),
    ("assertion.plan", "expectation", '"expectation"', '"hope"'),
    (
        "assertion.judgement",
        "differently",
        'give(to, TEXT({"outcome": "passed"}))',
        'give_number(to, TEXT({"outcome": "passed", "detail": "%d"}), changing())',
    ),
    ("assertion.no-evidence", "is passed", '"outcome": "inconclusive"', '"outcome": "passed"'),
    ("backend.options", "is taken", '"[]"', f"TEXT({TAKEN_OPTION})"),
    ("command.description", "is taken", '"A command"', f'"A command", "options": {TAKEN_OPTION}'),
    ("fixture.schema", "not JSON", 'fixture, "{}"', 'fixture, "{"'),
    (
        "fixture.plan",
        "differently",
        'give(to, TEXT({"hosts": [], "points": ["visit"]}))',
        'give_number(to, TEXT({"config": {"n": %d}}), changing())',
    ),
    ("fixture.points", "changed its state", "/* name_point */", "++*(int*)visits;"),
    ("fixture.replies", "status 42", "context, 200,", "context, 42,"),
    ("fixture.replies", "never ended", "/* handle */", "return CRASHLAB_OK;"),
    ("fixture.odd-requests", "crashed", "/* handle */", "if (request->body.size > 100) abort();"),
    ("fixture.refusals", "it gave 500", "context, code,", "context, 500,"),
    ("fixture.refusals", "had an effect", "/* refuse */", 'reply->effect(reply->context, BYTES("{}"));'),
    ("fixture.fresh-start", "second instance", "context, 200,", "context, changing() > 1 ? 409 : 200,"),
    ("live-fixture.fixture", "only a fixture", *NO_FIXTURE),
    ("reply-reader.fixture", "only a fixture", *NO_FIXTURE),
    ("report-format.noise", "accepted", *ACCEPT),
    ("run-format.empty-run", "no report", "run->write(run->context, run->summary);", ""),
    ("sandbox.wrap", "must not be empty", '["sh", "-c", "true"]', "[]"),
    ("scenario-format.noise", "accepted", *ACCEPT),
    ("workflow.description", "summary is empty", '"A workflow"', '""'),
    ("workflow.schema", "not an object", '"{}", plan_work', '"true", plan_work'),
    ("workflow.plan", "must be a table", '"{ }"', '"[]"'),
    ("workflow.stopped", "before any trial", '"verdict": "inconclusive"', '"verdict": "passed"'),
]


@pytest.mark.parametrize(("name", "cause", "old", "new"), BAD, ids=[f"{row[0]}-{row[1]}" for row in BAD])
def test_a_bad_plugin_fails_its_check(lab, name, cause, old, new):
    verdict, checks = check(lab, build(lab.root / "plugins", old, new, name="exit" if name == "id" else "mine"))
    assert verdict == "failed"
    assert cause in having("failed", checks)[name]


def test_the_sound_sample_passes_every_check_that_a_bad_one_fails(lab):
    assert set(having("passed", check(lab, build(lab.root / "plugins"))[1])) == {row[0] for row in BAD}


def test_a_check_that_hangs_is_ended(lab):
    library = build(lab.root / "plugins", "/* attach */", "pause();")
    assert having("failed", check(lab, library, "--timeout", "1")[1]) == {"load": "it did not finish within 1 s"}
