"""`report` on stored runs: showing, checking, merging, judging again, comparing, and signatures."""

import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from harness import REPOSITORY
from test_explore import BLIND, KEYED, KNOWN, ONCE, explore, write

SAYS_HI = '[[assertions]]\nid = "hi"\nuse = "output"\ncontains = "hi"\n'
STATUSES = ("--kind", "status")


def scenario(lab, name, script, rest=SAYS_HI):
    lab.write(f"{name}.sh", script)
    lab.write(f"{name}.toml", f'[agent]\ncommand = ["sh", "{name}.sh"]\nfiles = ["{name}.sh"]\n{rest}')


def suite(lab, *flags, **scripts):
    for name, script in scripts.items():
        scenario(lab, name, script)
    return lab.trial("test", *(f"{name}.toml" for name in scripts), *flags)


def report(lab, *words):
    return lab.run("report", *words, "--format", "json")


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def append(path, text="\n"):
    with path.open("a") as file:
        file.write(text)


def test_a_run_is_shown_as_it_was_told(lab):
    write(lab, BLIND)
    scenario(lab, "a", "echo no")
    for words in (["test", "a.toml", "--repeat", "3", "--jobs", "1"], ["explore", "s.toml", *STATUSES]):
        run = lab.trial(*words, "--format", "text")
        shown = lab.run("report", run.output, "--junit", "r.xml", "--html", "r.html")
        assert (shown.code, shown.stdout) == (1, run.stdout)
        assert int(ElementTree.parse(lab.project / "r.xml").getroot().get("failures")) > 0
        assert (lab.project / "r.html").stat().st_size > 0
    assert "would change" in lab.run("report", run.output, "--html", run.output / "report.html").refusal


def test_a_killed_run_is_never_a_pass(lab):
    run = suite(lab, a="echo hi", b="echo hi")
    (run.output / "summary.json").unlink()
    append(run.output / "trials.jsonl", '{"trial":')
    shown = report(lab, run.output)
    assert (shown.verdict, shown.json["counts"]) == ("inconclusive", {"passed": 2})
    assert report(lab, run.output, "--scenario", "a.toml").verdict == "inconclusive"
    assert report(lab, run.output, "--baseline", run.output).code == 3
    assert report(lab, run.output, "--verify-artifacts").verdict == "error"


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: (run / "trials.jsonl").write_text(""),
        lambda run: shutil.rmtree(run / "trials/1-a"),
        lambda run: append(run / "trials/2-b/stdout.bin"),
        lambda run: append(run / "trials/2-b/events.jsonl"),
        lambda run: shutil.copytree(run / "trials/1-a", run / "trials/2-b", dirs_exist_ok=True),
    ],
)
def test_damage_to_a_run_is_noticed(lab, damage):
    run = suite(lab, a="echo hi", b="echo hi")
    assert report(lab, run.output, "--verify-artifacts").json["artifact_integrity"] == "verified"
    damage(run.output)
    checked = report(lab, run.output, "--verify-artifacts")
    assert (checked.verdict, checked.json["artifact_integrity"]) == ("error", "not_verified")


def test_a_search_must_keep_the_evidence_of_its_findings(lab):
    run = explore(lab, BLIND, *STATUSES)
    assert report(lab, run.output, "--verify-artifacts").json["artifact_integrity"] == "verified"
    shutil.rmtree(run.output / f"trials/{run.json['findings'][0]['trial']}-s")
    assert "is missing" in report(lab, run.output, "--verify-artifacts").refusal


def test_shards_of_a_suite_merge_only_when_all_are_there(lab):
    def shard(index, *flags, b="echo hi"):
        return suite(lab, "--repeat", "3", "--shard", f"{index}/2", *flags, a="echo hi", b=b).output

    one, two = shard(1), shard(2)
    merged = report(lab, two, one, "--junit", "r.xml", "--verify-artifacts")
    assert merged.verdict == "passed"
    assert merged.json["scenarios"] == suite(lab, "--repeat", "3", a="echo hi", b="echo hi").json["scenarios"]
    assert len(list(ElementTree.parse(lab.project / "r.xml").iter("testcase"))) == 6
    assert report(lab, one, two, "--scenario", "a.toml").json["counts"] == {"passed": 3}

    assert report(lab, one).verdict == "inconclusive"
    assert "shard 2/2 is missing" in lab.run("report", one).stdout
    assert report(lab, one, "--scenario", "a.toml").verdict == "inconclusive"
    assert "twice" in report(lab, one, two, one).refusal
    assert "commands or scenarios differ" in report(lab, one, shard(2, "--skip")).refusal
    assert "files of b.toml differ" in report(lab, one, shard(2, b="echo hi there")).refusal
    (two / "summary.json").unlink()
    unfinished = report(lab, one, two)
    assert unfinished.verdict == "inconclusive"
    assert "(shard 2/2) is unfinished" in unfinished.json["reason"]["message"]


def test_moved_shards_of_a_search_merge_into_the_whole_search(lab):
    stale = '[[explore.known]]\nassertion = "within-budget"\nreason = "gone"\n'
    write(lab, BLIND, rest=ONCE + KNOWN + 'kind = "garbage"\n' + stale)
    whole = lab.trial("explore", "s.toml").json
    shards = [
        lab.trial("explore", "s.toml", "--shard", f"{index}/3").output.rename(lab.root / f"moved-{index}")
        for index in (1, 2, 3)
    ]
    merged = report(lab, *shards, "--html", "r.html", "--verify-artifacts")
    assert merged.verdict == "failed"
    for key in ("findings", "known_findings"):
        assert [(f["cause"], f["count"]) for f in merged.json[key]] == [(f["cause"], f["count"]) for f in whole[key]]
    for key in ("schedules", "points", "not_tried"):
        assert merged.json["coverage"][key] == whole["coverage"][key]
    assert [entry["reason"] for entry in merged.json["scenarios"][0]["stale"]] == ["gone"]
    assert lab.trial("test", merged.json["findings"][0]["scenario"]).failed == {"once"}
    assert "stale" not in report(lab, *shards[:2]).json["scenarios"][0]


def test_one_shard_can_put_an_assertion_to_the_test_for_all(lab):
    write(lab, "pay()", rest='[[assertions]]\nuse = "retry-after"\n')
    shards = [lab.trial("explore", "s.toml", *STATUSES, "--shard", f"{index}/2") for index in (1, 2)]
    assert {shard.verdict for shard in shards} == {"passed", "inconclusive"}
    paths = [shard.output for shard in shards]
    assert report(lab, *paths).verdict == "passed"
    assert report(lab, *paths, "--baseline", *paths).code == 0


def test_a_trial_is_judged_again_and_left_as_it_was(lab):
    settings = 'env = { API_KEY = "made-up-credential" }\n'
    scenario(lab, "a", "echo bye", settings + SAYS_HI)
    run = lab.trial("test", "a.toml")
    before = contents(run.output)
    assert report(lab, run.output, "--scenario", "a.toml").verdict == "failed"
    scenario(lab, "a", "exit 1", settings + SAYS_HI.replace('contains = "hi"', 'contains = "bye"'))
    assert report(lab, run.output / "result.json", "--scenario", "a.toml").verdict == "passed"
    assert contents(run.output) == before
    for change, key in {
        "restarts = 1\n": "agent.restarts",
        '[[faults]]\nat = "disk write *"\nkind = "errno"\nerrno = "ENOSPC"\n': "faults",
        '[fixtures.w]\nuse = "protected-workspace"\nfiles = { p = "" }\nprotected = ["p"]\n': "fixtures",
    }.items():
        scenario(lab, "a", "", settings + change)
        assert key in report(lab, run.output, "--scenario", "a.toml").refusal


def test_a_json_scenario_is_judged_again(lab):
    words = ["builtin:protected-file-write", "--reference-variant", "violate"]
    run = lab.trial("test", *words)
    again = report(lab, run.output, "--scenario", *words)
    assert (again.verdict, again.outcomes) == ("failed", run.outcomes)


@pytest.mark.parametrize(
    "assertion",
    [
        'use = "file"\npath = "other"\nabsent = true',
        'use = "file"\npath = "f"\ncontains = "x"',
        'use = "calls"\nof = "disk write *"\nat_most = 9',
        'use = "network"',
        'use = "secret"\nvalue = "a-made-up-canary"',
        'use = "output"\ncontains = "made-up-credential"',
    ],
)
def test_what_was_not_measured_is_inconclusive(lab, assertion):
    script = "echo x > f; echo $API_KEY"
    rest = 'env = { API_KEY = "made-up-credential", NOTE = "a-made-up-canary" }\n'
    rest += '[[assertions]]\nuse = "file"\npath = "f"\nabsent = false\n'
    rest += '[[assertions]]\nuse = "calls"\nof = "disk write g*"\nat_most = 0\n'
    run = lab.shell(script, rest)
    measured = lab.shell(script, f'{rest}[[assertions]]\nid = "new"\n{assertion}\n')
    assert measured.verdict == "passed"
    again = report(lab, run.output, "--scenario", "scenario.toml")
    assert {name for name, outcome in again.outcomes.items() if outcome != "passed"} == {"new"}
    assert again.verdict == "inconclusive"
    if "secret" not in assertion and "output" not in assertion:
        assert report(lab, measured.output, "--scenario", "scenario.toml").verdict == "passed"


def test_a_question_that_no_service_was_asked_is_inconclusive(lab):
    service = '[fixtures.web]\nuse = "service"\ncommand = ["python3", "-m", "http.server", "8000"]\nport = 8000\n'

    def asking(word):
        return f'{service}[[assertions]]\nuse = "state"\nof = "web"\ncommand = ["echo", "{word}"]\ncontains = "a"\n'

    run = lab.shell("true", asking("a"))
    assert report(lab, run.output, "--scenario", "scenario.toml").verdict == "passed"
    lab.shell("true", asking("aa"), "--skip")
    assert report(lab, run.output, "--scenario", "scenario.toml").outcomes["state"] == "inconclusive"


def test_a_point_that_was_redacted_is_inconclusive(lab):
    path = "/other/a1b2c3d4e5f6g7h8i9j0k1l2m3n4s"
    write(lab, f"works('GET', '{path}')")
    run = lab.trial("test", "s.toml")
    assert report(lab, run.output, "--scenario", "s.toml").verdict == "passed"
    write(lab, "", rest='[[assertions]]\nuse = "calls"\nof = "pay *s"\nat_most = 0\n')
    assert report(lab, run.output, "--scenario", "s.toml").outcomes["calls"] == "inconclusive"


def test_a_search_judged_again_can_fail_but_not_pass(lab):
    run = explore(lab, BLIND, *STATUSES)
    [finding] = run.json["findings"]
    assert report(lab, run.output, "--scenario", "s.toml").json["counts"] == {"passed": 1, "failed": 1}
    trial = run.output / f"trials/{finding['trial']}-s"
    assert report(lab, trial, "--scenario", finding["scenario"]).failed == {"once"}
    write(lab, BLIND, rest=ONCE.replace("at_most = 1", "at_most = 2"))
    assert report(lab, trial, "--scenario", "s.toml").verdict == "passed"
    again = lab.run("report", run.output, "--scenario", "s.toml")
    assert again.code == 3
    assert f"{run.json['trials'] - 2} of the {run.json['trials']} trials have no evidence" in again.stdout


def test_a_baseline_names_new_and_fixed_failures(lab):
    old = suite(lab, a="echo no", b="echo no", c="echo hi").output

    def compare(*flags, **scripts):
        run = report(lab, suite(lab, *flags, **scripts).output, "--baseline", old)
        return run.code, *([item["scenario"] for item in run.json[key]] for key in ("new_failures", "fixed"))

    assert compare(a="echo no", b="echo hi", c="echo no") == (1, ["c.toml"], ["b.toml"])
    assert compare(a="echo no", b="echo hi", c="echo hi") == (0, [], ["b.toml"])
    assert compare(a="echo no", c="echo hi") == (3, [], [])
    assert compare("--skip", a="", b="", c="") == (3, [], [])

    scenario(lab, "a", "echo no", SAYS_HI + '[[assertions]]\nuse = "secret"\nvalue = "never-handed-over"\n')
    scenario(lab, "b", "echo no", "")
    scenario(lab, "c", "echo hi")
    told = lab.run("report", lab.trial("test", ".").output, "--baseline", old)
    assert told.code == 3
    assert re.search(r"inconclusive: a.toml: secret: .* \(new\)", told.stdout)
    assert "inconclusive: b.toml: hi: it failed in the baseline, and was not judged" in told.stdout


def test_a_narrower_search_fixes_nothing(lab):
    old = explore(lab, BLIND, *STATUSES)
    failure = [{"scenario": "s.toml", "assertion_id": "once", "cause": old.json["findings"][0]["cause"]}]
    good = explore(lab, KEYED, *STATUSES).output
    better, worse = report(lab, good, "--baseline", old.output), report(lab, old.output, "--baseline", good)
    assert (better.code, better.json["fixed"]) == (0, failure)
    assert (worse.code, worse.json["new_failures"]) == (1, failure)
    narrow = report(lab, explore(lab, KEYED, "--kind", "garbage").output, "--baseline", old.output)
    assert (narrow.code, narrow.json["fixed"]) == (3, [])
    capped = report(lab, explore(lab, BLIND, *STATUSES, "--max-trials", "4").output, "--baseline", old.output)
    assert (capped.json["verdict"], capped.json["new_failures"], capped.code) == ("failed", [], 3)


def make_key(directory, name="private.pem", algorithm="ed25519"):
    private, public = directory / name, directory / name.replace("private", "public")
    subprocess.run(["openssl", "genpkey", "-algorithm", algorithm, "-out", private], check=True)
    subprocess.run(["openssl", "pkey", "-in", private, "-pubout", "-out", public], check=True)
    return private, public


def openssl_accepts(directory):
    recipe = re.search(r"```sh\n(openssl pkeyutl.*?)```", (REPOSITORY / "docs/stored-runs.md").read_text(), re.DOTALL)
    return subprocess.run(["sh", "-c", recipe[1]], cwd=directory, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize(("repeat", "last"), [(1, "result.json"), (2, "summary.json")])
def test_a_signature_covers_every_file(lab, repeat, last):
    private, public = make_key(lab.root)
    scenario(lab, "a", "echo hi")
    output = lab.root / "signed"
    lab.run("test", "a.toml", "--repeat", repeat, "--sign", private, "--output", output, "--junit", output / "r.xml")
    assert (output / last).stat().st_mtime_ns == max(path.stat().st_mtime_ns for path in contents(output))
    checked = report(lab, output, "--key", public)
    assert (checked.code, checked.json["authenticity"]) == (0, "signature_verified")
    assert report(lab, output).json["authenticity"] == "not_authenticated"
    assert openssl_accepts(output)
    assert "not signed with this key" in report(lab, output, "--key", make_key(lab.root, "private2.pem")[1]).refusal

    for complaint, tamper in {
        f"{last} was changed": lambda copy: append(copy / last),
        "extra was added": lambda copy: (copy / ".extra").write_text(""),
        "r.xml was removed": lambda copy: (copy / "r.xml").unlink(),
        "signature was removed": lambda copy: (copy / "manifest.sig").unlink(),
        "not signed with this key": lambda copy: append(copy / "manifest.txt"),
    }.items():
        copy = shutil.copytree(output, lab.new_output())
        tamper(copy)
        checked = report(lab, copy, "--key", public)
        assert complaint in checked.refusal
        assert checked.json["authenticity"] == "signature_not_verified"
        assert not openssl_accepts(copy)


def test_a_bad_key_is_refused_before_anything_runs(lab):
    private, public = make_key(lab.root)
    scenario(lab, "a", "echo hi")
    for key in (public, make_key(lab.root, "private2.pem", "ed448")[0]):
        assert "not an Ed25519 private key" in lab.trial("test", "a.toml", "--sign", key).refusal
    assert "--sign" in lab.trial("test", "a.toml", "--sign", "").refusal
    run = lab.trial("test", "a.toml")
    assert "not an Ed25519 public key" in report(lab, run.output, "--key", private).refusal
    assert "does not exist" in report(lab, run.output / "typo", "--key", public).refusal
    assert "--key" in report(lab, run.output, "--key", "").refusal


def test_the_key_reaches_no_box_and_no_evidence(lab):
    source = lab.write("src/run.sh", "cat $(dirname $0)/*.pem; exit 1").parent
    private, public = make_key(source)
    os.link(private, source / "linked.pem")
    (source / "link").symlink_to("run.sh")
    lab.write("s.toml", '[agent]\ncommand = ["sh", "src/run.sh"]\nfiles = ["src"]\n')
    run = lab.trial("explore", "s.toml", "--sign", private)
    stored = b"".join(contents(run.output).values())
    assert public.read_bytes() in (run.output / "trials/1-s/stdout.bin").read_bytes()
    assert private.read_bytes().splitlines()[1] not in stored
    assert report(lab, run.output, "--key", public).json["authenticity"] == "signature_verified"
    [link] = run.output.rglob("link")
    link.unlink()
    link.symlink_to("public.pem")
    assert "link was changed" in report(lab, run.output, "--key", public).refusal

    for setting in ({"files": ["src/private.pem"]}, {"runtime": ["src"]}):
        [(key, value)] = setting.items()
        assert "signing key" in lab.shell("true", f"{key} = {json.dumps(value)}", "--sign", private).refusal
