"""What the benchmarks share."""

import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# The least that runs a program in a box. It makes no /proc, /dev or place to write.
PLAIN_SANDBOX = ["/usr/bin/bwrap", "--unshare-all", "--ro-bind", "/", "/"]


@dataclass
class Result:
    """A figure that should be at most its target."""

    label: str
    value: float
    target: float
    unit: str

    @property
    def met(self):
        return self.value <= self.target

    def __str__(self):
        verdict = "met" if self.met else "MISSED"
        return f"{self.label}: {self.value:.2f}{self.unit} (target {self.target:g}{self.unit}: {verdict})"


def milliseconds(argv, check=True):
    """Times one whole process, which must succeed unless `check` is false."""
    started = time.perf_counter()
    subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=check)
    return (time.perf_counter() - started) * 1000


def interleaved_medians(*commands, rounds=100, warm_up=5):
    """Each command is a function that gives an argv. They take turns, so that noise falls on all alike."""
    table = [[milliseconds(command()) for command in commands] for _ in range(warm_up + rounds)]
    return [statistics.median(column) for column in zip(*table[warm_up:], strict=True)]


def peak_megabytes(argv, check=True):
    """The most that was resident in the process or in any that it waited for, so an upper bound on its own.

    Asking the kernel from here would count this interpreter's memory, which a child has until it executes.
    """
    with tempfile.NamedTemporaryFile() as report:
        milliseconds(["/usr/bin/time", "--quiet", "--format=%M", f"--output={report.name}", *argv], check)
        return int(Path(report.name).read_text()) * 1024 / 1e6
