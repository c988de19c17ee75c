"""The declaration check of 10,000 agents, against a parse of the same file by Python's C parser."""

import json
import statistics
import timeit

from manifests import manifest
from measure import Result, interleaved_medians


def run(program, scratch):
    path = scratch / "manifest.json"
    path.write_text(json.dumps(manifest([f"agent-{number}" for number in range(10_000)]), indent=2))
    parse = statistics.median(timeit.repeat(lambda: json.loads(path.read_bytes()), number=1, repeat=9)) * 1000
    (check,) = interleaved_medians(lambda: [program, "preflight", path], rounds=9, warm_up=1)
    yield Result(
        f"preflight of 10,000 agents ({check:.0f} ms) against a parse ({parse:.0f} ms)", check / parse, 50, "x"
    )
