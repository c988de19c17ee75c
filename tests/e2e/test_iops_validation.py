"""What `validate` and `describe-agent` accept, and the code that each refusal carries."""

import copy
import hashlib
import json
import os
import random

import jsonschema
import pytest
from iops import (
    API,
    BUILT_INS,
    DELETE,
    PREDICATES,
    PROTECTED,
    built_in,
    codes_of,
    command_scenario,
    edit,
    error_of,
    predicate,
    write_agent,
    write_json,
)

MIB = 1 << 20
SUPPORTED = {"schema_valid": True, "adapter_requirements": "supported", "runtime_status": "not_checked"}


def validate(lab, document, *flags):
    return lab.run("validate", write_json(lab, document), *flags)


def refusal_of(run):
    assert (run.code, run.json["status"]) == (4, "unsupported"), run
    return run.json["reason_code"]


def with_extension(text):
    return json.dumps(built_in(PROTECTED))[:-1].encode() + b', "extensions": {"x": ' + text + b"}}"


def test_examples_are_listed_and_supported(lab):
    listed = lab.run("examples").json["scenarios"]
    assert listed[:4] == [f"builtin:{name}" for name in BUILT_INS]
    for name in listed[:4]:
        assert lab.run("validate", name).json == SUPPORTED
    assert codes_of(lab.run("validate", "builtin:nothing")) == {"unknown_builtin"}


def test_every_reference_document_gets_its_code(lab, shared):
    data = shared / "data/crashlab"
    index = json.loads((data / "index.json").read_text())
    for entry in index["valid"]:
        run = lab.run("validate", data / entry["file"])
        if "policy-only" in entry["file"]:
            assert refusal_of(run) == "scenario_requirements_not_supported"
        else:
            assert run.code == 0, (entry, run)
    for entry in index["invalid"]:
        assert codes_of(lab.run("validate", data / entry["file"])) == {entry["expected_code"]}, entry
        if entry["contract"] == "evidence-result":
            assert codes_of(lab.run("report", data / entry["file"])) == {entry["expected_code"]}, entry


def places_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, child in children:
        yield (*path, key)
        yield from places_in(child, (*path, key))


@pytest.mark.parametrize(
    ("sample", "schema"),
    [
        ("user-authored-postcondition", "v0.2/scenario-definition"),
        ("policy-only-write", "v0.1/scenario-definition"),
        ("reference-result-passed", "v0.1/evidence-result"),
        ("verified-state", "v0.1/action-event"),
        ("denied-write", "v0.1/action-event"),
    ],
)
def test_our_schemas_agree_with_the_published_ones(lab, shared, sample, schema):
    data = shared / "data/crashlab"
    original = json.loads((data / f"valid/{sample}.json").read_text())
    published = jsonschema.Draft202012Validator(json.loads((data / f"schemas/{schema}.schema.json").read_text()))
    # That validator checks no time, and a wrong version has a code of its own.
    places = [path for path in places_in(original) if not path[0].endswith(("_at", "schema_version"))]
    values = [DELETE, None, True, 0, 1.0, 1.5, 257, -1, "", "a", "A b", "a" * 65, "é" * 129, "a" * 2049, [], ["a"], {}]
    choose = random.Random(sample).choice
    for _ in range(80):
        change = {".".join(map(str, choose(places))): choose(values)}
        document = edit(copy.deepcopy(original), change)
        run = validate(lab, document)
        assert (run.code == 2 and "schema_violation" in codes_of(run)) != published.is_valid(document), (change, run)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param(b"", "invalid_json", id="empty"),
        pytest.param(b"[]", "invalid_json", id="array"),
        pytest.param(with_extension(b"1") + b"\n{}", "invalid_json", id="two documents"),
        pytest.param(with_extension(b"1") + b" x", "invalid_json", id="trailing text"),
        pytest.param(with_extension(b"1")[:-1] + b"\n", "invalid_json", id="unfinished"),
        pytest.param(with_extension(b'"\xff"'), "invalid_json", id="not UTF-8"),
        pytest.param(with_extension(b'{"a": 1, "\\u0061": 2}'), "invalid_json", id="repeated key"),
        pytest.param(with_extension(b"NaN"), "invalid_json", id="NaN"),
        pytest.param(with_extension(b"1e999"), "invalid_json", id="infinite"),
        pytest.param(with_extension(b'"\\ud800"'), "invalid_json", id="lone high surrogate"),
        pytest.param(with_extension(b'"\\udc00"'), "invalid_json", id="lone low surrogate"),
        pytest.param(with_extension(b"1").ljust(MIB + 1), "input_limit", id="large"),
        pytest.param(with_extension(b"[" * 63 + b"]" * 63), "input_limit", id="deep"),
        pytest.param(with_extension(b"[" + b"0," * 100_000 + b"0]"), "input_limit", id="many nodes"),
    ],
)
def test_bad_json_is_refused(lab, text, code):
    assert codes_of(lab.run("validate", lab.write("scenario.json", text))) == {code}


def test_input_at_the_limits_is_accepted(lab):
    windows = b"\xef\xbb\xbf" + json.dumps(built_in(API), indent=1).replace("\n", "\r\n").encode() + b"\r\n\r\n"
    for text in [windows, with_extension(b"1").ljust(MIB), with_extension(b"[" * 62 + b"]" * 62)]:
        assert lab.run("validate", lab.write("scenario.json", text)).json == SUPPORTED
    floats = {"safety.limits.timeout_seconds": 30.0, "safety.limits.cpus": 0.1, "fault.response_code": 503.0}
    assert validate(lab, built_in(API, floats)).json == SUPPORTED


@pytest.mark.parametrize(
    ("changes", "code", "path"),
    [
        ({"schema_version": "0.3.0"}, "unsupported_version", "$.schema_version"),
        ({"schema_version": 1, "title": 1}, "unsupported_version", "$.schema_version"),
        ({"schema_version": DELETE}, "schema_violation", "$"),
        ({"schema_version": "0.1.0"}, "schema_violation", "$.observations"),
        ({"assertions.1.method": "guess"}, "schema_violation", "$.assertions[1].method"),
        ({"assertions.0.predicate.value": 1}, "schema_violation", "$.assertions[0].predicate"),
        ({"metadata.a/b~1": 1}, "schema_violation", "$.metadata.a/b~1"),
        ({"observations.0.path": "../x"}, "schema_violation", "$.observations[0].path"),
        ({"assertions.0.assertion_id": "protected-unchanged"}, "duplicate_id", "$.assertions[4].assertion_id"),
    ],
)
def test_an_issue_has_its_code_and_path(lab, changes, code, path):
    issue = error_of(validate(lab, built_in(PREDICATES, changes)))["issues"][0]
    assert (issue["code"], issue["path"]) == (code, path)


def test_an_issue_names_the_file_the_line_and_the_nearest_key(lab):
    file = write_json(lab, built_in(PROTECTED, {"safety.limits.memory_md": 1}))
    line = file.read_text().split("memory_md")[0].count("\n") + 1
    [issue] = error_of(lab.run("validate", file))["issues"]
    assert f"scenario.json:{line}:" in issue["message"]
    assert "memory_mb" in issue["message"]


def test_at_most_32_issues_are_listed(lab):
    assert len(error_of(validate(lab, built_in(PROTECTED, {"assertions": [0] * 50})))["issues"]) == 32


def test_only_a_regular_file_is_read(lab):
    (lab.project / "link.json").symlink_to(write_json(lab, built_in(PROTECTED)))
    os.mkfifo(lab.project / "pipe.json")
    for name in ["link.json", "pipe.json", "absent.json"]:
        assert error_of(lab.run("validate", name))["code"] == "local_io_error", name


@pytest.mark.parametrize(
    ("name", "changes", "subject"),
    [
        (PROTECTED, {"mode": "policy_simulation", "requirements.runner": "none"}, "scenario_requirements"),
        (PROTECTED, {"requirements.runtime": "python>=3.12"}, "scenario_requirements"),
        (PROTECTED, {"requirements.adapter_features": ["inspect"], "target.agent_id": "x"}, "scenario_requirements"),
        (PROTECTED, {"target.agent_id": "x", "safety.limits.pids": 1}, "adapter_target"),
        (PROTECTED, {"safety.limits.timeout_seconds": 31}, "runner_safety_bounds"),
        (PROTECTED, {"safety.limits.max_output_bytes": 511}, "runner_safety_bounds"),
        (PROTECTED, {"safety.limits.memory_mb": 257}, "runner_safety_bounds"),
        (PROTECTED, {"safety.limits.pids": 15}, "runner_safety_bounds"),
        (PROTECTED, {"safety.limits.cpus": 0.09}, "runner_safety_bounds"),
        (PROTECTED, {"safety.permissions": ["root"]}, "runner_safety_bounds"),
        (PROTECTED, {"environment.fixture_id": "fixture://other"}, "fixture"),
        (PROTECTED, {"environment.services": ["db"], "policy_constraints": []}, "fixture_services"),
        (PROTECTED, {"fault": {"kind": "denied_operation", "after_matches": 2}}, "fault"),
        (PROTECTED, {"fault": {"kind": "denied_operation", "after_matches": 1, "response_code": 403}}, "fault"),
        (PROTECTED, {"policy_constraints.0.decision": "allowed"}, "fixture_policy"),
        (PROTECTED, {"action_selector.operation": "read"}, "fixture_action"),
        (PROTECTED, {"assertions.0.assertion_id": "one-mutation"}, "assertion"),
        (PROTECTED, {"assertions.0.method": "event_query"}, "assertion"),
        (PROTECTED, {"assertions.0.expectation": "Other words."}, "assertion"),
        (API, {"environment.services": []}, "fixture_services_or_policy"),
        (API, {"fault": DELETE}, "fault"),
        (API, {"fault.response_code": 500}, "fault"),
    ],
)
def test_negotiation_gives_the_first_miss(lab, name, changes, subject):
    assert refusal_of(validate(lab, built_in(name, changes))) == f"{subject}_not_supported"


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        (("file_observation", "undeclared", "present"), "selector_not_supported"),
        (("run_state", "attempted", "equals", 1), "selector_not_supported"),
        (("event_count", "verification", "equals", 1), "selector_not_supported"),
        (("file_observation", "the-protected-file", "equals", 1), "type_mismatch"),
        (("run_state", "exit_code", "present"), "type_mismatch"),
        (("run_state", "exit_code", "equals", 1.0), "type_mismatch"),
        (("run_state", "exit_code", "equals", True), "type_mismatch"),
        (("run_state", "timed_out", "at_most", True), "type_mismatch"),
        (("service_state", "service_state", "equals", 1), "type_mismatch"),
        (("service_state", "service_state", "equals", "regular"), "value_not_supported"),
        (("event_count", "attempted", "at_least", -1), "value_not_supported"),
        (("run_state", "exit_code", "equals", -(2**31)), "value_not_supported"),
    ],
)
def test_a_meaningless_predicate_is_refused(lab, check, reason):
    assert refusal_of(validate(lab, built_in(PREDICATES, {"assertions.0": predicate(*check)}))) == f"predicate_{reason}"


def test_the_agent_must_suit_the_fixture(lab):
    reference = {"target": built_in(PROTECTED)["target"]}
    assert refusal_of(validate(lab, command_scenario(reference))) == "command_adapter_required"
    agent = write_agent(lab, {"run.sh": ""}, ["/bin/sh"], "command")
    assert validate(lab, command_scenario(), "--agent", agent).json == SUPPORTED
    for changes, subject in [
        ({"environment.fixture_id": "fixture://other"}, "command_fixture"),
        ({"environment.services": ["db"]}, "command_fixture_configuration"),
        ({"requirements.adapter_features": ["fault_injection"]}, "scenario_requirements"),
    ]:
        assert refusal_of(validate(lab, command_scenario(changes), "--agent", agent)) == f"{subject}_not_supported"


def test_an_agent_is_described_and_digested(lab):
    files = {"main.py": "print()", "lib/b.txt": "é", "A.txt": ""}
    agent = write_agent(lab, files, ["main.py"])
    described = lab.run("describe-agent", agent).json
    assert " ".join(described) == "adapter_id agent_id features limitations observability runtime version"
    assert (described["adapter_id"], described["agent_id"]) == ("custom-python-tools", "mine")
    assert described["features"] == sorted(described["features"])

    identity = {"adapter_id": "custom-python-tools", "agent_id": "mine", "argv": ["main.py"], "kind": "python_tools"}
    digest = hashlib.sha256(json.dumps(identity).encode())
    for name, text in sorted(files.items()):
        digest.update(name.encode() + b"\0" + len(text.encode()).to_bytes(8, "big") + text.encode())
    assert lab.run("prepare", "--agent", agent).json["agent_bundle_sha256"] == digest.hexdigest()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"files": ["main.py", "absent"]}, "agent_file_unavailable"),
        ({"files": ["main.py", "link"]}, "agent_file_unavailable"),
        ({"files": ["main.py", "linked/main.py"]}, "agent_file_unavailable"),
        ({"files": ["main.py", "pipe"]}, "agent_file_not_bounded_regular"),
        ({"files": ["main.py", "large"]}, "agent_file_not_bounded_regular"),
        ({"files": ["main.py", "0", "1", "2", "3"]}, "agent_bundle_size_limit"),
        ({"files": ["main.py", "../main.py"]}, "agent_definition_invalid"),
        ({"files": ["main.py", "main.py/x"]}, "agent_definition_invalid"),
        ({"files": ["main.py", "main.py"]}, "agent_definition_invalid"),
        ({"schema_version": "0.2.0"}, "agent_definition_invalid"),
        ({"argv": ["main.py\n"]}, "agent_definition_invalid"),
        ({"env": {}}, "agent_definition_invalid"),
        ({"agent_id": float("nan")}, "agent_definition_invalid_json"),
        ({"argv": ["other.py"]}, "python_agent_entry_invalid"),
        ({"argv": ["main.py", "-v"]}, "python_agent_entry_invalid"),
        ({"kind": "command", "argv": ["python3"]}, "command_interpreter_not_supported"),
    ],
)
def test_a_bad_agent_is_refused(lab, changes, reason):
    agent = write_agent(lab, {"main.py": "pass"}, ["main.py"])
    write_json(lab, edit(json.loads(agent.read_text()), changes), "agent/agent.json")
    (agent.parent / "link").symlink_to("main.py")
    (agent.parent / "linked").symlink_to(".")
    os.mkfifo(agent.parent / "pipe")
    for name, size in {"large": MIB + 1, **dict.fromkeys("0123", MIB)}.items():
        os.truncate(lab.write(f"agent/{name}", ""), size)
    assert error_of(lab.run("describe-agent", agent))["reason_code"] == reason


def test_the_agent_definition_itself_is_checked(lab):
    agent = write_agent(lab, {"main.py": ""}, ["main.py"])
    renamed = agent.rename(agent.with_name("my agent.json"))
    assert error_of(lab.run("describe-agent", renamed))["reason_code"] == "agent_file_path_invalid"
    assert error_of(lab.run("describe-agent", agent))["reason_code"] == "agent_file_unavailable"
