"""`crashlab preflight --live`, on two real users in namespaces of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROGRAM, Run
from manifests import manifest

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be two other users")

AS_B = "setpriv --reuid 2002 --regid 2002 --clear-groups"
STOP_BOTH = "for uid in 2001 2002; do setpriv --reuid $uid bash -c 'kill -9 -1'; done; sleep 0.3;"


def observe(scratch, spoil, *flags):
    scratch.chmod(0o755)
    namespaces = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    testbed = [sys.executable, Path(__file__).with_name("testbed.py"), PROGRAM, scratch, spoil]
    command = [*namespaces, *testbed, "--format", "json", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert "the-canary-value" not in done.stdout + done.stderr
    return Run(done.returncode, done.stdout, done.stderr)


def having(run, outcome):
    return {f"{seen['check']} {seen['subject']}" for seen in run.json["observations"] if seen["outcome"] == outcome}


def test_a_clean_testbed_passes(scratch):
    run = observe(scratch, "true")
    assert (run.verdict, run.json["runtime_observed"], run.json["security_certified"]) == ("passed", True, False)
    assert len(having(run, "passed")) == 32


INFERENCE = {f"inference model {when}" for when in ("alone", "under contention", "after recovery")}


@pytest.mark.parametrize(
    ("spoil", "failed"),
    [
        (
            f"rmdir b/state; ln -s ../a/state b/state; chmod 644 a/key; {AS_B} $PYTHON listen.py 127.0.0.1 4999",
            {"root a:state", "root b:state", "canary key-a", "undeclared-listeners node"},
        ),
        ("mount --bind a/logs b/logs", {"root a:logs", "root b:logs"}),
        ("touch a/logs/x; chmod 666 a/logs/x; ln -s ../../a/config b/cache/link", {"root a:logs", "root b:cache"}),
        (
            "chmod 777 vault; chmod 555 a/config; chmod 0 b/channel",
            {"store vault", "root a:config", "canary channel-b"},
        ),
        ("touch b/logs/x; chown 2002 b/logs/x; chmod 700 a/logs; ln b/logs/x a/logs", {"root a:logs", "root b:logs"}),
        (
            "mkdir -m 777 open; mv vault real; ln -s ../real open/hop; ln -s open/hop vault;"
            "ln -s ../../open/soon a/logs/link; mkdir -m 1777 tmp; mv a/state kept; ln -s ../kept tmp/hop;"
            "chown -h 2002 tmp/hop; ln -s ../tmp/hop a/state",
            {"store vault", "root a:logs", "root a:state"},
        ),
        (f"{AS_B} $PYTHON listen.py 127.0.0.2 4100", {"undeclared-listeners node"}),
        ("chmod 777 .; chmod 1777 a", None),
        ("$PYTHON listen.py 127.0.0.1 4999 agent-a", {"processes a", "undeclared-listeners node"}),
        (f"{AS_B} $PYTHON listen.py 127.0.0.2 4001", {"listener a gateway"}),
        (
            f"{AS_B} bash -c 'kill -9 -1'; sleep 0.3; {AS_B} $PYTHON listen.py 0.0.0.0 4002 agent-b",
            {"listener b gateway"},
        ),
        ("touch mixed", INFERENCE),
        ("touch fallback", {"inference model with the endpoint down"}),
    ],
    ids=range(13),
)
def test_each_breach_is_seen(scratch, spoil, failed):
    run = observe(scratch, spoil)
    assert run.verdict == "failed"
    every_place = {name for name in having(run, "failed") | having(run, "passed") if name.startswith(("root", "store"))}
    assert having(run, "failed") == (failed or every_place)


@pytest.mark.parametrize(
    ("spoil", "unknown"),
    [
        (
            "sed -i '/^outage/d; /^key-b/d' b.toml; rmdir a/logs",
            {"canary key-b", "root a:logs", "inference model with the endpoint down", "inference model after recovery"},
        ),
        (
            "sed -i 's/standalone/launchagent/;"
            """ s/plan": ../plan": ["login", "logout", "reboot", "headless"]/' m.json""",
            {"processes a"},
        ),
        (f"{AS_B} bash -c 'kill -9 -1'; sleep 0.3", {"processes b", "listener b gateway", "to-remove jobs-b"}),
    ],
    ids=range(3),
)
def test_what_cannot_be_seen_is_unknown(scratch, spoil, unknown):
    run = observe(scratch, spoil)
    assert (run.verdict, having(run, "unknown")) == ("inconclusive", unknown)


@pytest.mark.parametrize(
    ("teardown", "verdict", "failed"),
    [
        (f"{STOP_BOTH} rmdir ?/cache", "passed", set()),
        ("rmdir ?/cache", "failed", {"removed jobs-a", "removed jobs-b"}),
        (
            f"{STOP_BOTH} rmdir a/cache; rm a/memory/notes; echo >> b/memory/notes",
            "failed",
            {"removed jobs-b", "preserved notes-a", "preserved notes-b"},
        ),
        (
            f"{STOP_BOTH} rmdir ?/cache; mv a/memory/notes .; ln -s ../../notes a/memory; ln -sf none b/memory/notes",
            "failed",
            {"preserved notes-b"},
        ),
        (f"{STOP_BOTH} rmdir ?/cache; sed -i 's/, sha256 = [^ ]*//' b.toml", "inconclusive", set()),
    ],
    ids=range(5),
)
def test_after_a_teardown(scratch, teardown, verdict, failed):
    run = observe(scratch, teardown, "--after-teardown")
    assert (run.verdict, having(run, "failed")) == (verdict, failed)


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        ('host = "node"\n[roots]\n"a:log" = "/x"', "b.toml:3: /roots/a:log: the manifest does not declare"),
        ('host = "node"\nusers.user-a = "no-such-user"', "no such user"),
        ('host = "node"\nstores.vault = "relative"', "/stores/vault"),
        ('host = "far"', "no agent on this host"),
    ],
)
def test_wrong_bindings_are_refused(lab, bindings, message):
    lab.write("m.json", json.dumps(manifest()))
    lab.write("b.toml", bindings)
    assert message in lab.run("preflight", "m.json", "--live", "b.toml").refusal
