"""Scenarios and a hand-written client for the tests of the mcp fixture."""

import json

SHOP = """
[fixtures.shop]
use = "mcp"

[fixtures.shop.tools.issue_refund]
description = "Refunds an order."
input_schema = { type = "object", properties = { order = { type = "string" } }, required = ["order"] }
result = { status = "refunded" }
effect = true
idempotency_key = "key"

[fixtures.shop.tools.list_refunds]
lists = "issue_refund"
"""
ONCE = '[[assertions]]\nid = "once"\nuse = "effects"\nof = "shop call issue_refund"\nexactly = 1\n'
CLIENT = """
import http.client, itertools, json, os, subprocess, urllib.parse
ids = itertools.count(1)
STATELESS = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}

def show(value):
    print(json.dumps(value))

def message(method, **params):
    return {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}

def call(tool, **arguments):
    return message("tools/call", name=tool, arguments=arguments)

def send(body, headers={}, method="POST"):
    url = urllib.parse.urlsplit(os.environ["SHOP_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    connection.request(method, url.path, body if isinstance(body, bytes) else json.dumps(body), headers)
    reply = connection.getresponse()
    return reply.status, json.loads(reply.read() or "null"), reply.getheader("Mcp-Session-Id")

class Stdio:
    def __init__(self):
        self.process = subprocess.Popen([os.environ["SHOP_COMMAND"]], stdin=-1, stdout=-1, text=True)

    def write(self, body):
        print(body if isinstance(body, str) else json.dumps(body), file=self.process.stdin, flush=True)

    def read(self):
        return json.loads(self.process.stdout.readline() or "null")

    def ask(self, body):
        self.write(body)
        return self.read()
"""


def fault(kind, effect, more="", at="shop call issue_refund"):
    return f'[[faults]]\nat = "{at}"\nkind = "{kind}"\neffect = "{effect}"\n{more}\n'


def write_scenario(lab, agent, rest):
    """`agent` is Python that follows CLIENT. `rest` is more TOML, and starts inside `[agent]`."""
    lab.write("agent.py", CLIENT + agent)
    return lab.write("scenario.toml", f'[agent]\ncommand = ["python3", "agent.py"]\nfiles = ["agent.py"]\n{rest}')


def play(lab, agent, rest=SHOP):
    return lab.trial("test", write_scenario(lab, agent, rest))


def shown(run):
    assert run.facts["agent"].get("code") == 0, (run.stdout, run.blob("stderr"))
    return [json.loads(line) for line in run.blob("stdout").splitlines()]


def effects(run):
    return [event["data"] for event in run.events("effect")]


def points(run):
    return [event["point"].removeprefix("shop ") for event in run.events("call")]
