"""A search over the LangGraph example, against starting that agent as many times with no box, one per core.

The search breaks every point. It makes no kills, since each of those needs a restart, and restarts are cold.
"""

import http.server
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import REPOSITORY
from measure import Result, milliseconds

CALL = {"id": "call-1", "type": "function", "function": {"name": "refund", "arguments": '{"order": "A-1"}'}}


class Canned(http.server.BaseHTTPRequestHandler):
    """The model and the payments of a run in which nothing goes wrong."""

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        message = {"content": "Done."} if b"Paid as" in request else {"tool_calls": [CALL]}
        body = json.dumps({"id": "1", "choices": [{"message": {"role": "assistant", **message}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def prepare(public):
    source = REPOSITORY / "build/clients/langgraph"
    assert source.is_dir(), "this benchmark needs `./dev clients langgraph`"
    shutil.copytree(REPOSITORY / "examples/langgraph", public / "langgraph", ignore=lambda *_: [".venv"])
    shutil.copytree(source, public / "langgraph/.venv", symlinks=True)
    subprocess.run(["git", "apply", "fix.patch"], cwd=public / "langgraph", check=True)
    scenario = public / "langgraph/refund.toml"
    scenario.write_text(scenario.read_text().replace("restarts = 1", "").partition("[explore]")[0])


def bare_seconds(project, starts):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Canned) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        env = {"OPENAI_API_KEY": "made-up", "OPENAI_BASE_URL": url, "PAYMENTS_URL": url}

        def start(_):
            with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
                argv = [project / ".venv/bin/python", project / "agent.py"]
                assert subprocess.check_output(argv, cwd=directory, env=env) == b"Done.\n"

        began = time.perf_counter()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(start, range(starts)))
        server.shutdown()
        return time.perf_counter() - began


def run(program, scratch):
    project = program.parents[1] / "langgraph"
    warm = milliseconds([program, "explore", project / "refund.toml", "--output=warm"]) / 1000
    digests = [json.loads(line) for line in (scratch / "warm/trials.jsonl").read_text().splitlines()]
    assert sum("warm" not in digest for digest in digests) == 1, "only the clean run should be cold"
    bare = bare_seconds(project, len(digests))
    yield Result(f"{len(digests)} trials in {warm:.1f} s, against {bare:.1f} s of bare starts", warm / bare, 0.2, "x")
