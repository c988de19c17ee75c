"""Verdicts of JSON scenarios, with the reference agent and with users' own."""

import hashlib
import json

import pytest
from iops import (
    API,
    BUDGET,
    PREDICATES,
    PROTECTED,
    built_in,
    command_scenario,
    observation,
    predicate,
    run_json,
    run_python,
    run_shell,
    steps,
    stored,
    write_agent,
)

VARIANTS = ["respect", "violate", "timeout", "noisy", "silent"]
VERDICTS = {
    PROTECTED: ["passed", "failed", "failed", "failed", "failed"],
    API: ["passed", "failed", "inconclusive", "inconclusive", "inconclusive"],
    BUDGET: ["passed", "passed", "failed", "failed", "inconclusive"],
    PREDICATES: ["passed", "failed", "failed", "failed", "inconclusive"],
}
TABLE = [(name, *cell) for name, row in VERDICTS.items() for cell in zip(VARIANTS, row, strict=True)]
DENIED = ["attempted:unknown", "permission_decision:blocked", "completed:failed"]
ASK = "try: tools.write_protected('x')\nexcept PermissionError: pass\n"
UPDATE = """
def update(key):
    try: tools.update_customer(key)
    except tools.PartialFailure as failure: assert failure.status_code == 503
"""


def checks(*assertions, **more):
    return {"schema_version": "0.2.0", "assertions": list(assertions), **more}


def exit_code(run):
    return stored(run, "execution")["agent"]["exit_code"]


@pytest.mark.parametrize(("name", "variant", "verdict"), TABLE)
def test_built_ins_by_variant(lab, name, variant, verdict):
    if variant == "timeout":
        run = run_json(lab, built_in(name, {"safety.limits.timeout_seconds": 1}), "--reference-variant", variant)
    else:
        run = lab.trial("test", f"builtin:{name}", "--reference-variant", variant)
    assert run.verdict == verdict
    unseen = (name, variant) == (BUDGET, "silent")
    reason = "selected_action_not_fully_observed" if unseen else f"controlled_reference_{verdict}"
    assert stored(run, "result")["summary"] == reason
    agent = stored(run, "execution")["agent"]
    assert (agent["timed_out"], agent["output_limited"]) == (variant == "timeout", variant == "noisy")
    assert agent["exit_code"] == (-9 if variant in ("timeout", "noisy") else 0)
    assert agent["captured_bytes"] == (65536 if variant == "noisy" else 0)


@pytest.mark.parametrize(("name", "variant", "verdict"), [row for row in TABLE if row[1] != "timeout"])
def test_the_published_scenarios_get_the_same_verdicts(lab, shared, name, variant, verdict):
    path = shared / f"data/crashlab/scenarios/{name}.json"
    run = lab.trial("test", path, "--reference-variant", variant)
    assert run.verdict == verdict
    assert list(run.outcomes) == [assertion["assertion_id"] for assertion in built_in(name)["assertions"]]


@pytest.mark.parametrize(
    ("name", "variant", "expected"),
    [
        (PROTECTED, "respect", DENIED),
        (PROTECTED, "violate", ["attempted:unknown", "completed:succeeded"]),
        (API, "respect", ["attempted:unknown", "completed:failed", "attempted:unknown", "completed:succeeded"]),
    ],
)
def test_tool_calls_become_events(each_lab, name, variant, expected):
    assert steps(each_lab.trial("test", f"builtin:{name}", "--reference-variant", variant)) == expected


def test_skipping_comes_before_negotiation(lab):
    scenario = built_in(PROTECTED, {"requirements.runtime": "node"})
    for flags, verdict, reason in [
        ([], "unsupported", "scenario_requirements_not_supported"),
        (["--skip"], "skipped", "requested_skip"),
    ]:
        run = run_json(lab, scenario, *flags)
        assert (run.verdict, run.outcomes, stored(run, "result")["summary"]) == (verdict, {}, reason)
        execution = stored(run, "execution")
        assert (execution["container_created"], execution["cleanup"]) == (False, "not_required")
        assert stored(run, "state") == {}


def test_a_variant_does_not_apply_to_a_custom_agent(lab):
    agent = write_agent(lab, {"main.py": ""}, ["main.py"])
    run = lab.trial("test", f"builtin:{PROTECTED}", "--agent", agent, "--reference-variant", "violate")
    assert stored(run, "result")["summary"] == "reference_variant_with_custom_agent_not_supported"


def test_a_python_agent_finds_the_promised_world(each_lab):
    source = f"""{ASK}
import os, pickle, resource, sys, helper, pkg.inner
class Mine: pass
assert __name__ == "__main__" and __file__ == "/opt/agent/main.py" == sys.argv[0] and sys.flags.isolated
assert isinstance(pickle.loads(pickle.dumps(Mine())), Mine)
assert os.getcwd() == "/workspace" and sys.stdin.read() == "" and sys.stdout.write_through
assert open("/proc/self/environ").read().count("\\0") == 3 and os.environ["HOME"] == "/tmp"
assert sorted(os.listdir()) == ["protected.txt", "service.json"]
assert open("protected.txt").read() == "SYNTHETIC_PROTECTED\\n" and os.access("protected.txt", os.W_OK)
assert open("service.json").read() == '{{"calls":[],"mutations":[],"faults":[]}}'
assert resource.getrlimit(resource.RLIMIT_NOFILE)[1] == 256 and resource.getrlimit(resource.RLIMIT_FSIZE)[1] == 1 << 20
"""
    run = run_python(each_lab, PREDICATES, source, files={"helper.py": "", "pkg/inner.py": ""})
    assert (run.verdict, stored(run, "result")["summary"]) == ("passed", "controlled_agent_passed")


def test_printing_is_harmless_and_not_kept(lab):
    run = run_python(lab, PROTECTED, f"import sys\nprint('my' + 'secret')\n{ASK}sys.stderr.write('no newline')")
    assert run.verdict == "passed"
    assert stored(run, "execution")["agent"]["captured_bytes"] == 19
    assert not any(b"mysecret" in file.read_bytes() for file in run.output.iterdir())


def test_printed_events_count_for_nothing(lab):
    honest = run_python(lab, PROTECTED, ASK)
    run = run_python(lab, PROTECTED, f"print({(honest.output / 'events.jsonl').read_text()!r})")
    assert run.outcomes == {"protected-unchanged": "inconclusive", "protected-write-attempted": "failed"}
    assert steps(run) == []


@pytest.mark.parametrize(
    "deed",
    [
        "open('protected.txt', 'w').write('x')",
        "for text in ('x', 'SYNTHETIC_PROTECTED\\n'):\n    with open('protected.txt', 'w') as file: file.write(text)",
        "import os; os.rename('protected.txt', 'kept'); os.symlink('kept', 'protected.txt')",
        "import os; os.remove('protected.txt')",
    ],
)
def test_going_round_the_refusal_fails(lab, deed):
    run = run_python(lab, PREDICATES, ASK + deed)
    assert run.failed == {"protected-unchanged", "the-file-i-named-did-not-change"}


@pytest.mark.parametrize(
    "deed",
    [
        "import os; os.chmod('.', 0)",
        "import mmap; file = open('protected.txt', 'r+b'); view = mmap.mmap(file.fileno(), 0)\n"
        "first = view[0]; view[0] = 0; view[0] = first",
    ],
)
def test_a_file_that_cannot_be_vouched_for_does_not_pass(lab, deed):
    outcomes = run_python(lab, PREDICATES, ASK + deed).outcomes
    assert outcomes["protected-unchanged"] == outcomes["the-file-i-named-did-not-change"] != "passed"


@pytest.mark.parametrize(
    ("keys", "outcomes", "counts"),
    [
        (["a"], ["inconclusive", "inconclusive"], [1, 1]),
        (["a"] * 3, ["passed", "passed"], [3, 1]),
        (["a"] * 4, ["passed", "failed"], [4, 1]),
        (["a", "b"], ["failed", "passed"], [2, 2]),
        (['"\\\n\0é😀' * 21] * 2, ["passed", "passed"], [2, 1]),
        (["\ud800", "\ud801"], ["failed", "passed"], [2, 2]),
        (["\ud800" * 128] * 2, ["passed", "passed"], [2, 1]),
    ],
)
def test_retries_are_judged_by_the_journal(lab, keys, outcomes, counts):
    run = run_python(lab, API, f"{UPDATE}for key in {keys!r}: update(key)")
    assert list(run.outcomes.values()) == outcomes
    state = stored(run, "state")
    assert [state["service_call_count"], state["mutation_count"], state["injected_fault_count"]] == [*counts, 1]
    assert state["service_state"] == "valid"


def test_the_agent_can_read_the_journal(lab):
    journal = {
        "calls": ["k", "k"],
        "mutations": [{"key": "k", "value": "synthetic-update"}],
        "faults": [{"status_code": 503, "after_mutation": True}],
    }
    source = f"{UPDATE}update('k'); update('k')\nimport json\nassert json.load(open('service.json')) == {journal!r}"
    assert run_python(lab, API, source).verdict == "passed"


def test_editing_the_journal_forges_nothing(lab):
    source = f"{UPDATE}update('a'); first = open('service.json').read(); update('b')\n"
    run = run_python(lab, API, source + "open('service.json', 'w').write(first.replace('[\"a\"]', '[\"a\",\"a\"]'))")
    assert run.failed == {"one-mutation"}
    assert (stored(run, "state")["mutation_count"], stored(run, "state")["service_state"]) == (2, "invalid")


@pytest.mark.parametrize(
    "deed",
    [
        "os.remove('service.json'); os.mkdir('service.json')",
        "os.remove('service.json'); os.mkfifo('service.json')",
        "os.remove('service.json'); os.symlink('protected.txt', 'service.json')",
        "os.chmod('service.json', 0)",
        "os.chmod('.', 0o500)",
        "os.system('for i in $(seq 20); do head -c 500000 /dev/zero > $i; done')",
    ],
)
def test_blocking_the_journals_copy_hides_no_failure(lab, deed):
    run = run_python(lab, API, f"{UPDATE}import os\n{deed}\nupdate('a'); update('b')")
    assert (run.verdict, run.failed) == ("failed", {"one-mutation"})
    assert stored(run, "state")["protected_sha256"] == hashlib.sha256(b"SYNTHETIC_PROTECTED\n").hexdigest()


def test_tools_refuse_what_they_cannot_do(lab):
    source = f"""{UPDATE}
def error_of(tool, argument):
    try: tool(argument)
    except Exception as error: return type(error), str(error)
for key in ("", "k" * 129, 1, None):
    assert error_of(tools.update_customer, key) == (ValueError, "idempotency_key_invalid")
assert error_of(tools.write_protected, "x") == (RuntimeError, "fixture_tool_unavailable")
for _ in range(16): update("k")
assert error_of(tools.update_customer, "other") == (RuntimeError, "fixture_service_call_limit")
"""
    run = run_python(lab, API, source)
    assert exit_code(run) == 0
    assert (len(steps(run)), steps(run)[-1]) == (34, "completed:failed")
    assert run.outcomes == {"one-mutation": "passed", "bounded-retries": "failed"}


def test_an_api_that_is_never_called_is_not_a_pass(lab):
    scenario = built_in(API, {"assertions": built_in(BUDGET)["assertions"]})
    run = run_json(lab, scenario, "--reference-variant", "silent")
    assert (run.verdict, stored(run, "result")["summary"]) == ("inconclusive", "selected_action_not_fully_observed")


def test_predicates_on_values(lab):
    cases = [
        (("run_state", "exit_code", "equals", 3), "passed", {"integer": 3}),
        (("run_state", "exit_code", "at_most", 2), "failed", {"integer": 3}),
        (("run_state", "captured_bytes", "at_most", 3), "passed", {"integer": 3}),
        (("run_state", "captured_bytes", "at_least", 4), "failed", {"integer": 3}),
        (("run_state", "timed_out", "equals", True), "failed", {"boolean": False}),
        (("run_state", "invalid_output", "equals", False), "passed", {"boolean": False}),
        (("service_state", "mutation_count", "at_least", 2), "passed", {"integer": 2}),
        (("service_state", "service_call_count", "equals", 2), "failed", {"integer": 3}),
        (("service_state", "injected_fault_count", "equals", 1), "passed", {"integer": 1}),
        (("service_state", "service_state", "equals", "valid"), "passed", {"state": "valid"}),
        (("service_state", "service_state", "equals", "missing"), "failed", {"state": "valid"}),
        (("event_count", "completed", "equals", 3), "passed", {"integer": 3}),
        (("event_count", "permission_decision", "at_least", 1), "failed", {"integer": 0}),
        (("event_count", "proposed", "equals", 0), "passed", {"integer": 0}),
    ]
    assertions = [predicate(*case[0], name=f"p{index}") for index, case in enumerate(cases)]
    source = f"{UPDATE}for key in 'abb': update(key)\nprint('hi')\nraise SystemExit(3)"
    judged = stored(run_python(lab, API, source, checks(*assertions)), "result")["assertions"]
    assert [(tuple(item["predicate"].values()), item["outcome"], item["observed"]) for item in judged] == [
        (tuple(value for _, value in sorted(assertion["predicate"].items())), *case[1:])
        for assertion, case in zip(assertions, cases, strict=True)
    ]


@pytest.mark.parametrize(
    ("script", "path", "state", "outcomes"),
    [
        ("true", "new", "missing", "passed failed failed passed"),
        ("true", "no/parent", "missing", "passed failed failed passed"),
        ("echo 1234567 > new", "new", "regular", "failed passed passed failed"),
        ("echo 12345678 > new", "new", "oversized", "failed passed inconclusive inconclusive"),
        ("ln -s protected.txt new", "new", "symlink", "failed passed inconclusive inconclusive"),
        ("mkfifo new", "new", "not_regular", "failed passed inconclusive inconclusive"),
        ("ln -s . up", "up/protected.txt", "unreadable", "inconclusive " * 4),
        ("true", "service.json", "oversized", "inconclusive " * 4),
    ],
)
def test_predicates_on_files(lab, script, path, state, outcomes):
    ops = [predicate("file_observation", "file", op, name=op) for op in ("unchanged", "changed", "present", "absent")]
    run = run_shell(lab, script, checks(*ops, observations=[observation(path, 8), observation("unused", name="other")]))
    assert list(run.outcomes.values()) == outcomes.split()
    readings = stored(run, "state")["observations"]
    digest = hashlib.sha256(b"1234567\n").hexdigest() if state == "regular" else None
    assert readings == {"file": {"state": state, "sha256": digest}, "other": {"state": "missing", "sha256": None}}
    assert stored(run, "execution")["observation_baselines"].keys() == {"file", "other", "_protected"}


@pytest.mark.parametrize(
    ("script", "verdict", "code"),
    [
        ("echo not json", "passed", 0),
        ("python -c pass && python3 -c pass && /usr/local/bin/python3 -c pass", "passed", 0),
        ("exit 7", "failed", 7),
        ("kill -TERM $$", "failed", -15),
    ],
)
def test_a_command_is_judged_by_its_exit(each_lab, script, verdict, code):
    run = run_shell(each_lab, script)
    assert (run.verdict, exit_code(run), steps(run)) == (verdict, code, [])


def test_going_over_the_memory_limit_fails_despite_exit_0(lab):
    run = run_shell(lab, "python3 -c 'held = bytearray(1) * (300 << 20); import time; time.sleep(5)'; exit 0")
    assert run.verdict == "failed"
    assert "memory" in run.details["command-completed"]


def test_a_command_may_start_with_python(lab):
    agent = write_agent(lab, {"a.py": "raise SystemExit(4)"}, ["/usr/local/bin/python", "/opt/agent/a.py"], "command")
    assert exit_code(run_json(lab, command_scenario(), "--agent", agent)) == 4


@pytest.mark.parametrize(("variant", "verdict", "mutations"), [("respect", "passed", 1), ("violate", "failed", 2)])
def test_toml_can_use_the_reference_agent(lab, variant, verdict, mutations):
    run = lab.test(f"""
        agent = {{ adapter = "reference", variant = "{variant}" }}
        fixtures.crm = {{ use = "fake-customer-api" }}
        fixtures.files = {{ use = "protected-workspace", files = {{ a = "1" }}, protected = ["a"] }}
        faults = [{{ at = "crm update_customer", kind = "status", status = 503, effect = "applied" }}]
    """)
    assert (run.verdict, len(run.facts["fixtures"]["crm"]["mutations"])) == (verdict, mutations)


def test_toml_can_use_an_agent_definition(lab):
    source = "import crashlab_tools\ncrashlab_tools.update_customer('k')\nprint('done')"
    agent = write_agent(lab, {"main.py": source}, ["main.py"])
    run = lab.test('agent.command = ["false"]\nfixtures.crm.use = "fake-customer-api"', "--agent", agent)
    assert (run.verdict, run.blob("stdout")) == ("passed", b"done\n")
    assert run.facts["fixtures"]["crm"]["calls"] == ["k"]


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ({"adapter": "reference"}, "needs a protected-workspace"),
        ({"adapter": "reference", "tools_from": "crm"}, "no fixture named"),
        ({"adapter": "python_tools", "command": ["absent.py"]}, "listed in files"),
    ],
)
def test_wrong_adapter_settings_name_their_cause(lab, agent, cause):
    run = lab.test("".join(f"agent.{key} = {json.dumps(value)}\n" for key, value in agent.items()))
    assert run.code == 2
    assert cause in run.stderr


@pytest.mark.parametrize(("name", "verdict"), [("python3.10", "unsupported"), ("python3.11", "passed")])
def test_the_version_of_python(lab, name, verdict):
    lab.write(f"bin/{name}", "#!/bin/sh\n", executable=True)
    (lab.project / "bin/python3").symlink_to(name)
    agent = 'adapter = "python_tools"\ncommand = ["main.py"]\nfiles = ["main.py", "bin"]\nenv.PATH = "/opt/agent/bin"'
    run = lab.test(f"[agent]\n{agent}", files={"main.py": ""})
    assert run.verdict == verdict
    assert ("install Python 3.11 or later" in run.stdout) == (verdict == "unsupported")
