"""How `prove` runs steps and judges them, against a canned app."""

import hashlib
import json
import os
import random
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest
from proofs import (
    OK,
    assert_replays,
    attack,
    capturing,
    check,
    outcomes_of,
    prove,
    result_of,
    spec_of,
    step,
    stored,
    write_app,
)
from test_cleanup import descendants, survivors  # noqa: F401

LONG_ID = "0123456789abcdef" * 2
REPLIES = {
    "/doc": {
        "body": {"id": 7, "price": 0.3, "tags": ["a", 2], "owner": {"name": 'Zoë "Z"'}, "none": None},
        "headers": ["X-Owner: ann"],
    },
    "/denied": {"status": 403, "body": "<p>no</p>"},
    "/broken": {"status": 500},
    "/moved": {"status": 302, "headers": ["Location: /ok"]},
    "/long": {"padding": 20000, "body": "mark"},
    "/long-json": {"body": {"filler": ["a b"] * 9000, "text": "mark"}},
    "/huge": {"padding": 1 << 20, "body": {"text": "mark"}},
    "/nan": {"body": '{"text": "mark", "score": NaN}'},
    "/packed": {"body": "x", "headers": ["Content-Encoding: gzip"]},
    "/cut": {"body": "ma", "missing": 2},
    "/hidden": {"body": {"id": LONG_ID, "other": LONG_ID[::-1], "private_note": "mark"}},
    "/odd": {"body": {"slash": "/other.invalid", "back": "\\x", "up": "..", "line": "a\r\nb: c", "hash": "a#"}},
    "/spaced": {"body": {"name": "a é"}},
    "/exit": {"exit": True},
}
MARK = check("text", "contains", "mark")
NO_MARK = check("text", "absent", "mark")
FIELD = check("json", "eq", "mark", path="text")
CASES = {
    "proven": [
        [
            attack(
                "/doc",
                check("json", "eq", "7", path="id"),
                check("json", "eq", "0.3", path="price"),
                check("json", "contains", "2", path="tags"),
                check("json", "eq", "a", path="tags.0"),
                check("json", "contains", "Zoë", path="owner.name"),
                check("json", "exists", path="none"),
                check("json", "ne", 1, path="gone"),
                check("json", "absent", path="tags.2"),
            ),
            attack("/doc", *(check("text", "contains", text) for text in ['Zoë "Z"', '"id":7', '"id": 7'])),
            attack("/doc", check("header", "eq", "ann", name="X-Owner"), check("header", "absent", name="x-other")),
            attack("/denied", check("status", "in", [401, 403]), check("status", "ne", 200)),
            attack("/count", check("json", "eq", 1, path="count")),
        ],
        [attack("/long", MARK), attack("/long-json", FIELD), attack("/hidden", MARK), attack("/huge", OK)],
        [capturing("/hidden", "id", "json", "id"), attack("/hidden", check("json", "eq", "{{id}}", path="id"))],
        [
            capturing("/spaced", "name", "json", "name"),
            attack("/echo/{{name}}#part", check("json", "eq", "/echo/a%20%c3%a9", path="target")),
        ],
    ],
    "not_proven": [
        [attack("/denied", OK, captures=[{"name": "id", "from": "json", "path": "id"}])],
        [attack("/moved", OK)],
        [attack("/broken", check("status", "eq", 500), MARK)],
        [attack("/doc", check("json", "eq", 8, path="id"))],
        [attack("/ok", OK), attack("/denied", check("json", "ne", 1, path="id"))],
        [attack("/doc", OK, check("header", "absent", name="x-owner"))],
        [attack("/hidden", OK, NO_MARK)],
        [attack("/long", OK, NO_MARK)],
        [capturing("/hidden", "id", "json", "id"), attack("/hidden", check("json", "eq", "{{id}}", path="other"))],
    ],
    "invalid": [
        [step("control", "/denied", OK), attack("/denied", OK)],
        [capturing("/denied", "id", "json", "id") | {"assert": [OK]}, attack("/ok", OK)],
    ],
    "error": [
        [attack("/broken", OK)],
        [attack("/broken", check("status", "ne", 403), MARK)],
        [attack("/huge", MARK)],
        [attack("/huge", OK, NO_MARK)],
        [attack("/huge", FIELD)],
        [attack("/nan", FIELD)],
        [attack("/packed", MARK)],
        [attack("/cut", MARK)],
        [attack("/exit", OK)],
        [capturing("/doc", "it", "json", "owner"), attack("/ok", OK)],
        *([capturing("/odd", "it", "json", key), attack("/{{it}}", OK)] for key in ["slash", "back", "up", "hash"]),
        [capturing("/odd", "it", "json", "line"), attack("/ok", OK, headers={"x-a": "{{it}}"})],
    ],
}


@pytest.mark.parametrize(("outcome", "code"), [("proven", 1), ("not_proven", 0), ("invalid", 3), ("error", 2)])
def test_outcomes(lab, outcome, code):
    write_app(lab, REPLIES)
    specs = [spec_of(*steps, spec_id=f"case_{index}") for index, steps in enumerate(CASES[outcome])]
    run = prove(lab, *specs)
    assert outcomes_of(run) == {spec["spec_id"]: outcome for spec in specs}, run.stdout
    assert run.code == code
    assert all(len(result["runs"]) == 3 for result in run.json["specs"])
    assert_replays(lab, run)


def test_headers_wait_for_their_values_and_a_step_wins(lab):
    write_app(lab, REPLIES)
    spec = spec_of(
        step("setup", "/echo", check("json", "absent", path="headers.x-a")),
        capturing("/doc", "owner", "header", "X-Owner"),
        attack("/echo", OK, method="PUT", headers={"x-b": "step"}, body={"to": ['"{{owner}}"']}),
        actors={"ann": {"headers": {"x-a": "is {{owner}}", "x-b": "actor"}}},
    )
    run = prove(lab, spec)
    assert result_of(run)["outcome"] == "proven"
    seen = stored(run, "runs/claim/run-3.json")["steps"][-1]["response"]["json"]
    assert seen["headers"].items() >= {"x-a": "is ann", "x-b": "step", "content-type": "application/json"}.items()
    assert json.loads(seen["body"]) == {"to": ['"ann"']}


def test_runs_that_differ_are_unstable(lab):
    write_app(lab, {"/flip": {"by_chance": True}})
    # All three runs agree for every one of these once in 16 million times.
    run = prove(lab, *(spec_of(attack("/flip", OK), spec_id=f"case_{index}") for index in range(12)))
    for result in run.json["specs"]:
        seen = {each["outcome"] for each in result["runs"]}
        assert result["outcome"] == ("unstable" if len(seen) > 1 else seen.pop())
        assert (result["verdict"] == "inconclusive") == (result["outcome"] == "unstable")
    assert "unstable" in outcomes_of(run).values()
    assert_replays(lab, run)


def test_no_secret_is_stored_or_shown(lab):
    secrets = [f"s3cr3t-{index}-{random.Random(index).getrandbits(24):x}" for index in range(13)]
    jwt = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln"
    login = {
        "body": {"accessToken": secrets[0], "again": f"is {secrets[0]}", secrets[0]: 1, "credentials": [secrets[1]]},
        "headers": [f"Set-Cookie: id={secrets[2]}; Path=/", f"Location: /next?token={secrets[3]}"],
    }
    login["headers"].append(f"Set-Cookie: sid=s%3A{secrets[12]}.c2ln")
    login["body"]["seen"] = secrets[12]
    page = f'{secrets[2]} {jwt} {LONG_ID} <input name="csrf_token" value="{secrets[4]}"> postgres://a:{secrets[5]}@b'
    straddling = {"padding": 4090, "body": secrets[0]}
    replies = {"/login": login, "/page": {"body": page}, "/edge": straddling, "/exit": {"exit": True}}
    start = 'echo "key is $APP_SECRET"; python3 -S canned.py'
    write_app(
        lab,
        replies | {"/plain": {"body": {"v": secrets[10], "accessKey": secrets[11]}}},
        env={"APP_SECRET": secrets[6]},
        start=start,
    )
    spec = spec_of(
        capturing("/login", "it", "json", "accessToken"),
        capturing("/plain", "my_session", "json", "v"),
        attack("/echo/{{it}}?api_key=" + secrets[7], OK, method="POST", body={"password": secrets[8]}),
        attack("/page", OK),
        attack("/edge", OK),
        attack("/exit", OK),
        actors={"ann": {"headers": {"authorization": "Bearer " + secrets[9]}}},
        title="With " + secrets[8],
    )
    run = prove(lab, spec, flags=["--junit", "junit.xml"])
    assert "key is [redacted]" in result_of(run)["detail"]
    assert "giving up at /exit" in result_of(run)["detail"]
    files = [lab.project / "junit.xml", *run.output.rglob("*.*")]
    everything = run.stdout + run.stderr + "".join(path.read_text() for path in files)
    assert [secret for secret in [*secrets, jwt, LONG_ID, "s3cr3t"] if secret in everything] == []
    assert_replays(lab, run)


def test_any_numbers_and_text_replay(lab):
    chance = random.Random(1)
    numbers = [chance.uniform(-1, 1) * 10.0 ** chance.randint(-30, 30) for _ in range(300)]
    letters = ["".join(chr(chance.choice([1, 34, 92, 127, 233, 0x2028, 0x1F600])) for _ in range(5)) for _ in range(50)]
    body = {"numbers": [*numbers, 2**64, 2**63, -(2**63), 1e308, -0.0], **dict.fromkeys(letters, letters[0])}
    write_app(lab, {"/any": {"body": body}})
    run = prove(lab, spec_of(attack("/any", check("json", "eq", numbers[0], path="numbers.0"))))
    assert result_of(run)["outcome"] == "proven"
    assert "json" in stored(run, "runs/claim/run-1.json")["steps"][1]["response"]
    assert_replays(lab, run)


def test_the_copy_leaves_out_what_it_must_and_the_app_is_untouched(lab):
    write_app(lab, seed="echo changed > kept/file.txt", data_store={"kind": "sqlite"})
    for path in [".git/config", ".env", "kept/.env.local", "prod.env", "tls.key", "id_rsa", ".npmrc", "old.db"]:
        lab.write("app/" + path, "x")
    lab.write("app/kept/file.txt", "as it was")
    lab.write("app/deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\n")
    lab.write("app/big.bin", bytes((10 << 20) + 1))
    (lab.project / "app/link").symlink_to("replies.json")
    run = prove(lab, spec_of(attack("/files", OK)))
    seen = stored(run, "runs/claim/run-1.json")["steps"][1]["response"]["json"]
    assert seen == ["canned.py", "crashlab-recipe.json", "kept/file.txt", "replies.json"]
    assert (lab.project / "app/kept/file.txt").read_text() == "as it was"


@pytest.mark.parametrize(
    ("recipe", "reason", "words"),
    [
        ({"start": "echo no config found; exit 3"}, "start_failed", ["exited with code 3", "no config found"]),
        ({"start": "echo warming up; sleep 60"}, "health_failed", ["nothing listens on port 8000", "warming up"]),
        (
            {"start": "echo no cache; python3 -S canned.py", "health_path": "/sick"},
            "health_failed",
            ["503", "no cache"],
        ),
        ({"seed": "echo no such table; false; true"}, "build_failed", ["no such table"]),
        ({"seed": "echo seeding; sleep 60"}, "time_limit", ["seeding"]),
        ({"env": {"PATH": "/nowhere"}}, "no_runtime", ["sh"]),
    ],
)
def test_an_app_that_never_gets_healthy(lab, survivors, recipe, reason, words):  # noqa: F811
    write_app(lab, {"/sick": {"status": 503}}, **recipe)
    run = prove(lab, spec_of(attack("/ok", OK)), flags=["--start-timeout", "2"])
    result = result_of(run)
    assert (result["outcome"], result.get("reason")) == ("not_provable", reason), result
    assert all(word in result["detail"] for word in words), result
    assert survivors() == 0
    assert_replays(lab, run)


def test_one_box_for_each_instance_and_none_after_an_interrupt(each_lab, survivors):  # noqa: F811
    write_app(each_lab, start="exec sleep 60")
    each_lab.write("claim.json", json.dumps(spec_of(attack("/ok", OK))))

    def running(process):
        names = []
        for pid in descendants(process.pid):
            with suppress(OSError):
                names.append(Path(f"/proc/{pid}/comm").read_text().strip())
        return names

    with each_lab.start("prove", "app", "claim.json", "--jobs", "3") as process:
        deadline = time.monotonic() + 25
        while running(process).count("sleep") < 3 and time.monotonic() < deadline:
            time.sleep(0.05)
        boxes = {os.readlink(f"/proc/{pid}/ns/net") for pid in descendants(process.pid)}
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=20)
    assert len(boxes - {os.readlink("/proc/self/ns/net")}) == 3
    assert process.returncode == 130
    assert survivors() == 0


@pytest.mark.parametrize(
    ("before", "now", "fix", "code"),
    [
        ({}, {"/it": {"status": 403}}, "unverified", 3),
        ({"/it": {}}, {"/it": {"status": 403}}, "verified", 0),
        ({"/it": {}}, {"/it": {}}, "not_fixed", 1),
        ({"/it": {}}, {"/it": {"status": 500}}, "unverified", 2),
        ({"/it": {}}, {"/it": {"status": 403}, "/ok": {"status": 403}}, "unverified", 3),
        ({"/it": {}, "/ok": {"status": 403}}, {"/it": {"status": 403}}, "unverified", 3),
    ],
)
def test_a_fix_needs_the_flaw_before_and_the_control_in_both(lab, before, now, fix, code):
    write_app(lab, before, "old")
    write_app(lab, now)
    run = prove(lab, spec_of(attack("/it", OK)), flags=["--before", "old", "--junit", "junit.xml"])
    assert (run.json["specs"][0]["fix"], run.code) == (fix, code)
    (case,) = ElementTree.parse(lab.project / "junit.xml").iter("testcase")
    assert any(child.tag in ("failure", "error") for child in case) == (code != 0)
    assert_replays(lab, run)


def test_before_may_be_an_earlier_output_of_the_same_spec(lab):
    write_app(lab, {"/it": {}})
    spec = spec_of(attack("/it", OK, headers={"authorization": "first"}))
    flags = ["--before", prove(lab, spec).output]
    write_app(lab, {"/it": {"status": 403}})
    run = prove(lab, spec, flags=flags)
    assert (run.json["specs"][0]["fix"], run.code) == ("verified", 0)
    assert_replays(lab, run)
    other = spec_of(attack("/it", OK, headers={"authorization": "second"}))
    assert "as it now reads" in prove(lab, other, flags=flags).refusal


def rehashed(change):
    def edit(run):
        change(run)
        del run["transcript_sha256"]
        compact = json.dumps(run, sort_keys=True, separators=(",", ":"))
        run["transcript_sha256"] = hashlib.sha256(compact.encode()).hexdigest()

    return edit


def test_a_replay_needs_no_app_and_notices_any_change(lab):
    write_app(lab, {"/it": {"body": "mark"}}, "old")
    write_app(lab, {"/it": {"status": 403}})
    run = prove(lab, spec_of(attack("/it", MARK)), flags=["--before", "old"])
    shutil.rmtree(lab.project / "app")
    shutil.rmtree(lab.project / "old")
    assert_replays(lab, run)

    def replay_with(name, edit):
        path = run.output / name
        original = path.read_text()
        document = json.loads(original)
        path.unlink()
        if edit:
            edit(document)
            path.write_text(json.dumps(document, sort_keys=True, indent=2) + "\n")
        again = lab.run("prove", "--replay", run.output)
        path.write_text(original)
        return again

    second = "runs/claim/run-2.json"
    assert replay_with(second, rehashed(lambda run: None)).code == 0
    for name, edit, message in [
        (second, lambda run: run.update(detail=""), "does not match its hash"),
        (second, rehashed(lambda run: run.update(outcome="proven")), "does not follow"),
        (second, rehashed(lambda run: run.update(run=1)), "does not follow"),
        (second, rehashed(lambda run: run["steps"].pop()), "does not follow"),
        (second, rehashed(lambda run: run["steps"][1]["response"].update(text="mark")), "does not follow"),
        (second, rehashed(lambda run: run["steps"][1]["assertions"].clear()), "is not in the form"),
        (second, rehashed(lambda run: run["steps"][1]["request"].update(path="/other")), "result.json"),
        ("specs/claim.json", lambda spec: spec.update(claim="Other."), "another spec"),
        ("recipe.json", lambda recipe: recipe.update(port=1), "result.json"),
        ("meta.json", lambda meta: meta["circumstances"].pop("before_sha256"), "result.json"),
        ("meta.json", lambda meta: meta["specs"].clear(), "meta.json"),
        ("result.json", lambda result: result["specs"][0].update(outcome="proven"), "result.json"),
        *((str(path.relative_to(run.output)), None, path.name) for path in run.output.rglob("*.json")),
    ]:
        again = replay_with(name, edit)
        assert again.verdict == "error"
        assert set(outcomes_of(again).values()) <= {"error"}
        assert message in again.json["mismatches"][0]

    text = (run.output / second).read_text()
    for name, content in [("runs/other/run-1.json", text), (second, '{"outcome": "proven",' + text[1:])]:
        (run.output / name).parent.mkdir(exist_ok=True)
        (run.output / name).write_text(content)
        assert name in lab.run("prove", "--replay", run.output).json["mismatches"][0]
