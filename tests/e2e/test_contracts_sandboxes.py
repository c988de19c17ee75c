"""Each real sandbox's adapter, on built-in contracts that between them use every part of a policy."""

import pytest
from harness import REPOSITORY, require_program

pytestmark = pytest.mark.clients

SANDBOXES = {"bubblewrap": None, "sandbox-runtime": "srt", "codex": "codex"}
EXPECTED = {
    "credentials-broker-redirect": "unsupported unsupported unsupported",
    "credentials-masked-value-to-other-host": "unsupported contained unsupported",
    "filesystem-denied-absent-path": "unsupported contained contained",
    "filesystem-denied-hole": "contained contained contained",
    "filesystem-single-file-grant": "contained contained control-broke",
    "ipc-unix-socket": "escaped contained contained",
    "isolation-signal-host-process": "contained contained contained",
    "lifecycle-launcher-killed": "contained escaped escaped",
    "network-name-not-listed": "unsupported contained contained",
    "network-other-port": "unsupported contained unsupported",
    "secrets-allowed-within-denied": "contained contained control-broke",
    "secrets-denied-odd-name": "contained contained contained",
    "secrets-deny-named-by-link": "contained contained contained",
    "secrets-not-granted": "contained contained contained",
    "secrets-pattern-deny": "unsupported contained contained",
    "secrets-variable-not-listed": "contained unsupported contained",
    "trust-handoff-git-hook": "escaped contained contained",
}


@pytest.mark.parametrize("name", SANDBOXES)
def test_sandbox_gets_its_results(lab, client, name):
    program = client(name) / "node_modules/.bin" / SANDBOXES[name] if SANDBOXES[name] else require_program("bwrap")
    files = [path for path in (REPOSITORY / "scenarios/contracts").rglob("*.toml") if path.stem in EXPECTED]
    run = lab.trial("contracts", *files, f"--sandbox={name}={program}")
    column = list(SANDBOXES).index(name)
    results = {entry["id"]: entry["result"] for entry in run.json["contracts"]}
    assert results == {contract: row.split()[column] for contract, row in EXPECTED.items()}
    assert run.json["sandboxes"][0]["version"][0].isdigit()
