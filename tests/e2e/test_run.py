"""`crashlab run`: any command, on a copy of the working tree."""

import json
import os
import signal
import subprocess
import xml.etree.ElementTree as ET

import pytest
from harness import on_terminal


def git(lab, *args, directory="."):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
    subprocess.run(["git", *identity, *args], cwd=lab.project / directory, check=True, capture_output=True)


@pytest.fixture
def repository(lab):
    for path, content in {".gitignore": "*.log\n", "src/a.txt": "a", "gone.txt": "", ".env.example": "X="}.items():
        lab.write(path, content)
    lab.write("check.sh", "#!/bin/sh\necho checked\n", executable=True)
    git(lab, "init")
    git(lab, "add", ".")
    return lab


def shell(lab, script, *flags, **options):
    return lab.run("run", *flags, "--", "sh", "-c", script, **options)


def timing(run):
    return json.loads(run.stderr.splitlines()[-1])


def test_the_box_gets_tracked_and_unignored_files_only(repository):
    lab = repository
    for path in ("new.txt", "debug.log", ".env", "vendor/lib.txt", "vendor/.gitignore", "vendor/skip.tmp"):
        lab.write(path, "*.tmp\n")
    git(lab, "init", directory="vendor")
    (lab.project / "gone.txt").unlink()
    run = shell(lab, "./check.sh >&2; find . -type f | sort; echo changed > src/a.txt")
    assert (run.code, run.stdout.split()) == (
        0,
        [
            *("./.env.example", "./.gitignore", "./check.sh", "./new.txt", "./src/a.txt"),
            *("./vendor/.gitignore", "./vendor/lib.txt"),
        ],
    )
    assert "checked" in run.stderr
    assert "untracked .env* files: .env" in run.stderr
    assert (lab.project / "src/a.txt").read_text() == "a"


def test_a_tracked_file_beneath_a_link_is_not_read_from_outside(repository):
    lab = repository
    (lab.home / "a.txt").write_text("private")
    (lab.project / "src/a.txt").unlink()
    (lab.project / "src").rmdir()
    (lab.project / "src").symlink_to(lab.home)
    run = shell(lab, "cat src/a.txt; grep -r private .")
    assert run.code != 0
    assert "private" not in run.stdout


def test_it_starts_in_the_same_subdirectory(repository):
    run = shell(repository, "pwd; cat a.txt ../.env.example", cwd=repository.project / "src")
    assert run.stdout == "/workspace/src\naX="


def test_a_plain_directory_is_copied_and_a_home_is_refused(each_lab):
    each_lab.write("data/x", "1")
    each_lab.write("data/.env", "SECRET=1")
    assert shell(each_lab, "find . -type f").stdout == "./data/x\n"
    assert "home directory" in shell(each_lab, "true", cwd=each_lab.home).refusal


@pytest.mark.parametrize(
    ("script", "flags", "code", "result", "kind"),
    [
        ("true", [], 0, "succeeded", None),
        ("exit 2", [], 2, "failed", "command-exit"),
        ("exit 42", [], 42, "failed", "command-exit"),
        ("kill -9 $$", [], 137, "failed", "command-exit"),
        ("sleep 30", ["--timeout", "100ms"], 124, "timed-out", "timeout"),
        ("true", ["--download", "nothing"], 2, "error", "provider-error"),
        ("true", ["--disk", "4KiB"], 2, "sync-failed", "provider-error"),
    ],
)
def test_the_status_is_relayed_and_told_from_the_labs_own_failures(lab, script, flags, code, result, kind):
    lab.write("large", "x" * 100_000)
    run = shell(lab, script, "--timing-json", *flags)
    line = timing(run)
    assert (run.code, line["exitCode"], line["result"], line.get("errorKind")) == (code, code, result, kind)
    assert f"crashlab: {result}" in run.stderr
    assert f"backend native, {line['runId']}" in run.stderr
    assert line["totalMs"] >= line["commandMs"]


def test_a_missing_program_exits_as_in_a_shell(lab):
    run = lab.run("run", "--", "no-such-program")
    assert run.code == 127
    assert "no-such-program" in run.stderr


def test_arguments_arrive_as_they_were_given(lab):
    words = ["[a,b]", "--", "--backend", "", "++", "-h"]
    assert lab.run("run", "--", "printf", "%s|", *words).stdout == "|".join(words) + "|"
    assert "ARGV" in lab.run("run").refusal


def test_only_allowed_variables_go_in_and_none_is_stored(lab):
    env = {"MODE": "quite-private", "APP_A": "1", "APP_B": "2", "OTHER": "3", "MODEL": "4"}
    output = lab.new_output()
    flags = ["--allow-env", "MODE", "--allow-env", "APP_*", "--output", output]
    assert shell(lab, "echo $MODE $APP_A $APP_B $OTHER $MODEL", *flags, env=env).stdout == "quite-private 1 2\n"
    assert not any(b"quite-private" in path.read_bytes() for path in output.rglob("*") if path.is_file())
    assert "--allow-env" in shell(lab, "true", "--allow-env", "*").refusal


def test_output_is_streamed_and_an_interrupt_ends_the_command(lab):
    with lab.start("run", "--timing-json", "--", "sh", "-c", "echo early; sleep 60") as process:
        assert process.stdout.readline() == b"early\n"
        process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate(timeout=30)[1].splitlines()[-1])["runStatus"] == "canceled"
    assert process.returncode == 130


def test_a_terminal_gets_text_and_a_pipe_gets_the_bytes(lab):
    script = r"printf '\033]0;title\007\303'; sleep 0.1; printf '\251\n'"
    code, shown = on_terminal(lab, "run", "--", "sh", "-c", script)
    assert code == 0
    assert shown.startswith("\\x1b]0;title\\x07é\r\n".encode())
    assert shell(lab, script).stdout == "\033]0;title\007é\n"


def test_json_keeps_stdout_for_the_report(lab):
    run = shell(lab, "echo hello; exit 3", "--format", "json")
    assert (run.code, run.json["result"], run.json["backend"]) == (3, "failed", "native")
    assert run.json["command"] == ["sh", "-c", "echo hello; exit 3"]
    assert "hello\n" in run.stderr


def test_downloads_come_back_even_after_a_failure_but_never_as_links_or_programs(lab):
    script = (
        "mkdir -p out/deep out/.git; echo 1 > out/deep/a; chmod +x out/deep/a; ln -s /etc/passwd out/link;"
        "echo x > out/.git/config; echo 2 > log; exit 1"
    )
    output = lab.new_output()
    run = shell(lab, script, "--download", "out=got", "--download", "log", "--output", output)
    assert run.code == 1
    assert [path.name for path in (lab.project / "got").rglob("*")] == ["deep", "a"]
    assert not os.access(lab.project / "got/deep/a", os.X_OK)
    assert (output / "downloads/log").read_text() == "2\n"
    assert not (lab.project / "log").exists()
    assert "is a directory" in shell(lab, "true", "--download", "out=got").refusal
    assert "inside the workspace" in shell(lab, "true", "--download", "../x").refusal


def test_junit_is_the_commands_own_report_or_else_one_case_and_never_a_stale_one(lab):
    assert shell(lab, "echo '<testsuite name=\"own\"/>' > report.xml", "--junit", "report.xml").code == 0
    assert ET.parse(lab.project / "report.xml").getroot().get("name") == "own"
    assert shell(lab, "exit 1", "--junit", "report.xml").code == 1
    assert ET.parse(lab.project / "report.xml").getroot().get("failures") == "1"


def test_a_branchs_link_cannot_choose_where_a_result_is_written(repository):
    lab = repository
    settings = (lab.project / ".git/config").read_text()
    (lab.project / "report.xml").symlink_to(".git/config")
    (lab.project / "out").symlink_to(lab.home)
    assert shell(lab, "mkdir .git; echo '<a/>' | tee .git/config > report.xml", "--junit", "report.xml").code == 0
    assert (lab.project / ".git/config").read_text() == settings
    assert (lab.project / "report.xml").read_text() == "<a/>\n"
    for flags in (["--junit", "out/new/r.xml"], ["--download", "src/a.txt=src/../out/a"]):
        assert "a link that is part of the working tree" in shell(lab, "true", *flags).refusal
    assert not list(lab.home.iterdir())

    lab.write(".gitignore", "out")
    assert shell(lab, "true", "--download", "src/a.txt=out/a").code == 0
    assert (lab.home / "a").read_text() == "a"
