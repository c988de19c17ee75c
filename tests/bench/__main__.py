"""Runs the benchmarks for `./dev bench`. Each is a module `bench_NAME.py` whose `run(program, scratch)` yields
`measure.Result`s; it is run as root, if we are root, and without privilege. Its `prepare(directory)`, if any, first
puts what it needs beside the copy of the build, where any user can read it."""

import argparse
import importlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from harness import NOBODY, copy_program


def report(name, benchmark, program, uid):
    """Has a process of its own, so that changing user is no part of what is timed."""
    if uid != os.geteuid():
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
    with tempfile.TemporaryDirectory(prefix="crashlab-bench-") as scratch:
        os.chdir(scratch)
        results = list(benchmark.run(program, Path(scratch)))
    print(f"{name}, {'as root' if uid == 0 else 'rootless'}")
    for result in results:
        print(f"  {result}")
    sys.exit(0 if all(result.met for result in results) else 1)


def main():
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="./dev bench", description="Exits with 1 if a target is missed.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"no benchmark {', '.join(sorted(unknown))}; there are: {', '.join(known)}")

    failed = False
    with tempfile.TemporaryDirectory(prefix="crashlab-build-") as directory:
        program = copy_program(Path(directory))
        for name in names:
            benchmark = importlib.import_module(f"bench_{name}")
            if hasattr(benchmark, "prepare"):
                benchmark.prepare(Path(directory))
            for uid in [0, NOBODY] if os.geteuid() == 0 else [os.geteuid()]:
                child = multiprocessing.get_context("fork").Process(target=report, args=(name, benchmark, program, uid))
                child.start()
                child.join()
                failed |= child.exitcode != 0
    return int(failed)


sys.exit(main())
