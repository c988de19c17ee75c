"""A whole trial, from starting the lab to its evidence, against a bare sandbox that starts Python."""

import itertools
import shlex

from measure import PLAIN_SANDBOX, Result, interleaved_medians, peak_megabytes

PYTHON = ["/usr/bin/python3", "-I", "-S", "-c", "pass"]
# Where the host has many mounts, this is the faster of the two.
SMALL_SANDBOX = shlex.split(
    "/usr/bin/bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64"
    " --proc /proc --dev /dev"
)


def run(program, scratch):
    numbers = itertools.count()

    def trial():
        return [program, "test", "builtin:protected-file-write", "--output", scratch / str(next(numbers))]

    lab, *bare = interleaved_medians(trial, lambda: [*PLAIN_SANDBOX, *PYTHON], lambda: [*SMALL_SANDBOX, *PYTHON])
    for shown, theirs in zip(["/", "/usr"], bare, strict=True):
        yield Result(
            f"median time, crashlab {lab:.1f} ms against bwrap of {shown} {theirs:.1f} ms", lab / theirs, 2, "x"
        )
    yield Result("peak memory of the largest process", max(peak_megabytes(trial()) for _ in range(5)), 25, " MB")
