"""A trial on a warm SSH host on loopback, against a native one: as a whole command, and as one more in a run."""

import itertools
import os
import subprocess

from harness import REPOSITORY
from measure import Result, interleaved_medians
from ssh_hosts import running_host

REPEATS = 50


def prepare(_public):
    subprocess.run([REPOSITORY / "dev", "clients", "openssh"], check=True)


def run(program, scratch):
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    numbers = itertools.count()

    def test(*flags):
        argv = [program, "test", "builtin:protected-file-write", *flags, "--output"]
        return lambda: [*argv, scratch / str(next(numbers))]

    with running_host(scratch / "far") as host:
        backends = [("--backend", "ssh", *host.flags), ("--backend", "native")]
        subprocess.run([program, "lease", "start", *host.flags], check=True, stdout=subprocess.DEVNULL)
        try:
            whole = interleaved_medians(*(test(*flags) for flags in backends))
        finally:
            subprocess.run([program, "lease", "stop", "--all"], check=True, stdout=subprocess.DEVNULL)
        yield Result(
            "whole command under a lease, ssh {:.1f} ms against native {:.1f} ms".format(*whole),
            whole[0] / whole[1],
            2,
            "x",
        )

        # The difference between two runs leaves out connecting.
        runs = (test(*flags, "--jobs", "1", "--repeat", str(count)) for flags in backends for count in (2, 2 + REPEATS))
        ssh_short, ssh_long, native_short, native_long = interleaved_medians(*runs, rounds=5, warm_up=1)
        ssh, native = (ssh_long - ssh_short) / REPEATS, (native_long - native_short) / REPEATS
        yield Result(f"each trial of a run, ssh {ssh:.1f} ms against native {native:.1f} ms", ssh / native, 2, "x")
