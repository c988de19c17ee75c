"""Compiles each module that has no bytecode, beneath the directories named as arguments.

Writes "SIZE PATH", a newline and SIZE bytes for each. It runs in a box, on the environment's own Python 3.7 or later.
"""

from __future__ import annotations

import importlib.util
import marshal
import multiprocessing
import os
import sys
from collections.abc import Iterator

# PEP 552: Python checks such a file against a hash of its source, so an edited module is never run stale.
CHECKED_HASH = (0b11).to_bytes(4, "little")


def find_sources(trees: list[str]) -> Iterator[str]:
    for tree in trees:
        for directory, _, names in os.walk(tree):
            for name in names:
                path = os.path.join(directory, name)
                if name.endswith(".py") and "\n" not in path and not os.path.exists(cached_at(path)):
                    yield path


def cached_at(path: str) -> str:
    return importlib.util.cache_from_source(path)


def make_record(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            source = file.read()
        code = marshal.dumps(compile(source, path, "exec", dont_inherit=True))
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return b""
    content = importlib.util.MAGIC_NUMBER + CHECKED_HASH + importlib.util.source_hash(source) + code
    return b"%d %s\n%s" % (len(content), os.fsencode(cached_at(path)), content)


with multiprocessing.get_context("fork").Pool(min(len(os.sched_getaffinity(0)), 8)) as pool:
    sys.stdout.buffer.writelines(pool.imap_unordered(make_record, find_sources(sys.argv[1:]), chunksize=16))
