"""An HTTP service for tests: a list of refunds, a queue of jobs, and some awkward replies."""

import json
import os
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

refunds = []
jobs = []
released = threading.Event()
poured = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, value, status=200):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        global poured
        if self.path == "/feed":
            self.wfile.write(b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            self.wfile.write(b"4\r\none\n\r\n")
            released.wait()
            self.wfile.write(b"4\r\ntwo\n\r\n0\r\n\r\n")
        elif self.path == "/flood":
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(100):
                self.wfile.write(bytes(1 << 20))
                poured += 1
        elif self.path == "/cut":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf")
        elif self.path == "/nonsense":
            self.wfile.write(b"nonsense\r\n\r\n")
        elif self.path == "/next":
            while not jobs:
                time.sleep(0.005)
            self.answer(jobs[0])
        else:
            known = {"/refunds": refunds, "/summary": {"refunds": refunds}, "/jobs": jobs, "/poured": poured}
            self.answer(known.get(self.path), 200 if self.path in known else 404)

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/die":
            print("out of luck", flush=True)
            os._exit(3)
        elif self.path == "/release":
            released.set()
        elif self.path == "/pay":
            urllib.request.urlopen(os.environ["PAYMENTS_URL"] + "/v1/refunds", b"{}").close()
        elif self.path == "/jobs":
            jobs.append(body.decode())
        elif self.path == "/ack":
            jobs.pop(0)
        else:
            time.sleep({"/slow": 0.6, "/stuck": 600}.get(self.path, 0))
            refunds.append({"size": len(body), "host": self.headers["Host"]})
        self.answer("done", 201)


ThreadingHTTPServer(("", int(sys.argv[1])), Handler).serve_forever()
