"""The ssh backend and leases, against a real sshd."""

import os
import random
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import NOBODY, REPOSITORY, Run, expectations_in
from ssh_hosts import is_running, process_file, running_host, wait_until

pytestmark = pytest.mark.clients

UNPRIVILEGED = NOBODY if os.geteuid() == 0 else None
CASES = [
    pytest.param(path, command, expected, id=f"{path.parent.name}/{path.name}:{command[0]}")
    for path in sorted((REPOSITORY / "tests/cases").rglob("*.toml"))
    for command, expected in expectations_in(path)
    if "--depth" not in command  # Hundreds of trials, and none of a new kind.
]
SUCCEEDS = '[[assertions]]\nuse = "exit"\ncode = 0\n'
# Keeps a copy of all that the lab sends.
WIRETAP = 'tee -a ~/received | /bin/sh "$@"; exit'


@pytest.fixture
def host(scratch):
    scratch.chmod(0o755)
    with running_host(scratch / "far") as running:
        yield running


@pytest.fixture(scope="module")
def rootless_host():
    with tempfile.TemporaryDirectory(prefix="crashlab-test-") as directory:
        Path(directory).chmod(0o755)
        with running_host(Path(directory), uid=UNPRIVILEGED) as running:
            yield running


@pytest.fixture
def lease(lab):
    def run(*words):
        done = lab.run("lease", *words, "--format", "json")
        assert done.code == 0, done.stderr
        return done.json["leases"]

    yield run
    run("stop", "--all")


def over(host):
    return ["--backend", "ssh", *host.flags]


def reason(run):
    return run.verdict, run.facts["judgement"]["reason"]["code"]


def message(run):
    return run.facts["judgement"]["reason"]["message"]


def received(host):
    """What has been sent since the last call."""
    tap = host.home / "received"
    wait_until(lambda: not host.processes())
    content = tap.read_bytes()
    tap.unlink()
    return content


class Sleeper:
    """A trial whose agent sleeps until it is woken, and passes if it then ends well."""

    def __init__(self, lab, host):
        lab.write(
            "sleeper.toml", f'[agent]\ncommand = ["sh", "-c", "sleep 100; true"]\n[limits]\ntimeout = "90s"\n{SUCCEEDS}'
        )
        self.host = host
        self.output = lab.new_output()
        self.lab = lab.start("test", "sleeper.toml", *over(host), "--output", self.output, text=True)
        self.agent = self.next_agent(None)
        self.far_side = host.processes()
        self.cgroups = [name for name in process_file(self.agent, "cgroup").split() if "crashlab-box-" in name]

    def next_agent(self, earlier):
        return wait_until(lambda: set(self.host.processes("sleep")) - {earlier}).pop()

    def end(self):
        stdout, stderr = self.lab.communicate(timeout=100)
        return Run(self.lab.returncode, stdout, stderr, self.output)

    def cgroups_left(self):
        places = (line.split(":", 2) for line in self.cgroups)
        return [path for _, kind, name in places if (path := Path(f"/sys/fs/cgroup/{kind}{name}")).exists()]

    def await_no_trace(self):
        wait_until(lambda: not any(map(is_running, self.far_side)))
        assert not self.cgroups_left()


@pytest.mark.parametrize(("path", "command", "expected"), CASES)
def test_case_gets_its_verdict(lab, rootless_host, path, command, expected):
    shutil.copytree(path.parent, lab.project, dirs_exist_ok=True)
    lab.check_expectation(path.name, [*command, *over(rootless_host)], expected)


def test_the_environment_can_name_the_host_and_noise_does_no_harm(lab, host):
    host.on_login("echo Welcome; printf 'no end of line'; echo grumble >&2")
    variables = {"CRASHLAB_SSH_HOSTS": host.name, "CRASHLAB_SSH_CONFIG": str(host.config)}
    run = lab.shell("id -u", SUCCEEDS, "--backend", "ssh", env=variables)
    assert (run.verdict, run.blob("stdout")) == ("passed", b"65532\n")
    assert (run.facts["box"]["backend"], run.facts["box"]["host"]) == ("ssh", "far")
    assert host.cache.stat().st_mode & 0o777 == 0o700


def test_one_connection_carries_many_busy_boxes(lab, host):
    content = random.Random(1).randbytes(3 << 20)
    lab.write("noise", content)
    run = lab.shell("cat /opt/agent/noise", f'files = ["noise"]\n{SUCCEEDS}', *over(host), "--repeat", 8, "--jobs", 8)
    assert (run.verdict, host.logins) == ("passed", 1)
    assert {path.read_bytes() == content for path in run.output.rglob("stdout.bin")} == {True}


def test_a_memory_kill_on_the_far_side_is_the_agents(lab, host):
    run = lab.shell("head -c 300M /dev/zero | tail", '[limits]\nmemory = "64MiB"', *over(host))
    assert (run.verdict, "within-budget" in run.failed) == ("failed", True)


def test_a_working_tree_is_sent_once_and_stays_writable(lab, host):
    host.on_login(WIRETAP)
    lab.write("data/large", "large-file " * 60000)
    lab.write("check", "#!/bin/sh\necho >> data/large; wc -c < data/large; wc -c < empty", executable=True)
    lab.write("empty", "")
    for first in (True, False):
        run = lab.run("run", *over(host), "--", "./check")
        assert (run.code, run.stdout.split()) == (0, ["660001", "0"]), run.stderr
        assert (b"large-file" in received(host)) == first


def test_content_is_sent_once_and_secrets_never(lab, host):
    host.on_login(WIRETAP)
    files = {
        "large": "large-file " * 20000,
        "small": "first draft",
        "tools/bin/tool": "#!/bin/sh\necho from-the-tool",
        "tools/.env": "covered-file",
        "tools/deep/.git/config": "covered-directory",
        "tools/locked": "unreadable-file",
    }
    for path, text in files.items():
        lab.write(path, text, executable=True)
    (lab.project / "tools/locked").chmod(0)
    (lab.project / "tools/link").symlink_to("bin/tool")
    os.utime(lab.project / "tools/bin/tool", (1, 1234567890))
    tools = lab.project / "tools"
    script = f"cd {tools}; ./link; stat -c %Y bin/tool; cat .env; ls -A deep/.git; "
    script += "cat /opt/agent/small; wc -c </opt/agent/large"

    def sent(expected):
        run = lab.shell(script, f'files = ["large", "small"]\nruntime = ["tools"]\n{SUCCEEDS}', *over(host))
        assert (run.verdict, run.blob("stdout")) == ("passed", expected.encode())
        content = received(host)
        assert not [secret for secret in (b"covered-", b"unreadable-file") if secret in content]
        return {word for word in ("large-file", "draft", "from-the-tool", "\x7fELF") if word.encode() in content}

    assert sent("from-the-tool\n1234567890\nfirst draft220000\n") == {"large-file", "draft", "from-the-tool", "\x7fELF"}
    assert sent("from-the-tool\n1234567890\nfirst draft220000\n") == set()
    lab.write("small", "second draft")
    assert sent("from-the-tool\n1234567890\nsecond draft220000\n") == {"draft"}


@pytest.mark.parametrize(
    ("original", "words"), [("z" * 8, "does not match its hash"), ("\x7fELF", "did not arrive whole")]
)
def test_what_is_damaged_on_the_way_is_not_used(lab, host, original, words):
    damage = f"""import os
while block := os.read(0, 65536):
    os.write(1, block.replace({original.encode()!r}, b"?" * {len(original)}))"""
    (host.home / "damage.py").write_text(damage)
    host.on_login('/usr/bin/python3 ~/damage.py | /bin/sh "$@"; exit')
    arguments = ("true", f'files = ["data"]\n{SUCCEEDS}', *over(host))
    run = lab.shell(*arguments, files={"data": "z" * 100})
    assert reason(run) == ("error", "sync_failed")
    assert words in message(run)
    assert not list(host.cache.glob("parcels/*/draft-*"))
    host.on_login("")
    assert lab.shell(*arguments).verdict == "passed"


def test_the_cache_keeps_to_its_size(lab, host):
    def send(content):
        return lab.shell(
            "true", f'files = ["data"]\n{SUCCEEDS}', *over(host), "--ssh-cache", "8MiB", files={"data": content}
        )

    for letter in "abc":
        assert send(letter * (3 << 20)).verdict == "passed"
    assert [path.read_bytes()[:1] for path in host.cache.glob("parcels/*/*/bundle")] == [b"c"]
    run = send("d" * (9 << 20))
    assert reason(run) == ("error", "sync_failed")
    assert "--ssh-cache" in message(run)


def test_trials_are_spread_by_cores(lab, host, scratch):
    cores = sorted(os.sched_getaffinity(0))[:2]
    with running_host(scratch / "other", "other") as other:
        host.on_login(f"taskset -pc {cores[0]},{cores[-1]} $$")
        other.on_login(f"taskset -pc {cores[0]} $$")
        both = lab.write("both", host.config.read_text() + other.config.read_text())
        lab.write("wait.toml", f'[agent]\ncommand = ["sh", "-c", "sleep 100; true"]\n{SUCCEEDS}')
        flags = ["--backend", "ssh", "--host", "far", "--host", "other", "--ssh-config", both]
        with lab.start("test", "wait.toml", *flags, "--repeat", 20, "--output", lab.new_output()) as run:
            try:
                wait_until(lambda: [len(each.processes("sleep")) for each in (host, other)] == [len(cores), 1])
            finally:
                run.kill()


def test_nothing_is_forwarded_whatever_the_configuration_says(lab, host, scratch):
    agent = scratch / "agent"
    with host.config.open("a") as config:
        config.write(f"ForwardAgent yes\nRequestTTY force\nRemoteForward {host.home}/forwarded {agent}\n")
    host.on_login("env >~/variables")
    with subprocess.Popen(["ssh-agent", "-D", "-a", agent], stdout=subprocess.DEVNULL) as holder:
        try:
            wait_until(agent.exists)
            assert lab.shell("true", SUCCEEDS, *over(host), env={"SSH_AUTH_SOCK": str(agent)}).verdict == "passed"
        finally:
            holder.kill()
    variables = (host.home / "variables").read_text()
    assert [name for name in ("SSH_CONNECTION", "SSH_AUTH_SOCK", "SSH_TTY") if name in variables] == ["SSH_CONNECTION"]
    assert not (host.home / "forwarded").exists()


@pytest.mark.parametrize("name", ["-V", "user@-V", "two words", "$(true)", ""])
def test_a_host_is_never_an_option_or_a_command(lab, name):
    lab.write("bin/ssh", "#!/bin/sh\n: >started", executable=True)
    flags = [f"--host={name}"] if name else []
    variables = {"PATH": str(lab.project / "bin")}
    for run in (
        lab.shell("true", "", "--backend", "ssh", *flags, env=variables),
        lab.run("lease", "start", *flags, env=variables),
    ):
        assert run.code == 2
        assert ("is not a host" if name else "name a host") in run.stdout + run.stderr
    assert not (lab.project / "started").exists()


def test_another_architecture_is_refused(lab, host):
    (host.home / "uname").write_text("#!/bin/sh\necho Linux riscv64")
    (host.home / "uname").chmod(0o755)
    host.on_login("PATH=$HOME:$PATH")
    run = lab.shell("true", "", *over(host))
    assert reason(run) == ("unsupported", "box_unavailable")
    assert "Linux riscv64" in message(run)


def test_an_unknown_host_key_is_an_error_and_no_prompt(lab, host):
    (host.directory / "known_hosts").write_text("")
    run = lab.shell("true", "", *over(host))
    assert reason(run) == ("error", "connection_failed")
    assert "Host key verification failed" in message(run)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("exec yes", "connection_failed"),
        ('set -- $2; shift $(($# - 5)); echo "$1 ready 99999999999"; exec yes', "connection_lost"),
    ],
)
def test_a_host_that_floods_is_dropped(lab, host, script, code):
    host.on_login(f"set -f; {script}")
    assert reason(lab.shell("true", SUCCEEDS, *over(host), "--jobs", 1)) == ("error", code)


def test_a_cut_connection_is_made_again_and_the_trial_rerun(lab, host):
    trial = Sleeper(lab, host)
    host.cut_connections()
    os.kill(trial.next_agent(trial.agent), signal.SIGKILL)
    assert (trial.end().verdict, host.logins) == ("passed", 2)
    trial.await_no_trace()


def test_a_host_that_goes_away_is_an_error(lab, host):
    trial = Sleeper(lab, host)
    host.stop()
    assert reason(trial.end()) == ("error", "connection_lost")
    trial.await_no_trace()


def test_a_box_out_of_reach_is_not_recorded_as_removed(lab, host):
    trial = Sleeper(lab, host)
    agent = trial.agent
    for _ in range(2):
        host.cut_connections()
        agent = trial.next_agent(agent)
    host.cut_connections()
    run = trial.end()
    assert (reason(run), run.facts["box"]["cleanup"]) == (("error", "connection_lost"), "failed")
    assert len(run.facts["trial"]["reruns"]) == 2


def test_both_ends_notice_a_silent_link(lab, host):
    trial = Sleeper(lab, host)
    (host.directory / "known_hosts").write_text("")
    sessions = host.processes("sshd")
    for session in sessions:
        os.kill(session, signal.SIGSTOP)
    run = trial.end()
    assert reason(run) == ("error", "connection_lost")
    assert "silent" in message(run)
    wait_until(lambda: not is_running(trial.agent))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_boxes_end_with_the_lab(lab, host, number):
    trial = Sleeper(lab, host)
    trial.lab.send_signal(number)
    assert trial.end().code not in (0, 1)
    trial.await_no_trace()


def test_gc_removes_what_a_killed_far_side_left_and_spares_a_live_run(lab, host):
    live = Sleeper(lab, host)
    [parcels] = host.cache.glob("parcels/*")
    (parcels / "draft-0123").mkdir()
    assert any("draft-0123" in name for name in lab.run("gc", *over(host), "--format", "json").json["removed"])
    assert is_running(live.agent)

    (host.directory / "known_hosts").rename(host.directory / "aside")
    [program] = host.processes("crashlab-remote")
    os.kill(program, signal.SIGKILL)
    assert reason(live.end()) == ("error", "connection_lost")
    wait_until(lambda: not any(map(is_running, live.far_side)))
    (host.directory / "aside").rename(host.directory / "known_hosts")
    assert lab.run("gc", *over(host)).code == 0
    live.await_no_trace()


def test_commands_share_a_lease_until_it_is_stopped(lab, host, lease):
    [started] = lease("start", *host.flags)
    assert (started["idle_timeout_ms"], started["ttl_ms"]) == (30 * 60_000, 90 * 60_000)
    assert [each["pid"] for each in lease("start", *host.flags) + lease("list")] == [started["pid"]] * 2
    for _ in range(2):
        run = lab.shell("true", SUCCEEDS, *over(host))
        assert (run.verdict, run.facts["box"]["lease"], host.logins) == ("passed", started["id"], 1)
    [socket] = lab.home.rglob(started["id"])
    assert socket.parent.stat().st_mode & 0o777 == 0o700

    assert [each["id"] for each in lease("stop", "far")] == [started["id"]]
    assert (lease("list"), socket.exists()) == ([], False)
    wait_until(lambda: not is_running(started["pid"]) and not host.processes())


def test_only_a_lease_of_ones_own_is_stopped(lab, host, lease, scratch):
    [started] = lease("start", *host.flags)
    elsewhere = {"XDG_CACHE_HOME": str(scratch / "elsewhere")}
    assert "you have no lease" in lab.run("lease", "stop", started["id"], env=elsewhere).refusal
    assert lab.run("lease", "stop", "--all", env=elsewhere).code == 0
    assert "you have no lease" in lab.run("lease", "stop", "far", "../other").refusal
    assert "--all" in lab.run("lease", "stop").refusal
    assert len(lease("list")) == 1


def test_an_idle_lease_ends_and_a_busy_one_does_not(lab, host, lease):
    [started] = lease("start", *host.flags, "--idle-timeout", "3s")
    run = lab.shell("sleep 4", SUCCEEDS, *over(host))
    assert (run.verdict, host.logins) == ("passed", 1)
    wait_until(lambda: not is_running(started["pid"]) and not host.processes())


def test_a_lease_ends_at_its_ttl_and_the_trial_goes_on_without_it(lab, host, lease):
    lease("start", *host.flags, "--ttl", "4s")
    trial = Sleeper(lab, host)
    os.kill(trial.next_agent(trial.agent), signal.SIGKILL)
    run = trial.end()
    assert (run.verdict, "lease" in run.facts["box"], lease("list")) == ("passed", False, [])
    trial.await_no_trace()


def test_a_lease_outlives_a_killed_lab_whose_box_does_not(lab, host, lease):
    [started] = lease("start", *host.flags)
    trial = Sleeper(lab, host)
    trial.lab.kill()
    trial.end()
    wait_until(lambda: not is_running(trial.agent) and not trial.cgroups_left())
    assert len(lease("list")) == 1

    os.kill(started["pid"], signal.SIGKILL)
    trial.await_no_trace()
    assert started["id"] in lab.run("gc", *over(host), "--format", "json").json["removed"]


def test_a_lease_that_cannot_start_says_why(lab, host, lease):
    assert "--ttl" in lab.run("lease", "start", *host.flags, "--ttl", "5").refusal
    host.stop()
    assert "Connection refused" in lab.run("lease", "start", *host.flags).refusal
    assert lease("list") == []
