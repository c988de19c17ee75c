"""Many trials of `true` with their evidence, against as many bare sandboxes, the same number at a time."""

import os
import statistics

from measure import PLAIN_SANDBOX, Result, milliseconds

TRIALS = 2000
ROUNDS = 3


def run(program, scratch):
    (scratch / "true.toml").write_text('[agent]\ncommand = ["true"]\n')
    (scratch / "launches").write_text("/usr/bin/true\n" * TRIALS)
    for jobs in sorted({1, len(os.sched_getaffinity(0))}):
        lab, bare = [], []
        for number in range(ROUNDS):
            output = f"--output={jobs}-{number}"
            lab.append(milliseconds([program, "test", "true.toml", f"--repeat={TRIALS}", f"--jobs={jobs}", output]))
            bare.append(milliseconds(["xargs", "--arg-file=launches", "-n1", f"-P{jobs}", *PLAIN_SANDBOX]))
        ours, theirs = statistics.median(lab) / 1000, statistics.median(bare) / 1000
        label = f"{TRIALS} trials, {jobs} at a time, crashlab {ours:.1f} s against bwrap {theirs:.1f} s"
        yield Result(label, ours / theirs, 1.5, "x")
