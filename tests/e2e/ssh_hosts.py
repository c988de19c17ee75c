"""A private sshd on loopback, with its own keys, user database and home directory."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import as_user

SSHD = Path("/usr/sbin/sshd")
# Root's sshd insists on /run/sshd, so it gets a /run of its own.
WITH_OWN_RUN = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd && exec "$@"',
]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return result


def process_file(process, name):
    try:
        return Path(f"/proc/{process}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def is_running(process):
    return process_file(process, "stat").rpartition(") ")[2][:1] not in ("", "Z")


def processes_under(process):
    """Gives {id: name}, parents first."""
    found = {}
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in os.listdir(f"/proc/{process}/task"):
            for child in map(int, process_file(process, f"task/{task}/children").split()):
                found |= {child: process_file(child, "comm").strip(), **processes_under(child)}
    return found


class Host:
    """`name` is its alias in the client's configuration, `config`."""

    def __init__(self, directory, name, uid):
        self.directory = directory
        self.name = name
        self.uid = uid
        self.home = directory / "home"
        self.cache = self.home / ".cache/crashlab/remote"
        self.config = directory / "ssh_config"
        self.server = None
        self.home.mkdir(parents=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._write_files()
        self.on_login("")
        subprocess.run(["chown", "-R", str(uid), self.home, directory / "host_key"], check=True)

    def _write_files(self):
        directory = self.directory
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / key], check=True)
        files = {
            "passwd": f"tester:x:{self.uid}:{self.uid}::{self.home}:{directory}/shell\nsshd:x:1:1::/:/bin/false",
            "group": f"tester:x:{self.uid}:",
            "known_hosts": f"[127.0.0.1]:{self.port} {(directory / 'host_key.pub').read_text()}",
            "sshd_config": f"""
                ListenAddress 127.0.0.1:{self.port}
                HostKey {directory}/host_key
                AuthorizedKeysFile {directory}/user_key.pub
                AuthenticationMethods publickey
                KexAlgorithms curve25519-sha256
                StrictModes no
                PidFile none""",
            "ssh_config": f"""
                Host {self.name}
                HostName 127.0.0.1
                Port {self.port}
                User tester
                IdentityFile {directory}/user_key
                IdentitiesOnly yes
                UserKnownHostsFile {directory}/known_hosts
                GlobalKnownHostsFile none""",
        }
        for name, text in files.items():
            (directory / name).write_text(text + "\n")
            (directory / name).chmod(0o644)

    def on_login(self, script):
        """Makes the login shell run this first. The lab's command is in "$2"."""
        shell = self.directory / "shell"
        shell.write_text(f'#!/bin/sh\necho >>~/logins\n{script}\nexec /bin/sh "$@"\n')
        shell.chmod(0o755)

    @property
    def logins(self):
        return len((self.home / "logins").read_text()) if (self.home / "logins").exists() else 0

    @property
    def flags(self):
        return ["--host", self.name, "--ssh-config", self.config]

    def processes(self, name=None):
        return [number for number, found in processes_under(self.server.pid).items() if name in (None, found)]

    def start(self):
        assert SSHD.exists(), "this needs `./dev clients openssh`"
        users = [f"NSS_WRAPPER_{name.upper()}={self.directory / name}" for name in ("passwd", "group")]
        argv = ["env", "LD_PRELOAD=libnss_wrapper.so", *users, SSHD, "-D", "-e", "-f", self.directory / "sshd_config"]
        log = self.directory / "log"
        with log.open("w") as errors:
            self.server = subprocess.Popen(
                [*WITH_OWN_RUN, "sh", *argv] if self.uid == 0 else argv,
                stdin=subprocess.DEVNULL,
                stderr=errors,
                **as_user(None if self.uid == os.geteuid() else self.uid),
            )
        wait_until(lambda: "listening" in log.read_text() or self.server.poll() is not None)
        assert self.server.poll() is None, log.read_text()

    def cut_connections(self, sessions=None):
        for session in self.processes("sshd") if sessions is None else sessions:
            with suppress(ProcessLookupError):
                os.kill(session, signal.SIGKILL)

    def stop(self):
        if self.server.poll() is None:
            sessions = self.processes("sshd")
            self.server.kill()
            self.server.wait()
            self.cut_connections(sessions)


@contextmanager
def running_host(directory, name="far", uid=None):
    host = Host(directory, name, os.geteuid() if uid is None else uid)
    host.start()
    try:
        yield host
    finally:
        host.stop()
