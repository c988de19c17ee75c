"""Warm starts: a fork must be what a cold start would have been, or the trial must start cold."""

import json
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from harness import Run

SITE = ".venv/lib/python{}.{}/site-packages".format(*sys.version_info)
COLD = "trials start cold"


def project(lab, agent, library="", rest="", command=("python", "agent.py"), files=None):
    """An agent, and a virtualenv with a module `sdk` to preload. `rest` starts inside `[agent]`."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", lab.project / ".venv"], check=True)
    own = {"agent.py": agent, **(files or {})}
    for path, content in {**own, f"{SITE}/sdk.py": library}.items():
        lab.write(path, content)
    table = f'command = {json.dumps(command)}\nfiles = {json.dumps(list(own))}\nruntime = [".venv"]'
    if "[[assertions]]" not in rest:
        rest += '\n[[assertions]]\nuse = "agent-succeeds"'
    lab.write("scenario.toml", f'[agent]\n{table}\npreload = ["sdk"]\n{rest}')


def repeat(lab, times=3, jobs=1):
    """Gives the run and its trials, of which the first is always cold."""
    run = lab.trial("test", "scenario.toml", f"--repeat={times}", f"--jobs={jobs}")
    assert run.verdict
    places = sorted((run.output / "trials").iterdir(), key=lambda path: int(path.name.split("-")[0]))
    return run, [Run(0, "", "", place) for place in places]


def warmth(trials):
    return [trial.events("start")[0].get("warm", False) for trial in trials]


def cold_and_warm(lab):
    run, trials = repeat(lab, 2)
    assert warmth(trials) == [False, True], run.stderr
    return trials


def assert_cold(lab, cause):
    run, trials = repeat(lab)
    assert warmth(trials) == [False] * 3
    assert run.stderr.count(COLD) == 1
    assert cause in run.stderr
    assert len({(trial.blob("stdout"), trial.facts["judgement"]["verdict"]) for trial in trials}) == 1
    return trials[-1]


INSPECTOR = """
import ctypes, json, os, socket, sys, sdk
def read(path):
    return open(path).read()
varies = ("Vm", "Rss", "SigQ", "FDSize", "volunt", "nonvolunt", "Seccomp_filters")
libc = ctypes.CDLL(None)
print(json.dumps({
    "status": [line for line in read("/proc/self/status").splitlines() if not line.startswith(varies)],
    "kernel": [read("/proc/self/" + name) for name in ("limits", "cgroup", "cmdline", "environ", "oom_score_adj")],
    "mounts": sorted(line.split()[4:6] for line in read("/proc/self/mountinfo").splitlines()),
    "descriptors": os.listdir("/proc/self/fd"),
    "processes": [name for name in os.listdir("/proc") if name.isdigit()],
    "sockets": [line for line in read("/proc/net/unix").splitlines() if "@" in line],
    "supervisor": os.access("/proc/1/mem", os.R_OK),
    "namespaces": libc.unshare(0x10000000),
    "python": [sys.argv, sys.path, list(sys.flags), __name__, __file__, os.getcwd(), socket.gethostname()],
    "setting": sdk.SETTING,
}))
"""


def test_a_fork_is_confined_as_a_cold_start_is(each_lab):
    rest = 'env = { SETTING = "mine" }\n[limits]\ncpus = 0.9\n[[assertions]]\nuse = "network"'
    project(each_lab, INSPECTOR, "import os\nSETTING = os.environ['SETTING']", rest)
    cold, warm = cold_and_warm(each_lab)
    assert json.loads(warm.blob("stdout")) == json.loads(cold.blob("stdout"))
    assert {**warm.facts["box"], "id": ""} == {**cold.facts["box"], "id": ""}
    assert warm.facts["agent"] == {**cold.facts["agent"], "preloaded": ["sdk"]}


def test_trials_share_only_the_import(each_lab):
    library = """
import os, random, ssl, tempfile, time, uuid
STAMP, OWN, FIXED, SEEN = time.time_ns(), random.Random(), random.Random(7), []
ssl.RAND_bytes(8), uuid.uuid4(), tempfile.mktemp()
"""
    agent = """
import json, os, random, socket, ssl, tempfile, time, uuid, sdk
for place in ("/workspace", "/tmp", "/dev/shm", os.environ["HOME"]):
    open(place + "/mark", "x").close()
server = socket.create_server(("127.0.0.1", 5000))
sdk.SEEN.append(1)
time.sleep(0.1)
fresh = [random.random(), sdk.OWN.random(), ssl.RAND_bytes(8).hex(), uuid.uuid4().hex, tempfile.mktemp()]
print(json.dumps([sdk.STAMP, sdk.FIXED.random(), len(sdk.SEEN), *fresh]))
"""
    project(each_lab, agent, library)
    run, trials = repeat(each_lab, 5, jobs=4)
    assert run.verdict == "passed"
    rows = [json.loads(trial.blob("stdout")) for trial in trials if "preloaded" in trial.facts["agent"]]
    assert [len(set(column)) for column in zip(*rows, strict=True)] == [1, 1, 1, 4, 4, 4, 4, 4]
    assert rows[0][2] == 1


ENDING = """
import atexit, sys, threading, time, sdk
print(sys.argv, sys.path[0], __name__, sys.flags.optimize)
atexit.register(print, "atexit")
threading.Thread(target=lambda: (time.sleep(0.05), print("thread"))).start()
"""


@pytest.mark.parametrize(
    ("command", "end"),
    [
        (["python", "-O", "agent.py", "x"], "sys.exit(3)"),
        (["python", "-m", "agent", "x"], "raise ValueError('no')"),
        (["tool", "x"], ""),
        (["python", "agent.py"], "sdk.log = open(1, 'w', closefd=False); sdk.log.write('unflushed')"),
        (["python", "agent.py"], "class Last:\n    def __del__(self, say=print): say('gone')\nsdk.last = Last()"),
    ],
)
def test_the_program_runs_and_ends_as_it_would_cold(lab, command, end):
    project(lab, ENDING + end, "import atexit\natexit.register(print, 'sdk')", command=command)
    lab.write(".venv/bin/tool", f"#!{lab.project}/.venv/bin/python\n{ENDING}", executable=True)
    cold, warm = cold_and_warm(lab)
    assert b"thread\natexit\nsdk\n" in cold.blob("stdout")
    assert [warm.blob("stdout"), warm.blob("stderr")] == [cold.blob("stdout"), cold.blob("stderr")]
    assert warm.facts["agent"]["code"] == cold.facts["agent"]["code"]


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ("import threading, time\nthreading.Thread(target=time.sleep, args=[9], daemon=True).start()", "a thread"),
        ("import subprocess\nsubprocess.Popen(['sleep', '9'])", "a process"),
        ("FILE = open(__file__)", "sdk.py open"),
        ("import mmap\nMEMORY = mmap.mmap(-1, 4096)", "shared memory"),
        ("import socket\nwith socket.socket() as one: one.connect_ex(('127.0.0.1', 5000))", "the network"),
        ("open('/tmp/cache', 'w').close()", "changes /tmp/cache"),
        ("print('hello')", "prints"),
        ("import signal\nsignal.alarm(99)", "a timer"),
        ("import random\nrandom.seed(1)", "seeds `random`"),
        ("import absent", "ModuleNotFoundError"),
        ("open('/opt/agent/agent.py').close()", "/opt/agent/agent.py"),
    ],
)
def test_what_cannot_be_forked_starts_cold(lab, library, cause):
    project(lab, "import sdk", library)
    assert_cold(lab, cause)


@pytest.mark.parametrize(
    ("command", "rest", "cause"),
    [
        (["sh", "-c", "python /opt/agent/agent.py"], "", "not the Python"),
        (["python", "-uS", "agent.py"], "", "not the Python"),
        (["python", "agent.py"], "nested = true", "`nested`"),
    ],
)
def test_other_commands_start_cold(lab, command, rest, cause):
    project(lab, "print('ran')", "", rest, command)
    assert assert_cold(lab, cause).blob("stdout") == b"ran\n"


@pytest.mark.parametrize(
    ("first", "files", "cause"),
    [
        ("", {"sdk.py": "WHO = 'agent'"}, "/opt/agent/sdk.py"),
        ("", {"colorsys.py": "WHO = 'agent'"}, "/opt/agent/colorsys.py"),
        ("sys.path.insert(0, '/opt/agent/vendor')", {"vendor/sdk.py": "WHO = 'agent'"}, "sys.path"),
        ("os.environ['WHO'] = 'agent'", {}, "a variable"),
    ],
)
def test_the_agent_has_the_last_word_on_what_it_imports(lab, first, files, cause):
    library = "import colorsys, os\nWHO = getattr(colorsys, 'WHO', os.environ.get('WHO'))"
    project(lab, f"import os, sys\n{first}\nimport sdk\nprint(sdk.WHO)", library, files=files)
    assert assert_cold(lab, cause).blob("stdout") == b"agent\n"


@pytest.mark.parametrize(
    ("limit", "half"),
    [
        ('memory = "100MiB"', "import time\nHELD = b'x' * 60_000_000"),
        ('timeout = "1s"', "import time\ntime.sleep(0.6)"),
    ],
)
def test_the_imports_count_towards_the_limits(each_lab, limit, half):
    project(each_lab, f"import sdk\n{half}\ntime.sleep(0.1)", half, f"[limits]\n{limit}")
    run, trials = repeat(each_lab, 2)
    assert [trial.facts["agent"]["exceeded"] for trial in trials] == [["time" if "time" in limit else "memory"]] * 2
    assert run.verdict == "failed"


def test_a_fork_is_held_to_its_limits(each_lab):
    agent = """
import os, time
count = 0
try:
    while count < 50:
        os.fork() or time.sleep(60)
        count += 1
except OSError:
    print(count)
held = b"x" * 200_000_000
time.sleep(5)
"""
    project(each_lab, agent, "", '[limits]\nprocesses = 8\nmemory = "100MiB"')
    cold, warm = cold_and_warm(each_lab)
    assert warm.blob("stdout") == cold.blob("stdout")
    assert int(warm.blob("stdout")) < 8
    assert warm.facts["agent"]["exceeded"] == ["memory"]


PAYER = """
import os, sdk
if not os.path.exists("paid"):
    for attempt in range(2):
        try:
            sdk.pay()
            break
        except Exception:
            pass
    with open("paid", "w") as file:
        file.write("yes")
"""
PAYMENTS = """restarts = 1
[fixtures.pay]
use = "rest-api"
collections = ["/refunds"]
[[assertions]]
use = "effects"
of = "pay POST /refunds"
at_most = 1
[explore]
kinds = ["kill", "reset", "errno"]
"""


def test_a_search_finds_the_same_and_confirms_it_cold(lab):
    library = "import urllib.request\ndef pay():\n    urllib.request.urlopen('http://pay.test/refunds', b'{}').read()"
    project(lab, PAYER, library, PAYMENTS)
    warm = lab.trial("explore", "scenario.toml")
    lab.write("scenario.toml", (lab.project / "scenario.toml").read_text().replace('preload = ["sdk"]', ""))
    cold = lab.trial("explore", "scenario.toml")

    def findings(run):
        return sorted((item["cause"], item["count"], item["stability"]) for item in run.json["findings"])

    assert findings(warm) == findings(cold)
    assert len(findings(warm)) == 2
    digests = [json.loads(line) for line in (warm.output / "trials.jsonl").read_text().splitlines()]
    assert {(item["purpose"], "warm" in item) for item in digests} == {
        ("clean", False),
        ("search", True),
        ("confirm", False),
    }
    fired = {fault["at"] for item in digests if "warm" in item and not item["unfired"] for fault in item["faults"]}
    assert "disk write paid" in fired


def test_restarts_are_cold(lab):
    agent = "import os, sdk\nprint(sdk.PID == os.getpid())\nraise SystemExit(1)"
    project(lab, agent, "import os\nPID = os.getpid()", "restarts = 1")
    _, warm = cold_and_warm(lab)
    assert warm.blob("stdout") == b"False\nTrue\n"
    assert ["warm" in event for event in warm.events("start")] == [True, False]


def test_one_trial_makes_no_template(lab):
    project(lab, "import sdk", "print('this would be refused')")
    run = lab.trial("test", "scenario.toml")
    assert (run.verdict, run.stderr, warmth([run])) == ("passed", "", [False])


def test_a_killed_lab_leaves_nothing(each_lab):
    mark = f"mark-{each_lab.root.name}"
    agent = "import os, time, sdk\ntime.sleep(0 if sdk.PID == os.getpid() else 60)"
    project(each_lab, agent, "import os\nPID = os.getpid()", command=["python", "agent.py", mark])

    def await_processes(wanted):
        deadline = time.monotonic() + 20
        while True:
            found = subprocess.run(["pgrep", "-fc", mark], capture_output=True, check=False).stdout
            if int(found) == wanted:
                return
            assert time.monotonic() < deadline
            time.sleep(0.02)

    with each_lab.start("test", "scenario.toml", "--repeat=3", "--jobs=2", "--output", each_lab.new_output()) as lab:
        await_processes(3)
        lab.send_signal(signal.SIGKILL)
    await_processes(0)


def test_a_bad_name_is_refused(lab):
    assert "name of a Python module" in lab.shell("true", 'preload = ["sdk; x"]').refusal


def test_init_proposes_only_what_is_installed(lab):
    project(lab, "import json\nimport sdk\nimport helper\ndef later():\n    import other", files={"helper.py": ""})
    lab.write(f"{SITE}/other.py", "")
    lab.write(f"{SITE}/helper.py", "")
    (lab.project / "scenario.toml").unlink()
    written = Path(lab.project, lab.run("init", "--", "python", "agent.py").json["scenario"])
    assert tomllib.loads(written.read_text())["agent"]["preload"] == ["sdk"]


# Takes the place of the forks' library, to play a template that does not keep to its part.
OWN_FORKS = """
import ctypes, os, signal, socket, sys, types
libc = ctypes.CDLL(None, use_errno=True)
def serve():
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.bind("\\0crashlab-template".ljust(108, "\\0"))
    server.listen()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    os.write(1, b"\\0ready")
    link = server.accept()[0]
    link.recv(1024)
    supervisor = socket.recv_fds(link, 1024, 3)[1][0]
    assert libc.setns(supervisor, 0x7E020000) == 0
    %s
    link.recv(1024)
    libc.pause()
ctypes.PyDLL = lambda path: types.SimpleNamespace(crashlab_serve_forks=serve)
"""
REMOUNT = """libc.mount(None, sys.prefix.encode(), None, 0x1026, None)
    link.send(b"remount: " + os.strerror(ctypes.get_errno()).encode())"""
UNCONFINED = 'libc.fork() or link.send(b"ready %d" % os.getpid())'


@pytest.mark.parametrize(
    ("act", "cause"),
    [(REMOUNT, "remount: Operation not permitted"), (UNCONFINED, "differs from a cold start in its CapPrm")],
    ids=["mounts are locked", "the fork is checked"],
)
def test_a_template_is_not_taken_at_its_word(each_lab, act, cause):
    project(each_lab, "import sdk", OWN_FORKS % act)
    assert_cold(each_lab, cause)


def test_trials_go_on_cold_if_the_template_dies(each_lab):
    project(each_lab, "import sdk", OWN_FORKS % "os._exit(1)")
    assert assert_cold(each_lab, "").facts["judgement"]["verdict"] == "passed"
