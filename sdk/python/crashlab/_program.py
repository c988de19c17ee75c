"""Calls the program, and turns its refusals into exceptions."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

StrPath = str | os.PathLike[str]
Document = Mapping[str, Any]


@dataclass(frozen=True)
class Issue:
    """A mistake in a document. `path` reads like `$.agent.command`."""

    code: str
    path: str
    message: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.path}: {self.message}" if self.file else self.message


class CrashlabError(Exception):
    """The program could not be run, refused its input, or ended without an answer."""

    def __init__(self, message: str, code: str | None = None, issues: Sequence[Issue] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.issues = tuple(issues)


def options(**values: StrPath | int | None) -> list[str]:
    return [
        f"--{name.replace('_', '-')}={value if isinstance(value, int) else os.fspath(value)}"
        for name, value in values.items()
        if value is not None
    ]


def execute(verb: str, flags: Sequence[str], operand: StrPath, form: str) -> subprocess.CompletedProcess[str]:
    program = os.environ.get("CRASHLAB") or "crashlab"
    argv = [program, verb, f"--format={form}", *flags, "--", operand]
    try:
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace")
    except OSError as error:
        raise CrashlabError(f"cannot run {program}: {error.strerror}. Put it on PATH, or set CRASHLAB.") from error


def ask(verb: str, flags: Sequence[str], operand: StrPath) -> Document:
    done = execute(verb, flags, operand, "json")
    try:
        # Notes may come before an error, which is the last line of stderr.
        answer: Document = json.loads(done.stdout or done.stderr.rstrip("\n").rpartition("\n")[2])
    except ValueError:
        raise CrashlabError(f"crashlab {verb} ended with code {done.returncode}: {done.stderr}") from None
    if "status" not in answer:
        return answer
    issues = [
        Issue(issue["code"], issue["path"], issue["message"], issue.get("file"), issue.get("line"))
        for issue in answer.get("issues", ())
    ]
    code = answer.get("code") or answer.get("reason_code")
    raise CrashlabError("\n".join(map(str, issues)) or answer.get("message") or str(code), code, issues)
