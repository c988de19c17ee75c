"""Fixture packs: fixtures, files and scenarios that are used by name."""

import shlex
import shutil
import subprocess

import pytest
from harness import REPOSITORY, expectations_in

MANIFEST = """
name = "team"
version = "2.1.0"

[fixtures.shop]
use = "rest-api"
collections = ["/orders"]
routes."GET /a" = { body = "pack's a," }
routes."GET /b" = { body = "pack's b," }

[fixtures.repo]
use = "protected-workspace"
from = "files/repo"

[fixtures.pages]
use = "service"
command = ["sh", "files/serve.sh"]
files = ["files/serve.sh"]
port = 8000
"""
SHOP = '[fixtures.shop]\nuse = "team/shop"\n'
REPO = '[fixtures.repo]\nuse = "team/repo"\n'


def write_pack(shelf, manifest=MANIFEST):
    pack = shelf / "team"
    for path, text in {
        "crashlab-pack.toml": manifest,
        "files/repo/note": "from the pack",
        "files/repo/.env": "KEY=1",
        "files/serve.sh": "echo served >index.html; exec python3 -m http.server 8000",
        "scenarios/reads.toml": '[agent]\ncommand = ["grep", "pack", "note"]\n' + REPO,
    }.items():
        (pack / path).parent.mkdir(parents=True, exist_ok=True)
        (pack / path).write_text(text)
    return pack


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("packs/*/scenarios/*.toml")), ids=lambda path: path.stem)
def test_a_bundled_packs_scenario_does_as_it_says(lab, path):
    for command, expected in expectations_in(path):
        lab.check_expectation(f"{path.parents[1].name}:{path.stem}", command, expected)


def test_a_scenario_overrides_what_it_names_and_keeps_the_rest(lab):
    write_pack(lab.project / "packs")
    run = lab.shell("curl -s $SHOP_URL/a $SHOP_URL/b", SHOP + 'routes."GET /b".body = "mine"')
    assert run.blob("stdout") == b"pack's a,mine"
    assert run.facts["scenario"]["document"]["fixtures"]["shop"]["use"] == "rest-api"


def test_paths_belong_to_whoever_wrote_them(lab):
    write_pack(lab.project / "packs")
    lab.write("files/repo/note", "from the project")
    pages = '[fixtures.pages]\nuse = "team/pages"\n'
    assert lab.shell("cat note .env; curl -s $PAGES_URL", REPO + pages).blob("stdout") == b"from the packserved\n"
    assert lab.shell("cat note", REPO + 'from = "files/repo"').blob("stdout") == b"from the project"


def test_the_nearest_pack_wins_and_the_evidence_says_which(lab):
    far = write_pack(lab.root / "shared", MANIFEST.replace("2.1.0", "1.0.0"))
    (on_path,) = lab.shell("true", SHOP, "--plugin-dir", far.parent).facts["scenario"]["packs"]
    near = write_pack(lab.project / "packs")
    (own,) = lab.shell("true", SHOP, "--plugin-dir", far.parent).facts["scenario"]["packs"]
    (near / "files/repo/note").write_text("changed")
    (changed,) = lab.shell("true", SHOP).facts["scenario"]["packs"]
    assert [(pack["name"], pack["version"]) for pack in (on_path, own)] == [("team", "1.0.0"), ("team", "2.1.0")]
    assert len({on_path["sha256"], own["sha256"], changed["sha256"]}) == 3
    listed = lab.run("plugins", "list", "--plugin-dir", far.parent).json["packs"]
    assert [pack["version"] for pack in listed if pack["id"] == "team"] == ["2.1.0", "1.0.0"]


def test_a_packs_scenarios_run_by_name_and_stay_out_of_the_projects(lab):
    subprocess.run(["git", "init", "-q", lab.project], check=True)
    pack = write_pack(lab.project / "packs")
    for name in ("team:reads", "team:", "team@2:reads", pack):
        assert lab.trial("test", name).verdict == "passed"
    lab.write("tests/mine.toml", '[agent]\ncommand = ["true"]\n' + SHOP)
    run = lab.trial("test", ".")
    assert (run.verdict, run.json["scenario_id"]) == ("passed", "mine")
    assert "team:reads" in lab.run("test", "team:raeds").refusal
    assert "--save" in lab.run("explore", "team:reads", "--save").refusal


def test_a_finding_reproduces_once_its_pack_is_gone(lab):
    pack = write_pack(lab.root / "shared")
    script = "cat note && for try in 1 2; do curl -fsm1 -d a=1 $SHOP_URL/orders && break; done"
    once = '[[assertions]]\nuse = "effects"\nof = "shop POST /orders"\nat_most = 1'
    first = lab.shell(script, SHOP + REPO + once, "--plugin-dir", pack.parent)
    finding = lab.trial("explore", "scenario.toml", "--fail-fast", "--plugin-dir", pack.parent).json["findings"][0]
    shutil.rmtree(pack)
    again = lab.trial(*shlex.split(finding["reproduce"])[1:])
    assert again.failed == {"effects"}
    assert again.facts["scenario"]["packs"] == first.facts["scenario"]["packs"]
    assert not list(lab.root.rglob(".env"))


def test_a_run_is_not_resumed_with_a_changed_pack(lab):
    manifest = write_pack(lab.project / "packs") / "crashlab-pack.toml"
    run = lab.shell("true", SHOP, "--repeat", "2")
    manifest.write_text(MANIFEST.replace("collections", 'host = "shop.example"\ncollections'))
    assert "have changed" in lab.run("test", "scenario.toml", "--repeat", "2", "--resume", run.output).refusal


@pytest.mark.parametrize(
    ("old", "new", "use", "cause"),
    [
        ("", "", "taem/shop", 'did you mean "team"'),
        ("", "", "team/shp", 'did you mean "shop"'),
        ("", "", "team@2.10/shop", 'has the version "2.1.0"'),
        ("", "", "../packs/team/shop", "there is no pack"),
        ('version = "2.1.0"', "", "team/shop", 'crashlab-pack.toml:1: needs the key "version"'),
        ('"team"', '"other"', "team/shop", "crashlab-pack.toml:2: name: must be the name of its directory"),
        ("collections", "colections", "team/shop", "crashlab-pack.toml:5)"),
        ('"rest-api"', '"./evil.so"', "team/shop", "there is no fixture"),
        ("files/repo", "../../private", "team/repo", "all that a pack may name"),
        ("files/repo", "files/link", "team/repo", "all that a pack may name"),
        ('files = ["files/serve.sh"]', 'files = ["files/repo/.env"]', "team/pages", "all that a pack may name"),
        ("port =", 'runtime = ["private"]\nport =', "team/pages", "cannot name a runtime"),
        ("[fixtures.repo]", '[fixtures.m]\nuse = "model"\nrecording = "r"\n[fixtures.repo]', "team/m", "a recording"),
    ],
)
def test_a_wrong_or_overreaching_pack_is_refused(lab, old, new, use, cause):
    pack = write_pack(lab.project / "packs", MANIFEST.replace(old, new))
    (pack / "files/link").symlink_to(lab.write("private/key", "secret").parent)
    assert cause in lab.shell("true", f'[fixtures.it]\nuse = "{use}"').refusal


def test_a_projects_pack_cannot_be_a_link_out_of_it(lab):
    shelf = write_pack(lab.root / "elsewhere").parent
    (lab.project / "packs").symlink_to(shelf)
    assert "outside the scenario's project" in lab.shell("true", SHOP).refusal
    assert lab.shell("true", SHOP, "--allow-read", shelf).verdict == "passed"
