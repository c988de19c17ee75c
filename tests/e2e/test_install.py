"""The installed tree, the packages and the GitHub Action's steps."""

import hashlib
import json
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PROGRAM, REPOSITORY, Lab, require_program

BUILD = PROGRAM.parents[1]
ON_EVERY_SYSTEM = {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++", "libssl", "libcrypto"}
FIND_PACKAGE = """
cmake_minimum_required(VERSION 3.25)
project(Mine VERSION 1.0 LANGUAGES CXX)
find_package(Crashlab 0.1 REQUIRED)
crashlab_add_plugin(exit exit.cpp)
"""


def output_of(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix():
    """Installed in one place, and moved to another."""
    with tempfile.TemporaryDirectory(prefix="crashlab-install-") as directory:
        output_of("cmake", "--install", BUILD, "--prefix", f"{directory}/first")
        yield Path(directory, "first").rename(Path(directory, "moved"))


def test_it_runs_through_a_link_with_the_checkout_gone(prefix, scratch):
    (scratch / "crashlab").symlink_to(prefix / "bin/crashlab")
    # Another toolchain's C++ library may lie in build/, so only the sources and this build are hidden.
    hidden = [BUILD, *(REPOSITORY / name for name in ("core", "plugins", "scenarios", "sdk", "packaging"))]
    script = 'for place; do mount -t tmpfs none "$place" || exit; done; exec ./crashlab explore builtin:refund'
    unshare = ["unshare", "--mount"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
        script = script.replace("exec ", f"exec unshare --map-user={os.geteuid()} --map-group={os.getegid()} ")
    done = subprocess.run([*unshare, "sh", "-c", script, "sh", *hidden], cwd=scratch, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    assert json.loads(done.stdout)["findings"][0]["assertion_id"] == "paid-at-most-once"


def test_it_has_all_that_was_built_and_what_is_generated(prefix, lab):
    built = [file.relative_to(BUILD) for top in ("bin", "lib/crashlab", "share") for file in (BUILD / top).rglob("*")]
    assert [file for file in built if not (prefix / file).exists()] == []
    assert (prefix / "share/man/man1/crashlab.1").read_text() == lab.run("__manual").stdout
    assert (prefix / "share/crashlab/scenario.schema.json").read_text() == lab.run("schema").stdout


def test_it_takes_only_common_libraries_from_the_system(prefix):
    for file in [prefix / "bin/crashlab", *(prefix / "lib/crashlab/plugins").iterdir()]:
        found = re.findall(r"(lib\S+?)\.so\S* => (.+)", output_of("ldd", file))
        assert {name for name, path in found if not path.startswith(str(prefix))} <= ON_EVERY_SYSTEM, file
        # An empty or relative entry would load libraries from the working directory.
        for paths in re.findall(r"Library r(?:un)?path: \[(.*)\]", output_of("readelf", "--dynamic", file)):
            assert all(path.startswith(("$ORIGIN/", "/")) for path in paths.split(":")), file


@pytest.mark.parametrize("tool", ["cmake", "pkg-config"])
def test_a_plugin_builds_against_it(prefix, scratch, tool):
    lab = Lab(scratch, prefix / "bin/crashlab")
    source = (REPOSITORY / "plugins/assertions/exit/exit.cpp").read_text()
    lab.write("exit.cpp", source.replace("The agent exits", "Outside the tree, the agent exits"))
    if tool == "cmake":
        lab.write("CMakeLists.txt", FIND_PACKAGE)
        output_of("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", ".", cwd=lab.project)
        output_of("ninja", cwd=lab.project)
    else:
        command = re.search(r"^c\+\+ .*?mine\.so", (REPOSITORY / "docs/install.md").read_text(), re.M | re.S)[0]
        env = {**os.environ, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
        output_of("sh", "-c", command.replace("mine", "exit"), cwd=lab.project, env=env)
    assert "boost" not in output_of("nm", "--dynamic", lab.project / "exit.so")
    bundled = prefix / "lib/crashlab/plugins/exit.so"
    original = bundled.read_bytes()
    try:
        bundled.write_bytes((lab.project / "exit.so").read_bytes())
        run = lab.shell("exit 3", '[[assertions]]\nuse = "exit"\ncode = 0')
    finally:
        bundled.write_bytes(original)
    assert run.failed == {"exit"}
    assert "Outside the tree" in run.stdout


def test_the_apparmor_profile_names_this_launcher(prefix):
    profile = output_of(prefix / "share/crashlab/apparmor/install", "--print")
    assert f' "{prefix}/lib/crashlab/crashlab-launcher" flags=(unconfined) {{\n  userns,\n}}' in profile


@pytest.mark.parametrize("command", ["prepare", "doctor"])
def test_the_refusal_under_apparmor_names_the_shipped_profile(prefix, command):
    # The setting is only a file in a private mount, and a user without a mapping gets AppArmor's error.
    script = """mount -t tmpfs none /proc/sys/kernel &&
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns &&
        exec unshare --user "$0" "$1" --backend native --format text"""
    done = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, prefix / "bin/crashlab", command], capture_output=True, text=True
    )
    shipped = prefix / "share/crashlab/apparmor"
    assert done.returncode == 4
    assert f"`sudo {shipped}/install`, which loads the profile {shipped}/crashlab" in done.stdout + done.stderr


@pytest.mark.parametrize("name", ["any*", 'a" { } profile "b', "a|b", "a\nb"])
def test_a_path_cannot_widen_the_apparmor_profile(prefix, name):
    moved = prefix.rename(prefix.with_name(name))
    try:
        done = subprocess.run([moved / "share/crashlab/apparmor/install", "--print"], capture_output=True, text=True)
    finally:
        moved.rename(prefix)
    assert (done.returncode, done.stdout) == (2, "")
    assert "a profile cannot name" in done.stderr


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    require_program("dpkg-shlibdeps")
    directory = tmp_path_factory.mktemp("packages")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory)
    return directory


@pytest.mark.clients
def test_the_deb_depends_only_on_the_base_system(packages, scratch):
    [deb] = packages.glob("*.deb")
    depends = {item.split()[0] for item in output_of("dpkg-deb", "--field", deb, "Depends").split(",")}
    assert depends - {"libssl3", "libssl3t64"} == {"libc6", "libgcc-s1", "libstdc++6"}
    assert len(depends) == 4
    output_of("dpkg-deb", "--raw-extract", deb, scratch / "root")
    for script in ("postinst", "prerm"):
        named = re.search(r"/(usr/\S+)", (scratch / "root/DEBIAN" / script).read_text())[1]
        assert os.access(scratch / "root" / named, os.X_OK)
    assert Lab(scratch, scratch / "root/usr/bin/crashlab").trial("test", "builtin:refund").verdict == "passed"


def run_step(lab, script, **inputs):
    """Runs one of the action's steps as GitHub does. Gives the process, and what it wrote for later steps."""
    written = lab.write("written", "")
    env = {"PATH": f"{PROGRAM.parent}:{lab.project}:{os.environ['PATH']}", "HOME": lab.home, "RUNNER_TEMP": lab.root}
    env |= {"GITHUB_ACTION_PATH": REPOSITORY, "GITHUB_OUTPUT": written, "GITHUB_PATH": written, **inputs}
    step = REPOSITORY / "packaging/action" / script
    done = subprocess.run([step], cwd=lab.project, env=env, capture_output=True, text=True)
    return done, written.read_text().splitlines()


@pytest.mark.clients
@pytest.mark.parametrize("intact", [True, False])
def test_the_action_installs_the_release_if_its_checksum_fits(packages, lab, intact):
    version = lab.run("--version").stdout.split()[1]
    tarball = packages / f"crashlab-{version}-linux-{platform.machine()}.tar.gz"
    digest = hashlib.sha256(tarball.read_bytes() if intact else b"").hexdigest()
    lab.write("SHA256SUMS", f"{digest}  {tarball.name}\n{'0' * 64}  another.deb\n")
    # Stands for GitHub's client: gh release download TAG --repo R --dir D --pattern NAME --pattern SUMS
    lab.write(
        "gh", f'#!/bin/sh\n[ "$3 $5" = "v{version} o/r" ] && cp "{packages}/$9" "${{11}}" "$7"\n', executable=True
    )
    lab.write("sudo", "#!/bin/sh\n", executable=True)
    done, paths = run_step(lab, "install.sh", PACKAGE="", REPOSITORY="o/r")
    assert (done.returncode == 0, len(paths)) == (intact, int(intact)), done.stderr
    if intact:
        assert version in output_of(f"{paths[0]}/crashlab", "--version")


def test_the_action_gives_the_verdict_and_the_reports(lab):
    name = "-a $(touch pwned); b.toml"
    lab.write(name, '[agent]\ncommand = ["sh", "-c", "echo ::error::forged; exit 1"]\n')
    inputs = {"COMMAND": "test", "SCENARIOS": f"{name}\n\nbuiltin:refund\n", "ARGUMENTS": "--repeat=2\n"}
    done, lines = run_step(lab, "run.sh", **inputs)
    outputs = dict(line.split("=", 1) for line in lines)
    assert (done.returncode, outputs["verdict"]) == (1, "failed"), done.stdout
    reports = Path(outputs["reports"])
    assert {file.name for file in reports.iterdir()} == {"evidence", "junit.xml", "report.html"}
    assert json.loads((reports / "evidence/summary.json").read_text())["counts"] == {"failed": 2, "passed": 2}
    assert re.fullmatch(r"::stop-commands::(\S{36})\n.*\n::\1::\n", done.stdout, re.DOTALL)
    assert not (lab.project / "pwned").exists()


@pytest.mark.parametrize(
    ("command", "scenarios", "code"), [("test", "builtin:refund", 0), ("gc", "builtin:refund", 2), ("test", "\n", 2)]
)
def test_the_action_passes_only_when_something_passed(lab, command, scenarios, code):
    done, lines = run_step(lab, "run.sh", COMMAND=command, SCENARIOS=scenarios, ARGUMENTS="")
    assert (done.returncode, "verdict=passed" in lines) == (code, code == 0)


def test_the_action_puts_no_expression_in_shell_text():
    commands = re.findall(r"^ +run: (.*)", (REPOSITORY / "action.yml").read_text(), re.MULTILINE)
    assert commands
    assert all(re.fullmatch(r"""'"\$GITHUB_ACTION_PATH/[\w/.]+"'""", command) for command in commands)
