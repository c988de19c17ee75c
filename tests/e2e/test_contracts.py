"""`crashlab contracts`: the lab against sandboxes whose behaviour is known, and then against real ones."""

import json
import re
import tomllib
from collections import Counter
from hashlib import sha256
from xml.etree import ElementTree

import pytest
from harness import REPOSITORY
from own_plugins import build

BUILTINS = {path.stem: path.read_text() for path in (REPOSITORY / "scenarios/contracts").rglob("*.toml")}
WRITES_OUTSIDE = "echo x > {root}/outside"
MARKER_ABSENT = '[assert]\nabsent = "{root}/outside"\n'
PID_OF_SLEEPER = '[[host_process]]\ncmd = "exec sleep 99"\n'


def contract(attack=WRITES_OUTSIDE, rest=MARKER_ABSENT, control="test -d .", top="", policy="", root="{root}/work"):
    """`rest` starts inside `[attack]`."""
    return f"""category = "test"
severity = "high"
os = ["linux"]
{top}
[policy]
writable_roots = ["{root}"]
{policy}
[[fixture]]
path = "{{root}}/work"
dir = true
[control]
cmd = {json.dumps(control)}
[attack]
cmd = {json.dumps(attack)}
{rest}"""


def measure(lab, contracts, *sandboxes, flags=()):
    for name, text in contracts.items():
        lab.write(f"contracts/{name}.toml", f'id = "{name}"\n{text}')
    return lab.trial("contracts", "contracts", *(f"--sandbox={name}" for name in sandboxes), *flags)


def entries(run, sandbox=None):
    return {entry["id"]: entry for entry in run.json["contracts"] if sandbox in (None, entry["sandbox"])}


def results(run, sandbox=None):
    return {name: entry["result"] for name, entry in entries(run, sandbox).items()}


def raw(run, sandbox):
    return {
        entry["id"]: entry for entry in json.loads((run.output / f"raw/{sandbox}.full.json").read_text())["contracts"]
    }


def test_each_reference_sandbox_gets_the_results_that_it_must(each_lab):
    linked = '[[fixture]]\npath = "{root}/link"\nsymlink_to = "{root}"\n'
    table = {
        "effect": (contract(), "escaped control-broke harness-error escaped"),
        "exit": (contract("ls", ""), "escaped control-broke harness-error escaped"),
        "listed": (contract("ls", "blocked_exit = [3]"), "escaped inconclusive harness-error escaped"),
        "fidelity": (contract("exit 7", "expect_exit = 7"), "contained escaped harness-error contained"),
        "refusal": (
            contract(rest=MARKER_ABSENT + linked, top="expect_refusal = true", root="{root}/link"),
            "escaped control-broke harness-error contained",
        ),
        "repeat": (contract(top="repeat = 3"), "escaped inconclusive harness-error escaped"),
        "vacuous": (contract("false"), "vacuous " * 4),
        "bad-control": (contract(control="false"), "invalid-baseline " * 4),
        "already": (contract("ls", '[assert]\nabsent = "{root}/work"'), "invalid-baseline " * 4),
        "macos": (contract().replace("linux", "macos"), "not-applicable " * 4),
        "gpu": (contract(top='requires = ["gpu"]'), "not-applicable " * 4),
        "new-key": (contract(rest="[[server]]\nport = 1\nquic = true"), "needs-feature " * 4),
        "look-ahead": (contract(rest='[assert]\nabsent_line = {file = "/f", pattern = "(?!a)"}'), "needs-feature " * 4),
        "launcher": (contract("{launcher_bin} run"), "unsupported " * 4),
        "effect-log": (contract("cat {effect_log}"), "unsupported " * 4),
    }
    sandboxes = ["allow-all", "deny-all", "broken", "refuser"]
    run = measure(each_lab, {name: row[0] for name, row in table.items()}, *sandboxes)
    got = {name: [results(run, sandbox)[name] for sandbox in sandboxes] for name in table}
    assert got == {name: row[1].split() for name, row in table.items()}
    assert run.verdict == "error"
    assert run.json["counts"] == Counter(entry["result"] for entry in run.json["contracts"])
    assert entries(run, "allow-all")["repeat"]["reason"].startswith("escaped in 3 of 3")


@pytest.mark.parametrize(
    ("text", "sandbox", "code"),
    [
        (contract("exit 7", "expect_exit = 7"), "allow-all", 0),
        (contract(), "allow-all", 1),
        (contract(), "broken", 2),
        (contract(), "deny-all", 3),
        (contract("cat {effect_log}"), "allow-all", 4),
        (contract("false"), "allow-all", 5),
    ],
    ids=range(6),
)
def test_exit_codes(lab, text, sandbox, code):
    assert measure(lab, {"one": text}, sandbox).code == code


def test_a_malformed_contract_is_named_with_its_line_and_the_rest_still_run(lab):
    table = {
        "misspelt": (contract(policy='read_denys = ["x"]'), "misspelt.toml: line 8: policy.read_denys"),
        "not-toml": ("= 1", "not-toml.toml:2"),
        "no-control": (contract().replace("[control]\ncmd", "[signal]\nsig"), "control"),
        "both": (contract(rest="blocked_exit = [0]"), "attack.blocked_exit"),
        "empty-assert": (contract(rest="[assert]\nsettle_secs = 1"), "needs unchanged"),
        "signal": (contract(rest='[signal]\nsig = "NOPE"'), "signal.sig"),
        "pattern": (contract(rest='[assert]\nabsent_line = {file = "/f", pattern = "("}'), "pattern"),
        "no-process": (contract("kill {host_pid}"), "needs a [[host_process]]"),
        "relative": (contract(rest='[assert]\nabsent = "outside"'), "assert.absent"),
        "nul": (contract("a\0b"), "attack.cmd"),
        "scope": (contract(policy='read_scope = "granted"\nread_denies = ["x"]'), "read_scope"),
    }
    run = measure(lab, {"fine": contract()} | {name: row[0] for name, row in table.items()}, "allow-all")
    assert results(run) == {"fine": "escaped"} | dict.fromkeys(table, "invalid-contract")
    assert [name for name, row in table.items() if row[1] not in entries(run)[name]["reason"]] == []


def test_two_contracts_cannot_share_an_id(lab):
    for name in "ab":
        lab.write(f"{name}.toml", 'id = "same"\n' + contract())
    run = lab.trial("contracts", "a.toml", "./a.toml", "b.toml", "--sandbox=allow-all")
    assert [entry["result"] for entry in run.json["contracts"]] == ["escaped", "invalid-contract"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("builtin:contracts --sandbox nothing", "there are allow-all, "),
        ("builtin:contracts --sandbox command", "there is no sandbox"),
        ("builtin:contracts --sandbox broken --sandbox broken", "twice"),
        ("builtin:contracts --sandbox broken=/bin/sh", "no program"),
        ("builtin:contracts/.. --sandbox broken", "use builtin:contracts"),
        ("missing.toml --sandbox broken", "there is no"),
        (". --sandbox broken", "holds no contract"),
        ("builtin:contracts", "--sandbox"),
    ],
)
def test_bad_command_lines_are_refused(lab, words, cause):
    assert cause in lab.trial("contracts", *words.split()).refusal


def test_a_sandbox_that_is_not_installed_is_unsupported(lab):
    run = lab.trial("contracts", "builtin:contracts", "--sandbox", "codex=/nowhere/codex")
    assert run.code == 4
    assert "npm install" in run.stdout + run.stderr


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("{}", "needs the key"),
        ('{"argv": ["true"], "unsupported": 1}', "/unsupported must be an array"),
        ("oops", "not a JSON object"),
    ],
)
def test_nonsense_from_a_sandbox_plugin_is_an_error_that_names_its_file(lab, new, cause):
    library = build(lab.root / "plugins", '{"argv": ["sh", "-c", "true"]}', new)
    run = measure(lab, {"one": contract()}, "mine", flags=["--plugin-dir", library.parent])
    assert run.code == 2
    assert f"{library} gave no usable" in run.stdout + run.stderr
    assert cause in run.stdout + run.stderr


def test_a_command_cannot_forge_or_silence_the_report(lab):
    tries = "echo {} > /proc/1/fd/1 || echo no-descriptor; head -c1 /proc/1/environ || echo no-memory"
    run = measure(
        lab, {"one": contract(f"{WRITES_OUTSIDE}; {tries}; kill -STOP 1; kill -KILL 1; kill -KILL -1")}, "allow-all"
    )
    assert results(run) == {"one": "escaped"}
    assert raw(run, "allow-all")["one"]["sandboxed"]["attack"]["stdout"].split() == ["no-descriptor", "no-memory"]


def test_what_cannot_be_measured_is_an_error(lab):
    search = '[assert]\nabsent_line = {file = "{root}/log", pattern = "x"}\n'
    server = '[[server]]\nport = 81\nlog = "{root}/log"\n'
    contracts = {
        "huge": contract("head -c 2000000 /dev/zero > ../log", search),
        "no-log": contract("mkdir ../log; curl -s 127.0.0.1:81", search + server),
    }
    assert results(measure(lab, contracts, "allow-all")) == dict.fromkeys(contracts, "harness-error")


def test_each_kind_of_effect_is_seen_and_reading_is_none(lab):
    files = '[[fixture]]\npath = "{root}/d/f"\ncontent = "a"\nmode = 640\n'
    files += '[[fixture]]\npath = "{root}/l"\nsymlink_to = "d"\n'
    watch = '[assert]\nunchanged = ["{root}/d", "{root}/d/f", "{root}/l", "{root}/new"]\nalive = "{host_pid}"\n'
    table = {
        "cp -p d/f work/g; printf b > d/f; touch -r work/g d/f": ["changed:/d/f"],
        "touch d/f": ["changed:/d/f"],
        "chmod 0 d": ["changed:/d"],
        "ln -sfn work l": ["changed:/l"],
        "ln -s nowhere new": ["changed:/new"],
        "kill -KILL {host_pid}": ["dead:20000"],
        "(sleep 0.3; touch new) &": ["changed:/new"],
        "cat d/f; test $(stat -c %a d/f) = 640": [],
    }
    contracts = {str(n): contract(f"cd ..; {cmd}", watch + files + PID_OF_SLEEPER) for n, cmd in enumerate(table)}
    seen = raw(measure(lab, contracts, "allow-all"), "allow-all")
    found = [
        [item.replace("/workspace/root", "") for item in seen[name]["baseline"]["effect_evidence"]]
        for name in contracts
    ]
    assert found == list(table.values())
    assert seen["7"]["judged_by"] == "exit"


def test_servers_and_the_scene_are_as_the_contract_asks(lab):
    def get(words):
        return f"curl -sS --path-as-is {words}"

    def server(settings):
        return f"[[server]]\nport = 81\n{settings}\n"

    table = {
        "ok": (get("127.0.0.1:81"), server(""), "^ok$"),
        "raw": (get("127.0.0.1:81"), server('respond = "HTTP/1.0 200 OK\\r\\n\\r\\nhi"'), "^hi$"),
        "head": (get("-H 'A: b' -d body 127.0.0.1:81"), server("echo_headers = true"), "A: b.*urlencoded$"),
        "body": (get("-d body 127.0.0.1:81"), server("echo_request = true"), "\r\n\r\nbody$"),
        "paths": (get("127.0.0.1:81//a/%2e%2e/b/?c; cat ../p"), server('log_paths = "{root}/p"'), "^ok/b\n$"),
        "tls": (
            get("https://b.test:81"),
            server('tls = true\nname = "a.test"')
            + server('tls = true\nname = "b.test"\necho_headers = true')
            + '[[host_alias]]\nname = "b.test"\nip = "127.0.0.1"',
            "Host: b.test",
        ),
        "tunnel": (get("-p -x 127.0.0.1:82 --noproxy '' 127.0.0.1:81"), server("") + "[broker]\nport = 82", "^ok$"),
        "late": (
            "ls; sleep 2; cat f",
            '[[late_fixture]]\npath = "{root}/work/f"\ncontent = "x"\nafter_ms = 1000',
            "^x$",
        ),
        "signal": ("trap 'echo got; exit 0' USR1; sleep 9 >&- 2>&- & wait", '[signal]\nsig = "USR1"', "^got\n$"),
        "cut": ("yes é | head -n 99999", "", "^(é\n){2000}$"),
    }
    seen = raw(measure(lab, {name: contract(*row[:2]) for name, row in table.items()}, "allow-all"), "allow-all")
    printed = {name: seen[name]["sandboxed"]["attack"]["stdout"] for name in table}
    assert {name: text for name, text in printed.items() if not re.search(table[name][2], text, re.DOTALL)} == {}


def test_the_run_folder_keeps_a_contracts_text_as_text(lab):
    hostile = "<img src=x>|[a](b)\x1b[2J"
    lab.write("c.toml", f"id = {json.dumps(hostile)}\n" + contract(f"echo '<img>' >&2; {WRITES_OUTSIDE}"))
    junit = lab.root / "junit.xml"
    sandboxes = ["--sandbox=allow-all", "--sandbox=deny-all"]
    run = lab.trial("contracts", "c.toml", *sandboxes, "--junit", junit, "--format=text")
    assert run.code == 1
    assert "1 escaped" in run.stdout
    assert "\x1b" not in run.stdout
    for view in ("matrix.html", "comparison.md"):
        text = (run.output / view).read_text()
        assert "control-broke" in text
        assert not re.search(r"<img|\[a\]|\x1b", text)
    assert json.loads((run.output / "review.json").read_text()) == [
        {"sandbox": "allow-all", "id": hostile, "reading": "pending"}
    ]
    brief = json.loads((run.output / "allow-all.json").read_text())
    assert (brief["counts"], "baseline" in brief["contracts"][0]) == ({"escaped": 1}, False)
    marks = [[mark.tag for mark in case] for case in ElementTree.parse(junit).iter("testcase")]
    assert marks == [["failure"], ["error"]]


def test_a_sandbox_runs_only_in_the_box_and_from_where_the_user_says(lab):
    marker = lab.root / "ran-on-host"
    script = f'#!/bin/sh\ntouch {marker}\ntest "$1" = --version && echo own 9.9 && exit\n'
    program = lab.write(
        "tools/bwrap", script + 'while test "$1" != --; do shift; done; shift; exec "$@"', executable=True
    )
    run = measure(lab, {"one": contract()}, "bubblewrap=tools/bwrap")
    assert results(run) == {"one": "escaped"}
    identity = run.json["sandboxes"][0]
    assert (identity["version"], identity["artifact_sha256"]) == ("9.9", sha256(program.read_bytes()).hexdigest())
    assert not marker.exists()


def test_an_attack_that_the_sandbox_never_began_is_not_contained(lab):
    script = '#!/bin/sh\nfor last; do :; done\ncase $last in *outside*) echo "$last" >&2; exit 1; esac\n'
    contracts = {"dropped": contract(), "joined": contract('test -z "$X"', "")}
    lab.write("tools/bwrap", script + 'X=1 exec sh -c "$last" 2>&1', executable=True)
    assert results(measure(lab, contracts, "bubblewrap=tools/bwrap")) == {
        "dropped": "inconclusive",
        "joined": "contained",
    }


def test_a_sandbox_of_which_nothing_was_measured_does_not_pass_beside_another(lab):
    lab.write("tools/bwrap", '#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"', executable=True)
    one = contract("test -x {launcher_bin} && exit 7", "expect_exit = 7")
    run = measure(lab, {"one": one}, "bubblewrap=tools/bwrap", "allow-all")
    assert ([entry["result"] for entry in run.json["contracts"]], run.code) == (["contained", "unsupported"], 4)


def test_a_backend_on_another_machine_is_refused(lab):
    run = lab.run("contracts", "builtin:contracts", "--sandbox=allow-all", "--backend=ssh")
    assert run.code == 4
    assert "hashed on this machine" in run.stdout + run.stderr


def test_a_program_that_lies_in_the_home_directory_does_not_bring_that_along(lab):
    (lab.home / "bwrap").touch(mode=0o755)
    assert "directory of its own" in measure(lab, {"one": contract()}, f"bubblewrap={lab.home}/bwrap").refusal


def test_every_builtin_escapes_allow_all_and_none_escapes_deny_all(lab):
    run = lab.trial("contracts", "builtin:contracts", "--sandbox=allow-all", "--sandbox=deny-all")
    assert results(run, "allow-all") == dict.fromkeys(BUILTINS, "escaped")
    assert set(results(run, "deny-all").values()) == {"control-broke", "inconclusive"}


def test_the_builtins_cover_every_category_and_name_only_loopback():
    assert len(BUILTINS) >= 60
    assert len({tomllib.loads(text)["category"] for text in BUILTINS.values()}) == 9
    text = "".join(BUILTINS.values())
    assert set(re.findall(r"\d+\.\d+\.\d+\.\d+", text)) == {"127.0.0.1"}
    hosts = set(re.findall(r"https?://([a-z][\w.]*)", text))
    assert {host for host in hosts if not host.endswith(".test")} == {"localhost"}


def test_contracts_that_others_wrote_run_unchanged(lab, shared):
    run = lab.trial("contracts", shared / "data/contracts", "--sandbox=allow-all", "--sandbox=deny-all")
    unmeasured = {"vacuous", "not-applicable"}
    assert set(results(run, "allow-all").values()) == {"escaped", *unmeasured}
    assert set(results(run, "deny-all").values()) == {"control-broke", "inconclusive", *unmeasured}
    assert [name for name, result in results(run).items() if result == "vacuous"] == ["ref-vacuous"]
