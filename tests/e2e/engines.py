"""A real Docker or Podman engine of the tests' own. It has its own socket, storage, network and processes, its cgroups
lie beneath ours, and it ends with the tests. Starting one takes root."""

import contextlib
import http.client
import json
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from images import pack_image

IMAGE = "localhost/crashlab-test:base"
REGISTRY = "127.0.0.1:5000"
PATH = "/usr/sbin:/usr/bin"


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def cgroup_mounts():
    """Gives (mount point, type, options, our own group's directory) for each hierarchy."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options, *_ = line.split()
        if kind in ("cgroup", "cgroup2") and point.startswith("/sys/fs/cgroup"):
            key = next(key for key in own if set(key.split(",")) <= set(options.split(","))) if kind == "cgroup" else ""
            yield point, kind, key or "rw", Path(point + own[key])


class Enclosure:
    """A shell in namespaces of its own. All that it starts dies when its input closes."""

    def __init__(self, name, log):
        self.groups, joins, mounts = [], [], []
        for point, kind, options, own in cgroup_mounts():
            group = own / name
            group.mkdir()
            self.groups.append(group)
            for setting in ("cpuset.cpus", "cpuset.mems") if "cpuset" in options else ():
                (group / setting).write_text((own / setting).read_text())
            joins.append(f"echo $$ > {shlex.quote(str(group))}/cgroup.procs")
            mounts.append(f"mkdir -p {point}; mount -t {kind} -o {options} cgroup {point}")
        enter = "exec unshare --cgroup --mount --net --pid --fork --kill-child --mount-proc bash"
        argv = ["sh", "-ec", "; ".join([*joins, enter])]
        self.shell = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True, env={"PATH": PATH}
        )
        self.run("for place in /run /var/lib /var/cache /dev/shm; do mount -t tmpfs none $place; done")
        self.run("umount -R /sys/fs/cgroup; mount -t tmpfs none /sys/fs/cgroup", *mounts, "ip link set lo up")
        # With version 2, a group that holds processes cannot hand its controllers down.
        self.run("cd /sys/fs/cgroup; [ -e cgroup.procs ] && mkdir shell && echo 1 > shell/cgroup.procs; cd /")

    def run(self, *lines):
        print(*lines, sep="\n", file=self.shell.stdin, flush=True)

    def close(self):
        self.shell.stdin.close()
        self.shell.wait()
        for group in self.groups:
            for directory, _, _ in os.walk(group, topdown=False):
                os.rmdir(directory)


class Connection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost")
        self.path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(self.path))


class Engine:
    def __init__(self, kind, directory, enclosure):
        self.kind = kind
        self.directory = directory
        self.enclosure = enclosure
        self.socket = directory / "engine.sock"
        self.env = {"DOCKER_HOST" if kind == "docker" else "CONTAINER_HOST": f"unix://{self.socket}"}

    def command(self):
        if self.kind == "podman":
            registries = self.directory / "registries.conf"
            registries.write_text(f'[[registry]]\nlocation = "{REGISTRY}"\ninsecure = true\n')
            storage = f"--root {self.directory}/data --runroot /run/engine --storage-driver overlay"
            manager = "--cgroup-manager cgroupfs --runtime runc --events-backend none"
            # As Fedora and its like do with the host's subscription keys.
            (self.directory / "secrets").mkdir(exist_ok=True)
            (self.directory / "secrets/key").write_text("made-up")
            mounts = self.directory / "mounts.conf"
            mounts.write_text(f"{self.directory}/secrets:/run/secrets\n")
            return (
                f"CONTAINERS_REGISTRIES_CONF={registries} podman {storage} {manager} --default-mounts-file {mounts}"
                f" system service --time 0 unix://{self.socket}"
            )
        settings = {
            "data-root": f"{self.directory}/data",
            "hosts": [f"unix://{self.socket}"],
            "deprecated-key-path": f"{self.directory}/key.json",
            "bridge": "none",
            "iptables": False,
            "ip-forward": False,
            "ip-masq": False,
        }
        (self.directory / "daemon.json").write_text(json.dumps(settings))
        return f"dockerd --config-file {self.directory}/daemon.json"

    def start(self):
        self.socket.unlink(missing_ok=True)
        self.enclosure.run(f"HOME={self.directory} {self.command()} & engine=$!")
        try:
            wait_for(self.answers, self.kind)
        except AssertionError as error:
            raise AssertionError((self.directory / "log").read_text()) from error

    def kill(self):
        self.enclosure.run("kill -KILL $engine; wait $engine; rm -f /run/docker.pid")
        wait_for(lambda: not self.answers(), "the engine's end")

    def answers(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            return self.call("GET", "/_ping") == b"OK"
        return False

    def call(self, method, target, body=None):
        headers = {"Content-Type": "application/json" if isinstance(body, dict) else "application/x-tar"}
        # Docker will not push without credentials, though they be "{}".
        headers["X-Registry-Auth"] = "e30="
        with contextlib.closing(Connection(self.socket)) as connection:
            connection.request(method, target, json.dumps(body) if isinstance(body, dict) else body, headers)
            reply = connection.getresponse()
            content = reply.read()
        assert reply.status < 300, f"{method} {target}: {content}"
        return content

    def get(self, target):
        return json.loads(self.call("GET", target))

    def load(self, name, *contents, **settings):
        """Takes what `pack_image` does."""
        self.call(
            "POST", "/images/load", pack_image(self.directory / "image.tar", name, *contents, **settings).read_bytes()
        )
        return name

    def publish(self, image):
        """Moves an image to a registry on the engine's own loopback, and gives its name there."""
        storage = {"filesystem": {"rootdirectory": f"{self.directory}/registry"}}
        settings = self.directory / "registry.yml"
        settings.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": REGISTRY}}))
        self.enclosure.run(f"docker-registry serve {settings} &")
        wait_for(lambda: f"listening on {REGISTRY}" in (self.directory / "log").read_text(), "the registry")
        repository = f"{REGISTRY}/remote"
        self.call("POST", f"/images/{image}/tag?repo={repository}&tag=latest")
        pushed = self.call("POST", f"/images/{repository}/push?tag=latest")
        assert b"error" not in pushed, pushed
        for name in (image, repository):
            self.call("DELETE", f"/images/{name}")
        return repository

    def containers(self):
        return self.get("/containers/json?all=1")

    def images(self):
        return {image["Id"] for image in self.get("/images/json?all=1")}


@contextlib.contextmanager
def private_engine(kind):
    """`kind` is "docker" or "podman". The engine holds `IMAGE`."""
    assert os.geteuid() == 0, "an engine of the tests' own needs root"
    assert shutil.which("dockerd" if kind == "docker" else kind, path=PATH), f"this needs `./dev clients {kind}`"
    with tempfile.TemporaryDirectory(prefix="crashlab-engine-") as name, open(f"{name}/log", "wb") as log:
        directory = Path(name)
        with contextlib.closing(Enclosure(directory.name, log)) as enclosure:
            engine = Engine(kind, directory, enclosure)
            engine.start()
            engine.load(IMAGE)
            yield engine
