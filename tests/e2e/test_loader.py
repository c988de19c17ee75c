"""Finding, recording and surviving a third party's plugins."""

import hashlib
import json
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import PROGRAM
from own_plugins import INCLUDE, USES_SAMPLE, build

BUNDLED = PROGRAM.parents[1] / "lib/crashlab/plugins"
SEGFAULT = "*(volatile int*)0 = 1;"


def run_with(lab, *change, **options):
    library = build(lab.root / "plugins", *change, **options)
    return lab.test(USES_SAMPLE, "--plugin-dir", library.parent), str(library)


def test_a_plain_c_plugin_runs_and_every_plugin_is_recorded(lab):
    run, library = run_with(lab)
    assert (run.verdict, run.blob("stdout")) == ("passed", b"hello")
    recorded = {plugin["id"]: plugin for plugin in run.facts["trial"]["plugins"]}
    assert set(recorded) == {"mine", "native", "iops", "within-budget", "agent-succeeds"}
    assert recorded["mine"]["version"] == "7"
    for name, plugin in recorded.items():
        file = Path(library) if name == "mine" else BUNDLED / f"{name}.so"
        assert plugin["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()


def test_the_variable_adds_places_but_never_the_working_directory(lab):
    library = build(lab.project)
    for path in ("", ":", "/nonexistent::"):
        assert 'no fixture "mine"' in lab.test(USES_SAMPLE, env={"CRASHLAB_PLUGIN_PATH": path}).refusal
    twice = {"CRASHLAB_PLUGIN_PATH": f":{library.parent}:{library.parent}/."}
    assert lab.test(USES_SAMPLE, env=twice).verdict == "passed"


def test_a_scenario_cannot_name_a_library(lab):
    plugins = build(lab.project, "/* attach */", 'fclose(fopen("loaded", "w"));').with_name("plugins")
    plugins.mkdir()
    for name in ("../mine", "./mine.so", f"{lab.project}/mine", "mine.so"):
        scenario = f'[agent]\nadapter = "{name}"'
        assert "there is no adapter" in lab.test(scenario, "--plugin-dir", plugins).refusal
    assert not (lab.project / "loaded").exists()


def test_every_verb_takes_a_plugin_directory(lab):
    verbs = re.findall(r"^  ([a-z][a-z-]+)  ", lab.run("--help").stdout, re.MULTILINE)
    assert {"test", "report", "explore", "plugins"} <= set(verbs)
    for verb in verbs:
        assert "--plugin-dir" in lab.run(verb, "--help").stdout, verb
    assert "takes a directory" in lab.run("examples", "--plugin-dir", "missing").refusal


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("crashlab_plugin_entry", "other", "it does not export"),
        ("CRASHLAB_ABI_MAJOR,", "9,", "built for ABI 9."),
        ("CRASHLAB_ABI_MINOR,", "99,", ".99, and this program has"),
        ('"mine"', '"yours"', "not its file's name"),
        ("attach, find}", "attach}", "incomplete"),
        ("sizeof assertion", "8", "too short"),
        ("expect, judge}", "expect}", "has a null"),
        ("/* attach */", "void gone(); gone();", "gone"),
        ('assertion, "{}"', 'assertion, "{"', "wrong schema"),
        ('assertion, "{}"', 'assertion, TEXT({"oneOf": []})', "oneOf"),
        ('assertion, "{}"', 'assertion, TEXT({"not": {"$ref": "#"}})', "leads back to itself"),
        ('"argv"', '"words"', "wrong launch: it needs the key"),
        ('["visit"]', "7", "wrong fixture plan: /points must be an array"),
        ('{"expectation": "Anything."}', "fine", "is not JSON"),
        ('{"point": "visit"}', "[]", "wrong point"),
        ("context, 200,", "context, 9000,", "status 9000"),
        ('BYTES("{}")', 'BYTES("yes")', "wrong effect"),
        ('BYTES("hello"));', 'BYTES("")); reply->end(reply->context, BYTES(""));', "a reply that it had ended"),
        ("/* handle */", "return 42;", "unknown status 42"),
        ("/* handle */", "return turn_down(to, CRASHLAB_UNSUPPORTED);", "not today"),
        ('{"visits": %d}', '{"doubts": 1}', "wrong final state"),
        ('{"visits": %d}', '{"label": {"name": "verdict", "value": "passed"}}', "/label/name cannot be"),
        ('"passed"', '"splendid"', "splendid"),
        ('"passed"', '"failed", "detail": 1', "/detail must be a string"),
        ('"passed"', '"failed", "events": [999]', "event 999"),
        ("/* judge */", "return CRASHLAB_OK;", "nothing was written"),
        ("/* judge */", "return CRASHLAB_FAILED;", "wrong problem"),
        ("/* judge */", "return turn_down(to, CRASHLAB_INVALID);", "refused to judge"),
        ("/* judge */", "return turn_down(to, CRASHLAB_FAILED);", "not today"),
        ("/* judge */", "exit(0);", "called exit"),
        ("/* judge */", "recurse(0);", "SIGSEGV"),
        ("/* attach */", "abort();", "SIGABRT"),
    ],
)
def test_a_broken_plugin_is_an_error_that_names_its_file_and_the_cause(lab, old, new, cause):
    run, library = run_with(lab, old, new)
    assert run.code == 2
    assert cause in run.stdout + run.stderr
    assert library in run.stdout + run.stderr
    assert not run.stdout or run.verdict == "error"


@pytest.mark.parametrize("place", ["/* attach */", "/* handle */", "/* judge */"])
def test_an_exception_that_crosses_the_abi_is_an_error(lab, place):
    run, library = run_with(lab, place, "throw 1;", language="c++")
    assert run.code == 2
    assert library in run.stdout + run.stderr
    assert "unknown exception" in run.stdout + run.stderr


@pytest.mark.parametrize(
    ("words", "old", "new", "cause"),
    [
        ("mine s.toml", '{"verdict": "inconclusive"}', '{"verdict": "fine"}', "wrong workflow result"),
        ("mine s.toml", '"A workflow"', "1", "wrong description"),
        ("mine s.toml", '"A workflow"', '"", "options": [{"name": "jobs", "type": "flag", "help": ""}]', "jobs"),
        ("test s.toml --backend mine", "turn_down(to, CRASHLAB_UNSUPPORTED)", 'give(to, "{}")', "no channel"),
        ("test s.toml --backend mine", '"[]"', '"[1]"', "wrong list of options"),
    ],
)
def test_nonsense_from_a_verb_or_a_backend_is_an_error(lab, words, old, new, cause):
    library = build(lab.root / "plugins", old, new)
    lab.write("s.toml", '[agent]\ncommand = ["true"]')
    run = lab.run(*words.split(), "--plugin-dir", library.parent)
    assert run.code == 2
    assert cause in run.stdout + run.stderr
    assert str(library) in run.stdout + run.stderr


def test_a_command_that_gives_no_verdict_is_an_error(lab):
    library = build(lab.root / "plugins", '"exit_code": 0, ', "", "OFFER(CRASHLAB_WORKFLOW, workflow)", "")
    assert f"{library} gave a wrong command result" in lab.run("mine", "--plugin-dir", library.parent).refusal


def test_a_repeated_id_names_both_files(lab):
    first, second = build(lab.root / "first"), build(lab.root / "second")
    told = lab.test(USES_SAMPLE, "--plugin-dir", first.parent, f"--plugin-dir={second.parent}").refusal
    assert str(first) in told and str(second) in told
    shadow = build(lab.root / "third", name="native")
    assert f"also that of {BUNDLED}/native.so" in lab.shell("true", "", "--plugin-dir", shadow.parent).refusal


def test_broken_libraries_are_listed_and_trouble_nobody_else(lab):
    plugins = lab.root / "plugins"
    sound = build(plugins)
    build(plugins, "/* attach */", SEGFAULT, name="crashing")
    build(plugins, name="secret")
    (plugins / "agent.so").write_text("no library")
    (plugins / "cut.so").write_bytes(sound.read_bytes()[:2000])
    subprocess.run(["mkfifo", plugins / "pipe.so"], check=True)
    env = {"CRASHLAB_PLUGIN_PATH": str(plugins)}

    assert lab.shell("true", env=env).verdict == "passed"
    assert "A workflow" in lab.run("--help", env=env).stdout
    assert 'did you mean "mine"' in lab.shell("true", '[[assertions]]\nuse = "mien"', env=env).refusal

    listed = lab.run("plugins", "list", env=env).json["plugins"]
    own = {entry["id"]: entry for entry in listed if entry["path"].startswith(str(plugins))}
    assert {name for name, entry in own.items() if "problem" in entry} == {"crashing", "secret", "agent", "cut", "pipe"}
    assert "crashed" in own["crashing"]["problem"]
    assert (own["mine"]["version"], own["mine"]["abi"], own["mine"]["path"]) == ("7", "0.1", str(sound))
    rows = [line.split() for line in lab.run("plugins", "list", "--format", "text").stdout.splitlines()]
    assert rows[0] == ["ID", "KIND", "VERSION", "ABI", "PATH"]
    assert ["native", "backend", "0.1.0", "0.1", f"{BUNDLED}/native.so"] in rows


def is_running(marker):
    found = subprocess.run(["sh", "-c", "cat /proc/[0-9]*/cmdline"], capture_output=True, check=False)
    return marker.encode() in found.stdout


@pytest.mark.parametrize(("crash", "signal"), [(SEGFAULT, "SIGSEGV"), ("abort();", "SIGABRT")])
def test_a_crash_loses_no_finished_trial(lab, crash, signal):
    library = build(lab.root / "plugins", "/* handle */", f"if (changing() == 3) {{ {crash} }}")
    script = f"curl -s $API_URL || sleep 600 # {lab.root.name}"
    lab.write("s.toml", f'[agent]\ncommand = ["sh", "-c", "{script}"]\n[fixtures.api]\nuse = "mine"')
    command = ["test", "s.toml", "--repeat", "4", "--jobs", "1", "--plugin-dir", library.parent]

    run = lab.trial(*command)
    told = json.loads(run.stderr)
    assert (run.code, told["code"]) == (2, "plugin_crashed")
    assert str(library) in told["message"] and signal in told["message"]
    deadline = time.monotonic() + 30
    while is_running(f"# {lab.root.name}"):
        assert time.monotonic() < deadline, "a box is still running"
        time.sleep(0.05)

    assert lab.run("report", run.output, "--format", "json").json["counts"] == {"passed": 2}
    # Only two trials are left, so the third call that would crash it never comes.
    assert lab.run(*command, "--resume", run.output).json["counts"] == {"passed": 4}


def test_a_crash_on_a_plugins_own_thread_names_it(lab):
    start = "pthread_t id; pthread_create(&id, NULL, crash, NULL); sleep(20);"
    crash = f"#include <pthread.h>\nstatic void* crash(void* unused) {{ {SEGFAULT} }}\n#define TEXT"
    run, library = run_with(lab, "#define TEXT", crash, "/* judge */", start)
    assert run.code == 2
    assert library in run.stderr


def test_a_moved_finding_still_carries_its_plugin_directory(lab):
    library = build(lab.root / "my plugins")
    lab.write(
        "s.toml",
        '[agent]\ncommand = ["sh", "-c", "curl -fsm1 $API_URL || curl -fs $API_URL"]\n'
        '[fixtures.api]\nuse = "mine"\n[[assertions]]\nuse = "effects"\nof = "api visit"\nat_most = 1',
    )
    run = lab.trial("explore", "s.toml", "--fail-fast", env={"CRASHLAB_PLUGIN_PATH": str(library.parent)})
    moved = shutil.move(run.output, lab.root / "moved")
    command = lab.run("report", moved, "--format", "json").json["findings"][0]["reproduce"]
    assert lab.trial(*shlex.split(command)[1:]).failed == {"effects"}


@pytest.mark.parametrize("header", sorted(INCLUDE.glob("crashlab/abi/*.h")), ids=lambda path: path.name)
def test_each_abi_header_is_strict_c11(header):
    strict_c = ["cc", "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-I", INCLUDE, "-xc"]
    assert subprocess.run([*strict_c, header], check=False).returncode == 0


# The member at each 8-byte word, or - where the one before goes on. A table may only grow, at its end.
LAYOUTS = {
    "bytes": "data size",
    "sink": "context write",
    "header": "name - value -",
    "file_sink": "context write",
    "host": "size log sha256 check_schema",
    "project": "size context read list",
    "evidence": "size context fact event_count event blob",
    "adapter": "size schema plan",
    "assertion": "size schema plan judge",
    "backend": "size open close options connect prepare reclaim disconnect",
    "request": "size method - target - headers header_count body - fault",
    "reply": "size context effect head chunk end cancelled forward",
    "trial": "size context put_file after",
    "fixture": "size schema plan open name_point handle refuse close",
    "reply_reader": "size begin read",
    "live": "size ask read outcome release",
    "live_fixture": "size attach",
    "scenario_format": "size read_scenario read_agent",
    "report_format": "size write_trial read_trial",
    "run": "size context summary - for_each_trial write",
    "run_format": "size write_run",
    "batch": "size context next finished",
    "lab": "size context run_batch allows_fault export_scenario",
    "workflow": "size command schema plan run",
    "stage": "size context put read",
    "director": "size context set_up output collect review",
    "desk": "size context load_scenario run_trial unload_scenario read_toml publish list_plugins find_plugin"
    " interrupted",
    "sandbox": "size description check wrap",
    "command": "size description run",
    "plugin": "abi_major size id version attach find",
}


def test_the_layouts_of_the_abi_are_as_published():
    source = "".join(f'#include "{path}"\n' for path in INCLUDE.glob("crashlab/abi/*.h"))
    offsets = [("plugin", "abi_minor", 4)]
    for name, members in LAYOUTS.items():
        offsets += [(name, member, 8 * word) for word, member in enumerate(members.split()) if member != "-"]
    for name, member, offset in offsets:
        source += f'_Static_assert(offsetof(crashlab_{name}, {member}) == {offset}, "{name}.{member} moved");\n'
    for name, size in {"bytes": 16, "sink": 16, "header": 32, "file_sink": 16, "status": 4}.items():
        source += f'_Static_assert(sizeof(crashlab_{name}) == {size}, "{name} is passed by value");\n'
    compile_c = ["cc", "-std=c11", "-fsyntax-only", "-I", INCLUDE, "-xc", "-"]
    assert subprocess.run(compile_c, input=source, text=True, check=False).returncode == 0
