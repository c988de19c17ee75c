"""`crashlab plugins new`, as a third party would use it."""

import os
import shlex
import shutil
import subprocess

import pytest
from harness import PROGRAM, Lab, require_program


def build(project, *flags, path=os.environ["PATH"]):
    """Gives the directory of the plugin."""
    for command in (["cmake", "-B", "build", "-G", "Ninja", *flags], ["cmake", "--build", "build"]):
        subprocess.run(command, cwd=project, env={**os.environ, "PATH": path}, check=True)
    return project / "build"


def passes_its_own_tests(directory):
    ctest = ["ctest", "--test-dir", directory, "--output-on-failure", "--no-tests=error"]
    return subprocess.run(ctest, env={"PATH": os.environ["PATH"], "HOME": directory}, check=False).returncode == 0


def start(lab, kind, name):
    assert lab.run("plugins", "new", kind, name).code == 0
    return lab.project / name


def test_explore_finds_a_bug_through_a_third_partys_fixture(scratch):
    subprocess.run(["cmake", "--install", PROGRAM.parents[1], "--prefix", scratch / "first"], check=True)
    lab = Lab(scratch, scratch / "first/bin/crashlab")
    project = start(lab, "fixture", "stock")
    lab.program = shutil.move(scratch / "first", scratch / "moved") / "bin/crashlab"

    source = (project / "plugin.cpp").read_text()
    assert len(source.splitlines()) < 60
    assert not [word for word in ("fault", "refuse", "503") if word in source]
    plugins = build(project, path=f"{lab.program.parent}:{os.environ['PATH']}")
    assert f"Crashlab_DIR:PATH={scratch}/moved/" in (plugins / "CMakeCache.txt").read_text()
    assert passes_its_own_tests(plugins)

    env = {"CRASHLAB_PLUGIN_PATH": str(plugins)}
    assert lab.trial("test", "stock/scenario.toml", env=env).verdict == "passed"
    finding = lab.trial("explore", "stock/scenario.toml", "--fail-fast", env=env).json["findings"][0]
    assert [fault["at"] for fault in finding["faults"]] == ["warehouse POST /reservations"]
    again = lab.trial(*shlex.split(finding["reproduce"])[1:])
    assert again.failed == {"reserved-once"}
    assert again.facts["fixtures"]["warehouse"] == {"stock": 1}

    # What the agent gets wrong is answered, and is no failure of the fixture.
    bodies = ["{", '{"quantity": "2"}', '{"quantity": 99}']
    script = "".join(f"curl -so /dev/null -w %{{http_code}}, -d '{body}' $W_URL/reservations;" for body in bodies)
    assert lab.shell(script, '[fixtures.w]\nuse = "stock"', env=env).blob("stdout") == b"400,400,409,"


def test_an_adapter_builds_against_a_build_tree(lab):
    project = start(lab, "adapter", "my-runner")
    assert len((project / "plugin.cpp").read_text().splitlines()) < 60
    assert passes_its_own_tests(build(project))


@pytest.mark.clients
def test_an_assertion_built_with_clang_and_libcxx_works(lab):
    flags = [f"-DCMAKE_CXX_COMPILER={require_program('clang++-19')}", "-DCMAKE_CXX_FLAGS=-stdlib=libc++"]
    plugins = build(start(lab, "assertion", "json_answer"), *flags)
    library = (plugins / "json_answer.so").read_bytes()
    assert b"libc++.so" in library and b"libstdc++" not in library
    assert passes_its_own_tests(plugins)


@pytest.mark.clients
def test_the_backend_makes_real_boxes(lab):
    require_program("bwrap")
    plugins = build(start(lab, "backend", "wrapped"))
    assert passes_its_own_tests(plugins)
    run = lab.trial("test", "builtin:double-payment", "--backend", "wrapped", "--plugin-dir", plugins)
    assert (run.failed, run.facts["box"]["backend"]) == ({"paid-once"}, "wrapped")


@pytest.mark.parametrize(
    ("kind", "name", "cause"),
    [
        ("fixtur", "a", "did you mean"),
        ("fixture", "../a", "not a plugin's name"),
        ("fixture", "rest-api", "is taken"),
        ("fixture", "mine", "already exists"),
    ],
)
def test_a_wrong_request_writes_nothing(lab, kind, name, cause):
    kept = lab.write("mine/plugin.cpp", "mine")
    assert cause in lab.run("plugins", "new", kind, name).refusal
    assert (list(lab.project.rglob("*")), kept.read_text()) == ([kept.parent, kept], "mine")
