"""A whole scripted Claude Code trial, against the same run in a bare sandbox with a canned endpoint."""

import json
import shutil
import statistics
import subprocess
from pathlib import Path

from bench_trial import SMALL_SANDBOX
from harness import REPOSITORY
from measure import Result, milliseconds

ROUNDS = 20
PROMPT = "Write a note."
COMMAND = "echo hi > out.txt"
SCENARIO = f"""
[agent]
adapter = "claude-code"
prompt = "{PROMPT}"
runtime = [MODULES]

[fixtures.llm]
use = "model"
rules = [{{ turn = 1, shell = "{COMMAND}" }}, {{ say = "Done." }}]

[[assertions]]
use = "file"
path = "out.txt"
equals = "hi\\n"
"""


def prepare(public):
    subprocess.run([REPOSITORY / "dev", "clients", "claude-code"], check=True)
    shutil.copytree(REPOSITORY / "build/clients/claude-code/node_modules", public / "node_modules", symlinks=True)
    shutil.copy(Path(__file__).with_name("canned_model.py"), public)


def bare_milliseconds(public):
    """Only Claude Code is timed, so starting the sandbox and the endpoint counts against the lab alone."""
    sandbox = [*SMALL_SANDBOX, "--symlink", "usr/bin", "/bin", "--tmpfs", "/tmp", "--ro-bind", public, public]
    sandbox += ["--tmpfs", "/home", "--tmpfs", "/workspace", "--chdir", "/workspace"]
    variables = {
        "PATH": "/usr/bin",
        "HOME": "/home",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:8000",
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ENABLE_TOOL_SEARCH": "false",
    }
    claude = [public / "node_modules/.bin/claude", "--print", "--permission-mode=default"]
    claude += ["--allowedTools=Bash,Edit,Write", "--", PROMPT]
    argv = [*sandbox, "/usr/bin/python3", public / "canned_model.py", COMMAND, *claude]
    return float(subprocess.check_output(argv, env=variables, stdin=subprocess.DEVNULL))


def run(program, scratch):
    public = program.parents[1]
    scenario = scratch / "scenario.toml"
    scenario.write_text(SCENARIO.replace("MODULES", json.dumps(str(public / "node_modules"))))
    trial = ["env", f"XDG_CACHE_HOME={scratch}", program, "test", scenario, "--allow-read", public, "--output"]
    table = [(milliseconds([*trial, scratch / str(turn)]), bare_milliseconds(public)) for turn in range(ROUNDS + 1)]
    lab, bare = (statistics.median(column) for column in zip(*table[1:], strict=True))
    yield Result(f"median time, crashlab {lab:.0f} ms against bwrap {bare:.0f} ms", lab / bare, 1.2, "x")
