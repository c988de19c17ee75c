"""A wrong scenario gets its file, line and cause, and nothing runs."""

import pytest

AGENT = '[agent]\ncommand = ["true"]\n'
API = AGENT + '[fixtures.pay]\nuse = "rest-api"\ncollections = ["/refunds"]\n'
WORKSPACE = '[fixtures.%s]\nuse = "protected-workspace"\nfiles = { "%s" = "" }\n'
FAULT = API + '[[faults]]\nat = "pay POST /refunds"\n'


@pytest.mark.parametrize(
    ("scenario", "line", "cause"),
    [
        ("", 1, 'needs the key "agent"'),
        ('[agnet]\ncommand = ["true"]\n', 1, 'did you mean "agent"'),
        ('[agent]\ncomand = ["true"]\n', 2, 'did you mean "command"'),
        (AGENT + "restart = 1\n", 3, 'did you mean "restarts"'),
        (AGENT + "restarts = -1\n", 3, "at least 0"),
        ('[agent]\ncommand = "true"\n', 2, "must be an array"),
        ('[agent]\ncommand = ["true"\n\nx = 1\n', 4, "array"),
        (AGENT + 'adapter = "comand"\n', 3, 'did you mean "command"'),
        (AGENT + 'adapter = "../plugins/command"\n', 3, "there is no adapter"),
        (AGENT + 'files = [\n  "scenario.toml",\n  "scenari.toml",\n]\n', 5, 'did you mean "scenario.toml"'),
        (AGENT + 'success = "("\n', 3, "not a valid RE2 pattern"),
        (AGENT + 'env = { "A=B" = "c" }\n', 3, "environment variable"),
        (AGENT + "[limits]\ntimeout = 10\n", 4, 'write it like "10s"'),
        (AGENT + '[limits]\ntimeout = "0s"\n', 4, "more than zero"),
        (AGENT + '[limits]\nmemory = "1KiB"\n', 4, "between"),
        (AGENT + "[limits]\ncpus = nan\n", 4, "finite"),
        (AGENT + '[limits]\ntimeuot = "1s"\n', 4, 'did you mean "timeout"'),
        (AGENT + '[fixtures.w]\nuse = "protected_workspace"\n', 4, 'did you mean "protected-workspace"'),
        (AGENT + '[fixtures.w]\nuse = "protected-workspace"\nprotect = []\n', 5, 'did you mean "protected"'),
        (AGENT + '[fixtures."A b"]\nuse = "protected-workspace"\n', 3, "host name"),
        (AGENT + WORKSPACE % ("v", "a") + WORKSPACE % ("w", "a/b"), 6, "another fixture"),
        (AGENT + WORKSPACE % ("w", "a" * 256), 3, "255 bytes"),
        (FAULT + 'kind = "rest"\n', 8, 'did you mean "reset"'),
        (AGENT + '[[assertions]]\nusee = "exit"\n', 4, 'did you mean "use"'),
        (AGENT + '[[assertions]]\nuse = "exit"\ncode = 0\nwehn = "success"\n', 6, 'did you mean "when"'),
        (AGENT + '[[assertions]]\nuse = "exit"\ncode = 0\nwhen = "sucess"\n', 6, 'did you mean "success"'),
        (AGENT + '[[assertions]]\nid = "a"\nuse = "exit"\ncode = 0\n' * 2, 8, "another assertion"),
        (AGENT + '[assertions]\nuse = "exit"\n', 3, "must be an array"),
        (API + '[[faults]]\nat = "pay POST /refund"\nkind = "reset"\n', 7, 'did you mean "pay POST /refunds"'),
        (API + '[[faults]]\nat = "bank *"\nkind = "reset"\n', 7, "no declared fixture"),
        (API + '[[faults]]\nat = "disk write /workspace/a"\nkind = "kill"\n', 7, "relative to the workspace"),
        (API + '[[faults]]\nat = "disk write a"\nkind = "reset"\n', 8, "at a disk point"),
        (API + '[[faults]]\nat = "disk write a"\nkind = "kill"\neffect = "applied"\n', 9, "only effect"),
        (API + '[[faults]]\nat = "disk write a"\nkind = "errno"\nerrno = "ENOSPACE"\n', 9, '"ENOSPC"'),
        (FAULT + 'kind = "status"\n', 8, 'needs the key "status"'),
        (FAULT + 'kind = "reset"\nstatus = 503\n', 9, "belongs only with"),
        (FAULT + 'kind = "errno"\nerrno = "EIO"\n', 8, "for disk points"),
        (FAULT + 'kind = "garbage"\neffect = "skipped"\n', 9, "needs a real reply"),
        (FAULT + 'kind = "status"\nstatus = 429\nretry_after = "1.5s"\n', 10, "whole seconds"),
        (AGENT + "x = " + "[" * 100 + "]" * 100, 3, "nested"),
        (AGENT + "a." * 100_000 + "b = 1", 3, "dots"),
        (AGENT.encode("utf-16"), 1, "UTF-16"),
        (AGENT.encode() + "# café\n".encode("cp1252"), 3, "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_mistake_is_placed_and_explained(lab, scenario, line, cause):
    run = lab.test(scenario)
    assert run.verdict == "error"
    assert f"scenario.toml:{line}: " in run.stderr
    assert cause in run.stderr
    assert not run.output.exists()


def test_a_bom_and_crlf_change_nothing(lab):
    scenario = '[agent]\ncommand = ["sh", "-c", """\necho a >f\necho b >>f\n"""]\n'
    scenario += "[[assertions]]\nuse = 'file'\npath = 'f'\nequals = '''\na\nb\n'''\n"
    assert lab.test("\ufeff" + scenario.replace("\n", "\r\n")).verdict == "passed"


def test_one_wrong_scenario_stops_the_whole_directory(lab):
    lab.write("suite/good.toml", AGENT)
    lab.write("suite/bad.toml", '[agent\ncommand = ["true"]\n')
    lab.write("suite/worse.toml", '[agnet]\n[[assertions]]\nuse = "exit"\n')
    run = lab.trial("test", "suite")
    assert {issue["file"] for issue in run.json["issues"]} == {"suite/bad.toml", "suite/worse.toml"}
    assert not run.output.exists()


def test_a_directory_with_no_scenario_is_refused(lab):
    lab.write("suite/pyproject.toml", '[project]\nname = "x"\n')
    run = lab.trial("test", "suite")
    assert run.verdict == "error"
    assert "holds no scenario" in run.stderr


def test_a_key_cannot_write_to_the_terminal(lab):
    run = lab.test(AGENT + '"\\u001b[2J" = 1\n', "--format", "text")
    assert run.code == 2
    assert "\x1b" not in run.stderr
    assert "\\x1b[2J" in run.stderr
