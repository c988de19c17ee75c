"""`prove` on each example, against starting the same app three times with no box and sending it the same requests."""

import http.client
import itertools
import json
import os
import re
import shutil
import signal
import socket
import statistics
import subprocess
import tempfile
import time

from harness import NOBODY, REPOSITORY, as_user
from measure import Result, milliseconds

ROUNDS = 9
POSTGRES = """
for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done
initdb --pgdata "$DATA/pg" --username postgres --auth trust --encoding UTF8 --no-sync
postgres -D "$DATA/pg" -F -k "$DATA" &
until pg_isready --quiet; do sleep 0.01; done
for file in migrations/*.sql seed.sql; do psql --quiet --no-psqlrc --file "$file"; done
"""
# By example: its dependencies, their place in it, and what its owner would run.
APPS = {
    "notes": ("express/node_modules", "node_modules", "node seed.js; exec node server.js"),
    "invoices": ("flask", ".venv", POSTGRES + 'exec .venv/bin/python -m flask run --no-reload --port "$PORT"'),
}


def prepare(directory):
    for name, (installed, place, _) in APPS.items():
        source = REPOSITORY / "build/clients" / installed
        assert source.is_dir(), "this benchmark needs `./dev clients express flask`"
        shutil.copytree(source, shutil.copytree(REPOSITORY / "examples/prove" / name, directory / name) / place, True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def send(port, method, path, headers=None, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, body and json.dumps(body), {"content-type": "application/json", **(headers or {})})
    with connection.getresponse() as response:
        return response.status, response.read()


def take_steps(spec, port):
    captured = {}

    def fill(text):
        return re.sub(r"{{(\w+)}}", lambda match: str(captured.get(match[1])), text)

    for step in spec["steps"]:
        headers = {name: fill(value) for name, value in spec["actors"][step["actor"]]["headers"].items()}
        status, body = send(port, step["method"], fill(step["path"]), headers, step.get("body"))
        assert status < 300
        captured |= {each["name"]: json.loads(body)[each["path"]] for each in step.get("captures", [])}


def bare_run(app, script):
    """Milliseconds from the start to the last reply. The app's end is not counted, though the lab's time has it."""
    (spec,) = (json.loads(path.read_text()) for path in (app / "specs").iterdir())
    port, database = free_port(), free_port()
    # The memory that a box has for its files. PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as data:
        os.chmod(data, 0o777)
        env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "PORT": str(port), "DATA": data}
        env |= {"PGHOST": "127.0.0.1", "PGPORT": str(database), "PGUSER": "postgres", "DB_PATH": data + "/app.db"}
        env["DATABASE_URL"] = f"postgresql://postgres@127.0.0.1:{database}/postgres"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
        user = as_user(NOBODY if os.geteuid() == 0 else None)
        started = time.perf_counter()
        with subprocess.Popen(["sh", "-ec", script], cwd=app, env=env, **quiet, **user) as process:
            try:
                while process.poll() is None:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.002)
                send(port, "GET", "/health")
                take_steps(spec, port)
                return (time.perf_counter() - started) * 1000
            finally:
                # On this signal PostgreSQL gives its shared memory back.
                os.killpg(process.pid, signal.SIGINT)
                deadline = time.monotonic() + 10
                while os.path.exists(data + "/pg/postmaster.pid") and time.monotonic() < deadline:
                    time.sleep(0.01)
                process.kill()


def run(program, scratch):
    numbers = itertools.count()
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    for name, (_, _, script) in APPS.items():
        app = program.parents[1] / name
        table = []
        for _ in range(ROUNDS + 1):
            output = scratch / str(next(numbers))
            lab = milliseconds([program, "prove", app, app / "specs", "--jobs", "1", "--output", output], check=False)
            assert json.loads((output / "result.json").read_text())["specs"][0]["outcome"] == "proven"
            table.append((lab, sum(bare_run(app, script) for _ in range(3))))
        lab, bare = (statistics.median(column) for column in zip(*table[1:], strict=True))
        label = f"{name}, three runs one by one, crashlab {lab:.0f} ms against {bare:.0f} ms with no box"
        yield Result(label, lab / bare, 1.1, "x")
