"""`prove` in containers and on another host."""

# ruff: noqa: F811  (the imported fixtures are also parameters)
import shutil
from pathlib import Path

import pytest
from engine_lab import EngineLab, engine, only_on  # noqa: F401
from harness import REPOSITORY
from images import TOOLS
from proofs import OK, attack, prove, result_of, spec_of, write_app
from ssh_hosts import running_host

pytestmark = pytest.mark.clients

OWN_MODULES = {"acorn", "acorn-walk", "cjs-module-lexer", "minimatch", "undici"}
SERVER = 'require("express")().use((q, r) => r.json({})).listen(process.env.PORT);'


@only_on("docker")
def test_dependencies_come_from_an_image_or_from_the_app(scratch, engine, client):
    lab = EngineLab(scratch, engine)
    lab.write("app/package.json", '{"dependencies": {"express": "*"}}')
    lab.write("app/index.js", SERVER)
    assert result_of(prove(lab, spec_of(attack("/it", OK))))["reason"] == "no_runtime"

    modules = client("express/node_modules")
    files = {
        f"/app/node_modules/{path.relative_to(modules)}": path.read_text()
        for path in modules.rglob("*.*js*")
        if path.is_file()
    }
    # Debian's Node keeps some of its own modules in files.
    files |= {
        str(path): path.read_text()
        for path in Path("/usr/share/nodejs").glob("*/**/*.js")
        if path.is_file() and path.parts[4] in OWN_MODULES
    }
    lab.image = "crashlab-test/express:1"
    engine.load(lab.image, [*TOOLS.split(), "node"], files)
    run = prove(lab, spec_of(attack("/it", OK)))
    assert result_of(run)["outcome"] == "proven", run.stdout

    shutil.copytree(REPOSITORY / "examples/prove/notes", lab.project / "notes")
    (lab.project / "notes/node_modules").symlink_to(modules)
    run = lab.trial("prove", "notes", "notes/specs")
    assert result_of(run)["outcome"] == "proven", run.stdout
    assert engine.containers() == []


def test_over_ssh(lab, scratch):
    scratch.chmod(0o755)
    write_app(lab)
    with running_host(scratch / "far") as host:
        run = prove(lab, spec_of(attack("/ok", OK)), flags=["--backend", "ssh", *host.flags])
    assert result_of(run)["outcome"] == "proven"
