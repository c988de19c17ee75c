"""Finding an engine, and what happens when it, a container or the lab is killed."""

# ruff: noqa: F811  (the imported fixtures are also parameters)
import contextlib
import hashlib
import json
import re
import signal
import socket
import socketserver
import subprocess
import threading
import time
from pathlib import Path

import pytest
from engine_lab import engine, lab, only_on, output_of, reason_of  # noqa: F401
from engines import IMAGE, wait_for
from harness import NO_ENGINE, Lab, Run

clients = pytest.mark.clients

QUICK = '[agent]\ncommand = ["true"]\n'
# With a host name to serve, a run has an image of its own.
SERVICE = '[fixtures.api]\nuse = "rest-api"\nhost = "a.example.com"\ncollections = ["/a"]'


@contextlib.contextmanager
def serving(server_type, address, handle):
    with server_type(address, lambda connection, *_: handle(connection)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server.server_address
        server.shutdown()


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_no_engine_is_unsupported(scratch, kind):
    run = Lab(scratch).test(QUICK, "--backend", kind)
    assert reason_of(run) == ("unsupported", "docker_engine_unavailable")


@pytest.mark.parametrize(
    "answer",
    [b"", b"SSH-2.0\r\n\r\n", b"HTTP/1.1 500 Oops\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nOK"],
)
def test_a_broken_engine_is_an_error(scratch, answer):
    def reply(connection):
        connection.recv(4096)
        connection.sendall(answer)

    with serving(socketserver.UnixStreamServer, str(scratch / "socket"), reply) as path:
        run = Lab(scratch).test(QUICK, "--backend", "docker", env={"DOCKER_HOST": f"unix://{path}"})
    assert reason_of(run) == ("error", "docker_response_invalid")


def test_docker_host_wins_over_the_variables_context_and_that_over_the_files(scratch):
    lab = Lab(scratch)
    for name in ("one", "two"):
        meta = {"Name": name, "Endpoints": {"docker": {"Host": f"unix://{scratch}/{name}.sock"}}}
        lab.write(f"config/contexts/meta/{hashlib.sha256(name.encode()).hexdigest()}/meta.json", json.dumps(meta))
    lab.write("config/config.json", '{"currentContext": "one"}')

    def tried(**variables):
        env = {"DOCKER_HOST": "", "DOCKER_CONFIG": str(lab.project / "config"), **variables}
        run = lab.test(QUICK, "--backend", "docker", env=env)
        assert run.verdict == "unsupported"
        return run.stdout

    assert "one.sock" in tried()
    assert "two.sock" in tried(DOCKER_CONTEXT="two")
    assert "three.sock" in tried(DOCKER_CONTEXT="two", DOCKER_HOST=f"unix://{scratch}/three.sock")
    assert "no Docker context" in tried(DOCKER_CONTEXT="four")


def without_native_boxes(lab, env):
    lab.write("scenario.toml", f'{QUICK}image = "{IMAGE}"')
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$0" test scenario.toml --output "$1"'
    output = lab.new_output()
    argv = ["unshare", "--user", "--map-root-user", "sh", "-c", script, lab.program, output]
    env = {"PATH": "/usr/bin", "HOME": str(lab.home), **NO_ENGINE, **env}
    done = subprocess.run(argv, cwd=lab.project, env=env, capture_output=True, text=True, timeout=120, check=False)
    return Run(done.returncode, done.stdout, done.stderr, output)


@clients
def test_a_local_engine_stands_in_for_the_native_backend(lab):
    run = without_native_boxes(lab, lab.engine.env)
    assert (run.verdict, run.facts["box"]["backend"]) == ("passed", lab.engine.kind)
    assert f"Using the {lab.engine.kind} backend" in run.stderr


def relaying_to(engine, seen, edit=lambda request: request):
    def carry(source, destination, change):
        with contextlib.suppress(OSError):
            while piece := source.recv(65536):
                destination.sendall(change(piece))
            destination.shutdown(socket.SHUT_WR)

    def relay(connection):
        seen.append(connection)
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(str(engine.socket))
            threading.Thread(target=carry, args=(connection, upstream, edit), daemon=True).start()
            carry(upstream, connection, bytes)

    return relay


@clients
@only_on("docker")
def test_a_remote_engine_is_used_only_when_asked_for(lab):
    seen = []
    with serving(socketserver.ThreadingTCPServer, ("127.0.0.1", 0), relaying_to(lab.engine, seen)) as (host, port):
        env = {"DOCKER_HOST": f"tcp://{host}:{port}"}
        assert without_native_boxes(lab, env).verdict == "unsupported"
        assert lab.run("gc", env=env).json["backends"] == ["native"]
        assert not seen
        assert output_of(lab.shell("echo far", env=env)) == "far\n"
    assert lab.engine.containers() == []


@clients
@only_on("docker")
@pytest.mark.parametrize(
    ("asked", "given", "code"),
    [
        (b'"ReadonlyRootfs":true', b'"ReadonlyRootfs":null', "container_controls_mismatch"),
        (b'"PidsLimit":512', b'"PidsLimit":0  ', "container_controls_mismatch"),
        (b'{"PidsLimit":5}', b'{"PidsLimit":9}', "observed_cgroup_limits_mismatch"),
        (b'"--in-container"', b'"--in-containex"', "observed_guest_controls_mismatch"),
    ],
)
def test_a_container_that_comes_out_weaker_runs_no_agent(lab, asked, given, code):
    relay = relaying_to(lab.engine, [], lambda request: request.replace(asked, given))
    rest = "[limits]\nprocesses = 5" if "cgroup" in code else ""
    with serving(socketserver.ThreadingUnixStreamServer, str(lab.root / "socket"), relay) as path:
        run = lab.shell("true", rest, env={"DOCKER_HOST": f"unix://{path}"})
    assert reason_of(run) == ("error", code)
    assert not run.events("start")
    assert lab.engine.containers() == []


@clients
@only_on("docker")
@pytest.mark.parametrize(
    ("asked", "given", "code"),
    [
        (rb"GET \S+/images/\S+", b"GET /_ping", "docker_response_invalid"),
        (rb"DELETE (\S+/containers/)", rb"DELETE \1other-", "cleanup_not_confirmed"),
    ],
)
def test_an_engine_that_answers_wrongly_gives_an_error(lab, asked, given, code):
    assert lab.shell("true").verdict == "passed"
    relay = relaying_to(lab.engine, [], lambda request: re.sub(asked, given, request))
    with serving(socketserver.ThreadingUnixStreamServer, str(lab.root / "socket"), relay) as path:
        assert reason_of(lab.shell("true", env={"DOCKER_HOST": f"unix://{path}"})) == ("error", code)
    lab.verb("gc")
    assert lab.engine.containers() == []


class SlowTrial:
    def __init__(self, lab):
        self.seconds = f"100.{time.time_ns()}"
        lab.write("slow.toml", f'[agent]\ncommand = ["sleep", "{self.seconds}"]\n{SERVICE}')
        self.output = lab.new_output()
        self.process = lab.start("test", "slow.toml", "--output", self.output, *lab.flags())

    def agent_runs(self):
        for command in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if command.read_bytes() == f"sleep\0{self.seconds}\0".encode():
                    return True
        return False

    def finish(self):
        stdout, stderr = self.process.communicate(timeout=120)
        return Run(self.process.returncode, stdout.decode(), stderr.decode(), self.output)


@pytest.fixture
def slow(lab):
    """A trial whose agent is running. Afterwards, `gc` must leave the engine as it was before."""
    lab.verb("gc")
    before = lab.engine.images()
    trial = SlowTrial(lab)
    with trial.process:
        try:
            wait_for(trial.agent_runs, "the agent")
            yield trial
        finally:
            trial.process.kill()
    assert lab.verb("gc").code == 0
    assert (lab.engine.containers(), lab.engine.images()) == ([], before)


@clients
@pytest.mark.parametrize("call", ["POST /containers/{}/kill", "DELETE /containers/{}?force=1"])
def test_a_lost_container_is_not_held_against_the_agent(lab, slow, call):
    lab.engine.call(*call.format(lab.engine.containers()[0]["Id"]).split())
    run = slow.finish()
    assert (run.verdict, run.failed) == ("error", set())


@clients
def test_a_killed_engine_gives_an_error(lab, slow):
    lab.engine.kill()
    run = slow.finish()
    lab.engine.start()
    assert (run.verdict, run.failed, run.facts["box"]["cleanup"]) == ("error", set(), "failed")


@clients
def test_an_interrupted_lab_removes_its_container_and_its_own_image(lab, slow):
    slow.process.send_signal(signal.SIGINT)
    assert slow.finish().json["reason"]["code"] == "interrupted"
    assert lab.engine.containers() == []
    assert "per-run" not in json.dumps(lab.engine.get("/images/json"))


@clients
def test_gc_spares_a_live_run_and_what_is_not_ours_and_the_box_dies_with_its_lab(lab, slow):
    images = lab.engine.images()
    assert lab.verb("gc").json["removed"] == []
    assert (slow.agent_runs(), lab.engine.images()) == (True, images)

    labels = lab.engine.containers()[0]["Labels"]
    lookalike = {"Image": IMAGE, "Cmd": ["true"], "Labels": labels, "HostConfig": {"NetworkMode": "none"}}
    lab.engine.call("POST", "/containers/create?name=theirs", lookalike)
    slow.process.kill()
    wait_for(lambda: not slow.agent_runs(), "the box to end")
    assert f"container {labels['crashlab.name']}" in lab.run("gc").json["removed"]
    assert [container["Names"] for container in lab.engine.containers()] == [["/theirs"]]
    lab.engine.call("DELETE", "/containers/theirs")


@clients
def test_gc_waits_for_the_deadline_of_another_machines_run(lab):
    for name, expires in [("crashlab-overdue", "1"), ("crashlab-due-later", "99999999999")]:
        labels = {"crashlab.name": name, "crashlab.owner": "elsewhere pid:[1] 2 3", "crashlab.expires": expires}
        settings = {"Image": IMAGE, "Cmd": ["true"], "Labels": labels, "HostConfig": {"NetworkMode": "none"}}
        lab.engine.call("POST", f"/containers/create?name={name}", settings)
    lab.verb("gc")
    assert [container["Names"] for container in lab.engine.containers()] == [["/crashlab-due-later"]]
    lab.engine.call("DELETE", "/containers/crashlab-due-later")
