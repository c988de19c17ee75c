"""Runs the real program on a temporary project, and reads what it leaves."""

import json
import os
import pty
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("CRASHLAB", REPOSITORY / "build/bin/crashlab")).resolve()
EXIT_CODES = {"passed": 0, "failed": 1, "error": 2, "inconclusive": 3, "unsupported": 4, "skipped": 5}
NOBODY = 65534
# Keeps the lab from this machine's own container engines, to which it would turn if it could make no native box.
NO_ENGINE = {"DOCKER_HOST": f"unix://{os.devnull}/none", "CONTAINER_HOST": f"unix://{os.devnull}/none"}


def as_user(uid):
    """Arguments for `subprocess` that run a program as `uid`; None stands for the current user."""
    return {} if uid is None else {"user": uid, "group": uid, "extra_groups": []}


def copy_program(destination):
    """Copies the build to where any user can run it, as the checkout may lie in a private directory."""
    for part in ("bin", "lib", "share"):
        shutil.copytree(PROGRAM.parents[1] / part, destination / part)
    subprocess.run(["chmod", "-R", "a+rX", destination], check=True)
    return destination / "bin" / PROGRAM.name


def require_program(name):
    """For tests marked `clients`, which fail without their program."""
    path = shutil.which(name)
    assert path, f"this test needs {name} on PATH"
    return path


def expectations_in(path):
    """Reads a scenario's lines `# expect: COMMAND [FLAG...] -> VERDICT [FAILED ASSERTION...]`."""
    lines = re.findall(r"^# expect: (.+?) -> (.+)$", path.read_text(encoding="utf-8-sig"), re.MULTILINE)
    assert lines, f"{path} has no `# expect:` line"
    return [(command.split(), expected.split()) for command, expected in lines]


def on_terminal(lab, *args, env=None):
    """Gives the exit code, and the bytes that a terminal got."""
    master, slave = pty.openpty()
    with lab.start(*args, stdout=slave, stderr=slave, env={"TERM": "xterm", **(env or {})}) as process:
        os.close(slave)
        shown = subprocess.run(["cat"], stdin=master, capture_output=True, check=False).stdout
    os.close(master)
    return process.returncode, shown


@dataclass
class Run:
    """One finished command. `output` is its evidence directory, if it was given one."""

    code: int
    stdout: str
    stderr: str
    output: Path | None = None

    @cached_property
    def json(self):
        assert self.stdout.startswith(("{", "[")), f"no JSON, exit {self.code}: {self.stdout}{self.stderr}"
        return json.loads(self.stdout)

    @property
    def verdict(self):
        assert "verdict" in self.json, f"no verdict, exit {self.code}: {self.stdout}{self.stderr}"
        assert self.code == EXIT_CODES[self.json["verdict"]]
        return self.json["verdict"]

    @property
    def outcomes(self):
        assert "assertions" in self.json, f"no assertions, exit {self.code}: {self.stdout}{self.stderr}"
        return {item["assertion_id"]: item["outcome"] for item in self.json["assertions"]}

    @property
    def failed(self):
        return {name for name, outcome in self.outcomes.items() if outcome == "failed"}

    @property
    def refusal(self):
        """What the user is told about bad input, for which nothing may have run."""
        assert self.code == 2, f"not refused, exit {self.code}: {self.stdout}{self.stderr}"
        assert self.output is None or not self.output.exists(), f"a trial ran: {self.stdout}{self.stderr}"
        return self.stderr

    @cached_property
    def ledger(self):
        path = self.output / "ledger.jsonl"
        assert path.exists(), f"no ledger, exit {self.code}: {self.stdout}{self.stderr}"
        return [json.loads(line) for line in path.read_bytes().splitlines()]

    @property
    def facts(self):
        return {line["fact"]: line["value"] for line in self.ledger if "fact" in line}

    @property
    def details(self):
        return {item["assertion_id"]: item["detail"] for item in self.facts["judgement"]["assertions"]}

    def events(self, kind=None):
        return [line for line in self.ledger if "type" in line and kind in (None, line["type"])]

    def blob(self, name):
        """Stored bytes, such as the agent's `stdout`. Empty ones have no file."""
        path = self.output / f"{name}.bin"
        return path.read_bytes() if path.exists() else b""


class Lab:
    """A project directory, and the program run in it as `uid`."""

    def __init__(self, root, program=PROGRAM, uid=None):
        self.root = root
        self.program = program
        self.uid = uid
        self.project = root / "project"
        self.home = root / "home"
        self.project.mkdir()
        self.home.mkdir()
        self._outputs = 0

    def write(self, path, content, executable=False):
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(0o755 if executable else 0o644)
        return file

    def new_output(self):
        self._outputs += 1
        return self.root / f"output-{self._outputs}"

    def start(self, *args, env=None, **options):
        """Starts `crashlab ARGS`, for tests that signal it. `options` go to `subprocess.Popen`."""
        if self.uid is not None:
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.uid}", self.root], check=True)
        defaults = {
            "cwd": self.project,
            "env": {"PATH": os.environ["PATH"], "HOME": str(self.home), **NO_ENGINE, **(env or {})},
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            **as_user(self.uid),
        }
        return subprocess.Popen([self.program, *map(str, args)], **(defaults | options))

    def run(self, *args, timeout=300, **options):
        """Runs `crashlab ARGS`. Its stdout and stderr must be UTF-8."""
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            finally:
                process.kill()
        return Run(process.returncode, (stdout or b"").decode(), (stderr or b"").decode())

    def trial(self, *args, **options):
        """Runs `crashlab ARGS --output NEW`."""
        output = self.new_output()
        run = self.run(*args, "--output", output, **options)
        run.output = output
        return run

    def check_expectation(self, scenario, command, expected):
        """Each finding of a search must also reproduce."""
        run = self.trial(command[0], scenario, *command[1:])
        findings = run.json.get("findings", [])
        failed = run.failed if command[0] == "test" else {finding["assertion_id"] for finding in findings}
        assert (run.verdict, failed) == (expected[0], set(expected[1:]))
        for finding in findings:
            assert finding["assertion_id"] in self.trial("test", finding["scenario"]).failed

    def test(self, scenario, *flags, files=None, **options):
        """Writes `scenario.toml` and `files` ({path: content}), and tests it."""
        for path, content in {"scenario.toml": scenario, **(files or {})}.items():
            self.write(path, content)
        return self.trial("test", "scenario.toml", *flags, **options)

    def shell(self, script, rest="", *flags, **options):
        """Tests a shell script as the agent. `rest` is more TOML, and starts inside `[agent]`."""
        command = json.dumps(["sh", "-c", script], ensure_ascii=False)
        return self.test(f"[agent]\ncommand = {command}\n{rest}", *flags, **options)
