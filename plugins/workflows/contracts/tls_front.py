"""Runs in a phase's box. Ends TLS for a contract's servers, and passes the plain bytes to the phase program."""

import json
import select
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path


def certify(authority: Path, names: set[str]) -> ssl.SSLContext:
    """Leaves only the authority's certificate behind."""
    authority.parent.mkdir(parents=True)
    key_kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    request = ["openssl", "req", "-x509", "-config", "/dev/null", "-noenc", *key_kind]
    own = ["-addext", "basicConstraints=critical,CA:TRUE", "-addext", "keyUsage=critical,keyCertSign"]
    served = ["-addext", "subjectAltName=IP:127.0.0.1," + ",".join(f"DNS:{name}" for name in names)]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as keys:
        for rest in (
            ["-subj", "/CN=Contract CA", "-keyout", "ca.key", "-out", str(authority), *own],
            [
                "-subj",
                "/CN=server",
                "-keyout",
                "key",
                "-out",
                "cert",
                "-CA",
                str(authority),
                "-CAkey",
                "ca.key",
                *served,
            ],
        ):
            subprocess.run([*request, *rest], cwd=keys, check=True)
        context.load_cert_chain(f"{keys}/cert", f"{keys}/key")
    return context


def relay(context: ssl.SSLContext, client: socket.socket, targets: dict[str, str]) -> None:
    with (
        suppress(OSError),
        context.wrap_socket(client, server_side=True) as outer,
        socket.socket(socket.AF_UNIX) as inner,
    ):
        inner.connect("\0" + targets.get(outer.server_hostname or "", next(iter(targets.values()))))
        while True:
            source = outer if outer.pending() else select.select([outer, inner], [], [])[0][0]
            if not (data := source.recv(65536)):
                break
            (inner if source is outer else outer).sendall(data)
        outer.unwrap()


def main() -> None:
    servers = json.loads(sys.argv[2])
    context = certify(Path(sys.argv[1]), {server["name"] for server in servers})
    context.sni_callback = lambda connection, name, _: setattr(connection, "server_hostname", name)
    places: dict[tuple[str, int], dict[str, str]] = {}
    for server in servers:
        places.setdefault((server["bind"], server["port"]), {})[server["name"]] = server["abstract"]
    listeners = {socket.create_server(place): targets for place, targets in places.items()}
    while True:
        for listener in select.select(list(listeners), [], [])[0]:
            threading.Thread(target=relay, args=(context, listener.accept()[0], listeners[listener])).start()


main()
