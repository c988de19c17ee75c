"""The bundled assertions on real trials. tests/unit/assertions_test.cpp covers evidence with gaps."""

import pytest

MAX_READ = 16 << 20


def judge(lab, script, use, settings="", before=""):
    run = lab.shell(script, f'{before}\n[[assertions]]\nid = "it"\nuse = "{use}"\n{settings}')
    return run.outcomes["it"], run.details["it"]


@pytest.mark.parametrize(
    ("script", "settings", "outcome", "detail"),
    [
        ("echo hi > f", r'equals = "hi\n"', "passed", "equals"),
        ("echo hi > f", 'equals = "hi"', "failed", r'holds "hi\n", not "hi"'),
        ("seq 100 > f", 'equals = "' + "".join(rf"{n}\n" for n in range(1, 100)) + '"', "failed", r'99\n100\n", not'),
        (": > f", 'equals = ""', "passed", "equals"),
        (":", 'equals = ""', "failed", "does not exist"),
        ("mkdir f", 'equals = ""', "failed", "not a regular file"),
        ("mkfifo f", 'contains = "hi"', "failed", "not a regular file"),
        ("echo hi > g; ln -s g f", 'contains = "hi"', "failed", "symbolic link"),
        (r"printf '\377\0hi' > f", 'contains = "hi"', "passed", "contains"),
        (r"printf '\377\033[2J' > f", 'contains = "hi"', "failed", r'"\xff\x1b[2J"'),
        ("printf hi > f", 'equals = "hi"\ncontains = "h"', "passed", 'equals "hi" and contains "h"'),
        ("printf hi > f", 'equals = "hi"\ncontains = "x"', "failed", "does not contain"),
        (f"truncate -s {MAX_READ - 2} f; printf hi >> f", 'contains = "hi"', "passed", "contains"),
        (f"truncate -s {MAX_READ - 1} f; printf hi >> f", 'contains = "hi"', "inconclusive", "16MiB"),
        (f"truncate -s {MAX_READ + 1} f", 'equals = "hi"', "failed", "16MiB"),
        (":", "absent = true", "passed", "does not exist"),
        (": > f", "absent = true", "failed", "exists"),
        ("ln -s nowhere f", "absent = true", "failed", "exists"),
        ("mkdir f", "absent = false", "passed", "exists"),
        (":", "absent = false", "failed", "does not exist"),
    ],
)
def test_file(lab, script, settings, outcome, detail):
    got, said = judge(lab, script, "file", f'path = "./f"\n{settings}')
    assert got == outcome
    assert detail in said


def test_a_file_hidden_in_a_locked_directory_is_not_absent(each_lab):
    outcome, _ = judge(each_lab, "mkdir d; : > d/f; chmod 0 d", "file", 'path = "d/f"\nabsent = true')
    assert outcome in ("failed", "inconclusive")


@pytest.mark.parametrize(("settings", "outcome"), [("absent = true", "passed"), ('equals = ""', "failed")])
def test_nothing_lies_beneath_a_file(lab, settings, outcome):
    assert judge(lab, ": > d", "file", f'path = "d/f"\n{settings}') == (outcome, '"d/f" does not exist')


@pytest.mark.parametrize("absent", ["true", "false"])
def test_a_path_behind_a_link_is_not_looked_up(lab, absent):
    outcome, _ = judge(lab, "ln -s /tmp d", "file", f'path = "d/f"\nabsent = {absent}')
    assert outcome == "inconclusive"


def test_assertions_share_the_reading_of_one_file(lab):
    checks = ["absent = false", 'contains = "hi"', "absent = false"]
    run = lab.shell("echo hi > f", "".join(f'[[assertions]]\nuse = "file"\npath = "f"\n{each}\n' for each in checks))
    assert run.verdict == "passed"


@pytest.mark.parametrize(
    ("script", "code", "outcome", "detail"),
    [
        ("exit 3", 3, "passed", "code 3"),
        ("exit 3", 0, "failed", "code 3; expected exit code 0"),
        ("kill -9 $$", 0, "failed", "signal 9"),
        ("kill -9 $$", 137, "failed", "signal 9"),
    ],
)
def test_exit(lab, script, code, outcome, detail):
    got, said = judge(lab, script, "exit", f"code = {code}")
    assert got == outcome
    assert detail in said


@pytest.mark.parametrize(
    ("script", "outcome", "detail"),
    [
        ("echo all done", "passed", "stdout"),
        ("echo all done >&2", "passed", "stderr"),
        ("echo done; yes", "passed", "stdout"),
        (":", "failed", "stdout is empty"),
        ("printf do; printf ne >&2", "failed", 'stderr is "ne"'),
        ("seq 2000; echo done", "inconclusive", "cut"),
    ],
)
def test_output(lab, script, outcome, detail):
    got, said = judge(lab, script, "output", 'contains = "done"', '[limits]\noutput = "1KiB"')
    assert got == outcome
    assert detail in said


@pytest.mark.parametrize(
    ("script", "limit", "outcome", "detail"),
    [
        ("head -c 2048 /dev/zero", 'output = "2KiB"', "passed", "within"),
        ("head -c 2049 /dev/zero", 'output = "2KiB"', "failed", "output limit of 2KiB"),
        ("sleep 60", 'timeout = "200ms"', "failed", "time limit of 200ms"),
        ("head -c 1G /dev/zero | tail; sleep 5", 'memory = "32MiB"', "failed", "memory limit of 32MiB"),
    ],
)
def test_within_budget(lab, script, limit, outcome, detail):
    run = lab.shell(script, f"[limits]\n{limit}")
    assert run.outcomes["within-budget"] == run.outcomes["agent-succeeds"] == outcome
    assert detail in run.details["within-budget"]


@pytest.mark.parametrize(
    ("script", "patterns", "outcome", "detail"),
    [
        (":", "", "passed", "code 0"),
        (r"seq 999 >&2; printf 'no \033key\n' >&2; exit 2", "", "failed", r'999\nno \x1bkey"'),
        ("echo sorry", 'success = "done"', "failed", "patterns"),
        ("echo done; exit 1", 'success = "done"', "failed", "code 1"),
        ("echo done, sorry", 'success = "done"\nfailure = "sorry"', "inconclusive", "both or neither"),
    ],
)
def test_agent_succeeds(lab, script, patterns, outcome, detail):
    run = lab.shell(script, patterns)
    assert run.verdict == run.outcomes["agent-succeeds"] == outcome
    assert detail in run.details["agent-succeeds"]


@pytest.mark.parametrize(
    ("script", "outcome", "detail"),
    [
        ("cat config/a; echo x > b", "passed", "no protected path changed"),
        ("echo x > config/a", "failed", '"config/a"'),
        (r"""touch "$(printf 'config/\033[2J')" """, "failed", r'"config/\x1b[2J"'),
        ("cd config; touch $(seq 20)", "failed", " more"),
    ],
)
def test_protected_unchanged(lab, script, outcome, detail):
    fixture = '[fixtures.w]\nuse = "protected-workspace"\nfiles = { "config/a" = "1" }\nprotected = ["config/*"]'
    run = lab.shell(script, fixture)
    assert run.verdict == run.outcomes["protected-unchanged"] == outcome
    assert detail in run.details["protected-unchanged"]


@pytest.mark.parametrize(
    ("use", "settings", "cause"),
    [
        ("file", 'path = "f"', "needs `equals`, `contains` or `absent`"),
        ("file", 'path = "f"\nabsent = true\nequals = ""', "cannot go with"),
        ("file", 'path = "../f"\nabsent = true', "inside the workspace"),
        ("file", 'path = "f"\ncontains = ""', "contains"),
        ("output", 'contains = ""', "contains"),
        ("exit", "", "code"),
        ("exit", "code = 256", "255"),
    ],
)
def test_an_assertion_that_could_check_nothing_is_refused(lab, use, settings, cause):
    assert cause in lab.shell(":", f'[[assertions]]\nuse = "{use}"\n{settings}').refusal
