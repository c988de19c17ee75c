"""The help, the manual page and completion, which all come from the real command line."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest
from harness import PROGRAM, REPOSITORY, require_program

SCRIPTS = REPOSITORY / "packaging/completion"
OPTION = r"(?<![\w-])--[a-z][a-z-]*"


def candidates(lab, *words):
    run = lab.run("__complete", *words)
    assert run.code == 0, run.stderr
    return [line.split("\t")[0] for line in run.stdout.splitlines()]


def test_every_verb_has_examples_that_use_its_real_options(lab):
    verbs = candidates(lab, "")
    assert {"test", "report", "explore"} <= set(verbs)
    for verb in verbs:
        examples = re.findall(rf"crashlab ({verb}\b.*)", lab.run(verb, "--help").stdout.partition("Examples:")[2])
        assert examples, f"{verb} --help has no example"
        for words in map(shlex.split, examples):
            own = words[: words.index("--")] if "--" in words else words
            assert set(re.findall(OPTION, " ".join(own))) <= set(candidates(lab, *own, "--help", "--")), words


def test_the_manual_has_every_verb_and_option(lab):
    page = re.sub(r"\\(&|f[BIR])", "", lab.run("__manual").stdout).replace("\\-", "-")
    sections = {re.match(r"[a-z -]+", part)[0].strip(): part for part in page.split(".SS crashlab ")[1:]}
    assert [verb for verb in sections if " " not in verb] == candidates(lab, "")
    assert "--open-box" in sections["plugins check"]
    for verb, section in sections.items():
        assert set(candidates(lab, *verb.split(), "--")) <= set(re.findall(OPTION, section))
    for backend in candidates(lab, "test", "--backend", ""):
        assert set(candidates(lab, "test", "--backend", backend, "--")) <= set(re.findall(OPTION, page))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["explo"], ["explore"]),
        (["--v"], ["--version"]),
        (["explore", "--dep"], ["--depth"]),
        (["test", "--dep"], []),
        (["test", "--format", ""], ["json", "text"]),
        (["test", "--format=j"], ["--format=json"]),
        (["test", "--backend", "nat"], ["native"]),
        (["test", "--skip", "builtin:refund"], ["builtin:refund", "builtin:refund-fixed"]),
        (["test", "--output", "builtin"], []),
        (["test", "buil"], []),
        (["test", "--", "--f"], []),
        (["no-such-verb", "--"], []),
        ([], []),
    ],
)
def test_candidates(lab, words, expected):
    assert sorted(candidates(lab, *words)) == expected


def after_tab(lab, shell, setup, typed):
    """Types into a real shell, presses Tab, and gives the line that results."""
    master, slave = pty.openpty()
    env = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "HOME": str(lab.home), "TERM": "xterm"}
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    with subprocess.Popen(["setsid", "--ctty", *shell], cwd=lab.project, env=env, **streams) as process:
        shown = b""

        def wait_for(pattern):
            nonlocal shown
            while not (found := re.search(pattern, shown)):
                assert select.select([master], [], [], 60)[0], shown
                shown += os.read(master, 4096)
            return found

        try:
            os.write(master, f"{setup}; PS1=ready$((6*7))\n".encode())
            wait_for(rb"ready42")
            # Ctrl-A goes to the start of the line.
            os.write(master, f"{typed}\t\x01printf '<%s>' $((6*7)) \n".encode())
            return " ".join(re.findall("<(.*?)>", wait_for(rb"(?s)<42>(.*)ready42")[1].decode()))
        finally:
            process.kill()
            os.close(master)
            os.close(slave)


COMPLETIONS = pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("crashlab explo", "crashlab explore"),
        ("crashlab explore --max-tr", "crashlab explore --max-trials"),
        ("crashlab test --format=j", "crashlab test --format=json"),
        ("crashlab test builtin:refund-f", "crashlab test builtin:refund-fixed"),
        ("crashlab test mi", "crashlab test mine.toml"),
    ],
)


@COMPLETIONS
def test_bash(lab, typed, expected):
    lab.write("mine.toml", "")
    assert after_tab(lab, ["bash", "--norc"], f"source '{SCRIPTS}/crashlab.bash'", typed) == expected


@pytest.mark.clients
@COMPLETIONS
def test_zsh(lab, typed, expected):
    lab.write("mine.toml", "")
    lab.write("functions/_crashlab", (SCRIPTS / "crashlab.zsh").read_text())
    setup = "bindkey -e; fpath+=($PWD/functions); autoload compinit; compinit -u -D"
    assert after_tab(lab, [require_program("zsh"), "--no-rcs"], setup, typed) == expected


@pytest.mark.clients
@COMPLETIONS
def test_fish(lab, typed, expected):
    lab.write("mine.toml", "")
    script = "source $argv[1]; complete --do-complete $argv[2]"
    argv = [require_program("fish"), "--no-config", "-c", script, SCRIPTS / "crashlab.fish", typed]
    env = {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "HOME": str(lab.home)}
    lines = subprocess.check_output(argv, cwd=lab.project, env=env, text=True).splitlines()
    assert [line.split("\t")[0] for line in lines] == [expected.split()[-1]]


@pytest.mark.clients
def test_the_manual_is_sound_roff(lab):
    page = lab.write("crashlab.1", lab.run("__manual").stdout)
    mandoc = require_program("mandoc")
    # The page has no date, so that a build is reproducible.
    remarks = subprocess.run([mandoc, "-Tlint", "-Wwarning", page], capture_output=True, text=True).stdout
    assert [line for line in remarks.splitlines() if "date" not in line] == []
    assert "crashlab explore refund.toml --point 'payments *'" in subprocess.check_output([mandoc, page], text=True)
