"""What the search skips must not matter: it reaches every outcome that trying all schedules does."""

import json
from itertools import combinations, product

import pytest

# Each step is a hash of all that the agent has seen so far, so any difference in what it sees changes its course.
AGENT = """
import _socket, sys, zlib
seen, left = "", ["POST", "POST", "GET", "GET"]
for _ in range(3):
    method = left.pop(zlib.crc32((sys.argv[1] + seen).encode()) % len(left))
    link = _socket.socket()
    link.connect(("pay.test", 80))
    head = "Host: pay.test\\r\\nContent-Type: application/json\\r\\nContent-Length: 2"
    link.sendall(f"{method} /r HTTP/1.0\\r\\n{head}\\r\\n\\r\\n{{}}".encode())
    try:
        reply = b"".join(iter(lambda: link.recv(9999), b""))
    except OSError:
        reply = b""
    seen += method[0] + (str(reply.count(b'"id"')) if reply else "-")
open("seen", "w").write(seen)
sys.exit("-" not in seen)
"""
SCENARIO = """
[agent]
command = ["python3", "-S", "agent.py", "{seed}"]
files = ["agent.py"]
[fixtures.pay]
use = "rest-api"
collections = ["/r"]
[[assertions]]
use = "file"
path = "seen"
equals = ""
when = "success"
"""
COUNT = '[[assertions]]\nid = "count-{0}"\nuse = "effects"\nof = "pay POST /r"\nexactly = {0}\nwhen = "success"\n'
FAULT = '[[faults]]\nat = "pay {} /r"\nnth = {}\nkind = "reset"\neffect = "{}"\n'


def outcomes(run):
    """Each is what the agent saw, and the numbers of effects that there were not."""
    trials = map(json.loads, (run.output / "trials.jsonl").read_text().splitlines())
    failures = ([check for check in trial["assertions"] if check["outcome"] == "failed"] for trial in trials)
    return {(failed[0]["detail"], *(check["assertion_id"] for check in failed[1:])) for failed in failures if failed}


@pytest.mark.parametrize("seed", [1, 2])
def test_the_search_misses_no_outcome(lab, seed):
    # The assertions bind only after a fault, as the agent succeeds only then, so that the clean run passes.
    lab.write("agent.py", AGENT)
    scenario = SCENARIO.format(seed=seed) + "".join(map(COUNT.format, range(3)))
    scenario += '[[assertions]]\nuse = "exit"\ncode = 1\nwhen = "failure"\n'
    lab.write("search.toml", scenario)
    calls = list(product(("POST", "GET"), (1, 2)))
    expected = set()
    for depth in (1, 2):
        effects = product(("skipped", "applied", "late", "last"), repeat=depth)
        for index, (places, chosen) in enumerate(product(combinations(calls, depth), effects)):
            faults = (FAULT.format(*place, effect) for place, effect in zip(places, chosen, strict=True))
            lab.write(f"{depth}-{index}.all.toml", scenario + "".join(faults))
        expected |= outcomes(lab.trial("test", *lab.project.glob(f"{depth}-*.all.toml")))
        assert len(expected) > 3 * depth
        assert outcomes(lab.trial("explore", "search.toml", "--kind", "reset", "--depth", depth)) == expected
