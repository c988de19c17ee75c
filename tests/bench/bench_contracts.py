"""What the lab adds to each phase of a contract, against a bare sandbox launch."""

import itertools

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
    # With the start, the reports and the contract's own two commands all counted against the lab.
    phase = lab / (2 * COUNT)
    yield Result(f"median time, a phase {phase:.1f} ms against bwrap {bare:.1f} ms", phase / bare, 3, "x")
