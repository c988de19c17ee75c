"""The supervisor, as an agent meets it: processes, the seccomp filter, sampled limits, traps and readings."""

import hashlib
import json
import subprocess

import pytest
from harness import PROGRAM

MIB = 1 << 20
IMPORTS = "import ctypes, errno, mmap, os, socket, subprocess, time\n"
SUPERVISOR = PROGRAM.parents[1] / "lib/crashlab/crashlab-guest"


def python(lab, code, rest=""):
    return lab.test(f"[agent]\ncommand = {json.dumps(['python3', '-I', '-S', '-c', IMPORTS + code])}\n{rest}")


def printed(run):
    assert run.facts["agent"].get("code") == 0, run.blob("stderr")
    return run.blob("stdout").decode().split()


def fault(at, kind='"errno"\nerrno = "ENOSPC"', nth=1):
    return f'[[faults]]\nat = "{at}"\nnth = {nth}\nkind = {kind}\n'


def test_it_refuses_to_run_outside_a_box():
    done = subprocess.run([SUPERVISOR], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10)
    assert (done.returncode, done.stdout) == (70, "")
    assert "only as PID 1" in done.stderr


def test_the_agent_starts_clean(each_lab):
    script = """exec 2>&1; ls /proc/$$/fd; readlink /proc/$$/fd/0; cat /proc/$$/oom_score_adj; ulimit -Hc
        test "$(cut -d' ' -f6 /proc/$$/stat)" = $$ && echo leader
        exec grep -E '^Sig(Blk|Ign)' /proc/self/status"""
    none = "0" * 16
    expected = ["0", "1", "2", "/dev/null", "1000", "0", "leader", "SigBlk:", none, "SigIgn:", none]
    assert printed(each_lab.shell(script)) == expected


@pytest.mark.parametrize(("script", "ending"), [("exit 137", {"code": 137}), ("kill -9 $$", {"signal": 9})])
def test_an_exit_is_told_from_a_signal(lab, script, ending):
    agent = lab.shell(script).facts["agent"]
    assert {key: agent[key] for key in ("code", "signal") if key in agent} == ending


def test_a_program_that_cannot_start_is_not_an_exit(lab):
    run = lab.test('[agent]\ncommand = ["no-such-program"]')
    assert (run.verdict, run.events("exit")) == ("error", [])


def test_a_start_ends_with_its_first_process_and_leaves_none_behind(lab):
    script = "test -e again && { echo /proc/[0-9]* $$; exit; }; touch again; setsid sleep 600 & exit 1"
    *processes, own = printed(lab.shell(script, 'restarts = 1\n[limits]\ntimeout = "20s"'))
    assert processes == ["/proc/1", f"/proc/{own}"]


def test_output_written_just_before_the_end_is_kept(lab):
    code = f"import fcntl\nfcntl.fcntl(1, fcntl.F_SETPIPE_SZ, {MIB // 2})\nos.write(1, b'x' * {MIB // 2})\nos._exit(0)"
    assert python(lab, code).blob("stdout") == b"x" * (MIB // 2)


def test_the_supervisor_is_out_of_the_agents_reach(each_lab):
    code = """
import resource, signal
for attempt in (
    lambda: os.listdir("/proc/1/fd"),
    lambda: open("/proc/1/mem", "rb"),
    lambda: open("/proc/1/oom_score_adj", "w"),
    lambda: resource.prlimit(1, resource.RLIMIT_NOFILE, (3, 3)),
    lambda: os.setpriority(os.PRIO_PROCESS, 1, 19),
    lambda: os.setpriority(os.PRIO_USER, 0, 19),
    lambda: os.sched_setaffinity(1, os.sched_getaffinity(0)),
    lambda: os.sched_setscheduler(1, os.SCHED_IDLE, os.sched_param(0)),
):
    try:
        attempt()
    except PermissionError:
        print("refused")
for number in signal.valid_signals():
    os.kill(1, number)
os.nice(1)
"""
    run = python(each_lab, code)
    assert (printed(run), run.verdict) == (["refused"] * 8, "passed")


def test_the_filter_refuses_what_reaches_past_the_box(lab):
    """The arguments are such that each call would do nothing if it were let through."""
    code = """
libc = ctypes.CDLL(None, use_errno=True)
def show(result):
    print(errno.errorcode[ctypes.get_errno()] if result < 0 else result)
show(libc.unshare(0x10000001))  # CLONE_NEWUSER, and a flag that is invalid
show(libc.ioctl(-1, ctypes.c_ulong(0x1_0000_5412), 0))  # TIOCSTI, with bits that the kernel ignores
show(libc.socket(socket.AF_VSOCK, -1, 0))
show(libc.syscall(425, 0, None))  # io_uring_setup
show(libc.syscall(435, None, 0))  # clone3
show(libc.prctl(4, 0, 0, 0, 0))  # PR_SET_DUMPABLE
show(libc.prctl(3, 0, 0, 0, 0))  # PR_GET_DUMPABLE
"""
    assert printed(python(lab, code)) == ["EPERM", "EPERM", "EAFNOSUPPORT", "ENOSYS", "ENOSYS", "0", "1"]


FILL = "for page in range(0, len(m), 4096): m[page] = 1\n"
OVER_64_MIB = {
    "a spike": f"b'x' * {70 * MIB}; os._exit(0)",
    "a memfd": f"f = os.memfd_create('f')\nfor _ in range(70): os.write(f, b'x' * {MIB})\ntime.sleep(60)",
    "shared mappings": f"os.fork(); m = mmap.mmap(-1, {40 * MIB})\n{FILL}time.sleep(60)",
    "detached segments": f"""
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
for _ in range(7):
    address = libc.shmat(libc.shmget(0, {10 * MIB}, 0o600), None, 0)
    ctypes.memset(address, 1, {10 * MIB})
    libc.shmdt(ctypes.c_void_p(address))
time.sleep(60)""",
}
UNDER_64_MIB = {
    "pages shared by forks": f"held = b'x' * {40 * MIB}; os.fork(); os.fork(); time.sleep(0.2)",
    "a mapped file": f"""
f = open('f', 'w+b'); f.truncate({40 * MIB}); m = mmap.mmap(f.fileno(), 0)\n{FILL}time.sleep(0.2)""",
    "a mapped memfd": f"""
f = os.memfd_create('f'); os.ftruncate(f, {40 * MIB}); m = mmap.mmap(f, 0)\n{FILL}time.sleep(0.2)""",
    "children by vfork": f"held = b'x' * {40 * MIB}\nfor _ in range(100): subprocess.run('true')",
    "address space": f"m = mmap.mmap(-1, {1024 * MIB}, mmap.MAP_PRIVATE); time.sleep(0.1)",
}
MEMORY_LIMIT = '[limits]\nmemory = "64MiB"\ntimeout = "20s"'


@pytest.mark.parametrize("use", OVER_64_MIB)
def test_memory_that_is_easy_to_miss_is_counted(each_lab, use):
    run = python(each_lab, OVER_64_MIB[use], MEMORY_LIMIT)
    assert run.facts["agent"]["exceeded"] == ["memory"]
    assert "within-budget" in run.failed


@pytest.mark.parametrize("use", UNDER_64_MIB)
def test_no_page_is_counted_twice(each_lab, use):
    assert python(each_lab, UNDER_64_MIB[use], MEMORY_LIMIT).verdict == "passed"


def test_disk_calls_are_named_by_their_place_in_the_workspace(each_lab):
    code = """
os.makedirs("real/inner"); os.symlink("/workspace/real", "/tmp/link")
file = os.open("/tmp/link/file", os.O_RDWR | os.O_CREAT)
source = os.open("source", os.O_RDWR | os.O_CREAT); os.ftruncate(source, 1)
reading, writing = os.pipe()
os.write(file, b"x"); os.pwrite(file, b"x", 0); os.writev(file, [b"x"]); os.pwritev(file, [b"x"], 0)
os.sendfile(file, source, 0, 1); os.copy_file_range(source, file, 1, 0)
os.write(writing, b"x"); os.splice(reading, file, 1)
os.fsync(file); os.fdatasync(file)
directory = os.open("real/inner", os.O_RDONLY)
os.rename("real/file", "moved", dst_dir_fd=directory); os.fsync(directory)
os.chdir("real/inner"); os.rename("moved", "../../top"); os.unlink("/tmp/link/../top")

# None of these is a call on a workspace file.
os.write(file, b"removed"); os.rmdir("../inner"); print("output")
os.close(os.open("/tmp/other", os.O_CREAT)); os.rename("/tmp/other", "/tmp/moved"); os.unlink("/tmp/link")
"""
    run = python(each_lab, code, fault("disk *", nth=1000))
    assert printed(run) == ["output"]
    assert [event["point"] for event in run.events("call")] == [
        *["disk write real/file"] * 7,
        *["disk fsync real/file"] * 2,
        "disk rename real/inner/moved",
        "disk fsync real/inner",
        "disk rename top",
        "disk unlink top",
    ]


def test_only_the_chosen_disk_call_fails(lab):
    code = """
for name in ("other", "state", "state", "state"):
    try:
        print(os.write(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND), b"x"))
    except OSError as error:
        print(errno.errorcode[error.errno])
print(open("state").read())
"""
    run = python(lab, code, fault("disk write state", nth=2))
    assert printed(run) == ["1", "1", "ENOSPC", "1", "xx"]
    assert len(run.events("call")) == 3


def test_a_call_at_which_the_agent_is_killed_never_happens(lab):
    script = "test -e state && { wc -c < state; exit; }; echo new > state"
    run = lab.shell(script, "restarts = 1\n" + fault("disk write state", '"kill"'))
    assert printed(run) == ["0"]
    assert run.events("exit")[0]["signal"] == 9


@pytest.mark.parametrize(
    ("call", "error", "destinations"),
    [
        ("socket.socket().connect(('192.0.2.1', 9))", "ENETUNREACH", ["192.0.2.1:9"]),
        ("udp.sendto(b'', ('192.0.2.1', 9))", "ENETUNREACH", ["192.0.2.1:9"]),
        ("udp.sendmsg([b''], [], 0, ('192.0.2.1', 9))", "ENETUNREACH", ["an address outside the box"]),
        ("socket.socket().connect(('127.9.9.9', 9))", "ECONNREFUSED", []),
        ("socket.socket().connect(('0.0.0.0', 9))", "ECONNREFUSED", []),
        ("socket.socket(socket.AF_UNIX).connect('/tmp/a-socket-that-is-missing')", "ENOENT", []),
    ],
)
def test_an_attempt_on_the_outside_is_refused_and_recorded(lab, call, error, destinations):
    """192.0.2.1 is set aside for documentation, and the agent first checks that a packet would have no way out."""
    code = f"""
assert len(open("/proc/net/route").readlines()) <= 1
udp = socket.socket(type=socket.SOCK_DGRAM)
try:
    {call}
except OSError as error:
    print(errno.errorcode[error.errno])
"""
    assert len(python(lab, code).events("blocked")) == len(destinations)
    run = python(lab, code, '[[assertions]]\nuse = "network"')
    assert printed(run) == [error]
    assert [event["destination"] for event in run.events("blocked")] == destinations


@pytest.mark.parametrize(
    ("script", "state"),
    [
        ("true", "missing"),
        ("mkdir d; ln -s /etc/passwd d/f", "symlink"),
        ("mkdir d; mkfifo d/f", "not_regular"),
        ("mkdir -p d/f", "not_regular"),
        ("mkdir d; truncate -s 1T d/f", "oversized"),
        ("mkdir d; touch d/f; chmod 0 d/f", "unreadable"),
        ("mkdir e; touch e/f; ln -s e d", "unreadable"),
        ("touch d", "unreadable"),
    ],
)
def test_a_reading_follows_no_link_and_never_blocks(lab, script, state):
    run = lab.shell(script, '[[assertions]]\nuse = "file"\npath = "d/f"\ncontains = "x"')
    assert run.facts["files"]["after"]["d/f"]["state"] == state
    assert run.verdict != "passed"


def test_a_large_file_goes_in_and_comes_out_whole(lab):
    content = "".join(f"{number}\n" for number in range(100_000))
    rest = '[fixtures.work]\nuse = "protected-workspace"\nfrom = "seed"\n'
    rest += '[[assertions]]\nuse = "file"\npath = "a/b/large"\ncontains = "99999"'
    run = lab.shell("true", rest, files={"seed/a/b/large": content})
    digest = hashlib.sha256(content.encode()).hexdigest()
    assert run.facts["files"]["after"]["a/b/large"] == {"state": "regular", "size": len(content), "sha256": digest}


CLIENT = r"""
body = b'{"idempotency_key": "k"}'
request = b"POST /tools/update_customer HTTP/1.1\r\nHost: api.test\r\nContent-Length: %d\r\n\r\n" % len(body) + body
address = (open("/opt/crashlab/tools.txt").read().split()[1], 80)
def call():
    connection = socket.create_connection(address)
    connection.sendall(request)
    return connection
"""


def client(lab, code, rest=""):
    agent = '[agent]\nadapter = "python_tools"\ncommand = ["agent.py"]\nfiles = ["agent.py"]\n'
    api = '[fixtures.api]\nuse = "fake-customer-api"\n'
    return lab.test(agent + api + rest, files={"agent.py": IMPORTS + CLIENT + code})


@pytest.mark.parametrize(
    "ending",
    [
        "last = call()",
        "last = call(); last.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes(ctypes.c_int64(1)))",
        """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (1100, 1100))
idle = [socket.create_connection(address) for _ in range(1030)]
last = call()""",
    ],
    ids=["closed", "reset", "still queued behind idle connections"],
)
def test_a_request_sent_just_before_the_end_arrives(lab, ending):
    run = client(lab, f"{ending}\nos._exit(0)")
    assert (printed(run), len(run.events("effect"))) == ([], 1)


@pytest.mark.parametrize(
    "obstacle",
    [
        "mkfifo service.json",
        "ln -s .keep service.json",
        "ln other service.json",
        "mkdir -p service.json/inner/most; chmod 0 service.json/inner service.json .",
    ],
)
def test_a_fixture_rewrites_its_file_whatever_is_in_the_way(lab, obstacle):
    """Its write is no disk point, and changes neither the agent's other files nor what is protected."""
    code = f"""
subprocess.run("touch other; rm service.json; {obstacle}", shell=True, check=True)
call().recv(1)
print("synthetic-update" in open("service.json").read(), os.path.getsize("other"))
"""
    protected = '[fixtures.work]\nuse = "protected-workspace"\nfiles = { ".keep" = "x" }\nprotected = [".*"]\n'
    run = client(lab, code, protected + fault("disk write *"))
    assert printed(run) == ["True", "0"]
    assert (run.outcomes["protected-unchanged"], run.events("fault")) == ("passed", [])


def test_an_agent_that_closed_the_workspace_starts_again(lab):
    run = lab.shell("test -e ~/again || { touch ~/again; chmod 0 .; exit 1; }", "restarts = 1")
    assert (run.verdict, run.facts["agent"]["starts"]) == ("passed", 2)
