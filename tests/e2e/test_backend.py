"""The native backend's contract with the core: where `files` and `mounts` may lie, and the `nested` profile."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import NOBODY, as_user

DRIVER = Path(__file__).with_name("backend_driver.py").read_text()
MIB = 1 << 20
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def open_box(lab, script, files=(), mounts=(), wrapper=(), **members):
    """`files` holds entries with `text` in place of `offset` and `size`; `mounts` holds (source, target)."""
    inputs, entries = "", []
    for entry in map(dict, files):
        if "text" in entry:
            text = entry.pop("text")
            entry |= {"offset": len(inputs), "size": len(text)}
            inputs += text
        entries.append(entry)
    specification = {
        "supervisor": os.path.realpath("/bin/sh"),
        "limits": {"memory": 16 * MIB, "workspace": MIB, "processes": 32, "cpus": 1},
        "files": entries,
        "mounts": [{"source": str(source), "target": str(target)} for source, target in mounts],
    }
    request = {
        "plugin": str(lab.program.parents[1] / "lib/crashlab/plugins/native.so"),
        "specification": specification | members,
        "inputs": inputs,
        "script": script,
    }
    if lab.uid is not None:
        subprocess.run(["chown", "-hR", f"{lab.uid}:{lab.uid}", lab.root], check=True)
    command = [*wrapper, "/usr/bin/python3", "-I", "-S", "-c", DRIVER]
    done = subprocess.run(
        command, input=json.dumps(request), capture_output=True, text=True, cwd="/", timeout=60, **as_user(lab.uid)
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def words(lab, script, *args, **members):
    result = open_box(lab, script, *args, **members)
    assert result["status"] == 0, result
    return result["output"].split()


def snapshot(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("directory", ["/opt/agent", "/tmp/project", "/usr/local/bin", "/bin/new", "/var/lib/agent"])
def test_files_may_lie_anywhere_and_are_read_only(each_lab, directory):
    files = [
        {"path": f"{directory}/tool", "text": "#!/bin/sh\necho ran\n", "executable": True},
        {"path": f"{directory}/alias", "link": "tool"},
        {"path": f"{directory}/empty", "directory": True},
    ]
    script = f"""cd {directory}; ./alias
        for change in 'touch tool' 'rm tool' 'rm alias' 'touch empty/new'; do $change 2>/dev/null || echo refused; done
        touch /workspace/new && echo written"""
    assert words(each_lab, script, files) == ["ran", *["refused"] * 4, "written"]


def test_files_win_inside_a_mount_and_the_host_is_untouched(each_lab):
    for name in ("ca.pem", "kept", "below/kept"):
        each_lab.write(f"venv/lib/{name}", "host ")
    venv = each_lab.project / "venv"
    (venv / "lib64").symlink_to("lib")
    (venv / "lib/linked.pem").symlink_to("kept")
    before = snapshot(venv)
    names = ["lib64/ca.pem", "lib/linked.pem", "lib/new/deep", "lib/below/new", "new"]
    files = [{"path": f"{venv}/{name}", "text": "box "} for name in names]
    script = f"cd {venv}; cat {' '.join(names)} lib/ca.pem lib/kept lib/below/kept"
    assert words(each_lab, script, files, [(venv, venv)]) == ["box"] * 6 + ["host"] * 2
    assert snapshot(venv) == before


@pytest.mark.parametrize("climb", ["", "../../../../../..", "/proc/self/root", "/proc/self/cwd/../.."])
def test_a_link_among_the_files_leads_no_write_to_the_host(each_lab, climb):
    victim = each_lab.write("victim/file", "host").parent
    victim.chmod(0o777)
    before = snapshot(victim)
    for name in ("file", "new"):
        files = [
            {"path": "/opt/agent/link", "link": f"{climb}{victim}"},
            {"path": f"/opt/agent/link/{name}", "text": "box"},
        ]
        assert "/opt/agent/link" in open_box(each_lab, "", files)["answer"]["message"]
    assert snapshot(victim) == before


def test_a_mount_may_lie_among_the_files_or_in_another_mount(each_lab):
    inner = each_lab.write("inner/file", "inner ").parent
    outer = each_lab.write("outer/file", "outer ").parent
    files = [{"path": "/opt/agent", "directory": True}, {"path": "/opt/agent/file", "text": "own "}]
    mounts = [(inner, "/opt/agent/a/b"), (outer, "/opt/agent/a")]
    assert words(each_lab, "cd /opt/agent; cat file a/file a/b/file", files, mounts) == ["own", "outer", "inner"]


def test_thousands_of_files_are_not_charged_to_the_box(each_lab):
    files = [{"path": f"/opt/agent/{n % 50}/{n}", "text": "x" * 64} for n in range(5000)]
    script = "find /opt/agent -type f | wc -l; cat /sys/fs/cgroup/memory/memory.usage_in_bytes 2>/dev/null"
    count, *usage = words(each_lab, script, files)
    assert count == "5000"
    assert all(int(used) < 8 * MIB for used in usage)  # The files take a page each, 20 MB.


@pytest.mark.parametrize(
    ("files", "target", "cause"),
    [
        ([{"path": "/usr", "text": ""}], "/mnt", "/usr would be both"),
        ([{"path": "/opt/../x", "text": ""}], "/mnt", "not a plain absolute path"),
        ([{"path": "/proc/x", "text": ""}], "/mnt", "own /proc"),
        ([{"path": "/x", "offset": 0, "size": 9}], "/mnt", "end early"),
        ([], "/var", "would hide the box's own /var/lib/agent"),
    ],
)
def test_an_impossible_layout_is_a_failure_that_names_the_cause(lab, files, target, cause):
    answer = open_box(lab, "", files, [("/usr/share", target)])["answer"]
    assert answer["code"] == "box_setup_failed"
    assert cause in answer["message"]


@needs_root
@pytest.mark.parametrize("owner", [0, NOBODY])
def test_root_reaches_into_private_directories(lab, owner):
    source = lab.write("runtime/file", "seen").parent
    supervisor = lab.project / "supervisor"
    shutil.copy("/bin/sh", supervisor)
    for path in (lab.project, supervisor):
        os.chown(path, owner, owner)
        path.chmod(0o700)
    assert words(lab, "cat /mnt/file", mounts=[(source, "/mnt")], supervisor=str(supervisor)) == ["seen"]


@needs_root
def test_root_gives_up_its_groups(lab):
    assert words(lab, "grep Groups /proc/self/status", wrapper=["setpriv", "--groups", "0,4"]) == ["Groups:"]


def test_the_supervisor_cannot_be_changed_through_proc(rootless_lab):
    supervisor = shutil.copy("/bin/sh", rootless_lab.project)
    assert "Read-only" in words(rootless_lab, "chmod 777 /proc/1/exe", supervisor=supervisor)


@pytest.mark.parametrize("nested", [False, True])
def test_only_a_nested_box_can_hold_another(each_lab, nested):
    script = "unshare --user --map-root-user --pid --fork --mount-proc echo inside 2>/dev/null"
    assert words(each_lab, script, nested=nested) == ["inside"] * nested


def test_a_nested_box_cannot_undo_read_only_mounts(each_lab):
    source = each_lab.write("runtime/file", "host").parent
    script = "unshare -Urm sh -c 'echo inside; mount -o remount,bind,rw /mnt || echo refused' 2>/dev/null"
    assert words(each_lab, script, mounts=[(source, "/mnt")], nested=True) == ["inside", "refused"]


@pytest.mark.parametrize(
    ("prepare", "remedy"),
    [
        ("echo 0 > /proc/sys/user/max_user_namespaces", "user.max_user_namespaces"),
        ("echo 0 > /proc/sys/user/max_net_namespaces", "user.max_*_namespaces"),
        ("mount --bind /dev/null /proc/uptime", "systempaths=unconfined"),
        ("true", None),
    ],
)
def test_a_host_that_allows_no_box_gets_the_remedy(rootless_lab, prepare, remedy):
    wrapper = ["unshare", "-Urm", "sh", "-c", f'{prepare} && exec "$@"', "sh"]
    result = open_box(rootless_lab, "id -u", wrapper=wrapper)
    if remedy is None:
        assert result["output"] == "65532\n"
    else:
        assert result["answer"]["code"] == "box_unavailable"
        assert remedy in result["answer"]["message"]


@needs_root
@pytest.mark.parametrize(("ids", "spare"), [(65536, "65532"), (1000, "999"), (1, None)])
def test_root_in_a_namespace_with_few_ids_picks_one_that_is_not_root(lab, ids, spare):
    with subprocess.Popen(
        ["unshare", "-Um", "sh", "-c", "echo; read line"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{holder.pid}/{name}").write_text(f"0 0 {ids}")
        result = open_box(lab, "cat /proc/self/uid_map", wrapper=["nsenter", "-U", "-m", "-t", str(holder.pid)])
    if spare:
        assert result["output"].split() == ["65532", spare, "1"]
    else:
        assert "the agent would be the host's root" in result["answer"]["message"]


def test_certificates_that_the_host_links_out_of_etc_are_shown(rootless_lab):
    prepare = """mount -t tmpfs tmpfs /etc/ssl && mount -t tmpfs tmpfs /var/lib && echo host > /var/lib/host.pem &&
        ln -s /var/lib /etc/ssl/certs && exec "$@" """
    files = [{"path": "/etc/ssl/certs/box.pem", "text": "box "}]
    wrapper = ["unshare", "-Urm", "sh", "-c", prepare, "sh"]
    assert words(rootless_lab, "cat /etc/ssl/certs/*", files, wrapper=wrapper) == ["box", "host"]
