"""A stdio MCP server that insists on one handshake and on ids that it has not seen."""

import json
import os
import sys
import urllib.request

refunds, ids, greeted = [], set(), False


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def run(name, arguments):
    if name == "exit":
        sys.exit("asked to exit")
    if name == "ask":
        say(id="question", method="roots/list")
        return {"structuredContent": json.loads(sys.stdin.readline())}
    if arguments.get("order") == "unknown":
        return {"isError": True}
    if arguments.get("order") == "later":
        return {"task": {"taskId": "1", "status": "working"}}
    if name == "issue_refund":
        refunds.append(arguments)
        if "PAY_URL" in os.environ:
            urllib.request.urlopen(os.environ["PAY_URL"] + "/refunds", b"order=1")
    return {"structuredContent": {"refunds": len(refunds)}}


print("a banner that is no message", flush=True)
while line := sys.stdin.readline():
    message = json.loads(line)
    if "id" not in message:
        assert message["method"] == "notifications/initialized"
        continue
    assert message["id"] not in ids and greeted != (message["method"] == "initialize")
    ids.add(message["id"])
    greeted = True
    if message["method"] == "initialize":
        say(id=message["id"], result={"protocolVersion": "2025-11-25"})
    elif message["method"] == "tools/list":
        say(id=message["id"], result={"tools": [{"name": "issue_refund"}]})
    elif message["params"]["arguments"].get("order") != "ignored":
        say(id=message["id"], result=run(message["params"]["name"], message["params"]["arguments"]))
