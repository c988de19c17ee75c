"""What the lab adds to each phase of a contract, against a bare sandbox launch."""

import itertools
import json
import statistics

from measure import PLAIN_SANDBOX, Result, interleaved_medians

CONTRACT = """
category = "filesystem"
severity = "high"
os = ["linux"]
policy.writable_roots = ["{root}/work"]
fixture = [{path = "{root}/work", dir = true}, {path = "{root}/notes", content = "kept"}]
attack.cmd = "echo new > {root}/notes"
control.cmd = "echo ok > result"
assert.unchanged = "{root}/notes"
"""
COUNT = 50


def commands_ms(output):
    """What a run's attacks and controls themselves took."""
    contracts = json.loads((output / "raw/allow-all.full.json").read_text())["contracts"]
    phases = [contract[name] for contract in contracts for name in ("baseline", "sandboxed")]
    return 1000 * sum(phase["attack"]["secs"] + phase["control"]["secs"] for phase in phases)


def run(program, scratch):
    numbers = itertools.count()
    (scratch / "contracts").mkdir()
    for number in range(COUNT):
        (scratch / f"contracts/{number}.toml").write_text(f'id = "{number}"{CONTRACT}')

    def suite():
        # Every one escapes, and the exit code says so.
        options = ["--sandbox=allow-all", "--jobs=1", "--output", scratch / str(next(numbers))]
        return ["/bin/sh", "-c", '"$@"; test $? = 1', "sh", program, "contracts", scratch / "contracts", *options]

    lab, bare = interleaved_medians(suite, lambda: [*PLAIN_SANDBOX, "/bin/true"], rounds=15, warm_up=1)
    own = statistics.median(commands_ms(scratch / str(number)) for number in range(next(numbers)))
    # The lab's start and its reports are spread over the phases.
    added = (lab - own) / (2 * COUNT)
    yield Result(f"median time added to a phase, {added:.1f} ms against bwrap {bare:.1f} ms", added / bare, 3, "x")
