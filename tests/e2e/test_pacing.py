"""With no --jobs, waiting trials overlap, and no verdict is the worse for it. Nothing here is timed."""

import json
import os
import resource
from pathlib import Path

import pytest
from provider_mock import Provider

DEBUG = {"CRASHLAB_DEBUG": "1"}
# Takes this much CPU time, however long that needs.
BURN = "import time\nwhile time.process_time() < 0.2: pass"
HOLD = "import time; held = b'x' * (100 << 20); time.sleep(0.3)"


def on_one_core():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def repeat(lab, command, times, *flags, limits="", prepare=on_one_core):
    scenario = f"[agent]\ncommand = {json.dumps(command)}\n[limits]\n{limits}"
    return lab.test(scenario, "--repeat", times, *flags, env=DEBUG, preexec_fn=prepare, timeout=120)


def search(lab, recovery, limits="", prepare=on_one_core):
    """Its clean run only waits, which invites overlap. The 12 trials after it wait, then run `recovery`."""
    script = 'sleep 1; for name in a b c d e f g h i j k l; do echo > $name || python3 -S -c "$0" || exit; done'
    lab.write("s.toml", f"[agent]\ncommand = {json.dumps(['sh', '-c', script, recovery])}\n[limits]\n{limits}")
    return lab.trial("explore", "s.toml", env=DEBUG, preexec_fn=prepare, timeout=120)


def most_at_once(run):
    edges = []
    for path in run.output.glob("trials/*/ledger.jsonl"):
        [trial] = [
            line["value"] for line in map(json.loads, path.read_text().splitlines()) if line.get("fact") == "trial"
        ]
        edges += [(trial["started_at"], 1), (trial["finished_at"], -1)]
    running = 0
    return max(running := running + step for _, step in sorted(edges))


def reruns(run):
    return run.stderr.count("will be run again")


def recorded(run):
    """Each trial must be in the journal once, and have one directory."""
    numbers = [json.loads(line)["trial"] for line in (run.output / "trials.jsonl").read_text().splitlines()]
    assert sorted(numbers) == list(range(1, len(list((run.output / "trials").iterdir())) + 1))
    return run.json["counts"]


@pytest.fixture
def small_cgroup():
    """Gives a function that moves its caller, on one core, into a new cgroup of 256 MiB."""
    memberships = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = f"memory{memberships['memory']}" if "memory" in memberships else memberships.get("", "/").lstrip("/")
    cgroup = Path("/sys/fs/cgroup", own, f"crashlab-test-{os.getpid()}")
    try:
        cgroup.mkdir()
    except OSError:
        pytest.skip("no cgroup can be made here")
    try:
        limit = cgroup / ("memory.limit_in_bytes" if "memory" in memberships else "memory.max")
        if not limit.exists():
            pytest.skip("a new cgroup has no memory controller here")
        limit.write_text("256M")
        with (cgroup / "cgroup.procs").open("wb", buffering=0) as processes:
            yield lambda: (on_one_core(), processes.write(b"0"))
    finally:
        cgroup.rmdir()


def test_waiting_trials_overlap(each_lab):
    run = repeat(each_lab, ["sleep", "1"], 6)
    assert recorded(run) == {"passed": 6}
    assert most_at_once(run) > 1


def test_jobs_are_obeyed(lab):
    run = repeat(lab, ["sleep", "0.3"], 6, "--jobs", 2)
    assert most_at_once(run) == 2


def test_live_trials_do_not_overlap(lab):
    """One that was set aside would have spent its requests for nothing."""
    with Provider() as provider:
        run = repeat(lab, ["sleep", "0.3"], 4, "--live", "--upstream", provider.url)
    assert (run.verdict, most_at_once(run)) == ("passed", 1)


def test_overlap_is_bounded_by_descriptors(lab):
    def few_descriptors():
        on_one_core()
        resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))

    run = repeat(lab, ["sleep", "0.5"], 12, prepare=few_descriptors)
    assert recorded(run) == {"passed": 12}
    assert most_at_once(run) <= 3


def test_trials_that_wake_together_do_not_time_out(lab):
    limits = 'timeout = "2500ms"'
    told_to_crowd = repeat(lab, ["python3", "-S", "-c", BURN], 16, "--jobs", 16, limits=limits)
    assert "failed" in recorded(told_to_crowd)
    assert search(lab, BURN, limits).json["counts"] == {"passed": 13}


def test_a_hang_is_believed_without_running_it_again(each_lab):
    run = repeat(each_lab, ["sleep", "60"], 10, limits='timeout = "1s"')
    assert recorded(run) == {"failed": 10}
    assert most_at_once(run) > 1
    assert reruns(run) < 5


def test_other_failures_are_never_run_again(lab):
    run = repeat(lab, ["sh", "-c", "sleep 1; exit 1"], 10)
    assert recorded(run) == {"failed": 10}
    assert most_at_once(run) > 1
    assert reruns(run) == 0


def test_overlap_is_bounded_by_the_memory_that_trials_have_used(lab, small_cgroup):
    run = repeat(lab, ["python3", "-S", "-c", HOLD], 4, prepare=small_cgroup)
    assert recorded(run) == {"passed": 4}
    assert (most_at_once(run), reruns(run)) == (1, 0)


def test_trials_that_need_far_more_memory_than_the_clean_run_still_pass(each_lab, small_cgroup):
    run = search(each_lab, HOLD, prepare=small_cgroup)
    assert run.json["counts"] == {"passed": 13}


def test_going_over_its_own_memory_limit_is_believed(each_lab):
    hog = "import time; time.sleep(0.3); held = b'x' * (100 << 20); time.sleep(5)"
    run = repeat(each_lab, ["python3", "-S", "-c", hog], 5, limits='memory = "48MiB"')
    assert recorded(run) == {"failed": 5}
    assert reruns(run) == 0
