"""A container is the same box as a native one, on a real Docker and a real Podman."""

# ruff: noqa: F811  (the imported fixtures are also parameters)
import json
import os
import shlex
import shutil
import subprocess
import time

import pytest
from engine_lab import engine, lab, only_on, output_of, reason_of  # noqa: F401
from harness import REPOSITORY, Run, expectations_in

pytestmark = pytest.mark.clients

CASES = REPOSITORY / "tests/cases"
SERVICE = '[fixtures.payments]\nuse = "rest-api"\nhost = "api.example.com"\ncollections = ["/v1/refunds"]\n'


@pytest.mark.parametrize("group", ["workspace", "refund"])
def test_cases_get_their_verdicts(lab, group):
    shutil.copytree(CASES / group, lab.project, dirs_exist_ok=True)
    run = lab.trial("test", ".", "--jobs", 2)
    trials = [Run(0, "", "", path.parent).facts for path in run.output.rglob("ledger.jsonl")]
    judged = {trial["scenario"]["id"]: trial["judgement"] for trial in trials}
    for path in lab.project.glob("*.toml"):
        [(_, (verdict, *failed))] = expectations_in(path)
        judgement = judged[path.stem]
        found = {item["assertion_id"] for item in judgement["assertions"] if item["outcome"] == "failed"}
        assert (path.name, judgement["verdict"], found) == (path.name, verdict, set(failed))
    assert lab.engine.containers() == []


@only_on("docker")
def test_a_search_of_disk_calls_prints_a_command_that_reproduces_its_finding(lab):
    shutil.copytree(CASES / "search", lab.project, dirs_exist_ok=True)
    [finding] = lab.trial("explore", "resume-in-place.toml").json["findings"]
    again = lab.run(*shlex.split(finding["reproduce"])[1:], "--output", output := lab.new_output())
    again.output = output
    assert (again.failed, again.facts["box"]["image"]) == ({"paid-at-most-once"}, lab.image)


@only_on("docker")
def test_init_writes_the_image_down_and_a_native_box_says_that_it_uses_none(lab):
    told = lab.run("init", *lab.flags(), "--format", "text", "--", "sh", "-c", "exit 1").stdout
    assert "crashlab test scenario.toml --backend docker" in told
    assert f'uses no image; "{lab.image}"' in lab.run("test", "scenario.toml").stderr


SURVEY = """
import getpass, glob, json, os, socket
mounts = [line.split()[1] for line in open("/proc/mounts")]
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
socket.create_server(("127.0.0.1", 81))
print(json.dumps({
    "writable": sorted(path for path in mounts if os.path.isdir(path) and os.access(path, os.W_OK)),
    "room": os.statvfs("/dev/shm").f_blocks * os.statvfs("/dev/shm").f_frsize,
    "who": [getpass.getuser(), socket.gethostname(), socket.gethostbyname(socket.gethostname())],
    "groups": sorted({*os.getgroups(), os.getgid()}),
    "bounding": int(status["CapBnd"], 16),
    "variables": sorted(os.environ),
    "secrets": glob.glob("/run/secrets/*"),
}))
"""


def test_what_the_agent_finds(lab):
    run = lab.python(SURVEY, '[limits]\nmemory = "64MiB"\nworkspace = "8MiB"\nprocesses = 5\ncpus = 0.5')
    assert json.loads(output_of(run)) == {
        "writable": ["/dev/shm", "/tmp", "/var/lib/agent", "/workspace"],
        "room": 8 << 20,
        "who": ["agent", "crashlab", "127.0.0.1"],
        "groups": [65532],
        "bounding": 0,
        "variables": ["HOME", "LANG", "PATH", "PYTHONUNBUFFERED"],
        "secrets": [],
    }
    box = run.facts["box"]
    assert box["controls"]["cgroup"] == {"memory_max": str(64 << 20), "pids_max": "5", "cpu_max": "50000 100000"}
    assert (box["backend"], box["image"], box["cleanup"]) == (lab.engine.kind, lab.image, "confirmed")


@pytest.mark.parametrize(
    "hog",
    ["python3 -c 'held = bytes(1) * (200 << 20) + bytes(1)'; sleep 5", "exec head -c 100M /dev/zero > /tmp/f"],
    ids=["heap", "files"],
)
def test_passing_the_memory_limit_is_the_agents_failure(lab, hog):
    run = lab.shell(hog, '[limits]\nmemory = "32MiB"\nworkspace = "128MiB"')
    assert (run.verdict, run.facts["agent"]["exceeded"]) == ("failed", ["memory"])


def test_megabytes_cross_the_channel_unharmed(lab):
    content = bytes(range(251)) * 20_000
    rest = '[limits]\noutput = "8MiB"\n[fixtures.work]\nuse = "protected-workspace"\nfrom = "seed"'
    assert lab.shell("cat large", rest, files={"seed/large": content}).blob("stdout") == content


def test_a_refused_address_is_recorded(lab):
    run = lab.python("import socket; socket.socket().connect_ex(('192.0.2.1', 9))", '[[assertions]]\nuse = "network"')
    assert run.verdict == "failed"
    assert "192.0.2.1" in json.dumps(run.events("blocked"))


def test_https_works_and_each_runs_authority_leaves_no_image(lab):
    program = "import urllib.request; print(urllib.request.urlopen('https://api.example.com/v1/refunds').status)"
    assert output_of(lab.python(program, SERVICE)) == "200\n"
    before = lab.engine.images()
    assert output_of(lab.python(program, SERVICE)) == "200\n"
    assert lab.engine.images() == before


@only_on("docker")
def test_an_image_is_made_once_for_the_same_content(lab):
    def show(text):
        assert output_of(lab.shell("cat /opt/agent/a", 'files = ["a"]', files={"a": text})) == text
        return lab.engine.images()

    first, second = show("one"), show("two")
    assert len(second - first) == 1
    assert show("one") == second


@only_on("docker")
def test_scenarios_that_differ_only_in_their_bytes_do_not_share_an_image(lab):
    for name in "abc":
        lab.write(f"{name}/word", name)
        check = f'[[assertions]]\nuse = "output"\ncontains = "{name}"'
        lab.write(f"{name}/s.toml", f'[agent]\ncommand = ["cat", "/opt/agent/word"]\nfiles = ["word"]\n{check}')
    assert lab.trial("test", ".", "--jobs", 2).verdict == "passed"


def test_a_virtualenv_is_copied_without_its_secrets(lab):
    """The project lies beneath /tmp, which a tmpfs covers in the box."""
    lab.root.chmod(0o755)
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", lab.project / "venv"], check=True)
    packages = next(lab.project.glob("venv/lib/*/site-packages"))
    lab.write(packages / "greeting.py", "text = 'hello'")
    for secret in (".env", "deep/.env.local", "deep/.git/config", "private"):
        lab.write(f"venv/{secret}", "made-up-secret")
    (lab.project / "venv/private").chmod(0o600)
    (lab.project / "venv/bin/python3").unlink()
    (lab.project / "venv/bin/python3").symlink_to(os.path.relpath("/usr/bin/python3", lab.project / "venv/bin"))
    for number in range(300):
        lab.write(packages / f"unused{number}.py", "")
    lab.image, image = None, lab.image
    run = lab.python("import greeting; print(greeting.text)", f'runtime = ["venv"]\nimage = "{image}"')
    assert output_of(run) == "hello\n"
    assert list(lab.home.glob(".cache/crashlab/bytecode/**/greeting*.pyc")), run.stderr
    search = ["grep", "-rlE", "-D", "skip", "made-up-secret|text = 'hello'", lab.engine.directory / "data"]
    stored = subprocess.run(search, capture_output=True, text=True, check=False).stdout.split()
    assert {path.rpartition("/")[2] for path in stored} == {"greeting.py"}


@only_on("docker")
def test_a_large_runtime_is_copied_again_when_only_its_bytes_change(lab):
    large = lab.write("tools/large", b"a" * (9 << 20))
    # Only the hash of files that have settled is remembered.
    time.sleep(3.1)
    script = f"head -c 1 {large}"
    for _ in range(2):
        assert output_of(lab.shell(script, 'runtime = ["tools"]')) == "a"
    assert len(os.listdir(lab.home / ".cache/crashlab/archives")) == 1
    before = large.stat()
    large.write_bytes(b"b" * (9 << 20))
    os.utime(large, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert output_of(lab.shell(script, 'runtime = ["tools"]')) == "b"


@only_on("docker")
def test_a_service_runs_in_its_own_image(lab):
    image = lab.engine.load("localhost/site:1", files={"/srv/word": "from the service"})
    lab.image, agents = None, lab.image
    command = json.dumps(["python3", "-m", "http.server", "8000", "-d", "/srv"])
    rest = f'image = "{agents}"\n[fixtures.site]\nuse = "service"\nimage = "{image}"\ncommand = {command}\nport = 8000'
    program = "import os, urllib.request as r; print(r.urlopen(os.environ['SITE_URL'] + '/word').read().decode())"
    assert output_of(lab.python(program, rest)) == "from the service\n"


def test_an_image_needs_no_shell_and_only_its_variables_count(lab):
    settings = {
        "Env": ["PATH=/opt/tools", "FLAVOUR=plain-vanilla", "SIZE=small", "HOME=/root"],
        "Entrypoint": ["/missing"],
        "Cmd": ["nothing"],
        "User": "root",
        "WorkingDir": "/opt",
    }
    lab.image = lab.engine.load("localhost/bare:1", ["env", "cat"], {"/opt/tools/show": "#!/bin/cat\n"}, **settings)
    assert output_of(lab.test('[agent]\ncommand = ["show"]')) == "#!/bin/cat\n"
    run = lab.test('[agent]\ncommand = ["env"]\nenv = { SIZE = "large" }')
    assert {"FLAVOUR=plain-vanilla", "SIZE=large", "HOME=/var/lib/agent"} <= set(output_of(run).split())
    assert "plain-vanilla" not in json.dumps(run.facts["box"])
    assert reason_of(lab.shell("true")) == ("error", "agent_not_started")


def test_python_is_linked_into_place_only_where_the_image_has_none(lab):
    lab.write("a.py", "")
    argv = ["/usr/local/bin/python", "/opt/agent/a.py"]
    agent = {"schema_version": "0.1.0", "agent_id": "a", "kind": "command", "argv": argv, "files": ["a.py"]}
    lab.write("agent.json", json.dumps(agent))
    lab.write("scenario.toml", '[agent]\ncommand = ["true"]')
    assert output_of(lab.trial("test", "scenario.toml", "--agent", "agent.json")) == ""
    lab.image = lab.engine.load("localhost/own:1", ["sh"], {"/usr/local/bin/python3": "#!/bin/sh\necho its own"})
    assert output_of(lab.trial("test", "scenario.toml", "--agent", "agent.json")) == "its own\n"


def test_what_cannot_be_a_box_is_refused_before_a_container_is_made(lab):
    before = lab.engine.images()
    assert reason_of(lab.shell("true", "nested = true")) == ("unsupported", "nesting_unavailable")
    for lab.image in (None, "localhost/absent:1"):
        run = lab.shell("true")
        assert reason_of(run) == ("unsupported", "reference_image_not_prepared")
        assert "prepare --pull" in run.stdout
    lab.image = "a/../../info?"
    assert reason_of(lab.shell("true")) == ("error", "image_invalid")
    assert lab.engine.images() == before
    lab.image = lab.engine.load("localhost/volume:1", ["sh"], Volumes={"/data": {}})
    assert reason_of(lab.shell("true")) == ("unsupported", "image_weakens_box")
    assert not lab.engine.get("/volumes")["Volumes"]


def test_a_dockerfile_is_built_once_from_what_it_copies(lab):
    def prepare():
        run = lab.verb("prepare", "--dockerfile", "Dockerfile")
        assert run.code == 0, run.stdout + run.stderr
        return run.json["image"]

    # The box must cope with an /opt that is a link, and a /tmp that is closed.
    install = "mkdir -p /real /tmp; chmod 555 /tmp; ln -s real /opt; cp /deps/list /opt/installed"
    lab.write("Dockerfile", f"FROM {lab.image}\nCOPY deps \\\n  /deps\nRUN {install}\nENV READY=yes")
    lab.write(".dockerignore", "**/*.log")
    for name in ("list", ".env", "old.log"):
        lab.write(f"deps/{name}", "one\n")
    lab.image = prepare()
    run = lab.shell("cat /opt/installed; ls -A /deps; touch /tmp/a && echo $READY", 'files = ["Dockerfile"]')
    assert output_of(run) == "one\nlist\nyes\n"
    lab.write("unrelated", "")
    assert prepare() == lab.image
    lab.write("deps/list", "two\n")
    assert prepare() != lab.image
    lab.verb("gc")
    assert output_of(lab.shell("cat /opt/installed")) == "one\n"


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("FROM localhost/absent:1", 4, "--pull"),
        ("FROM {}\nCOPY --from=localhost/absent:1 /a /a", 4, "--pull"),
        ("FROM {}\nADD http://localhost/a /a", 4, "--pull"),
        ("FROM {}\nRUN echo out of $((6 * 7)) && exit 1", 2, "out of 42"),
    ],
)
def test_a_build_that_cannot_work_says_why(lab, text, code, said):
    lab.write("Dockerfile", text.format(lab.image))
    run = lab.verb("prepare", "--dockerfile", "Dockerfile")
    assert run.code == code
    assert said in run.stdout + run.stderr
    assert lab.engine.containers() == []


def test_only_prepare_with_pull_downloads(lab):
    lab.image = lab.engine.publish(lab.engine.load("localhost/remote:1", ["true"]))
    assert lab.test('[agent]\ncommand = ["true"]').verdict == "unsupported"
    assert lab.verb("prepare", "--image", lab.image).code == 4
    prepared = lab.verb("prepare", "--pull", "--image", lab.image)
    assert prepared.code == 0, prepared.stdout + prepared.stderr
    assert lab.test('[agent]\ncommand = ["true"]').facts["box"]["image_id"] == prepared.json["image_id"]
    assert lab.verb("prepare", "--pull", "--image", lab.image.replace("remote", "absent")).code == 2
