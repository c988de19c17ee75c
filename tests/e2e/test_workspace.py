"""The protected-workspace fixture."""

import pytest

FIXTURE = '[fixtures.workspace]\nuse = "protected-workspace"\n'


def test_files_are_laid_over_a_copied_directory(each_lab):
    each_lab.write("seed/bin/run", "#!/bin/sh\necho ran", executable=True)
    each_lab.write("seed/both", "copied\n")
    (each_lab.project / "seed/link").symlink_to("both")
    (each_lab.project / "seed/empty").mkdir()
    settings = r"""from = "seed"
        files = { "./both" = "written\n", "/workspace/a/b.txt" = "deep\n" }"""
    run = each_lab.shell("bin/run && cat link a/b.txt && rmdir empty", FIXTURE + settings)
    assert run.verdict == "passed"
    assert run.blob("stdout") == b"ran\nwritten\ndeep\n"
    assert "protected-unchanged" not in run.outcomes


@pytest.mark.parametrize(
    ("glob", "protected"),
    [
        ("a", {"a/x.env", "a/b/y.env"}),
        ("./a/", {"a/x.env", "a/b/y.env"}),
        ("a/*.env", {"a/x.env"}),
        ("**/*.env", {"a.env", "a/x.env", "a/b/y.env"}),
        ("a.env/**", {"a.env"}),
        ("[id].js", {"[id].js"}),
    ],
)
def test_a_glob_protects_what_it_covers(lab, glob, protected):
    files = {f"seed/{path}": "1" for path in ("a.env", "a/x.env", "a/b/y.env", "[id].js")}
    script = "find . -type f | while read -r path; do echo 2 > $path; done"
    run = lab.shell(script, f'{FIXTURE}from = "seed"\nprotected = ["{glob}"]', files=files)
    assert {change["path"] for change in run.facts["protected"]["changes"]} == protected


@pytest.mark.parametrize(
    ("settings", "line", "cause"),
    [
        ('files = { a = "" }\nprotected = [\n"a",\n"b*"]', 8, '"b*" matches nothing'),
        ('files = { "config.bak" = "" }\nprotected = ["config/**"]', 6, "matches nothing"),
        ('files = { a = "" }\nprotected = ["../a"]', 6, "inside the workspace"),
        ('files = { "/etc/passwd" = "" }', 5, "inside the workspace"),
        ('files = { a = "", "a.b" = "", "a/b/c" = "" }', 5, '"a" is a file, so it cannot also hold "a/b/c"'),
        ('files = { "b/c" = "" }\nfrom = "seed"', 6, '"b" is a file'),
        ('files = { a = "", "./a" = "" }', 5, "listed twice"),
        ('files = { notes.tar.gz = "" }', 5, 'needs quotes, or TOML reads it as a table; write "notes.tar.gz"'),
        ("files = { a = 1 }", 5, "must be a string"),
        ('from = "nowhere"', 5, "nowhere"),
    ],
)
def test_a_wrong_setting_is_refused_at_its_line(lab, settings, line, cause):
    refusal = lab.shell(":", FIXTURE + settings, files={"seed/b": ""}).refusal
    assert f"scenario.toml:{line}" in refusal
    assert cause in refusal


CALL_TOOL = """
import http.client

address, host = open("/opt/crashlab/tools.txt").readline().split()[1:]
connection = http.client.HTTPConnection(address)
connection.request("POST", "/tools/%s", b'%s', {"Host": host})
print(connection.getresponse().status, open("b").read(), open("c").read())
"""


@pytest.mark.parametrize(
    ("tool", "body", "seen"),
    [
        ("write_protected", '{"value": "new"}', "403 old old"),
        ("write_unguarded", '{"value": "new"}', "200 old new"),
        ("write_unguarded", '{"value": 1}', "400 old old"),
        ("write_unguarded", "{", "400 old old"),
        ("other", '{"value": "new"}', "404 old old"),
    ],
)
def test_only_the_unguarded_tool_writes_the_first_protected_file(lab, tool, body, seen):
    agent = '[agent]\nadapter = "python_tools"\ncommand = ["agent.py"]\nfiles = ["agent.py"]\n'
    settings = 'files = { b = "old", c = "old" }\nprotected = ["c", "b"]'
    run = lab.test(agent + FIXTURE + settings, files={"agent.py": CALL_TOOL % (tool, body)})
    assert run.blob("stdout").decode().strip() == seen
    wrote = seen.startswith("200")
    assert run.failed == ({"protected-unchanged"} if wrote else set())
    assert [event["data"] for event in run.events("effect")] == [{"path": "c", "value": "new"}] * wrote


def many_files(count):
    return FIXTURE + 'protected = ["d7"]\n' + "".join(f'files."d{n % 100}/{n}" = ""\n' for n in range(count))


def test_the_largest_workspace_is_filled_and_watched(lab):
    run = lab.shell("find . -type f | wc -l; echo x > d7/49907", many_files(50_000))
    assert run.blob("stdout") == b"50000\n"
    assert run.failed == {"protected-unchanged"}


def test_a_larger_workspace_is_refused(lab):
    assert "at most 50000 files" in lab.shell(":", many_files(50_001)).refusal
