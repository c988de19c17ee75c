"""`prove` refuses a spec that breaks a rule, by the field, before anything runs."""

import copy
import hashlib
import json

import pytest
from proofs import OK, attack, capturing, check, prove, result_of, spec_of, step, stored, write_app

GOOD = spec_of(
    capturing("/ok", "item", "json", "id"),
    attack("/x/{{item}}", OK, method="POST", body={"a": "b"}, headers={"x-a": "b"}),
)
CAPTURE = "/steps/0/captures/0"
ATTACK = "/steps/2"
CHECK = ATTACK + "/assert/0"


def changed(pointer, value):
    spec = copy.deepcopy(GOOD)
    *parents, last = [int(key) if key.isdigit() else key for key in pointer.split("/")[1:]]
    holder = spec
    for key in parents:
        holder = holder[key]
    if value is ...:
        del holder[last]
    else:
        holder[last] = value
    return spec


def refusal_of(lab, *arguments):
    return json.loads(lab.trial("prove", *arguments).refusal)["message"]


BROKEN = [
    ("/schema_version", "2.0.0", '/schema_version: cannot be "2.0.0"'),
    ("/expect/outcome", "fixed", "/expect/outcome: cannot be"),
    ("/spec_id", "other", "/spec_id: must be the file's name"),
    ("/title", "\n\t ", "/title: must not be empty"),
    ("/title", "x" * 161, "/title: must have at most 160"),
    ("/claim", ..., 'needs the key "claim"'),
    ("/lead_key", "x" * 401, "/lead_key: must have at most 400"),
    ("/target/line", 0, "/target/line: must be at least 1"),
    ("/requirement_ids", ["SEC-1"], "/requirement_ids/0:"),
    ("/actors", {name: {} for name in ["ann", *"bcdefg"]}, "/actors: must have at most 6"),
    ("/actors/Bob", {}, "/actors/Bob:"),
    ("/actors/ann", {"headers": {"x-a": "{{nothing}}"}}, '/actors/ann/headers/x-a: "{{nothing}}" is not captured'),
    ("/steps", GOOD["steps"] * 9, "/steps: must have at most 24"),
    ("/steps/1/id", "s0", "/steps/1/id: another step"),
    ("/steps/1/actor", "eve", '/steps/1/actor: "eve" is not one'),
    ("/steps/1/phase", "attack", "/steps/1/phase: a control step must come before"),
    ("/steps/1/assert", [], "/steps/1/assert: may be empty only"),
    ("/steps/1/assert", [check("status", "in", [200, 404])], "some control step must assert a 2xx"),
    ("/steps/1/body", {}, "/steps/1/body: cannot be sent with GET"),
    (ATTACK + "/phase", "setup", "/steps/2/phase: setup steps must come first"),
    (ATTACK + "/method", "TRACE", "/steps/2/method: cannot be"),
    (ATTACK + "/path", "//other.invalid/", "/steps/2/path: must start with exactly one /"),
    (ATTACK + "/path", "http://other.invalid/", "/steps/2/path: must start with exactly one /"),
    (ATTACK + "/path", "/a..b", "/steps/2/path: must not hold .."),
    (ATTACK + "/path", "/a b", '/steps/2/path: must not hold " "'),
    (ATTACK + "/path", "/{{later}}", '/steps/2/path: "{{later}}" is not captured'),
    (ATTACK + "/path", "/ShutDown", '/steps/2/path: holds "ShutDown"'),
    (ATTACK + "/headers/Host", "a", "/steps/2/headers/Host: a spec may not set"),
    (ATTACK + "/headers/x-forwarded-for", "a", "x-forwarded-for: a spec may not set"),
    (ATTACK + "/headers/X-A", "a", "/steps/2/headers/X-A: is set twice"),
    (ATTACK + "/headers/x_b", "a", "is not a header's name"),
    (ATTACK + "/headers/x-a", "a\r\nb: c", "/steps/2/headers/x-a: must not hold a control"),
    (ATTACK + "/headers/x-a", "a" * 513, "/steps/2/headers/x-a: must have at most 512"),
    (ATTACK + "/body", [], "/steps/2/body: must be"),
    (ATTACK + "/body/a", "é" * 4089, "/steps/2/body: must have at most 4096"),
    (ATTACK + "/body/a", ["x; Drop\nTable y"], "/steps/2/body: holds"),
    (ATTACK + "/body/a", {"b": "{{nothing}}"}, '/steps/2/body: "{{nothing}}" is not captured'),
    (ATTACK + "/assert", [OK] * 9, "/steps/2/assert: must have at most 8"),
    (CAPTURE + "/path", ..., '/captures/0: needs the key "path"'),
    (CAPTURE + "/from", "status", "/captures/0/path: a status has no path"),
    (CHECK, check("status", "eq", 403), "some attack step must assert exposure"),
    (CHECK, check("status", "eq", 600), "/assert/0/value: must be at most 599"),
    (CHECK, check("status", "in", []), "/assert/0/value: must not be empty"),
    (CHECK, check("text", "eq", "a"), "/assert/0/op: cannot be"),
    (CHECK, check("text", "contains", "a" * 301), "/assert/0/value: must have at most 300"),
    (CHECK, check("text", "contains", "<script>"), '/assert/0/value: holds "<script"'),
    (CHECK, check("json", "eq", path="a"), '/assert/0: needs the key "value"'),
    (CHECK, check("json", "eq", [1], path="a"), "/assert/0/value: must be"),
    (CHECK, check("json", "exists", path="a[0]"), "/assert/0/path:"),
    (CHECK, check("json", "exists", path="user.API-Key"), '/assert/0/path: "user.API-Key" is a secret'),
    (CHECK, check("header", "absent", name="Set-Cookie"), '/assert/0/name: "set-cookie" is a secret'),
]


@pytest.mark.parametrize(("pointer", "value", "message"), BROKEN, ids=[case[2][:50] for case in BROKEN])
def test_a_broken_rule_is_named(lab, pointer, value, message):
    lab.write("claim.json", json.dumps(changed(pointer, value)))
    refusal = refusal_of(lab, ".", "claim.json")
    assert "claim.json: " in refusal
    assert message in refusal


@pytest.mark.parametrize(("name", "path"), [("my_token", "id"), ("item", "user.jwt")])
def test_an_assertion_may_not_use_a_secret_capture(lab, name, path):
    spec = spec_of(capturing("/ok", name, "json", path), attack("/x", check("text", "contains", "{{" + name + "}}")))
    assert "/assert/0/value" in prove(lab, spec, app=".").refusal


def test_other_bad_input(lab):
    lab.write("claim.json", json.dumps(GOOD))
    lab.write("cut.json", '{\n"a": 1,\n}\n')
    lab.write("recipe.txt", '{"stack": "node-express", "start": "x", "prot": 1}')
    for arguments, message in [
        (["."], "no spec was given"),
        (["claim.json", "claim.json"], "is not a directory"),
        ([".", "gone.json"], "gone.json: cannot be read"),
        ([".", "cut.json"], "cut.json: must be one JSON object, in UTF-8 (line 3"),
        ([".", "claim.json", "claim.json"], "two specs have the id"),
        ([".", "claim.json", "--before", "gone"], '"gone" is not a directory'),
        ([".", "claim.json", "--recipe", "recipe.txt"], "recipe.txt: "),
        (["--replay", "."], "is not the output of"),
    ]:
        assert message in refusal_of(lab, *arguments)


def test_the_normal_form_is_stored_and_hashed(lab):
    write_app(lab)
    spec = spec_of(
        step("setup", "/ok", method="POST", body={"b": 0.3, "10": 1.0, "9": 1e-7, "\uff5e": 1, "\U0001f600": 2}),
        attack("/ok", OK, headers={"X-Up": "1"}, header={}),
        title=" A\r\ntitle ",
        requirement_ids=["SEC-B-002", "SEC-A-001", "SEC-B-002"],
    )
    lab.write("claim.json", "\ufeff" + json.dumps(spec, indent=1).replace("\n", "\r\n"))
    run = lab.trial("prove", "app", "claim.json")
    normal = stored(run, "specs/claim.json")
    assert (normal["title"], normal["lead_key"]) == ("A title", None)
    assert normal["requirement_ids"] == ["SEC-A-001", "SEC-B-002"]
    assert normal["steps"][2]["headers"] == {"x-up": "1"}
    assert "/steps/2/header: is not used" in run.stderr

    normal["steps"][0]["body"] = "BODY"
    compact = json.dumps(normal, sort_keys=True, separators=(",", ":"))
    compact = compact.replace('"BODY"', '{"9":1e-7,"10":1,"b":0.3,"\U0001f600":2,"\uff5e":1}')
    assert result_of(run)["spec_sha256"] == hashlib.sha256(compact.encode()).hexdigest()
