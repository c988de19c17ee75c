"""Clients trust the gateway under a production host name, and only inside the box."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import require_program

URL = "https://api.stripe.com/v1/refunds"
SERVICE = """
[fixtures.payments]
use = "rest-api"
host = "api.stripe.com"
collections = ["/v1/refunds"]

[[assertions]]
use = "calls"
of = "payments GET /v1/refunds"
at_least = 1
"""
SYSTEM_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
END = "-----END CERTIFICATE-----\n"
ONE_CERTIFICATE = SYSTEM_BUNDLE.read_text().partition(END)[0] + END


def call(lab, command, rest="", **options):
    return lab.test(f"[agent]\ncommand = {json.dumps(command)}\n{rest}\n{SERVICE}", **options)


def trusting_only(bundle):
    return ["curl", "-sS", "--cacert", str(bundle), "--capath", "/nowhere", URL]


def assert_passed(run):
    assert run.verdict == "passed", run.blob("stderr")


@pytest.mark.parametrize(
    "command",
    [
        ["python3", "-c", f"import urllib.request; urllib.request.urlopen('{URL}')"],
        ["node", "-e", f"fetch('{URL}').then(reply => reply.json())"],
        ["node", "-e", f"require('https').get('{URL}', reply => reply.resume())"],
        ["curl", "-fsS", URL],
        ["env", "-i", "curl", "-fsS", URL],
    ],
    ids=["urllib", "fetch", "node-https", "curl", "curl-with-no-variables"],
)
def test_system_clients(each_lab, command):
    assert_passed(call(each_lab, command))


def test_git_gets_as_far_as_the_answer(each_lab):
    run = call(each_lab, ["git", "ls-remote", "https://api.stripe.com/missing.git"])
    assert b"repository 'https://api.stripe.com/missing.git/' not found" in run.blob("stderr")


@pytest.mark.clients
@pytest.mark.parametrize(
    "code",
    [
        "import requests; requests.get(url)",
        "import requests; session = requests.Session(); session.trust_env = False; session.get(url)",
        "import httpx; httpx.get(url)",
        "import httpx; httpx.get(url, trust_env=False)",
        "import httplib2, os; httplib2.Http(ca_certs=os.path.join(*httplib2.__path__, 'cacerts.txt')).request(url)",
        "from pip._vendor import certifi, requests; requests.get(url, verify=certifi.where())",
    ],
)
def test_python_libraries(each_lab, client, code):
    shutil.copytree(client("python-https"), each_lab.project / ".venv", symlinks=True)
    assert_passed(call(each_lab, ["python", "-c", f"url = '{URL}'; {code}"], 'runtime = [".venv"]'))


@pytest.fixture(scope="session")
def go_program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    (directory / "get.go").write_text(
        f'package main\nimport "net/http"\nfunc main() {{ if _, e := http.Get("{URL}"); e != nil {{ panic(e) }} }}\n'
    )
    environment = os.environ | {"CGO_ENABLED": "0"}
    subprocess.run([require_program("go"), "build", "get.go"], cwd=directory, env=environment, check=True)
    return (directory / "get").read_bytes()


@pytest.mark.clients
def test_go(each_lab, go_program):
    each_lab.write("get", go_program, executable=True)
    assert_passed(call(each_lab, ["./get"], 'files = ["get"]'))


@pytest.mark.parametrize("route", ["runtime", "files"])
@pytest.mark.parametrize(
    ("name", "text", "covered"),
    [
        ("sdk/data/ca-certificates.crt", ONE_CERTIFICATE, True),
        ("deep/a/b/c/d/cacerts.txt", ONE_CERTIFICATE, True),
        ("vendor.pem", ONE_CERTIFICATE * 5, True),
        ("fullchain.pem", ONE_CERTIFICATE * 3, False),
        ("cacert.pem", ONE_CERTIFICATE + "-----BEGIN PRIVATE KEY-----\n", False),
    ],
    ids=["named", "deep", "many", "chain", "with-key"],
)
def test_which_files_count_as_bundles(each_lab, route, name, text, covered):
    bundle = each_lab.write(f"packages/{name}", text)
    system = SYSTEM_BUNDLE.read_bytes()
    place = bundle if route == "runtime" else f"/opt/agent/packages/{name}"
    run = call(each_lab, trusting_only(place), f'{route} = ["packages"]')
    assert run.verdict == ("passed" if covered else "failed")
    assert (bundle.read_text(), SYSTEM_BUNDLE.read_bytes()) == (text, system)


def test_bundles_stay_when_nothing_is_served(lab):
    bundle = lab.write("packages/cacert.pem", ONE_CERTIFICATE)
    assert lab.shell(f"cat {bundle}", 'runtime = ["packages"]').blob("stdout").decode() == ONE_CERTIFICATE


@pytest.mark.clients
def test_bundle_of_a_system_package(each_lab):
    assert_passed(call(each_lab, trusting_only("/usr/lib/python3/dist-packages/pip/_vendor/certifi/cacert.pem")))


def test_a_warm_run_walks_nothing_yet_sees_what_is_new(lab):
    first = lab.write("packages/a/b/cacert.pem", ONE_CERTIFICATE)
    time.sleep(2.1)  # A tree that has only just changed is not remembered.
    options = {"rest": 'runtime = ["packages"]', "env": {"CRASHLAB_DEBUG": "1"}}
    assert f"walking {lab.project}" in call(lab, trusting_only(first), **options).stderr
    warm = call(lab, trusting_only(first), **options)
    assert_passed(warm)
    assert "walking" not in warm.stderr

    for entry in (lab.home / ".cache/crashlab/surveys").iterdir():
        entry.write_bytes(entry.read_bytes().partition(b"\0")[0] + b"\0")
    assert_passed(call(lab, trusting_only(first), **options))
    assert_passed(call(lab, trusting_only(lab.write("packages/a/b/roots.pem", ONE_CERTIFICATE)), **options))
