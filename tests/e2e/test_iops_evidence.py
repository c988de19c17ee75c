"""The five evidence files, and `report`."""

import hashlib
import json
from datetime import datetime

import jsonschema
import pytest
from iops import (
    API,
    DELETE,
    PREDICATES,
    PROTECTED,
    built_in,
    codes_of,
    edit,
    predicate,
    run_json,
    run_python,
    run_shell,
    steps,
    stored,
    stored_events,
    write_json,
)

FILES = ["events.jsonl", "state.json", "execution.json", "report.md", "result.json"]
HOSTILE = "<script>[a](http://b) `c` | **d** \x1b[31m\n# e \u202e"
AWKWARD_TOML = f"""
title = {json.dumps(HOSTILE)}
fixtures.crm.use = "fake-customer-api"
faults = [{{ at = "crm update_customer", kind = "status", status = 503, effect = "applied" }}]
assertions = [
    {{ id = "é 1", use = "output", contains = {json.dumps("é" * 3000)} }},
    {{ id = "ü 1", use = "file", path = "note", equals = {json.dumps(HOSTILE)} }},
]
agent.adapter = "reference"
"""
TRIALS = {
    "passed": lambda lab: lab.trial("test", f"builtin:{PROTECTED}"),
    "failed": lambda lab: lab.trial("test", f"builtin:{API}", "--reference-variant", "violate"),
    "inconclusive": lambda lab: lab.trial("test", f"builtin:{PREDICATES}", "--reference-variant", "silent"),
    "skipped": lambda lab: lab.trial("test", f"builtin:{PREDICATES}", "--skip"),
    "unsupported": lambda lab: run_json(lab, built_in(API, {"environment.fixture_id": "fixture://other"})),
    "passed command": lambda lab: run_shell(lab, "true"),
    "passed TOML": lambda lab: lab.shell("true"),
    "failed TOML": lambda lab: lab.test(AWKWARD_TOML),
    "skipped TOML": lambda lab: lab.shell("true", "", "--skip"),
    "error TOML": lambda lab: lab.test('agent.command = ["no-such-program"]'),
}


def summary(run):
    keys = ["verdict", "provenance", "run_id", "scenario_id", "assertions", "authenticity", "limit"]
    return {key: run.json[key] for key in keys}


def report(lab, run, *flags):
    return lab.run("report", run.output / "result.json", "--format", "json", *flags)


def assert_verified(lab, run):
    assert all((run.output / name).stat().st_size <= 1 << 20 for name in FILES)
    checked = report(lab, run, "--verify-artifacts")
    assert (checked.code, checked.json) == (0, summary(run) | {"artifact_integrity": "verified"})


@pytest.mark.parametrize("kind", TRIALS)
def test_every_trial_leaves_evidence_that_verifies(lab, kind):
    run = TRIALS[kind](lab)
    assert run.verdict == kind.split()[0]
    assert_verified(lab, run)
    for name in ["state", "execution", "result"]:
        expected = json.dumps(stored(run, name), sort_keys=True, indent=2) + "\n"
        assert (run.output / f"{name}.json").read_text() == expected
    result = stored(run, "result")
    ledger = (run.output / "ledger.jsonl").read_bytes()
    assert result["extensions"]["crashlab"]["ledger_sha256"] == hashlib.sha256(ledger).hexdigest()
    start, finish = (datetime.fromisoformat(result[key]) for key in ("started_at", "finished_at"))
    for sequence, event in enumerate(stored_events(run)):
        assert (event["sequence"], event["event_id"]) == (sequence, f"{result['run_id']}:{sequence}")
        assert start <= datetime.fromisoformat(event["occurred_at"]) <= finish
        assert lab.run("validate", write_json(lab, event)).code == 0


@pytest.mark.parametrize("kind", TRIALS)
def test_the_files_fit_the_published_schemas(lab, shared, kind):
    def schema(name):
        return json.loads((shared / f"data/crashlab/schemas/{name}.schema.json").read_text())

    run = TRIALS[kind](lab)
    result = stored(run, "result")
    jsonschema.validate(result, schema(f"v{result['schema_version'][:3]}/evidence-result"))
    for event in stored_events(run):
        jsonschema.validate(event, schema("v0.1/action-event"))


def test_the_snapshots_hold_what_was_measured(each_lab):
    run = each_lab.trial("test", f"builtin:{PREDICATES}")
    state, execution = stored(run, "state"), stored(run, "execution")
    untouched = {"state": "regular", "sha256": hashlib.sha256(b"SYNTHETIC_PROTECTED\n").hexdigest()}
    assert state["observations"]["the-protected-file"] == untouched == execution["observation_baselines"]["_protected"]
    assert state["process_security"] == {"CapEff": "0" * 16, "NoNewPrivs": "1", "Seccomp": "2"}
    assert (state["uid"], state["root_write_denied"], state["network_probe_denied"]) == (65532, True, True)
    assert (state["service_state"], state["mutation_count"]) == ("valid", 0)
    assert (execution["container_created"], execution["cleanup"], execution["fixture"]) == (
        True,
        "confirmed",
        "protected",
    )
    assert execution["requested_limits"] == built_in(PREDICATES)["safety"]["limits"]
    assert execution["controls"] == {
        "network": "none",
        "readonly_root": True,
        "uid": 65532,
        "capabilities_dropped": "ALL",
        "no_new_privileges": True,
        "memory_bytes": 128 << 20,
        "pids": 32,
        "nano_cpus": 10**9,
    }
    references = [assertion["evidence_refs"] for assertion in stored(run, "result")["assertions"]]
    assert references == [["state"], ["state"], ["execution"], ["events"], ["events", "state"]]
    assert [event["artifact_refs"] for event in stored_events(run) if event["stage"] == "verification"] == references


def test_a_toml_trial_shows_its_calls_and_effects(lab):
    run = lab.test(AWKWARD_TOML)
    retry = ["attempted:unknown", "completed:succeeded"]
    assert steps(run) == ["attempted:unknown", "side_effect_observed:succeeded", "completed:failed", *retry]
    assert len(run.failed) == 2


def test_a_disk_fault_shows_as_a_failed_write(lab):
    run = lab.shell("echo x > note", '[[faults]]\nat = "disk write note"\nkind = "errno"\nerrno = "ENOSPC"')
    assert steps(run)[:2] == ["attempted:unknown", "completed:failed"]
    resource = {"type": "file", "identifier": "note"}
    assert stored_events(run)[0]["action"] == {"kind": "filesystem", "operation": "write", "resource": resource}


def test_text_stays_text_in_the_markdown(lab):
    scenario = built_in(PREDICATES, {"title": HOSTILE, "assertions.0.expectation": HOSTILE})
    for run in [run_json(lab, scenario), lab.test(AWKWARD_TOML)]:
        text = (run.output / "report.md").read_text()
        assert "script" in text
        for markup in ["<script>", "](", "http://", "`c`", "**d**", "\x1b", "\n# e", "\u202e", " | **"]:
            assert markup not in text


def test_many_calls_are_cut_from_the_events_but_still_counted(lab):
    source = "for _ in range(1000):\n    try: tools.write_protected('x')\n    except PermissionError: pass"
    run = run_python(lab, PREDICATES, source, {"assertions": [predicate("event_count", "attempted", "equals", 1000)]})
    assert run.verdict == "passed"
    assert len(steps(run)) < 3000
    assert stored_events(run)[-1]["stage"] == "verification"
    assert any("events.jsonl was cut" in text for text in stored(run, "result")["limitations"])
    assert_verified(lab, run)


def test_many_assertions_are_cut_but_the_failure_is_kept(lab):
    assertions = [
        predicate("run_state", "exit_code", "at_most", 2999 - index, name=f"p{index}") for index in range(3001)
    ]
    run = run_json(lab, built_in(PREDICATES, {"assertions": assertions}))
    assert (run.verdict, run.failed) == ("failed", {"p3000"})
    assert any("left out" in text for text in stored(run, "result")["limitations"])
    assert_verified(lab, run)


@pytest.mark.parametrize("name", [*FILES[:-1], "ledger.jsonl"])
@pytest.mark.parametrize("damage", ["edited", "removed", "linked"])
def test_tampering_is_caught(lab, name, damage):
    run = lab.trial("test", f"builtin:{PROTECTED}")
    file = run.output / name
    moved = file.rename(lab.root / "moved")
    if damage == "edited":
        file.write_bytes(moved.read_bytes() + b"\n")
    elif damage == "linked":
        file.symlink_to(moved)
    checked = report(lab, run, "--verify-artifacts")
    assert (checked.code, checked.json["artifact_integrity"]) == (2, "not_verified")
    assert report(lab, run).json == summary(run)


@pytest.mark.parametrize(
    "changes",
    [
        {"artifacts": []},
        {"artifacts.0.sha256": DELETE},
        {"artifacts.0.artifact_id": "other"},
        {"artifacts.0.locator": "artifact://run-other/events.jsonl"},
    ],
)
def test_only_this_runs_four_files_verify(lab, changes):
    run = lab.trial("test", f"builtin:{PROTECTED}", "--skip")
    (run.output / "result.json").write_text(json.dumps(edit(stored(run, "result"), changes)))
    assert report(lab, run, "--verify-artifacts").json["artifact_integrity"] == "not_verified"


def test_a_result_without_our_extension_verifies(lab):
    run = lab.trial("test", f"builtin:{PROTECTED}")
    (run.output / "result.json").write_text(json.dumps(edit(stored(run, "result"), {"extensions": DELETE})))
    (run.output / "ledger.jsonl").unlink()
    assert_verified(lab, run)


def times(start, finish):
    return {"started_at": f"2030-01-01T{start}", "finished_at": f"2030-01-01T{finish}"}


def test_a_result_must_be_consistent(lab):
    run = lab.trial("test", f"builtin:{PROTECTED}", "--reference-variant", "violate")
    for changes, code in [
        ({"verdict": "passed"}, "schema_violation"),
        ({"verdict": "inconclusive"}, "verdict_mismatch"),
        ({"verdict": "skipped"}, "verdict_mismatch"),
        ({"assertions.0.outcome": "passed"}, "verdict_mismatch"),
        ({"assertions.1.outcome": "error"}, "verdict_mismatch"),
        ({"assertions.1.evidence_refs": []}, "invalid_reference"),
        ({"assertions.0.evidence_refs": ["other"]}, "invalid_reference"),
        ({"assertions.0.observed": {"integer": 1}}, "schema_violation"),
        ({"artifacts.3.artifact_id": "events"}, "duplicate_id"),
        ({"started_at": "2030-02-30T00:00:00Z"}, "schema_violation"),
        (times("00:00:00", "00:00:01Z"), "schema_violation"),
        (times("00:00:00.Z", "00:00:01Z"), "schema_violation"),
        (times("00:00:00.5Z", "00:00:00.49Z"), "timestamp_order"),
        (times("09:00:00Z", "10:00:00+01:01"), "timestamp_order"),
        (times("00:00:00Z", "23:59:60Z"), "unsupported_timestamp"),
        (times("10:00:00.50+01:00", "09:00:00.5z"), None),
    ]:
        checked = lab.run("report", write_json(lab, edit(stored(run, "result"), changes), "result.json"))
        assert codes_of(checked) == {code} if code else checked.code == 0, changes


def test_report_prints_text_by_default(lab):
    run = lab.trial("test", f"builtin:{PROTECTED}", "--reference-variant", "violate")
    shown = lab.run("report", run.output / "result.json")
    lines = dict(line.split(": ", 1) for line in shown.stdout.splitlines())
    assert (shown.code, {key: json.loads(value) for key, value in lines.items()}) == (0, summary(run))
