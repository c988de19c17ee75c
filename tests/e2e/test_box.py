"""What an agent can and cannot do in the box. Each refusal has a twin that is allowed."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from harness import Run, as_user, require_program


def said(lab, script, rest="", *flags, **options):
    run = lab.shell(script, rest, *flags, **options)
    assert run.verdict == "passed", run.blob("stderr").decode() + run.stdout
    return run.blob("stdout").decode()


def allowed(lab, *commands, **options):
    """Which of the commands succeed in one box."""
    script = "\n".join(f"if ({command}) >/dev/null 2>&1; then echo {n}; fi" for n, command in enumerate(commands))
    return [commands[int(n)] for n in said(lab, script, **options).split()]


def test_the_controls_are_measured(each_lab):
    box = each_lab.shell("true").facts["box"]
    assert (box["backend"], box["cleanup"]) == ("native", "confirmed")
    controls = box["controls"]
    assert (controls["uid"], controls["gid"], controls["seccomp"]) == (65532, 65532, 2)
    assert int(controls["capabilities"], 16) == 0
    assert all(controls[name] for name in ("no_new_privileges", "root_write_denied", "network_denied"))
    assert not controls["interfaces_up"]
    assert not controls["environment_inherited"]


def test_the_agent_has_no_privilege(each_lab):
    *lines, id_map = said(each_lab, "cat /proc/self/status /proc/self/uid_map").splitlines()
    status = {name: value.split() for name, value in (line.split(":", 1) for line in lines)}
    assert status["Uid"] == status["Gid"] == ["65532"] * 4
    assert {int(status[f"Cap{kind}"][0], 16) for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    inside, outside, count = id_map.split()
    assert (inside, count) == ("65532", "1")
    assert outside != "0"


def test_every_namespace_is_new(each_lab):
    paths = [f"/proc/self/ns/{kind}" for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")]
    inside = set(said(each_lab, f"readlink {' '.join(paths)}").split())
    assert len(inside) == len(paths)
    assert not inside & set(map(os.readlink, paths))


def test_only_four_places_are_writable_and_they_run_programs(each_lab):
    writable = ["/workspace", "/tmp", "/dev/shm", "/var/lib/agent"]
    others = ["/", "/usr", "/usr/bin", "/etc", "/dev", "/var", "/var/lib"]
    commands = [f"cp /bin/true {place}/true-copy && {place}/true-copy" for place in writable + others]
    assert allowed(each_lab, *commands, "echo >> /etc/passwd", "touch /etc/ld.so.cache") == commands[:4]


def test_private_parts_of_the_host_are_not_there(each_lab):
    secret = each_lab.write("secret", "x")
    hidden = [secret, each_lab.home, "/home", "/root", "/run", "/sys/kernel", "/dev/kmsg", "/var/log", "/var/tmp"]
    hidden += [f"/etc/{name}" for name in ("shadow", "ssh", "ssl/private", "machine-id", "hostname", "npmrc")]
    shown = ["test -e /usr/bin/env", "test -e /etc/passwd"]
    listed = "ls -A /usr/local/etc /usr/local/src | grep -v : | grep ."
    assert allowed(each_lab, *shown, listed, *(f"test -e {path}" for path in hidden)) == shown


def test_nothing_of_the_lab_can_be_read_from_proc(each_lab):
    script = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null; true"
    text = said(each_lab, script, 'env = { GIVEN = "by-scenario" }', env={"HOST_ONLY": "by-host"})
    assert "by-scenario" in text
    assert "by-host" not in text
    assert "launcher" not in text
    assert str(each_lab.root) not in text


def test_no_descriptor_of_the_lab_is_inherited(each_lab):
    descriptor = os.open("/", os.O_RDONLY)
    try:
        assert said(each_lab, "ls /proc/$$/fd; true", pass_fds=[descriptor]).split() == ["0", "1", "2"]
    finally:
        os.close(descriptor)


def test_the_supervisor_and_the_kernel_are_out_of_reach(each_lab):
    own = ["cat /proc/self/environ", "ls /proc/self/fd/", "cat /proc/sys/kernel/hostname"]
    refused = [
        "cat /proc/1/environ",
        "readlink /proc/1/fd/0",
        "echo 1 > /proc/sys/user/max_user_namespaces",
        "unshare --user true",
        "grep . /proc/keys /proc/cmdline",
    ]
    assert allowed(each_lab, *own, *refused) == own


def test_only_the_box_s_own_listeners_can_be_reached(each_lab):
    program = """
import socket, sys
def reaches(family, address):
    return socket.socket(family).connect_ex(address) == 0
own = socket.create_server(("127.0.0.1", 81))
print(reaches(socket.AF_INET, ("localhost", 81)), reaches(socket.AF_INET, (socket.gethostname(), 81)))
print(reaches(socket.AF_INET, ("127.0.0.1", int(sys.argv[1]))), reaches(socket.AF_UNIX, "\\0" + sys.argv[2]))
print(*(name for _, name in socket.if_nameindex()))
"""
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind(f"\0{each_lab.root.name}")
        abstract.listen()
        script = f"python3 /opt/agent/probe.py {tcp.getsockname()[1]} {each_lab.root.name}"
        lines = said(each_lab, script, 'files = ["probe.py"]', files={"probe.py": program}).splitlines()
    assert lines[:2] == ["True True", "False False"]
    assert "lo" in lines[2].split()


def test_one_trial_leaves_nothing_for_the_next(each_lab):
    script = "ls -A /workspace /tmp /dev/shm ~ | grep -c left; touch /workspace/left /tmp/left /dev/shm/left ~/left"
    assert [said(each_lab, script) for _ in range(2)] == ["0\n", "0\n"]
    assert not Path("/dev/shm/left").exists()


def test_a_runtime_is_shown_read_only(each_lab):
    tool = each_lab.write("kit/bin/tool", "#!/bin/sh\necho ran\n", executable=True)
    commands = [str(tool), f"echo >> {tool}", f"touch {tool.parent}/new", f"ls {each_lab.project}/scenario.toml"]
    assert allowed(each_lab, *commands, rest='runtime = ["kit"]') == commands[:1]


def test_a_strict_umask_changes_nothing_inside(each_lab):
    script = "cat /opt/agent/note; find /sys/fs/cgroup /etc/passwd ! -perm -o=r -type d 2>/dev/null; true"
    assert said(each_lab, script, 'files = ["note"]', files={"note": "read"}, umask=0o077) == "read"


PYTHON = """
import getpass, multiprocessing, os, sqlite3, ssl
os.openpty(), multiprocessing.Lock(), ssl.create_default_context(), sqlite3.connect("db").execute("create table t(x)")
print(getpass.getuser())
"""
NODE = 'console.log(require("child_process").execSync("echo " + require("os").userInfo().username).toString())'
TOOLS = {
    "sh": "head -c 1 /dev/urandom > /dev/null && whoami | cat /dev/stdin",
    "awk": "awk -F: '$3 == 65532 { print $1 }' /etc/passwd",
    "python3": f"python3 -c '{PYTHON}'",
    "node": f"node -e '{NODE}'",
    "git": "git init -q && echo x > f && git add f && git commit -qm agent && git log --format=%s",
    "curl": "echo agent > page; mkfifo up; python3 -um http.server 8080 > up & exec < up; read line; "
    "curl -s localhost:8080/page",
}


@pytest.mark.parametrize("tool", TOOLS)
def test_ordinary_tools_work(each_lab, tool):
    require_program(tool)
    assert said(each_lab, TOOLS[tool]).strip() == "agent"


def test_without_user_namespaces_the_trial_is_unsupported(rootless_lab):
    lab = rootless_lab
    assert lab.shell("echo ran").verdict == "passed"
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" test scenario.toml --output "$1"'
    output = lab.new_output()
    command = ["unshare", "--user", "--map-root-user", "sh", "-c", script, lab.program, output]
    done = subprocess.run(command, cwd=lab.project, capture_output=True, text=True, timeout=60, **as_user(lab.uid))
    run = Run(done.returncode, done.stdout, done.stderr, output)
    assert run.verdict == "unsupported"
    assert "user.max_user_namespaces" in json.dumps(run.facts["trial"]["stopped"])
    assert not run.events("start")
