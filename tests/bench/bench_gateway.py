"""A keep-alive request from inside the box, through the gateway, against the same request to nginx on loopback."""

import contextlib
import itertools
import json
import re
import socket
import statistics
import subprocess
import time

from measure import Result

ROUNDS = 5
PATH = "/v1/refunds/re_1"
# Prints the median time of a request in microseconds.
CLIENT = f"""
import http.client, statistics, sys, time
connection = http.client.HTTPConnection(sys.argv[1])
times = []
for _ in range(5000):
    started = time.perf_counter()
    connection.request("GET", "{PATH}")
    body = connection.getresponse().read()
    times.append(time.perf_counter() - started)
    assert body == b'{{"amount": 1200, "id": "re_1"}}'
print(statistics.median(times) * 1e6)
"""
FIXTURE = """
[fixtures.payments]
use = "rest-api"
collections = ["/v1/refunds"]
records."/v1/refunds" = [{ id = "re_1", amount = 1200 }]
"""
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    keepalive_requests 100000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    default_type application/json;
    server { listen ADDRESS; return 200 '{"amount": 1200, "id": "re_1"}'; }
}
"""


@contextlib.contextmanager
def nginx(directory):
    """Gives the address of a server of our own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    directory.mkdir()
    (directory / "nginx.conf").write_text(NGINX.replace("ADDRESS", address))
    with subprocess.Popen(["/usr/sbin/nginx", "-p", directory, "-c", "nginx.conf", "-e", "stderr"]) as server:
        try:
            # It writes this file once it is listening.
            while not (directory / "nginx.pid").exists():
                assert server.poll() is None, "nginx did not start"
                time.sleep(0.01)
            yield address
        finally:
            server.terminate()


def python_client(address):
    return ["/usr/bin/python3", "-c", CLIENT, address]


def wrk(address):
    return ["/usr/bin/wrk", "--threads", "1", "--connections", "8", "--duration", "1s", f"http://{address}{PATH}"]


def requests_per_second(report):
    assert "Non-2xx" not in report
    return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])


def run(program, scratch):
    numbers = itertools.count()

    def in_box(client):
        output = scratch / str(next(numbers))
        scenario = scratch / "scenario.toml"
        scenario.write_text(f"[agent]\ncommand = {json.dumps(client('payments.test'))}\n{FIXTURE}")
        subprocess.run([program, "test", scenario, "--output", output], stdout=subprocess.DEVNULL, check=True)
        return (output / "stdout.bin").read_text()

    def medians(client, read, address):
        """The two take turns, so that noise falls on both alike."""
        pairs = [(in_box(client), subprocess.check_output(client(address), text=True)) for _ in range(ROUNDS)]
        return [statistics.median(map(read, column)) for column in zip(*pairs, strict=True)]

    with nginx(scratch / "nginx") as address:
        lab, bare = medians(python_client, float, address)
        lab_rate, bare_rate = medians(wrk, requests_per_second, address)
    rates = f"wrk, 8 connections: {lab_rate:,.0f} against {bare_rate:,.0f} requests/s"
    yield Result(f"http.client, gateway {lab:.0f} us against nginx {bare:.0f} us ({rates})", lab / bare, 2, "x")
