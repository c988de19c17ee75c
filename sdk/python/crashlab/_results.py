"""Typed views of what `test` and `explore` print."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from crashlab._program import Document, execute

Verdict = Literal["passed", "failed", "error", "inconclusive", "unsupported", "skipped"]


@dataclass(frozen=True)
class Finding:
    """Faults that break an assertion. `run_scenario(finding.scenario)` reproduces it."""

    assertion_id: str
    cause: str
    detail: str
    faults: tuple[Document, ...]
    scenario: Path


@dataclass(frozen=True)
class Result:
    """One trial or a whole run. It is true only if it passed."""

    verdict: Verdict
    output: Path
    document: Document = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def assertions(self) -> Mapping[str, Verdict]:
        """The outcome of each assertion, by id. Only a single trial has them; a run raises KeyError."""
        return {item["assertion_id"]: item["outcome"] for item in self.document["assertions"]}

    @property
    def counts(self) -> Mapping[Verdict, int]:
        """How many trials had each verdict."""
        return dict(self.document.get("counts", {self.verdict: 1}))

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(
            Finding(item["assertion_id"], item["cause"], item["detail"], tuple(item["faults"]), Path(item["scenario"]))
            for item in self.document.get("findings", ())
        )

    def report(self) -> str:
        """For people: what each assertion of a trial found, or what `crashlab report` tells of a run."""
        if "details" in self.document:
            lines = [
                f"{item['outcome']} {item['assertion_id']}: {item['detail']!r}" for item in self.document["details"]
            ]
            reason = [repr(self.document["reason"]["message"])] if "reason" in self.document else []
            return "\n".join([*lines, *reason, f"{self.verdict}; the evidence is in {self.output}"])
        done = execute("report", [], self.output, "text")
        return done.stdout + done.stderr
