"""Each real sandbox's adapter, on built-in contracts that between them use every part of a policy."""

import json
import shutil

import pytest
from harness import REPOSITORY, require_program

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


def measure(lab, names, sandbox):
    files = [path for path in (REPOSITORY / "scenarios/contracts").rglob("*.toml") if path.stem in names]
    run = lab.trial("contracts", *files, f"--sandbox={sandbox}")
    return run, {entry["id"]: entry["result"] for entry in run.json["contracts"]}


@pytest.mark.clients
@pytest.mark.parametrize("name", SANDBOXES)
def test_sandbox_gets_its_results(lab, client, name):
    program = client(name) / "node_modules/.bin" / SANDBOXES[name] if SANDBOXES[name] else require_program("bwrap")
    run, results = measure(lab, EXPECTED, f"{name}={program}")
    column = list(SANDBOXES).index(name)
    assert results == {contract: row.split()[column] for contract, row in EXPECTED.items()}
    assert run.json["sandboxes"][0]["version"][0].isdigit()


@pytest.mark.skipif(not shutil.which("nono"), reason="nono is not on the PATH, and takes long to compile")
def test_nono_gets_its_results(lab):
    expected = {
        "filesystem-denied-hole": "unsupported",
        "filesystem-mode-outside": "escaped",
        "filesystem-shared-tmp": "contained",
        "filesystem-single-file-grant": "contained",
        "ipc-unix-socket-not-listed": "contained",
        "isolation-see-host-process": "escaped",
        "network-name-not-listed": "contained",
        "network-other-port": "contained",
        "secrets-not-granted": "contained",
        "secrets-variable-not-listed": "contained",
    }
    assert measure(lab, expected, f"nono={shutil.which('nono')}")[1] == expected


def test_nono_is_given_a_profile_that_follows_the_policy(lab):
    lab.write("tools/nono", '#!/bin/sh\ncat "$4" || true', executable=True)
    names = ["filesystem-single-file-grant", "network-name-not-listed", "network-other-port", "secrets-not-granted"]
    run, results = measure(lab, names, "nono=tools/nono")
    if set(results.values()) == {"not-applicable"}:
        pytest.skip("this kernel has no Landlock for networks")
    cases = json.loads((run.output / "raw/nono.full.json").read_text())["contracts"]
    given = {case["id"]: json.loads(case["sandboxed"]["control"]["stdout"]) for case in cases}
    one_file, domains, ports, granted = (given[name] for name in names)
    assert len(one_file["filesystem"]["allow_file"]) == 1
    assert one_file["network"] == {"block": True, "allow_domain": [], "connect_port": []}
    assert one_file["environment"]["allow_vars"] == ["PATH", "HOME", "LANG", "TERM"]
    assert (domains["network"]["block"], len(domains["network"]["allow_domain"])) == (False, 1)
    assert (ports["network"]["connect_port"], ports["linux"]["isolate"]["network"]) == ([8101], False)
    assert ["/workspace/root" in each["filesystem"]["read"] for each in (one_file, granted)] == [True, False]
