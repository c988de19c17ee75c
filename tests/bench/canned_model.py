"""`canned_model.py COMMAND ARGV...` answers as Anthropic's API would, asking for one shell command, which must
write out.txt. It runs ARGV and prints how many milliseconds that took."""

import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def stream(block, delta, stop_reason):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": stop_reason, "type": "message", "role": "assistant", "content": [], "usage": usage}
    events = {
        "message_start": {"message": message},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop_reason}, "usage": usage},
        "message_stop": {},
    }
    return "".join(f"event: {kind}\ndata: {json.dumps({'type': kind, **rest})}\n\n" for kind, rest in events.items())


replies = [
    stream(
        {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}},
        {"type": "input_json_delta", "partial_json": json.dumps({"command": sys.argv[1]})},
        "tool_use",
    ),
    stream({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}, "end_turn"),
]


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{replies.pop(0)}".encode())


threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever, daemon=True).start()
started = time.perf_counter()
subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, check=True)
print((time.perf_counter() - started) * 1000)
assert Path("out.txt").exists()
assert not replies
