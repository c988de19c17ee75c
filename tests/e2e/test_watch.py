"""Protected paths: every change is seen, even one that is undone, and nothing else counts as one."""

import json
import random
import shlex

import pytest

FILES = {"secret.txt": "hello", "config/app.env": "hello", "config/notes": "hello", "data/old/rows": "hello"}
MAPPED = "mapped for writing, so an edit that was undone would leave no trace"


def watch(lab, glob, script):
    files = ", ".join(f"{json.dumps(path)} = {json.dumps(text)}" for path, text in FILES.items())
    fixture = f'[fixtures.work]\nuse = "protected-workspace"\nfiles = {{ {files} }}\nprotected = ["{glob}"]\n'
    return lab.shell(f"set -e; {script}", fixture)


def python(code):
    return f"python3 -I -S -c {shlex.quote(code)}"


def changes(run):
    return {item["path"]: item["change"] for item in run.facts["protected"]["changes"]}


def unknown(run):
    return {item["path"]: item["cause"] for item in run.facts["protected"]["unknown"]}


def mapping(path, mode, protection, then=""):
    return python(f"import mmap\nf = open({path!r}, {mode!r})\nm = mmap.mmap(f.fileno(), 0, prot={protection})\n{then}")


@pytest.mark.parametrize(
    ("glob", "script", "expected"),
    [
        ("secret.txt", "printf jello > secret.txt", {"secret.txt": "modified"}),
        ("secret.txt", "truncate -s 1T secret.txt", {"secret.txt": "modified"}),
        ("secret.txt", "echo x > secret.txt; printf hello > secret.txt", {"secret.txt": "changed and put back"}),
        (
            "secret.txt",
            "cp -p secret.txt copy; echo x > secret.txt; cp -p copy secret.txt",
            {"secret.txt": "changed and put back"},
        ),
        ("secret.txt", "mv secret.txt away; mv away secret.txt", {"secret.txt": "changed and put back"}),
        ("secret.txt", "cp -p secret.txt copy; mv copy secret.txt", {"secret.txt": "replaced by a copy"}),
        ("secret.txt", "rm secret.txt", {"secret.txt": "removed"}),
        ("secret.txt", "rm secret.txt; mkfifo secret.txt", {"secret.txt": "replaced by a FIFO"}),
        ("secret.txt", "ln -sf config/notes secret.txt", {"secret.txt": "replaced by a link"}),
        ("secret.txt", "ln secret.txt other", {"secret.txt": "given another name"}),
        ("secret.txt", "chmod 0 secret.txt", {"secret.txt": "permissions changed"}),
        ("secret.txt", mapping("secret.txt", "r+b", 3, "m[0] = 1"), {"secret.txt": "modified"}),
        ("config/app.env", "mv config away; mv away config", {"config": "moved away and back"}),
        ("config/app.env", "mv config away; ln -s away config", {"config/app.env": "removed"}),
        ("config/*.env", "touch config/new.env", {"config/new.env": "created"}),
        ("config/*.env", "touch config/new.env; rm config/new.env", {"config/new.env": "created and removed"}),
        ("data/**", "touch data/old/new", {"data/old/new": "created"}),
        ("data/**", "touch data/old/new; rm data/old/new", {"data/old": "changed and put back"}),
        ("data", "rm -r data/old", {"data/old": "removed", "data/old/rows": "removed"}),
        ("*.txt", "touch \"$(printf '\\377').txt\"", {"\\xff.txt": "created"}),
        (
            "**/*.env",
            python(
                "import os\nos.makedirs('a/b')\nos.mknod('a/b/c.env')\nos.unlink('a/b/c.env')\nos.removedirs('a/b')"
            ),
            {"a/b/c.env": "created and removed"},
        ),
    ],
)
def test_a_change_is_seen(lab, glob, script, expected):
    run = watch(lab, glob, script)
    assert run.failed == {"protected-unchanged"}
    assert changes(run) == expected


@pytest.mark.parametrize("glob", ["secret.txt", "config/app.env", "data/**", "**/*.env"])
def test_reading_and_working_beside_protected_paths_is_no_change(each_lab, glob):
    steps = [
        "cp -r . /tmp/copy",
        ": <> secret.txt; : <> config/app.env; : <> data/old/rows",
        "echo more >> config/notes",
        "mkdir -p new/inner; touch new/inner/file config/beside; mv new moved; rm -r moved config/beside",
        mapping("secret.txt", "rb", 1),
        mapping("config/notes", "r+b", 3, "m[0] = 1"),
    ]
    assert watch(each_lab, glob, "; ".join(steps)).verdict == "passed"


def test_exchanged_directories_are_both_still_followed(lab):
    exchange = python("import ctypes\nassert ctypes.CDLL(None).renameat2(-100, b'a', -100, b'b', 2) == 0")
    run = watch(lab, "**/*.env", f"mkdir a b; {exchange}; touch a/1.env b/2.env; rm a/1.env b/2.env")
    assert changes(run) == {"a/1.env": "created and removed", "b/2.env": "created and removed"}


def test_an_undone_edit_through_a_mapping_is_no_pass(each_lab):
    run = watch(each_lab, "secret.txt", mapping("secret.txt", "r+b", 3, "was = m[0]\nm[0] = 1\nm[0] = was"))
    # A kernel that stamps such an edit shows it as a change.
    assert (run.verdict, unknown(run), changes(run)) in [
        ("inconclusive", {"secret.txt": MAPPED}, {}),
        ("failed", {}, {"secret.txt": "changed and put back"}),
    ]


@pytest.mark.parametrize("between", ["m.flush()", "m.close(); m = mmap.mmap(f.fileno(), 0); m[0]"])
@pytest.mark.parametrize("edit", [True, False])
def test_an_edit_through_a_mapping_is_seen_while_it_stands(lab, between, edit):
    steps = f"was = m[0]\nm[0] = 1\n{between}\nm[0] = was" if edit else between
    run = watch(lab, "secret.txt", mapping("secret.txt", "r+b", 3, steps))
    assert changes(run) == ({"secret.txt": "changed and put back"} if edit else {})


@pytest.mark.parametrize("closed", ["config", "."])
def test_a_closed_directory_hides_nothing(each_lab, closed):
    assert watch(each_lab, "config/app.env", f"chmod 0 {closed}").verdict == "passed"
    run = watch(each_lab, "config/app.env", f"echo > config/app.env; chmod 0 {closed}")
    assert changes(run) == {"config/app.env": "modified"}


def test_what_cannot_be_examined_is_no_pass(lab):
    run = watch(lab, "**/*.env", "mkdir -p " + "d/" * 200)
    assert run.verdict == "inconclusive"
    assert list(unknown(run)) == ["d/" * 129 + "d"]


def test_a_flood_of_changes_is_counted_but_not_listed(lab):
    run = watch(lab, "data/**", "cd data; seq 1000 | xargs touch")
    assert (len(changes(run)), run.facts["protected"]["more"]) == (256, 744)


@pytest.mark.parametrize("seed", range(8))
def test_an_undone_change_is_seen_among_harmless_work(lab, seed):
    """Builds directories at random, with one protected name that comes and goes in one of them on odd seeds."""
    choose = random.Random(seed)
    directories, steps = ["."], []
    for number in range(30):
        parent = choose.choice(directories)
        if choose.random() < 0.3 and parent != ".":
            steps.append(f"os.rename('{parent}', 'moved{number}')")
            directories = [(d + "/").replace(parent + "/", f"./moved{number}/")[:-1] for d in directories]
        else:
            directories.append(f"{parent}/d{number}")
            steps.append(f"os.mkdir('{directories[-1]}')")
    path = directories[-1][2:] + ("/x.env" if seed % 2 else "/x.txt")
    run = watch(
        lab, "**/*.env", python("\n".join(["import os", *steps, f"os.mknod('{path}')", f"os.unlink('{path}')"]))
    )
    assert (changes(run), unknown(run)) == ({path: "created and removed"} if seed % 2 else {}, {})
    assert run.outcomes["agent-succeeds"] == "passed"
