"""Ordinary Python and Node projects start, and bring nothing else of the host's with them."""

import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from harness import as_user

VERSION = "python" + sysconfig.get_python_version()
SITE = f".venv/lib/{VERSION}/site-packages"
VENV = 'runtime = ["../../.venv"]'
MODULES = 'runtime = ["../../node_modules"]'
SCENARIO = "tests/crashlab/agent.toml"
SECRET = "made-up-secret"


def sh(*command, cwd=None, **variables):
    subprocess.run(command, cwd=cwd, env=os.environ | variables, check=True, stdout=subprocess.DEVNULL)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def plant(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_scenario(lab, command, rest):
    command = ["sh", "-c", command] if isinstance(command, str) else command
    lab.write(SCENARIO, f"[agent]\ncommand = {json.dumps(command)}\n{rest}\n")


def start(lab, command, rest=VENV, *flags, **options):
    """`command` is a list of words, or a shell script."""
    write_scenario(lab, command, rest)
    return lab.trial("test", SCENARIO, *flags, **options)


def printed(run):
    assert run.verdict == "passed", run.stdout + run.blob("stderr").decode()
    return run.blob("stdout").decode().strip()


def notes(run):
    return "\n".join(run.facts["trial"]["notes"])


def search(lab):
    """A script that prints each file with the secret, of all that the box has from this test."""
    return f"grep -rls '[{SECRET[0]}]{SECRET[1:]}' {lab.root} /opt; true"


@pytest.fixture
def team(each_lab):
    """A repository with secrets, and a home that holds a key."""
    sh("git", "init", "-q", each_lab.project)
    each_lab.write(".gitignore", ".venv\nnode_modules\nprivate*\n")
    for name in (".env", "private/token", ".git/token"):
        each_lab.write(name, SECRET)
    plant(each_lab.home / ".ssh/id")
    each_lab.home.chmod(0o700)
    return each_lab


def make_venv(lab, *options, python=sys.executable):
    sh(python, "-m", "venv", "--without-pip", *options, lab.project / ".venv")


def write_package(lab, directory):
    lab.write(f"{directory}/myagent/__init__.py", "def main():\n    print('started')\n")
    lab.write(f"{directory}/myagent/__main__.py", "from myagent import main\nmain()\n")
    for name in (".env.local", "private.json"):
        lab.write(f"{directory}/myagent/{name}", SECRET)


@pytest.fixture(scope="session")
def python_installation():
    """The system's Python, laid out as one that was installed elsewhere."""
    with tempfile.TemporaryDirectory(prefix="crashlab-python-") as directory:
        prefix = Path(directory)
        unneeded = shutil.ignore_patterns("test", "config-*", "*-packages", "sitecustomize.py")
        shutil.copytree(sysconfig.get_path("stdlib"), prefix / "lib" / VERSION, ignore=unneeded)
        (prefix / "bin").mkdir()
        shutil.copy(sys.executable, prefix / "bin" / VERSION)
        link(prefix / "bin/python", VERSION)
        zlib = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libz.so.1")
        shutil.copy(zlib, prefix / "lib/libz.so.1.0")
        link(prefix / "lib/libz.so.1", "libz.so.1.0")
        (prefix / "lib/libprivate.so").write_bytes(zlib.read_bytes() + SECRET.encode())
        yield prefix


@pytest.fixture
def local(team, python_installation):
    """A Python whose prefix is ~/.local, among other things."""
    prefix = team.home / ".local"
    shutil.copytree(python_installation, prefix, symlinks=True)
    prefix.chmod(0o755)
    for name in ("share/keyrings/login", "bin/deploy", "lib/tokens", f"lib/{VERSION}/.env"):
        plant(prefix / name)
    return prefix


@pytest.mark.parametrize("directory", ["src", "."])
def test_editable_sources_are_filtered_copies(team, directory):
    make_venv(team)
    write_package(team, directory)
    team.write(f"{SITE}/myagent.pth", f"# comment\n{team.project / directory}\n/no/such/directory\n")
    run = start(team, f"python -m myagent; {search(team)}")
    assert printed(run) == "started"
    assert "myagent/.env.local" in notes(run)


def test_a_program_named_by_relative_path(team):
    make_venv(team)
    run = start(team, ["../../.venv/bin/python", "-c", "import sys; print(sys.prefix, sys.argv[1])", "../x"])
    assert printed(run) == f"{team.project}/.venv ../x"


@pytest.mark.clients
@pytest.mark.parametrize(("directory", "style"), [("src", ".pth"), (".", "_finder.py")])
def test_uv_project(team, local, client, directory, style):
    write_package(team, directory)
    team.write(f"{directory}/lone.py", "")
    team.write(
        "pyproject.toml",
        '[project]\nname = "myagent"\nversion = "1"\nscripts = { myagent = "myagent:main" }\n'
        '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
        + ('[tool.setuptools]\npackages = ["myagent"]\npy-modules = ["lone"]\n' if directory == "." else ""),
    )
    uv = [client("uv") / "bin/uv", "--quiet", "--no-cache", "--offline"]
    sh(*uv, "venv", "--python", local / "bin/python", cwd=team.project)
    builder = str(client("uv") / "lib" / VERSION / "site-packages")
    sh(*uv, "pip", "install", "-p", ".venv", "--no-build-isolation", "-e", ".", cwd=team.project, PYTHONPATH=builder)
    assert list((team.project / SITE).glob(f"__editable__*{style}"))
    assert printed(start(team, ["python", "-m", "myagent"])) == "started"
    assert printed(start(team, f"myagent && python -m lone && {search(team)}")) == "started"


@pytest.mark.parametrize("options", [[], ["--copies"]], ids=["links", "copies"])
def test_an_interpreter_in_a_private_home_shows_only_its_own_parts(team, local, options):
    link(team.home / "pythons/current", "../.ssh/../.local")
    make_venv(team, *options, python=team.home / "pythons/current/bin/python")
    if not options:
        link(team.home / "bin/python3", "../pythons/current/bin/python")
        link(team.project / ".venv/bin/python", team.home / "bin/python3")
    code = "import os, ssl; print(os.path.realpath(ssl.__file__))"
    run = start(team, f"python -c '{code}' && test -s {local}/lib/libz.so.1 && {{ {search(team)}; }}")
    assert printed(run) == f"{local}/lib/{VERSION}/ssl.py"


def test_a_conda_prefix(team, python_installation):
    shutil.copytree(python_installation, team.project / ".venv", symlinks=True)
    (team.project / ".venv").chmod(0o755)
    team.write(".venv/conda-meta/history", "")
    write_package(team, "src")
    team.write(f"{SITE}/myagent.pth", f"{team.project}/src\n")
    # Debian's build reads site-packages only in a virtualenv.
    code = f"import site, sys; site.addsitedir(sys.prefix + '/lib/{VERSION}/site-packages'); import myagent.__main__"
    assert printed(start(team, ["python", "-c", code])) == "started"


@pytest.mark.parametrize("forgery", ["link", "home", "not-a-binary", "linked-library"])
def test_a_forged_interpreter_is_refused(team, forgery):
    make_venv(team, "--copies")
    program = team.home / ".ssh/id"
    if forgery != "link":
        program = plant(team.home / "bin" / VERSION)
        for name in ("os.py", "encodings/__init__.py"):
            plant(team.home / ".ssh" / name)
    if forgery in ("home", "linked-library"):
        shutil.copy(sys.executable, program)
    if forgery == "linked-library":
        link(team.home / "lib" / VERSION, "../.ssh")
    if forgery == "not-a-binary":
        shutil.copytree(team.home / ".ssh", team.home / "lib" / VERSION)
    if forgery == "home":
        team.write(".venv/pyvenv.cfg", f"home = {program.parent}\n")
    else:
        link(team.project / ".venv/bin/python", program)
    assert "is not part of a CPython installation" in start(team, ["true"]).refusal


def test_a_linked_library_brings_nothing_from_elsewhere(team, local):
    make_venv(team, python=local / "bin/python")
    link(local / "lib/libz.so.1", shutil.copy(local / "lib/libprivate.so", team.home / ".ssh"))
    assert printed(start(team, search(team))) == ""


def test_a_missing_interpreter_is_named(team):
    make_venv(team)
    link(team.project / ".venv/bin/python", team.home / "uninstalled")
    assert "is gone; make the environment again" in start(team, ["true"]).refusal


@pytest.mark.parametrize("route", ["path", "finder", "link"])
def test_editable_sources_from_outside_need_a_grant(team, route):
    make_venv(team)
    outside = plant(team.home / "library/module.py", "granted").parent
    link(team.project / "shortcut", outside)
    if route == "finder":
        team.write(f"{SITE}/__editable___x_finder.py", f"MAPPING: dict[str, str] = {{'x': '{outside}'}}\n")
    else:
        team.write(f"{SITE}/x.pth", str(outside if route == "path" else team.project / "shortcut"))
    script = f"cat {outside}/module.py; {search(team)}"
    assert f"--allow-read {outside}" in start(team, script).refusal
    assert printed(start(team, script, VENV, "--allow-read", outside)) == "granted"


@pytest.mark.parametrize("target", [".env", ".git", "private", "private/token"])
def test_a_forged_path_file_brings_no_secret_of_the_project(team, target):
    make_venv(team)
    team.write(f"{SITE}/x.pth", str(team.project / target))
    run = start(team, search(team))
    assert printed(run) == ""
    assert target in notes(run)


def test_planning_runs_no_code_of_the_project(team):
    make_venv(team, "--copies")
    marker = team.project / "ran"
    team.write(".venv/bin/python", f"#!/bin/sh\ntouch {marker}\n", executable=True)
    write_sdk(team)
    assert printed(start(team, ["true"])) == ""
    assert not marker.exists()


def test_env_files_and_repositories_in_a_runtime_are_empty(team):
    make_venv(team)
    for name in (".venv/.env", f"{SITE}/sdk/deep/.env.production", ".venv/.envs/live", ".venv/src/x/.git/config"):
        team.write(name, SECRET)
    team.write(".venv/control", SECRET)
    run = start(team, search(team))
    assert printed(run) == f"{team.project}/.venv/control"
    assert ".env.production" in notes(run)
    assert (team.project / ".venv/.env").read_text() == SECRET


@pytest.mark.parametrize("order", ['"../..", "../../.venv"', '"../../.venv", "../.."', '".", "../../.venv"'])
def test_the_project_as_its_own_runtime(team, order):
    make_venv(team)
    team.write("tests/crashlab/.env", SECRET)
    for directory in (".", "tests/crashlab"):
        team.write(f"{directory}/bin/tool", "#!/bin/sh\necho tool\n", executable=True)
    run = start(team, f"tool; python -c 'print(1)'; {search(team)}", f"runtime = [{order}]")
    assert printed(run) == "tool\n1"
    assert ".env" in notes(run)


def test_sockets_and_fifos_in_a_runtime_lead_nowhere(team):
    directory = team.write("tools/a/b/readme", "").parent
    os.mkfifo(directory / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(directory / "socket"))
        listener.listen()
        (directory / "socket").chmod(0o777)
        code = f"import socket; print(socket.socket(socket.AF_UNIX).connect_ex('{directory}/socket') != 0)"
        run = start(team, f'test ! -p {directory}/fifo && python3 -c "{code}"', 'runtime = ["../../tools"]')
    assert printed(run) == "True"


def test_a_closed_directory_does_not_stop_the_box(team):
    team.write("tools/closed/.env", SECRET).parent.chmod(0o700)
    assert printed(start(team, search(team), 'runtime = ["../../tools"]')) == ""


def test_a_runtime_that_only_its_owner_can_read(team):
    team.write("tools/readme", "read").parent.chmod(0o700)
    run = start(team, f"cat {team.project}/tools/readme", 'runtime = ["../../tools"]')
    if team.uid is None and os.geteuid() == 0:
        assert "chmod -R a+rX" in run.refusal
    else:
        assert printed(run) == "read"


def write_sdk(lab, value=1):
    for number in range(40):
        lab.write(f"{SITE}/sdk/part{number}.py", f"VALUE = {value}\n")
    lab.write(f"{SITE}/sdk/broken.py", "not Python")


# Prints the module's value, and how many modules had to be compiled.
IMPORT_SDK = [
    "python",
    "-I",
    "-c",
    "import sys; compiled = []; "
    "sys.addaudithook(lambda event, details: event == 'compile' and compiled.append(details[1]));"
    "import json, sdk.part7; print(sdk.part7.VALUE, sum(name.endswith('.py') for name in compiled))",
]


@pytest.fixture
def uncompiled(team):
    make_venv(team)
    write_sdk(team)
    return team


def cache_entries(lab):
    return sorted((lab.home / ".cache/crashlab/bytecode").glob("*"))


def test_bytecode_is_compiled_once_and_never_stale(uncompiled):
    cold, warm = start(uncompiled, IMPORT_SDK, umask=0o077), start(uncompiled, IMPORT_SDK)
    assert (printed(cold), printed(warm)) == ("1 0", "1 0")
    assert "Compiling bytecode" in cold.stderr
    assert "Compiling" not in warm.stderr
    assert not list(uncompiled.project.rglob("*.pyc"))

    module = uncompiled.project / SITE / "sdk/part7.py"
    before = module.stat()
    write_sdk(uncompiled, 2)
    os.utime(module, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert printed(start(uncompiled, IMPORT_SDK)) == "2 1"
    uncompiled.write(f"{SITE}/sdk-2.dist-info/METADATA", "")
    assert printed(start(uncompiled, IMPORT_SDK)) == "2 0"


def test_bytecode_for_a_standard_library_that_has_none(team, local):
    make_venv(team, python=local / "bin/python")
    write_sdk(team)
    for directory in list(local.rglob("__pycache__")):
        shutil.rmtree(directory)
    assert printed(start(team, IMPORT_SDK)) == "1 0"


def test_an_environment_with_bytecode_is_left_alone(uncompiled):
    sh(sys.executable, "-m", "compileall", "-x", "broken", uncompiled.project / SITE)
    assert printed(start(uncompiled, IMPORT_SDK)) == "1 0"
    assert cache_entries(uncompiled) == []


def test_an_agent_cannot_write_to_the_cache(uncompiled):
    script = "for file in $(find /var/cache -name '*.pyc'); do echo >> $file || echo denied; done | uniq"
    assert printed(start(uncompiled, script)) == "denied"


def test_an_unwritable_cache_costs_only_time(uncompiled):
    run = start(uncompiled, IMPORT_SDK, env={"XDG_CACHE_HOME": str(plant(uncompiled.home / "file"))})
    assert printed(run) == "1 1"
    assert "set XDG_CACHE_HOME" in run.stderr


@pytest.mark.parametrize("path", ["/../../../../escaped.pyc", "/{home}/escaped.pyc"])
def test_a_forged_compiler_cannot_write_outside_its_entry(team, path):
    make_venv(team, "--copies")
    write_sdk(team)
    team.write(".venv/bin/python", f"#!/bin/sh\nprintf '1 {path.format(home=team.home)}\\nx'\n", executable=True)
    run = start(team, ["true"])
    assert run.verdict == "passed"
    assert "the interpreter printed" in run.stderr
    assert not list(team.root.rglob("escaped.pyc"))
    assert cache_entries(team) == []


def test_concurrent_runs_share_one_entry(uncompiled):
    write_scenario(uncompiled, IMPORT_SDK, VENV)
    outputs = [uncompiled.new_output() for _ in range(3)]
    first = uncompiled.start("test", SCENARIO, "--output", outputs[0])
    options = {"cwd": uncompiled.project, "env": {"HOME": uncompiled.home}, **as_user(uncompiled.uid)}
    others = [subprocess.Popen([*first.args[:-1], output], **options) for output in outputs[1:]]
    assert b"warning" not in first.communicate()[1]
    assert [process.wait() for process in (first, *others)] == [0, 0, 0]
    assert [(output / "stdout.bin").read_text() for output in outputs] == ["1 0\n"] * 3
    assert len(cache_entries(uncompiled)) == 1


def test_old_entries_and_the_drafts_of_killed_runs_are_pruned(uncompiled):
    for hours, name in enumerate(["draft-killed", *(f"old-{number:02}" for number in range(12))], start=2):
        entry = plant(uncompiled.home / ".cache/crashlab/bytecode" / name / "x.pyc").parent
        os.utime(entry, (entry.stat().st_mtime - hours * 3600,) * 2)
    assert printed(start(uncompiled, IMPORT_SDK)) == "1 0"
    names = [entry.name for entry in cache_entries(uncompiled)]
    assert len(names) == 8
    assert [name for name in names if "-" in name] == [f"old-{number:02}" for number in range(7)]


def write_node_package(lab, directory, code, **manifest):
    lab.write(f"{directory}/package.json", json.dumps({"name": Path(directory).name, "version": "1.0.0", **manifest}))
    lab.write(f"{directory}/index.js", code, executable=True)


@pytest.mark.parametrize("files", ['"../../src", "../../package.json"', '"../../src"'], ids=["listed", "unlisted"])
@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("module", "import word from 'sdk'; console.log(word, typeof require)"),
        ("commonjs", "console.log(require('sdk'), typeof undeclared)"),
    ],
)
def test_node_finds_its_packages(team, files, kind, code):
    team.write("package.json", json.dumps({"type": kind}))
    team.write("src/main.js", code)
    write_node_package(team, "node_modules/sdk", "module.exports = 'found'")
    script = "node /opt/agent/src/main.js && cat /opt/agent/package.json"
    assert printed(start(team, script, f"files = [{files}]\n{MODULES}")) == f'found undefined\n{{"type": "{kind}"}}'


def write_workspace(lab, version):
    lab.write("package.json", json.dumps({"workspaces": ["packages/*"], "dependencies": {"tools": version}}))
    lab.write("pnpm-workspace.yaml", "packages: ['packages/*']\n")
    lab.write("src/main.mjs", "import 'tools'")
    code = "#!/usr/bin/env node\nconsole.log(require('words'))"
    write_node_package(lab, "packages/tools", code, bin="index.js", dependencies={"words": "file:../../words.tgz"})
    write_node_package(lab, "vendor/words", "module.exports = 'linked'")
    sh("tar", "czf", lab.project / "words.tgz", "words", cwd=lab.project / "vendor")
    for name in (".env", "private.json"):
        lab.write(f"packages/tools/{name}", SECRET)


def assert_workspace_runs(lab):
    run = start(lab, f"node /opt/agent/src/main.mjs && tools && {search(lab)}", f'files = ["../../src"]\n{MODULES}')
    assert printed(run) == "linked\nlinked"
    assert ".env" in notes(run)


def test_linked_packages_bring_their_own_dependencies(team):
    write_workspace(team, "*")
    link(team.project / "node_modules/tools", "../packages/tools")
    link(team.project / "node_modules/.bin/tools", "../tools/index.js")
    link(team.project / "packages/tools/node_modules/words", "../../../vendor/words")
    link(team.project / "vendor/words/node_modules/cycle", "../../../packages/tools")
    team.write("packages/tools/node_modules/.env", SECRET)
    assert_workspace_runs(team)


@pytest.mark.clients
@pytest.mark.parametrize("manager", ["npm", "pnpm"])
def test_workspaces(team, client, manager):
    write_workspace(team, "*" if manager == "npm" else "workspace:*")
    program = "npm" if manager == "npm" else client("pnpm") / "node_modules/.bin/pnpm"
    sh(program, "install", "--offline", "--silent", cwd=team.project, HOME=str(team.home))
    assert_workspace_runs(team)
    if manager == "pnpm":
        team.write("src/own.js", "console.log(require('words'))")
        rest = 'files = ["../../src"]\nruntime = ["../../packages/tools/node_modules"]'
        assert printed(start(team, ["node", "../../src/own.js"], rest)) == "linked"


def test_a_package_linked_from_outside_needs_a_grant(team):
    link(team.project / "node_modules/keys", team.home / ".ssh")
    assert f"--allow-read {team.home}/.ssh" in start(team, ["true"], MODULES).refusal


def test_a_node_in_the_home_directory_needs_a_grant(team):
    prefix = team.home / ".nvm/versions/node/v22"
    plant(prefix / "bin/node", "#!/bin/sh\necho v22\n").chmod(0o755)
    rest = 'runtime = ["~/.nvm/versions/node/v22"]'
    assert f"--allow-read {prefix}" in start(team, ["node"], rest).refusal
    assert printed(start(team, ["node"], rest, "--allow-read", prefix)) == "v22"


def test_a_system_directory_needs_no_grant(team):
    assert printed(start(team, "echo $PATH", 'runtime = ["/usr/sbin"]')).startswith("/usr/sbin:")
    assert "--allow-read /etc" in start(team, ["true"], 'runtime = ["/etc"]').refusal
