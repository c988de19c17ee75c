"""Answers each path as replies.json says. Beyond that, /echo gives back the request and /files lists the copy."""

import json
import os
import socket
from pathlib import Path

replies = json.loads(Path("replies.json").read_text())
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
count = 0
while True:
    client, _ = server.accept()
    with client, client.makefile("rb") as stream:
        line = stream.readline().decode().split()
        if not line:
            continue
        headers = dict(header.decode().strip().split(": ", 1) for header in iter(stream.readline, b"\r\n"))
        body = stream.read(int(headers.get("Content-Length", 0))).decode()
        count += line[1] == "/count"
        own = {"/echo": {"target": line[1], "headers": headers, "body": body}, "/count": {"count": count}}
        own["/files"] = sorted(str(path) for path in Path().rglob("*") if not path.is_dir())
        own["/ok"] = {}
        path = "/echo" if line[1].startswith("/echo") else line[1]
        reply = replies.get(path, {"body": own[path]} if path in own else {"status": 404})
        if reply.get("exit"):
            raise SystemExit("giving up at " + path)
        if reply.get("by_chance"):
            reply = {"status": 200 if os.urandom(1)[0] % 2 else 403}
        content = reply.get("body", "")
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
        content = b" " * reply.get("padding", 0) + content
        head = [f"HTTP/1.1 {reply.get('status', 200)} X", f"Content-Length: {len(content) + reply.get('missing', 0)}"]
        try:
            client.sendall("\r\n".join([*head, *reply.get("headers", []), "", ""]).encode() + content)
        except OSError:
            continue
