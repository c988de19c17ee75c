"""Runs clang-tidy on each of our sources that build/ compiles, unless it has passed with the same input before."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "crashlab-dev/clang-tidy")


def fingerprint(unit: dict[str, str], settings: bytes) -> str:
    """Covers the raw text of every header, as checks also see comments, macros and layout."""
    argv = shlex.split(unit["command"])
    output = argv.index("-o")
    del argv[output : output + 2]
    rule = subprocess.check_output([*argv, "-M"], cwd=unit["directory"], text=True)
    digest = hashlib.sha256(settings + unit["command"].replace(str(REPOSITORY), "").encode())
    for source in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update(Path(unit["directory"], source).read_bytes())
    return digest.hexdigest()


def passes(unit: dict[str, str], settings: bytes) -> bool:
    stamp = STAMPS / fingerprint(unit, settings)
    if stamp.exists():
        return True
    argv = ["clang-tidy", "--quiet", "-p", str(REPOSITORY / "build"), unit["file"]]
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
        return False
    stamp.touch()
    return True


def main(jobs: int) -> int:
    STAMPS.mkdir(parents=True, exist_ok=True)
    settings = subprocess.check_output(["clang-tidy", "--version"]) + (REPOSITORY / ".clang-tidy").read_bytes()
    compiled = json.loads((REPOSITORY / "build/compile_commands.json").read_text())
    units = [unit for unit in compiled if not Path(unit["file"]).resolve().is_relative_to(REPOSITORY / "build")]
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda unit: passes(unit, settings), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
