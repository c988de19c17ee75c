"""One function for each verb."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crashlab._program import CrashlabError, Document, Issue, StrPath, ask, options
from crashlab._results import Result


@dataclass(frozen=True)
class Agent:
    """An agent.json that the program accepts, and what can be observed of it."""

    path: Path
    descriptor: Document

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Scenario:
    """A scenario that the program accepts, with the options that it was checked under."""

    path: str
    flags: tuple[str, ...] = ()

    def __fspath__(self) -> str:
        return self.path


def load_agent(path: StrPath) -> Agent:
    return Agent(Path(path).absolute(), ask("describe-agent", [], path))


def load_scenario(path: StrPath, *, agent: StrPath | None = None, allow_read: Sequence[StrPath] = ()) -> Scenario:
    """Checks a file, a directory, `builtin:NAME` or `PACK:NAME`, and runs nothing."""
    name = os.fspath(path)
    flags = options(agent=None if agent is None else Path(agent).absolute())
    flags += [f"--allow-read={Path(directory).absolute()}" for directory in allow_read]
    ask("validate", flags, name)
    return Scenario(str(Path(name).absolute()) if Path(name).exists() else name, tuple(flags))


def validate_document(document: StrPath | Document) -> tuple[Issue, ...]:
    """Gives the mistakes in a scenario, a result or an event. A mapping stands for a JSON file."""
    if isinstance(document, Mapping):
        with tempfile.TemporaryDirectory() as directory:
            file = Path(directory, "document.json")
            file.write_text(json.dumps(dict(document)))
            return validate_document(file)
    try:
        ask("validate", [], document)
    except CrashlabError as error:
        if not error.issues:
            raise
        return error.issues
    return ()


def run_scenario(
    scenario: StrPath,
    *,
    output: StrPath | None = None,
    agent: StrPath | None = None,
    repeat: int | None = None,
    args: Sequence[str] = (),
) -> Result:
    """Runs `crashlab test`. `args` holds any of its other options."""
    return _run("test", scenario, [*options(output=output, agent=agent, repeat=repeat), *args])


def explore(
    scenario: StrPath,
    *,
    output: StrPath | None = None,
    agent: StrPath | None = None,
    depth: int | None = None,
    max_trials: int | None = None,
    args: Sequence[str] = (),
) -> Result:
    """Runs `crashlab explore`. `args` holds any of its other options."""
    return _run("explore", scenario, [*options(output=output, agent=agent, depth=depth, max_trials=max_trials), *args])


def _run(verb: str, scenario: StrPath, flags: Sequence[str]) -> Result:
    document = ask(verb, [*(scenario.flags if isinstance(scenario, Scenario) else ()), *flags], scenario)
    return Result(document["verdict"], Path(document["output"]).absolute(), document)
