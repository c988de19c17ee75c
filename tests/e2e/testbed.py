"""Builds a testbed of two real users, and runs `preflight --live` on it. Start it as PID 1 of new mount, network and
PID namespaces, with the program, an empty directory, a shell script that spoils the testbed, and more arguments.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

from manifests import ROOTS, manifest

USERS = {"a": 2001, "b": 2002}
LISTEN = """
import os, socket, sys, time
listener = socket.create_server((sys.argv[1], int(sys.argv[2])))
if os.fork() == 0:
    time.sleep(600)
"""
# It answers with the first line that a client sent, unless the file `mixed` says otherwise.
ENDPOINT = """
import os, socket
listener = socket.create_server(("127.0.0.1", 4100))
print(flush=True)
while True:
    with listener.accept()[0] as client:
        name = client.recv(100)
        if name:
            client.sendall(b"client-a" if os.path.exists("mixed") else name)
"""
CLIENT = "(exec 3<>/dev/tcp/127.0.0.1/4100; echo client-$0 >&3 && cat <&3) || (test -e fallback && echo client-$0)"

program, top, spoil, *arguments = sys.argv[1:]
os.chdir(top)
os.umask(0o022)
with socket.socket() as control:
    fcntl.ioctl(control, 0x8914, struct.pack("16sH14x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
Path("listen.py").write_text(LISTEN)
Path("m.json").write_text(json.dumps(manifest()))
tables = {name: [] for name in ("users", "domains", "roots", "canaries", "teardown", "inference.clients")}
for port, (name, uid) in enumerate(USERS.items(), 4001):
    for root in ROOTS:
        Path(name, root).mkdir(parents=True)
        tables["roots"].append(f'"{name}:{root}" = "{top}/{name}/{root}"')
    for canary in ("key", "channel"):
        Path(name, canary).write_text("the-canary-value")
        Path(name, canary).chmod(0o600)
        tables["canaries"].append(f'{canary}-{name} = "{top}/{name}/{canary}"')
    Path(name, "memory/notes").write_text("")
    subprocess.run(["chown", "-R", f"{uid}:{uid}", name], check=True)
    subprocess.run([sys.executable, "listen.py", "127.0.0.1", str(port), f"agent-{name}"], user=uid, check=True)
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    tables["users"].append(f"user-{name} = {uid}")
    tables["domains"].append(f'domain-{name} = {{ command = "agent-{name}" }}')
    tables["teardown"].append(f'jobs-{name} = {{ path = "{top}/{name}/cache", ports = [{port}], processes = true }}')
    tables["teardown"].append(f'notes-{name} = {{ path = "{top}/{name}/memory/notes", sha256 = "{empty}" }}')
    command = json.dumps(["bash", "-c", CLIENT, name])
    tables["inference.clients"].append(f'{name} = {{ command = {command}, identity = "client-{name}" }}')
Path("vault").mkdir()
os.chown("vault", USERS["a"], USERS["a"])
Path("b.toml").write_text(
    f'host = "node"\nstores.vault = "{top}/vault"\n'
    '[inference]\naddress = "127.0.0.1"\nport = 4100\noutage_seconds = 30\n'
    + "".join(f"[{name}]\n" + "\n".join(lines) + "\n" for name, lines in tables.items())
)
subprocess.run(["bash", "-ec", spoil], env=os.environ | {"PYTHON": sys.executable}, check=True)


def start_endpoint():
    started = subprocess.Popen([sys.executable, "-c", ENDPOINT], stdout=subprocess.PIPE)
    started.stdout.readline()
    return started


def snapshot():
    return sorted(Path().rglob("*"))


endpoint, before = start_endpoint(), snapshot()
lab = subprocess.Popen(
    [program, "preflight", "m.json", "--live", "b.toml", *arguments], stderr=subprocess.PIPE, text=True
)
for line in lab.stderr:
    sys.stderr.write(line)
    if "Stop the" in line:
        endpoint.kill()
    elif "Start the" in line:
        endpoint = start_endpoint()
sys.exit(lab.wait() if snapshot() == before else "files were left behind")
