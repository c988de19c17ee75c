"""The command adapter."""

import json

import pytest


def printed(lab, command, listed, files=None):
    run = lab.test(f"[agent]\ncommand = {json.dumps(command)}\nfiles = {json.dumps(listed)}", files=files)
    assert run.verdict == "passed"
    return run.blob("stdout").decode().splitlines()


def test_only_arguments_that_name_listed_files_are_replaced(lab):
    replaced = {"./a.txt": "/opt/agent/a.txt", "lib/": "/opt/agent/lib", "lib//b.txt": "/opt/agent/lib/b.txt"}
    kept = ["unlisted.txt", "lib/missing", "/a.txt", "", ".", "-m", "lib"]
    files = dict.fromkeys(["a.txt", "lib/b.txt", "unlisted.txt"], "")
    words = printed(lab, ["printf", r"%s\n", *replaced, *kept], ["a.txt", "lib"], files)
    assert words == [*replaced.values(), *kept]


def test_a_dot_stays_the_workspace_when_the_whole_project_is_listed(lab):
    assert printed(lab, ["realpath", ".", "./"], ["."]) == ["/workspace", "/workspace"]


def test_the_program_may_be_a_listed_file(lab):
    lab.write("run", '#!/bin/sh\necho "$0"', executable=True)
    assert printed(lab, ["./run"], ["run"]) == ["/opt/agent/run"]


@pytest.mark.parametrize("start", [["python3", "-m"], ["python3", "-um"], ["env", "python3", "-u", "-m"]])
def test_python_finds_a_listed_package(lab, start):
    files = {"bot/__main__.py": "print(__file__)"}
    assert printed(lab, [*start, "bot"], ["bot"], files) == ["/opt/agent/bot/__main__.py"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("", "command"), ("command = []", "command"), ('command = [""]', "empty"), (r'command = ["a\u0000"]', "NUL")],
)
def test_a_command_that_cannot_run_is_refused(lab, setting, cause):
    assert cause in lab.test(f"[agent]\n{setting}").refusal
