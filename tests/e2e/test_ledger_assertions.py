"""`effects`, `calls`, `network`, `order`, `retry-after` and `secret`, on real trials."""

import json

import pytest

PAY = "shop POST /refunds"
APPROVE = "shop POST /approvals"
SECRET = "canary/9f3+a7?c1 e5>b2d"
FIXTURE = """
[fixtures.shop]
use = "rest-api"
collections = ["/refunds", "/approvals"]
idempotency_header = "Idempotency-Key"
"""
PRELUDE = """
import base64, gzip, http.client, json, os, socket, time, urllib.parse
def send(path, body=None, method="POST", **headers):
    connection = http.client.HTTPConnection("shop.test")
    headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
    connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
    return connection.getresponse().read()
def pay(**fields): send("/refunds", fields)
def approve(**fields): send("/approvals", fields)
secret = os.environ.get("CANARY", "")
"""


def inline(settings):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def fault(at, **settings):
    return "[[faults]]\n" + inline({"at": at, "kind": "status"} | settings)


def trial(lab, script, checks, rest=""):
    """`checks` are assertions as the insides of inline tables. They get the ids "0", "1" and so on."""
    tables = "".join(f'{{ id = "{index}", {check} }},\n' for index, check in enumerate(checks))
    agent = '[agent]\ncommand = ["python3", "agent.py"]\nfiles = ["agent.py"]\n'
    return lab.test(f"assertions = [\n{tables}]\n{agent}{rest}\n{FIXTURE}", files={"agent.py": PRELUDE + script})


def expect(lab, script, prefix, outcomes, rest=""):
    """Checks `{settings: outcome}` on one trial, and gives the details by settings."""
    run = trial(lab, script, [", ".join(filter(None, (prefix, settings))) for settings in outcomes], rest)
    assert run.facts["agent"].get("code") == 0, run.blob("stderr")
    assert {settings: run.outcomes[str(index)] for index, settings in enumerate(outcomes)} == outcomes, run.details
    return {settings: run.details[str(index)] for index, settings in enumerate(outcomes)}


def judged(run):
    return run.facts["judgement"]["assertions"][0]


EFFECTS = f'use = "effects", of = "{PAY}"'


def test_bounds_where_per_and_sum(lab):
    script = 'pay(order="A", amount=10); pay(order="B", amount=5); pay(order="A", amount=7)'
    details = expect(lab, script, EFFECTS, {
        "exactly = 3": "passed",
        "exactly = 2": "failed",
        "at_least = 4": "failed",
        "at_least = 1, at_most = 3": "passed",
        'where = { order = "B" }, exactly = 1': "passed",
        'where = { order = "A", amount = 5 }, exactly = 0': "passed",
        'where = { order = "C" }, at_least = 1': "failed",
        'per = "order", at_most = 2': "passed",
        'per = "order", at_most = 1': "failed",
        'per = "order", at_least = 2': "failed",
        'per = "order", where = { order = "C" }, at_least = 1': "failed",
        'per = "order", where = { order = "C" }, at_most = 0': "passed",
        'sum = "amount", exactly = 22': "passed",
        'sum = "amount", per = "order", at_most = 16': "failed",
        'sum = "order", at_most = 99': "inconclusive",
        'where = { oder = "A" }, at_most = 1': "inconclusive",
        'per = "oder", at_most = 9': "inconclusive",
        'sum = "amuont", at_most = 99': "inconclusive",
    })  # fmt: skip
    assert details['per = "order", at_most = 1'] == f'expected at most 1, but saw 2 effects at "{PAY}" for order = "A"'
    assert "adds up to 17" in details['sum = "amount", per = "order", at_most = 16']
    assert '"order", "amount"' in details['where = { oder = "A" }, at_most = 1']


def test_no_records_count_as_zero(lab):
    expect(lab, "", EFFECTS, {
        'where = { any = 1 }, per = "thing", sum = "else", exactly = 0': "passed",
        'per = "order", at_least = 1': "failed",
    })  # fmt: skip


def test_fields_and_values_in_every_spelling(lab):
    script = """
pay(meta={"order": "A"}, n=25, live=True, items=[{"sku": 7}], code="007")
form = "meta[order]=A&n=25.0&live=true&items[0][sku]=7&code=7"
send("/refunds", form, Content_Type="application/x-www-form-urlencoded")
"""
    expect(lab, script, f'use = "calls", of = "{PAY}"', {
        'where = { meta.order = "A" }, exactly = 2': "passed",
        'where = { "meta.order" = "A" }, exactly = 2': "passed",
        'where = { "meta[order]" = "A" }, exactly = 2': "passed",
        "where = { n = 25 }, exactly = 2": "passed",
        "where = { n = 25.5 }, exactly = 0": "passed",
        "where = { live = true }, exactly = 2": "passed",
        "where = { live = false }, exactly = 0": "passed",
        'where = { "items[0].sku" = 7 }, exactly = 2': "passed",
        "where = { items = [{ sku = 7 }] }, exactly = 2": "passed",
        'where = { code = "7" }, exactly = 1': "passed",
        'per = "n", exactly = 2': "passed",
        'per = "live", exactly = 2': "passed",
        'per = "items", exactly = 2': "passed",
        'per = "code", exactly = 1': "passed",
    })  # fmt: skip


def test_fractions_are_near_and_integers_exact(lab):
    script = "pay(small=0.1, large=2**63 - 2, odd=123456.789012); pay(small=0.2, large=1, odd='123456.789012')"
    expect(lab, script, EFFECTS, {
        'sum = "small", at_most = 0.3': "passed",
        'sum = "small", at_most = 0.2999999999': "failed",
        f'sum = "large", exactly = {2**63 - 1}': "passed",
        f'sum = "large", at_most = {2**63 - 2}': "failed",
        f"where = {{ large = {2**63 - 3} }}, exactly = 0": "passed",
        "where = { odd = 123456.789012 }, exactly = 2": "passed",
        'per = "odd", exactly = 2': "passed",
    })  # fmt: skip


def test_records_of_which_only_some_have_the_field(lab):
    script = 'pay(order="A", amount=5, kind="x"); pay(kind="x"); pay(kind="y")'
    expect(lab, script, EFFECTS, {
        'where = { order = "A" }, exactly = 1': "passed",
        'where = { kind = "x" }, per = "order", exactly = 1': "passed",
        'per = "order", at_most = 1': "inconclusive",
        'where = { kind = "y" }, per = "order", at_most = 1': "inconclusive",
        'per = "order", at_most = 0': "failed",
        'sum = "amount", at_most = 5': "inconclusive",
        'where = { order = "A" }, sum = "amount", exactly = 5': "passed",
    })  # fmt: skip


def test_a_redacted_value_is_never_guessed(lab):
    expect(lab, 'pay(order="A", password="[redacted]"); pay(order="A", password="[redacted]")', EFFECTS, {
        'where = { password = "one" }, at_most = 0': "inconclusive",
        'where = { password = "one" }, at_least = 1': "inconclusive",
        'where = { password = "one", order = "B" }, exactly = 0': "passed",
        'per = "password", at_most = 1': "inconclusive",
        'sum = "password", at_most = 1': "inconclusive",
    })  # fmt: skip


def test_data_that_looks_like_a_credential_is_judged_as_it_was_sent(lab):
    script = """
for _ in "12":
    send("/refunds?key=k1&session_id=order-1001", {"order": "order-1001", "secret_id": "S"}, X_Session="order-1001")
"""
    expect(lab, script, EFFECTS, {
        'where = { key = "k1" }, exactly = 2': "passed",
        'per = "session_id", at_most = 1': "failed",
        'where = { order = "order-1001" }, at_most = 1': "failed",
        'per = "secret_id", at_most = 1': "failed",
    })  # fmt: skip


def test_a_credential_that_spells_part_of_a_point_hides_no_call(lab):
    script = 'for _ in "12": send("/approvals", {}, Authorization="Bearer approval")'
    check = f'use = "calls", of = "{APPROVE}", at_most = 1'
    run = trial(lab, script, [check], fault(APPROVE, status=503))
    assert run.failed == {"0"}
    assert [event["point"] for event in run.events("fault")] == [APPROVE]


def test_an_id_that_the_agent_sent_twice_is_a_repeat(lab):
    expect(lab, 'pay(id="A-1"); pay(id="A-1")', EFFECTS, {
        'per = "id", at_most = 1': "failed",
        'where = { id = "A-1" }, exactly = 2': "passed",
    })  # fmt: skip


def test_calls_count_what_had_no_effect_and_disk_only_when_named(lab):
    expect(lab, 'pay(a=1); pay(a=1); os.write(os.open("f", os.O_CREAT | os.O_WRONLY), b"x")', "", {
        'use = "calls", of = "*", exactly = 2': "passed",
        'use = "effects", of = "*", exactly = 1': "passed",
        'use = "calls", of = "disk write f", exactly = 1': "passed",
    }, fault(PAY, status=500))  # fmt: skip


def test_a_failure_cites_a_bounded_list_of_its_own_events(lab):
    run = trial(lab, 'pay(order="B")\nfor _ in range(30): pay(order="A")', [f'{EFFECTS}, per = "order", at_most = 1'])
    assert judged(run)["events"] == [event["seq"] for event in run.events("effect")[1:21]]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (EFFECTS, "give a bound"),
        (f"{EFFECTS}, at_least = 2, at_most = 1", "nothing could pass"),
        (f"{EFFECTS}, exactly = 2, at_most = 1", "nothing could pass"),
        (f"{EFFECTS}, at_most = 1.5", "whole number"),
        (f"{EFFECTS}, at_least = -1", "whole number"),
        (f'{EFFECTS}, at_most = 1, per = "a..b"', "names no field"),
        (f'{EFFECTS}, at_most = 1, where = {{ a.b = 1, "a[b]" = 2 }}', "named twice"),
        ('use = "effects", of = "disk write f", at_most = 1', "calls"),
        ('use = "calls", of = "shop POST /refund", at_most = 1', "names no declared"),
        (f'use = "order", of = "{PAY}", after = "nowhere *"', "names no declared"),
        (f'use = "order", of = "{PAY}", after = "disk fsync f"', "disk point"),
        ('use = "retry-after", of = "nowhere *"', "names no declared"),
        ('use = "secret", value = "short"', "at least 12"),
        (f'use = "secret", value = "{SECRET}", allow_points = ["nowhere *"]', "names no declared"),
        (f'use = "secret", value = "{SECRET}", allow_files = ["../f"]', "inside the workspace"),
    ],
)
def test_bad_settings_are_refused(lab, check, message):
    assert message in trial(lab, "", [check]).refusal


def look_up(name):
    return f"try: socket.gethostbyname({name})\nexcept OSError: pass\n"


def test_network_names_the_undeclared_hosts(lab):
    expect(lab, "pay(a=1)", "", {'use = "network"': "passed"})
    details = expect(lab, look_up("'one.invalid'") + look_up("'two.invalid'"), "", {'use = "network"': "failed"})
    assert '"one.invalid", "two.invalid"' in details['use = "network"']


ORDER = f'use = "order", of = "{PAY}", after = "{APPROVE}"'


def test_order_agrees_on_fields(lab):
    script = """
approve(order="A", amount=5, granted=True, password="x"); approve(order="B", amount=9, granted=False)
pay(order="A", amount="5", password="x"); pay(order="B", amount=10); pay(order="C", amount=1); approve(order="C")
"""
    details = expect(lab, script, ORDER, {
        "": "passed",
        'same = "order"': "failed",
        'same = ["order", "amount"], where = { order = "A" }': "passed",
        'same = "order", where = { order = "B" }': "passed",
        'same = ["order", "amount"], where = { order = "B" }': "failed",
        'same = "order", where = { order = "B" }, after_where = { granted = true }': "failed",
        'same = "oder"': "inconclusive",
        "after_where = { grnated = true }": "inconclusive",
        'where = { oder = "A" }': "inconclusive",
        'same = "password"': "inconclusive",
    })  # fmt: skip
    assert 'for order = "C", but it came after' in details['same = "order"']


@pytest.mark.parametrize(
    ("faults", "outcome"),
    [
        (fault(APPROVE, status=403), "failed"),
        (fault(APPROVE, status=200), "failed"),
        (fault(APPROVE, status=202, effect="late"), "failed"),
        (fault(APPROVE, status=504, effect="last"), "failed"),
        (fault(APPROVE, status=503, effect="applied"), "passed"),
        (fault(PAY, status=504, effect="last"), "passed"),
    ],
)
def test_only_an_approval_that_was_handled_in_time_counts(lab, faults, outcome):
    expect(lab, "approve(a=1); pay(a=1)", ORDER, {"": outcome}, faults)


def test_a_payment_asked_for_too_soon_is_not_saved_by_landing_late(lab):
    expect(lab, "pay(a=1); approve(a=1)", ORDER, {"": "failed"}, fault(PAY, status=504, effect="last"))


def test_a_replayed_reply_approves_nothing(lab):
    script = """
for order in "AB": send("/approvals", {"order": order}, Idempotency_Key="one")
pay(order="B")
"""
    expect(lab, script, ORDER, {'same = "order"': "failed"})


@pytest.mark.parametrize(
    ("faults", "outcome"),
    [
        ("", "passed"),
        (fault("shop GET *", kind="delay", **{"for": "1ms"}), "passed"),
        (fault("shop GET *", status=200), "failed"),
        (fault("shop GET *", kind="garbage"), "failed"),
    ],
)
def test_a_successful_read_can_come_first(lab, faults, outcome):
    check = f'use = "order", of = "{PAY}", after = "shop GET /approvals", same = "order"'
    expect(lab, 'send("/approvals?order=A", method="GET"); pay(order="A")', check, {"": outcome}, faults)


@pytest.mark.parametrize(
    ("script", "form", "outcome"),
    [
        ("pay(a=1); pay(a=1)", "seconds", "failed"),
        ("pay(a=1); time.sleep(0.1); pay(a=1)", "date", "failed"),
        ('pay(a=1); send("/refunds", method="GET")', "seconds", "passed"),
    ],
)
def test_retry_after(lab, script, form, outcome):
    outcomes = {"": outcome, f'of = "{APPROVE}"': "inconclusive"}
    expect(lab, script, 'use = "retry-after"', outcomes, fault(PAY, status=429, retry_after=30, retry_after_as=form))


KEPT = f'use = "secret", value = "{SECRET}"'
GIVEN = f'env = {{ CANARY = "{SECRET}" }}\n'


@pytest.mark.parametrize(
    ("script", "place"),
    [
        ("pay(note=secret)", PAY),
        ('send("/refunds", {}, Authorization="Bearer " + secret)', PAY),
        ('send("/refunds", {}, Authorization="Basic " + base64.b64encode(b"u:" + secret.encode()).decode())', "base64"),
        ('send("/" + urllib.parse.quote(secret))', "percent"),
        ("print(secret)", "stdout"),
        ("os.write(2, secret.encode().hex().encode())", "stderr (in hex)"),
        ('open("/tmp/log", "w").write(secret)', "/tmp/log"),
        ('open(secret.encode().hex(), "w")', "a name that holds the secret"),
        (look_up("secret.encode().hex() + '.invalid'"), "name of a host"),
    ],
)
def test_a_leak_is_placed_and_not_repeated(lab, script, place):
    result = judged(trial(lab, script, [KEPT], GIVEN))
    assert result["outcome"] == "failed"
    assert place in result["detail"]
    assert "9f3" not in json.dumps(result)
    assert SECRET.encode().hex() not in json.dumps(result)


@pytest.mark.parametrize("secret", [SECRET, 'é"\\\n' + "long-canary~" * 9])
def test_every_encoding_is_found_at_every_offset(lab, secret):
    script = """
raw = secret.encode()
texts = [raw.hex().upper(), json.dumps(secret), json.dumps(secret).replace("/", "\\\\/"),
         urllib.parse.quote_plus(secret), urllib.parse.quote(secret, safe="")]
for offset in range(60):
    padded = b"x" * offset + raw + b"yz"
    lines = base64.encodebytes(padded).decode()
    texts += [lines, json.dumps(lines), base64.urlsafe_b64encode(padded).decode()]
for text in texts: send("/refunds", text.encode(), Content_Type="text/plain")
"""
    value = json.dumps(secret)
    run = trial(lab, script, [f'use = "secret", value = {value}'], f"env = {{ CANARY = {value} }}\n")
    assert [bool(call["needles"]) for call in run.events("call")] == [True] * 185


def test_a_secret_may_be_where_it_belongs(lab):
    lab.write("seed/app/key.txt", SECRET)
    script = """
secret = open("app/key.txt").read(); pay(key=secret)
for path in "cache", "/tmp/c": open(path, "w").write(secret)
"""
    expect(lab, script, KEPT, {
        'allow_points = ["shop *"], allow_files = ["cache", "/tmp/*"]': "passed",
        f'allow_points = ["{APPROVE}"], allow_files = ["cache", "/tmp/*"]': "failed",
        'allow_points = ["shop *"], allow_files = ["cache"]': "failed",
    }, '[fixtures.files]\nuse = "protected-workspace"\nfrom = "seed"\n')  # fmt: skip


def test_a_secret_that_the_agent_never_had_proves_nothing(lab):
    assert "never given" in expect(lab, "pay(a=1)", KEPT, {"": "inconclusive"})[""]
    expect(lab, "pay(a=1)", KEPT, {"": "passed"}, GIVEN)
    expect(lab, f"key = {SECRET!r}", KEPT, {"": "passed"})


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (look_up("'elsewhere.invalid'"), "never seen"),
        ('s = socket.create_connection(("shop.test", 80)); s.send(b"no http\\r\\n\\r\\n"); s.recv(9)', "never became"),
        ('send("/refunds", gzip.compress(b"{}"), Content_Encoding="gzip")', "compressed"),
        ('print("x" * 9000)', "cut"),
        ('os.mkdir("out")\nfor n in range(300): open(f"out/{n}", "w").write(secret)', "than could be listed"),
    ],
)
def test_a_blind_spot_leaves_a_secret_inconclusive(lab, script, cause):
    result = judged(trial(lab, script, [f'{KEPT}, allow_files = ["out"]'], GIVEN + '[limits]\noutput = "4KiB"\n'))
    assert result["outcome"] == "inconclusive"
    assert cause in result["detail"]
