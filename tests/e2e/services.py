"""Pieces of scenarios with services, which are the programs in servers/."""

import json
from pathlib import Path

SERVERS = {path.name: path.read_text() for path in (Path(__file__).parent / "servers").glob("*.py")}
SECRET = "canary-7f3a9c1e5b"

SHOP = """
[fixtures.shop]
use = "service"
command = ["python3", "shop.py", "8080"]
files = ["shop.py"]
port = 8080
"""

PAYMENTS = """
[fixtures.payments]
use = "rest-api"
collections = ["/v1/refunds"]
idempotency_header = "Idempotency-Key"
"""


def lines_service(name="db"):
    return f"""
[fixtures.{name}]
use = "service"
command = ["python3", "lines.py", "{name}"]
files = ["lines.py"]
port = 7000
protocol = "tcp"
"""


def table(header, **settings):
    return f"\n{header}\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def fault(at, kind, **settings):
    return table("[[faults]]", at=at, kind=kind, **settings)


def check(use, **settings):
    return table("[[assertions]]", use=use, **settings)


def points(run):
    return [(call["point"], call.get("from")) if "from" in call else call["point"] for call in run.events("call")]
