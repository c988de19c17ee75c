"""The `crashlab` fixture, which pytest finds once the package is installed."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import pytest

from crashlab import Result, explore, run_scenario
from crashlab._program import StrPath


class Lab:
    """Keeps the evidence in the test's temporary directory, and prints each report for pytest to show on a failure."""

    def __init__(self, directory: Path) -> None:
        self._outputs = (directory / f"crashlab-{number}" for number in count(1))

    def run_scenario(
        self, scenario: StrPath, *, agent: StrPath | None = None, repeat: int | None = None, args: Sequence[str] = ()
    ) -> Result:
        return _shown(run_scenario(scenario, output=next(self._outputs), agent=agent, repeat=repeat, args=args))

    def explore(
        self,
        scenario: StrPath,
        *,
        agent: StrPath | None = None,
        depth: int | None = None,
        max_trials: int | None = None,
        args: Sequence[str] = (),
    ) -> Result:
        output = next(self._outputs)
        return _shown(explore(scenario, output=output, agent=agent, depth=depth, max_trials=max_trials, args=args))


def _shown(result: Result) -> Result:
    print(result.report())
    return result


@pytest.fixture
def crashlab(tmp_path: Path) -> Lab:
    """Runs scenarios: `assert crashlab.explore("refund.toml").passed`."""
    return Lab(tmp_path)
