"""However and whenever the lab ends, nothing of a box outlives it."""

import ctypes
import fcntl
import os
import random
import select
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

PR_SET_CHILD_SUBREAPER = 36
STUBBORN = """
[agent]
command = ["sh", "-c", "trap '' INT TERM HUP; setsid sleep 60 & sleep 60"]
[limits]
cpus = 0.5
"""


def children(process="self"):
    found = set()
    for listing in Path(f"/proc/{process}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            found |= set(map(int, listing.read_text().split()))
    return found


def descendants(process):
    return [found for child in children(process) for found in (child, *descendants(child))]


@pytest.fixture
def survivors():
    """Adopts what a lab leaves behind. Gives a function that counts the processes that do not end by themselves."""
    prctl = ctypes.CDLL(None).prctl
    before = children()

    def count():
        total = 0
        while orphans := children() - before:
            for orphan in orphans:
                handle = os.pidfd_open(orphan)
                if not select.select([handle], [], [], 5)[0]:
                    total += 1
                    os.kill(orphan, signal.SIGKILL)
                os.close(handle)
                os.waitpid(orphan, 0)
        return total

    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    yield count
    count()
    prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def start(lab):
    lab.write("stubborn.toml", STUBBORN)
    return lab.start("test", "stubborn.toml", "--output", lab.new_output(), start_new_session=True)


def start_brief_trials(lab):
    """Spends most of its time making and removing boxes."""
    lab.write("brief.toml", '[agent]\ncommand = ["true"]\n[limits]\ncpus = 0.5')
    return lab.start("test", "brief.toml", "--repeat", 5000, "--output", lab.new_output(), start_new_session=True)


def await_agent(process):
    """Gives the lab's descendants once the agent runs: the launcher, the supervisor, then the agent's."""
    deadline = time.monotonic() + 20
    while len(found := descendants(process.pid)) < 4:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.001)
    return found


def cgroups_of(process):
    """The directories of the box's cgroups."""
    directories = []
    for line in Path(f"/proc/{process}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if Path(path).name.startswith("crashlab-box-"):
            directories.append(Path(f"/sys/fs/cgroup/{controllers}{path}"))
            assert directories[-1].is_dir()
    return directories


def is_abandoned(cgroup):
    with suppress(FileNotFoundError, BlockingIOError):
        directory = os.open(cgroup, os.O_RDONLY)
        try:
            fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        finally:
            os.close(directory)
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_at_any_moment_leaves_nothing(each_lab, survivors, number):
    mounts = Path("/proc/self/mountinfo").read_text()
    with start(each_lab) as process:
        began = time.monotonic()
        cgroups = cgroups_of(await_agent(process)[-1])
        start_up = time.monotonic() - began
        os.killpg(process.pid, number)
        process.communicate(timeout=20)
    assert survivors() == 0
    if number != signal.SIGKILL:
        assert process.returncode == 130
        assert not any(cgroup.exists() for cgroup in cgroups)

    moments = random.Random(number)
    for begin, span in [(start, start_up * 1.2), (start_brief_trials, start_up * 3)] * 12:
        with begin(each_lab) as process:
            time.sleep(moments.uniform(0, span))
            os.killpg(process.pid, number)  # To the whole group, as a terminal does.
            process.communicate(timeout=20)
        assert process.returncode in (130, -number)
        assert survivors() == 0
    assert Path("/proc/self/mountinfo").read_text() == mounts

    left = [path for cgroup in cgroups for path in cgroup.parent.glob("crashlab-box-*") if is_abandoned(path)]
    assert each_lab.shell("true").verdict == "passed"
    assert not any(path.exists() for path in left)


def test_the_check_for_survivors_sees_one(survivors, monkeypatch):
    monkeypatch.setattr(select, "select", lambda *_: ([], [], []))
    os.waitpid(os.posix_spawnp("sh", ["sh", "-c", "sleep 60 &"], os.environ), 0)
    assert survivors() == 1


def test_a_box_dies_with_a_lab_even_if_its_supervisor_hangs(each_lab, survivors):
    with start(each_lab) as process:
        os.kill(await_agent(process)[1], signal.SIGSTOP)
        process.kill()
    assert survivors() == 0


@pytest.mark.parametrize("victim", [0, 1], ids=["launcher", "supervisor"])
def test_a_box_killed_from_outside_is_the_lab_s_error(each_lab, survivors, victim):
    with start(each_lab) as process:
        os.kill(await_agent(process)[victim], signal.SIGKILL)
        process.communicate(timeout=20)
    assert process.returncode == 2
    assert survivors() == 0


def test_a_run_sweeps_the_cgroups_of_dead_labs_only(lab, survivors):
    with start(lab) as process:
        cgroups = cgroups_of(await_agent(process)[-1])
        process.kill()
    assert survivors() == 0
    if not cgroups:
        pytest.skip("this user can make no cgroup")
    # A live lab's cgroup is empty for a moment at each end of a trial. Its lock is what protects it.
    live, foreign = (cgroups[0].with_name(f"{name}-test-{os.getpid()}") for name in ("crashlab-box", "other"))
    foreign.mkdir()
    live.mkdir()
    lock = os.open(live, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert lab.shell("true").verdict == "passed"
        assert not any(cgroup.exists() for cgroup in cgroups)
        assert live.exists()
        assert foreign.exists()
    finally:
        foreign.rmdir()
        live.rmdir()
        os.close(lock)
