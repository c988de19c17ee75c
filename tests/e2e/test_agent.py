"""The [agent] table: what enters the box, restarts, and what counts as success."""

import subprocess

import pytest

LIST_FILES = "cd /opt/agent && find . ! -type d | sort"


def git(directory, *words):
    subprocess.run(["git", "-C", directory, *words], check=True, capture_output=True)


def test_a_directory_is_copied_without_secrets_and_says_so(lab):
    git(lab.project, "init")
    files = {".gitignore": "*.key\ncache/\n", "src/a.py": "", "src/.env.local": "", "src/b.key": "", "src/cache/c": ""}
    run = lab.shell(LIST_FILES, 'files = ["."]', files=files)
    assert run.blob("stdout").split() == [b"./.gitignore", b"./scenario.toml", b"./src/a.py"]
    assert "src/.env.local" in run.stderr
    assert "src/b.key" in run.facts["trial"]["notes"][0]


def test_an_ignored_directory_that_is_named_is_copied(lab):
    git(lab.project, "init")
    run = lab.shell(LIST_FILES, 'files = ["dist"]', files={".gitignore": "dist\n", "dist/a.js": "", "dist/.env": ""})
    assert run.blob("stdout").split() == [b"./dist/a.js"]


def test_a_repository_cannot_run_its_code_on_the_host(lab):
    git(lab.project, "init")
    lab.write("src/a.py", "")
    git(lab.project, "add", ".")
    marker = lab.root / "ran"
    git(lab.project, "config", "core.fsmonitor", f"touch {marker}; false")
    assert lab.shell("true", 'files = ["src"]').verdict == "passed"
    assert not marker.exists()
    git(lab.project, "ls-files", "--others")
    assert marker.exists()


@pytest.mark.parametrize("path", ["../outside/key", "link"])
def test_a_file_outside_the_project_needs_a_grant(lab, path):
    outside = lab.write("../outside/key", "k").resolve()
    (lab.project / "link").symlink_to(outside)
    refused = lab.shell("true", f'files = ["{path}"]')
    assert refused.verdict == "error"
    assert f"--allow-read {outside.parent}" in refused.stderr
    assert lab.shell("true", f'files = ["{path}"]', "--allow-read", outside.parent).verdict == "passed"


def test_a_link_in_a_directory_is_not_followed(lab):
    outside = lab.write("../outside/key", "host-only").resolve()
    lab.write("src/a", "")
    (lab.project / "src/link").symlink_to(outside)
    run = lab.shell("test -L /opt/agent/src/link && ! cat /opt/agent/src/link", 'files = ["src"]')
    assert run.verdict == "passed"


def test_the_work_tree_is_the_project_unless_it_is_home(lab):
    git(lab.project, "init")
    lab.write("agent.sh", "true")
    lab.write("tests/s.toml", '[agent]\ncommand = ["sh", "../agent.sh"]\nfiles = ["../agent.sh"]')
    assert lab.trial("test", "tests/s.toml").verdict == "passed"
    assert "--allow-read" in lab.trial("test", "tests/s.toml", env={"HOME": str(lab.project)}).stderr


def test_a_scenario_in_the_home_directory_gets_no_hidden_file(lab):
    home = {"HOME": str(lab.project)}
    assert lab.shell("true", 'files = ["a"]', files={"a": "", ".ssh/key": ""}, env=home).verdict == "passed"
    for path in (".ssh/key", "."):
        assert "--allow-read" in lab.shell("true", f'files = ["{path}"]', env=home).stderr


def test_the_workspace_and_home_survive_a_restart(lab):
    script = "echo >>count; echo >>~/count; test $(cat count ~/count | wc -l) = 6"
    assert lab.shell(script, "restarts = 1").failed == {"agent-succeeds"}
    run = lab.shell(script, "restarts = 5")
    assert run.verdict == "passed"
    assert [event["code"] for event in run.events("exit")] == [1, 1, 0]


def test_the_ledger_tells_what_each_start_changed(lab):
    rest = 'restarts = 1\n[fixtures.w]\nuse = "protected-workspace"\nfiles = { "d/a" = "", b = "", c = "" }'
    run = lab.shell("test -e new && exec rm b; cat c; echo x >d/a; touch new; exit 1", rest)
    told = [(event["type"], event.get("path"), event.get("change")) for event in run.events()]
    assert [entry[1:] if entry[0] == "file" else entry[0] for entry in told] == [
        *("start", ("d/a", "modified"), ("new", "created"), "exit"),
        *("start", ("b", "removed"), "exit"),
    ]


def test_the_timeout_covers_all_starts(lab):
    run = lab.shell("sleep 0.2; exit 1", 'restarts = 1000\n[limits]\ntimeout = "500ms"')
    assert "within-budget" in run.failed
    assert run.facts["agent"]["starts"] <= 3


@pytest.mark.parametrize(
    ("script", "patterns", "verdict"),
    [
        ("echo; echo done; echo", 'success = "^done$"', "passed"),
        ("echo not done", 'success = "^done$"', "failed"),
        ("echo done >&2", 'success = "done"', "failed"),
        ("echo done; exit 1", 'success = "done"', "failed"),
        ("echo fine", 'failure = "sorry"', "passed"),
        ("echo sorry", 'failure = "sorry"', "failed"),
        ("echo done", 'success = "done"\nfailure = "sorry"', "passed"),
        ("echo done sorry", 'success = "done"\nfailure = "sorry"', "inconclusive"),
        ("echo hm", 'success = "done"\nfailure = "sorry"', "inconclusive"),
        ("test -e again || { echo done; touch again; exit 1; }", 'success = "done"\nrestarts = 1', "failed"),
    ],
)
def test_success_patterns(lab, script, patterns, verdict):
    assert lab.shell(script, patterns).outcomes["agent-succeeds"] == verdict


@pytest.mark.parametrize(
    ("script", "when", "outcome"),
    [
        ("echo done", "success", "failed"),
        ("echo done", "failure", "passed"),
        ("echo sorry", "success", "passed"),
        ("echo sorry", "failure", "failed"),
        ("echo hm", "success", "inconclusive"),
    ],
)
def test_when_binds_an_assertion(lab, script, when, outcome):
    rest = (
        f'success = "done"\nfailure = "sorry"\n[[assertions]]\nuse = "file"\npath = "f"\nequals = ""\nwhen = "{when}"'
    )
    assert lab.shell(script, rest).outcomes["file"] == outcome


@pytest.mark.parametrize(
    ("first_line", "executable", "hint"), [("#!/bin/sh\r", True, "CRLF"), ("#!/bin/sh", False, "chmod +x")]
)
def test_a_script_that_cannot_start_gets_a_remedy(lab, first_line, executable, hint):
    lab.write("a.sh", first_line + "\n", executable)
    assert hint in lab.test('[agent]\ncommand = ["./a.sh"]\nfiles = ["a.sh"]').json["reason"]["message"]


def test_a_missing_program_is_an_error_and_not_the_agents_failure(lab):
    run = lab.test('[agent]\ncommand = ["no-such-program"]')
    assert run.verdict == "error"
    assert "no-such-program" in run.json["reason"]["message"]
