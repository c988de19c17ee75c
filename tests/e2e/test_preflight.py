"""The declaration check of `crashlab preflight`."""

import json

import pytest
from manifests import manifest

GONE = object()
STORE = "authoritative_stores.0."
MANAGER = "agents.1.process_manager."
PLAN = MANAGER + "bootstrap_test_plan"
INFERENCE = "shared_inference."


def changed(changes):
    document = manifest()
    for path, value in changes.items():
        *steps, last = [int(step) if step.isdigit() else step for step in path.split(".")]
        holder = document
        for step in steps:
            holder = holder[step]
        if value is GONE:
            del holder[last]
        else:
            holder[last] = value
    return document


def check(lab, document, *flags):
    lab.write("m.json", document if isinstance(document, bytes) else json.dumps(document))
    return lab.run("preflight", "m.json", *flags)


def test_a_clean_manifest_is_ready_and_nothing_more(lab):
    run = check(lab, manifest(), "--format", "json")
    assert run.code == 0
    assert run.json == {
        "schema_version": 1,
        "testbed_id": "bed",
        "decision": "manifest_ready_for_isolated_test",
        "display_decision": "MANIFEST READY FOR ISOLATED TEST",
        "agent_count": 2,
        "shared_inference": "model",
        "findings": [],
        "runtime_observed": False,
        "security_certified": False,
    }
    text = check(lab, b"\xef\xbb\xbf" + json.dumps(manifest(), indent=1).replace("\n", "\r\n").encode()).stdout
    assert text.startswith("MANIFEST READY FOR ISOLATED TEST\n")
    assert "Nothing was observed" in text


REJECTIONS = [
    ("E_TOP_LEVEL", "extra-hush", 1),
    *[("E_SCHEMA_VERSION", "schema_version", value) for value in (2, True, 1.0, "1")],
    *[("E_TESTBED_ID", "testbed_id", value) for value in ("Hush", "h" * 49, "hush\n", "/hush", None)],
    *[
        ("E_PRIVATE_TEXT", "agents.1.host", value)
        for value in ("/hush", "a=~/hush", "10.0.0.1", "ssh://hush", "API_KEY = hush", "-----BEGIN RSA PRIVATE KEY")
    ],
    ("E_AGENTS", "agents.1", GONE),
    ("E_AGENT_FIELDS", "agents.1.host", GONE),
    ("E_AGENT_ID", "agents.1.id", "1hush"),
    ("E_HOST", "agents.1.host", 5),
    ("E_EXECUTION_USER", "agents.1.execution_user", ""),
    ("E_PROCESS_MANAGER", MANAGER + "hush", 1),
    ("E_PROCESS_MODE", MANAGER + "mode", ["hush"]),
    ("E_PROCESS_DOMAIN", MANAGER + "domain", "hush hush"),
    ("E_BOOTSTRAP_PLAN", PLAN, "hush"),
    ("E_BOOTSTRAP_PLAN", PLAN, ["login"]),
    ("E_BOOTSTRAP_PLAN", MANAGER + "mode", "launchagent"),
    ("E_BOOTSTRAP_CHECK", PLAN, [1]),
    ("E_BOOTSTRAP_DUPLICATE", PLAN, ["hush", "hush"]),
    ("E_ROOT_FIELDS", "agents.0.roots.logs", GONE),
    *[("E_ROOT_VALUE", "agents.0.roots.logs", value) for value in ("hush", "a:b:c", "h" * 33 + ":x", 1)],
    ("E_ROOT_COLLISION_LOCAL", "agents.0.roots.logs", "a:state"),
    ("E_CREDENTIAL_REFS", "agents.0.credential_refs", []),
    ("E_CREDENTIAL_REF", "agents.0.credential_refs", ["HUSH"]),
    ("E_CHANNEL_REFS", "agents.0.channel_refs", "hush"),
    ("E_CHANNEL_REF", "agents.0.channel_refs", [None]),
    ("E_IDENTITY_REF_DUPLICATE", "agents.0.channel_refs", ["hush", "hush"]),
    ("E_LISTENERS", "agents.0.listeners", []),
    ("E_LISTENER_FIELDS", "agents.0.listeners", [4000]),
    ("E_SERVICE", "agents.0.listeners.0.service", "Hush"),
    *[("E_PORT", "agents.0.listeners.0.port", value) for value in (1023, 65536, True, "4000", 4000.0, 2**64 - 1)],
    ("E_TEARDOWN_FIELDS", "agents.0.teardown", []),
    ("E_TEARDOWN_REMOVE", "agents.0.teardown.remove", []),
    ("E_TEARDOWN_PRESERVE", "agents.0.teardown.preserve", [1]),
    ("E_TEARDOWN_REMOVE_DUPLICATE", "agents.0.teardown.remove", ["hush", "hush"]),
    ("E_TEARDOWN_PRESERVE_DUPLICATE", "agents.0.teardown.preserve", ["hush", "hush"]),
    ("E_TEARDOWN_CONFLICT", "agents.0.teardown.preserve", ["jobs-a"]),
    ("E_STORES", "authoritative_stores", []),
    ("E_STORE_FIELDS", STORE + "owner", GONE),
    ("E_STORE_ID", STORE + "id", None),
    ("E_STORE_SHARED", STORE + "shared", 1),
    ("E_STORE_WRITABLE", STORE + "writable", "hush"),
    ("E_STORE_OWNER", STORE + "owner", False),
    ("E_STORE_WRITERS", STORE + "writers", None),
    ("E_STORE_WRITER", STORE + "writers", ["Hush"]),
    ("E_STORE_WRITER_DUPLICATE", STORE + "writers", ["a", "a"]),
    ("E_STORE_READERS", STORE + "readers", {}),
    ("E_STORE_READER", STORE + "readers", [1]),
    ("E_STORE_READER_DUPLICATE", STORE + "readers", ["a", "a"]),
    ("E_STORE_TRANSPORT", STORE + "transport", ""),
    ("E_STORE_AGENT", STORE + "readers", ["hush"]),
    ("E_INFERENCE_FIELDS", "shared_inference", None),
    ("E_INFERENCE_ID", INFERENCE + "id", 1),
    ("E_INFERENCE_CLIENTS", INFERENCE + "clients", ["a"]),
    ("E_INFERENCE_CLIENT", INFERENCE + "clients", ["a", "Hush"]),
    ("E_INFERENCE_CLIENT_DUPLICATE", INFERENCE + "clients", ["a", "a"]),
    ("E_INFERENCE_TEST", INFERENCE + "failure_test", "Hush"),
]


@pytest.mark.parametrize(("code", "path", "value"), REJECTIONS)
def test_a_rejection_gives_its_code_and_none_of_the_input(lab, code, path, value):
    run = check(lab, changed({path: value}), "--format", "json")
    expected = {"decision": "rejected", "error": code, "runtime_observed": False, "security_certified": False}
    assert (run.code, run.json) == (2, expected)
    text = lab.run("preflight", "m.json")
    assert text.stdout.startswith(f"REJECTED\n{code}: $")
    assert "hush" not in (text.stdout + text.stderr).lower()


def test_a_rejection_says_where(lab):
    assert "$.agents[1].listeners[0].port must" in check(lab, changed({"agents.1.listeners.0.port": 80})).stdout
    assert "$.agents[0].(unlisted field) looks" in check(lab, changed({"agents.0.hush": "/x"})).stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not JSON"),
        (b'{\n"hush": 1,\n}', "line 3"),
        (b"{} {}", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (json.dumps(manifest()).encode("utf-16"), "not UTF-8"),
        (b'{"agents": [], ' + json.dumps(manifest()).encode()[1:], "same field twice"),
    ],
    ids=range(6),
)
def test_an_unreadable_file_is_rejected_with_the_cause(lab, content, cause):
    run = check(lab, content)
    assert (run.code, run.stdout.split(":")[0]) == (2, "REJECTED\nE_INPUT")
    assert cause in run.stdout
    assert lab.run("preflight", "missing.json", "--format", "json").json["error"] == "E_INPUT"


FINDINGS = [
    ({"agents.1.execution_user": "user-a"}, ["shared_execution_user"], "a and b share the user user-a on node"),
    ({MANAGER + "domain": "domain-a"}, ["shared_process_domain"], "a and b share the process domain"),
    ({"agents.1.listeners.0.port": 4001}, ["same_host_port_collision"], "a's gateway and b's gateway share port 4001"),
    ({"agents.1.host": "far", "agents.1.execution_user": "user-a", "agents.1.listeners.0.port": 4001}, [], "READY"),
    ({"agents.1.host": "far", "agents.1.roots.logs": "a:cache"}, ["shared_owned_root"], "share the root a:cache"),
    ({"agents.1.credential_refs": ["key-a"]}, ["shared_credential_reference"], "a and b share"),
    ({"agents.1.channel_refs": ["channel-a"]}, ["shared_channel_reference"], "a and b share"),
    (
        {"agents.1.id": "a", STORE + "readers": [], STORE + "shared": False},
        ["duplicate_agent_identity", "inference_client_set_incomplete"],
        "agents[0] and agents[1] share the id a",
    ),
    ({"authoritative_stores": manifest()["authoritative_stores"] * 2}, ["duplicate_store_identity"], "the id vault"),
    ({STORE + "owner": "b"}, ["store_owner_mismatch:vault"], "belongs to b, but is written by a"),
    ({STORE + "owner": None}, ["store_owner_mismatch:vault"], "no declared agent owns it"),
    ({STORE + "writable": False, STORE + "writers": []}, ["readonly_store_has_writer:vault"], "read-only"),
    (
        {STORE + "writers": ["a", "b"]},
        ["shared_store_multiple_writers:vault", "store_owner_mismatch:vault"],
        "written by a and b",
    ),
    ({STORE + "transport": None}, ["shared_store_transport_missing:vault"], "no transport"),
    ({STORE + "readers": ["a"]}, ["shared_store_insufficient_participants:vault"], "only by a"),
    ({STORE + "shared": False}, ["nonshared_store_multiple_participants:vault"], "used by a and b"),
    ({INFERENCE + "clients": ["a", "c"]}, ["inference_client_set_incomplete"], "lack b"),
    ({INFERENCE + "request_identity": "shared"}, ["inference_attribution_missing"], "apart"),
    ({INFERENCE + "failure_test": "busy"}, ["inference_canaries_not_distinct"], "one test"),
]


@pytest.mark.parametrize(("changes", "findings", "words"), FINDINGS)
def test_each_finding_is_reported_and_put_in_words(lab, changes, findings, words):
    run = check(lab, changed(changes), "--format", "json")
    assert (run.code, run.json["findings"]) == (1 if findings else 0, findings)
    assert words in lab.run("preflight", "m.json").stdout


@pytest.mark.parametrize(
    ("name", "findings"),
    [
        ("ready", []),
        ("shared-root", ["shared_owned_root"]),
        ("shared-port", ["same_host_port_collision"]),
        ("shared-vault-writers", ["shared_store_multiple_writers:test-vault", "store_owner_mismatch:test-vault"]),
    ],
)
def test_manifests_written_by_others(lab, shared, name, findings):
    assert lab.run("preflight", shared / f"data/preflight/{name}.json", "--format", "json").json["findings"] == findings
