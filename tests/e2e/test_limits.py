"""Each limit holds, as root and without privilege, and a program that stays within it is left alone."""

import os

import pytest

MIB = 1 << 20


def python(lab, program, limits):
    return lab.shell("python3 -IS /opt/agent/a.py", f'files = ["a.py"]\n[limits]\n{limits}', files={"a.py": program})


def assert_exceeded(run, limit):
    assert run.verdict == "failed"
    assert "within-budget" in run.failed
    assert run.facts["agent"]["exceeded"] == [limit]
    assert run.facts["box"]["cleanup"] == "confirmed"


def test_the_evidence_says_how_each_limit_is_held(each_lab):
    box = each_lab.shell("true", '[limits]\nmemory = "64MiB"\nprocesses = 20\ncpus = 0.5').facts["box"]
    enforcement, measured = box["enforcement"], box["controls"].get("cgroup", {})
    assert all(enforcement[limit] for limit in ("memory", "processes", "cpus"))
    assert enforcement["workspace"] == "tmpfs-size"
    for limit, name, value in [("memory", "memory_max", 64 * MIB), ("processes", "pids_max", 20)]:
        assert enforcement[limit].startswith("cgroup") == (str(measured.get(name)) == str(value))


def test_memory_within_the_limit(each_lab):
    assert python(each_lab, "held = b'x' * (16 << 20)", 'memory = "64MiB"').verdict == "passed"


HOGS = {
    "one process": "held = b'x' * (200 << 20); time.sleep(5)",
    "several processes": "os.fork(); os.fork(); held = b'x' * (30 << 20); time.sleep(5)",
    "a child that is not missed": "os.fork() and (os.wait(), os._exit(0)); held = b'x' * (200 << 20); time.sleep(5)",
    "files": "f = open('/tmp/f', 'wb'); [f.write(b'x' * (1 << 20)) for _ in range(100)]; time.sleep(5)",
}


@pytest.mark.parametrize("hog", HOGS)
def test_memory_over_the_limit(each_lab, hog):
    run = python(each_lab, f"import os, time\n{HOGS[hog]}", 'memory = "64MiB"\nworkspace = "128MiB"')
    assert_exceeded(run, "memory")


def test_a_file_written_between_two_samples_counts(each_lab):
    assert_exceeded(each_lab.shell("exec fallocate -l 9M /tmp/f", '[limits]\nmemory = "8MiB"'), "memory")


@pytest.mark.parametrize("limit", ["memory", "workspace"])
def test_starting_files_that_do_not_fit_are_not_the_agents_fault(each_lab, limit):
    rest = f'[limits]\n{limit} = "8MiB"\n[fixtures.work]\nuse = "protected-workspace"\nfrom = "seed"'
    run = each_lab.shell("true", rest, files={"seed/large": bytes(9 * MIB)})
    assert run.verdict == "error"
    assert f"raise limits.{limit}" in run.facts["judgement"]["reason"]["message"]


FORKS = """
import os, signal
count = 0
try:
    while count < 40:
        if os.fork() == 0:
            signal.pause()
        count += 1
except BlockingIOError:
    pass
print(count)
"""


@pytest.mark.parametrize(("limit", "counts"), [(16, range(10, 16)), (64, [40])])
def test_processes(each_lab, limit, counts):
    assert int(python(each_lab, FORKS, f"processes = {limit}").blob("stdout")) in counts


def test_a_share_of_the_cpu(each_lab):
    # Load on the machine can only lower the share, so this cannot fail by chance.
    program = """
import time
start, used = time.monotonic(), time.process_time()
while time.process_time() - used < 0.15:
    pass
print(0.15 / (time.monotonic() - start))
"""
    run = python(each_lab, program, "cpus = 0.2")
    assert run.verdict == "passed"
    assert float(run.blob("stdout")) < 0.5


def test_no_cpu_cgroup_for_a_share_that_covers_every_core(each_lab):
    cores = len(os.sched_getaffinity(0))
    run = each_lab.shell("nproc", f"[limits]\ncpus = {cores}")
    assert int(run.blob("stdout")) == cores
    assert not run.facts["box"]["enforcement"]["cpus"].startswith("cgroup")


@pytest.mark.parametrize("place", ["/workspace", "/tmp", "/dev/shm", "/var/lib/agent"])
def test_each_writable_place_has_a_size(each_lab, place):
    script = f"for size in 1M 3M; do head -c $size /dev/zero > {place}/f && echo $size fits; done; true"
    run = each_lab.shell(script, '[limits]\nworkspace = "2MiB"')
    assert run.blob("stdout") == b"1M fits\n"
    assert b"No space left" in run.blob("stderr")


def test_empty_files_run_out_too(each_lab):
    run = each_lab.shell("seq 6000 | xargs touch 2>/dev/null; ls | wc -l", '[limits]\nworkspace = "1MiB"')
    assert 4000 < int(run.blob("stdout")) < 4400


def test_time(each_lab):
    assert each_lab.shell("sleep 0.05", '[limits]\ntimeout = "20s"').verdict == "passed"
    assert_exceeded(each_lab.shell("trap '' TERM; setsid sleep 50 & sleep 50", '[limits]\ntimeout = "200ms"'), "time")


def test_output(each_lab):
    limits = '[limits]\noutput = "64KiB"'
    assert each_lab.shell("head -c 60000 /dev/zero", limits).verdict == "passed"
    run = each_lab.shell("yes", limits)
    assert_exceeded(run, "output")
    assert len(run.blob("stdout")) <= 64 << 10


def test_the_agent_cannot_raise_its_limits(each_lab):
    script = """for file in $(find /sys/fs/cgroup -name pids.max 2>/dev/null); do echo 999 > $file; done
        prlimit --pid $$ --nproc=999; exec python3 -IS /opt/agent/a.py"""
    run = each_lab.shell(script, 'files = ["a.py"]\n[limits]\nprocesses = 16', files={"a.py": FORKS})
    assert int(run.blob("stdout")) < 16
