"""The official MCP SDKs, unmodified, as clients on both transports and as the user's server."""

import json

import pytest
from harness import REPOSITORY
from mcp_lab import SHOP, effects, fault, shown

pytestmark = pytest.mark.clients

VERSIONS = {"auto": "2026-07-28", "legacy": "2025-11-25", "v1": "v1"}
PAID = {"status": "refunded"}


@pytest.fixture
def run_sdk(lab, client):
    python, modules = client("mcp-python"), client("mcp-node") / "node_modules"
    for path in ("mcp-python/client.py", "mcp-python/server.py", "mcp-node/client.js"):
        lab.write(path.split("/")[1], (REPOSITORY / "tests/clients" / path).read_text())

    def run(program, modes, rest):
        script = "client.js" if program == "node" else "client.py"
        runtime = f'"{modules}"]\nenv = {{ NODE_PATH = "{modules}" }}' if program == "node" else f'"{python}"]'
        agent = f'command = {json.dumps([program, script, *modes])}\nfiles = ["{script}"]\nruntime = [{runtime}'
        scenario = f"[agent]\n{agent}\n" + rest.replace("VENV", str(python))
        return lab.test(scenario, "--allow-read", python, "--allow-read", modules, timeout=180)

    return run


def expected(modes):
    return [[VERSIONS[mode], "issue_refund", "isError", PAID] for mode in modes for _ in ("http", "stdio")]


@pytest.mark.parametrize(("program", "modes"), [("python3", ["auto", "legacy"]), ("node", ["auto", "legacy", "v1"])])
def test_clients_call_declared_tools_and_read_the_own_kinds(run_sdk, program, modes):
    # The first round of modes meets the faults, and the second meets none.
    faults = "".join(
        fault(kind, "skipped", f"nth = {4 * index + nth}")
        for index in range(len(modes))
        for kind, nth in (("tool-error", 2), ("rpc-error", 3), ("tool-error", 4))
    )
    faults += "".join(fault("rpc-error", "skipped", f"nth = {4 * index + 1}") for index in range(len(modes)))
    run = run_sdk(program, modes * 2, SHOP + faults)
    assert shown(run) == [[*seen[:2], -32603, "isError"] for seen in expected(modes)] + expected(modes)
    assert (run.verdict, effects(run)) == ("passed", [{"order": "A-1"}] * 2 * len(modes))


@pytest.mark.parametrize(
    ("modes", "port"), [(["auto"], None), (["legacy", "v1"], None), (["auto", "legacy", "v1"], 8000)]
)
def test_an_sdk_server_behind_the_gateway(run_sdk, modes, port):
    command = json.dumps(["python3", "server.py"] + ([str(port)] if port else []))
    own = f'[fixtures.shop]\nuse = "mcp"\ncommand = {command}\nfiles = ["server.py"]\nruntime = ["VENV"]\n'
    run = run_sdk("node", modes, own + "tools.issue_refund.effect = true\n" + (f"port = {port}" if port else ""))
    assert shown(run) == expected(modes)
    assert (run.verdict, effects(run)) == ("passed", [{"order": "A-1"}] * 2 * len(modes))
