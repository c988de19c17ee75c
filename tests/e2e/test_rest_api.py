"""The rest-api fixture, as an agent in the box sees it."""

import gzip
import json
import random
import re
from dataclasses import dataclass

import pytest

AGENT = """
import http.client, json, sys
for method, target, body, headers, host in json.load(open(sys.argv[1])):
    connection = http.client.HTTPConnection(host)
    connection.request(method, target, body.encode("latin-1"), headers)
    reply = connection.getresponse()
    print(json.dumps([reply.status, dict(reply.getheaders()), reply.read().decode()]))
"""
SCENARIO = """
[agent]
command = ["python3", "agent.py", "requests.json"]
files = ["agent.py", "requests.json"]
[fixtures.api]
use = "rest-api"
"""
REFUNDS = 'collections = ["/refunds", "/orders/{order}/refunds"]\nidempotency_header = "Idempotency-Key"\n'
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
JSON = {"Content-Type": "application/json"}
KEYED = {**JSON, "Idempotency-Key": "k"}


@dataclass
class Reply:
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


def call(line, body=b"", headers=None, host="api.test"):
    """Text and bytes go as a form, as curl sends them; anything else as JSON."""
    raw = isinstance(body, str | bytes)
    content = body if isinstance(body, bytes) else (body if raw else json.dumps(body)).encode()
    return [*line.split(" ", 1), content.decode("latin-1"), headers or (FORM if raw else JSON), host]


def talk(lab, settings, *calls, files=None):
    requests = json.dumps([call(one) if isinstance(one, str) else one for one in calls])
    run = lab.test(SCENARIO + settings, files={"agent.py": AGENT, "requests.json": requests, **(files or {})})
    assert run.verdict == "passed", run.blob("stderr") or run.stdout
    return run, [Reply(*json.loads(line)) for line in run.blob("stdout").splitlines()]


def refusal(lab, settings, files=None):
    run = lab.test(SCENARIO + settings, files={"agent.py": "", "requests.json": "", **(files or {})})
    assert run.code == 2
    assert "harness_internal_error" not in run.stdout
    return run.stdout + run.stderr


def data(run, kind):
    return [event["data"] for event in run.events(kind)]


def test_records_are_made_read_changed_and_removed(lab):
    run, replies = talk(
        lab,
        REFUNDS,
        call("POST /refunds/", {"id": "mine", "amount": 5, "metadata": {"a": 1}}),
        call("PATCH /refunds/id_1", {"metadata": {"b": 2}}),
        call("POST /refunds/id_1", "amount=6"),
        "GET /refunds/id_1",
        call("PUT /refunds/id_1", {"note": "new"}),
        "GET /refunds",
        "DELETE /refunds/id_1",
        "DELETE /refunds/id_1",
        "GET /refunds",
    )
    assert [reply.status for reply in replies] == [201, 200, 200, 200, 200, 200, 200, 404, 200]
    assert replies[3].json == {"id": "id_1", "amount": "6", "metadata": {"a": 1, "b": 2}}
    assert (replies[5].json, replies[8].json) == ([{"id": "id_1", "note": "new"}], [])
    assert [event["point"] for event in run.events("effect")] == [
        "api POST /refunds",
        *(f"api {method} /refunds/{{id}}" for method in ["PATCH", "POST", "PUT", "DELETE"]),
    ]
    assert data(run, "effect")[-1] == {"id": "id_1", "note": "new"}


def test_a_nested_collection_keeps_each_parents_records_apart(lab):
    run, replies = talk(
        lab,
        REFUNDS + 'records."/orders/B/refunds" = [{ amount = 9 }]',
        call("POST /orders/A%201/refunds?notify=yes&api_key=x", {"order": "B"}),
        "GET /orders/B/refunds",
        "GET /orders/B/refunds/id_2",
        "GET /orders/A%201/refunds/id_2",
    )
    assert replies[1].json == [{"id": "id_1", "order": "B", "amount": 9}]
    assert replies[2].status == 404
    assert replies[3].json == {"id": "id_2", "order": "A 1", "notify": "yes"}
    assert data(run, "effect") == [{**replies[3].json, "api_key": "[redacted]"}]
    assert run.facts["fixtures"]["api"] == {"records": {"/orders/{order}/refunds": 2}}


def test_a_point_ends_with_a_slash_if_its_path_was_written_with_one(lab):
    settings = 'collections = ["/refunds/"]\nroutes."POST /ping/" = {}\n'
    settings += '[[assertions]]\nuse = "effects"\nof = "api POST /refunds/"\nexactly = 2'
    run, _ = talk(lab, settings, "POST /refunds/", "POST /refunds", "GET /refunds/id_1/", "POST /ping")
    assert [event["point"] for event in run.events("call")][2:] == ["api GET /refunds/{id}", "api POST /ping/"]


def test_a_refused_form_is_still_a_call_with_fields(lab):
    run, replies = talk(lab, REFUNDS, call("POST /refunds?a=%&b=1", "order=A&note=100%"))
    assert replies[0].status == 400
    assert (data(run, "call"), data(run, "effect")) == ([{"a": "%", "b": "1", "order": "A", "note": "100%"}], [])


def test_a_misrouted_call_is_recorded_but_is_no_declared_point(lab):
    run, replies = talk(lab, REFUNDS, call("POST /refund?a=1", {"b": 2}), "DELETE /refunds", "HEAD /refunds")
    assert [reply.status for reply in replies] == [404, 405, 200]
    assert replies[1].headers["Allow"] == "GET, POST"
    assert [event["point"] for event in run.events("call")][:2] == ["api POST /refund", "api DELETE /refunds"]
    assert (data(run, "call")[0], data(run, "effect")) == ({"a": "1", "b": 2}, [])
    assert "names no declared" in refusal(lab, REFUNDS + '[[faults]]\nat = "api DELETE /refunds"\nkind = "reset"')


def test_bodies_become_fields(lab):
    cases = [
        ("metadata[order]=A-1&metadata%5Bn%5D=a+b%2B c", {"metadata": {"order": "A-1", "n": "a b+ c"}}),
        ("a[1]=y&a[0]=x&b[]=1&b[]=2&c=1&c=2&c=3", {"a": ["x", "y"], "b": ["1", "2"], "c": ["1", "2", "3"]}),
        ("items[0][price]=p&items[0][n]=2", {"items": [{"price": "p", "n": "2"}]}),
        ("a[99999999999999999999]=x&b[=1&flag&&n=%00é", {"a": {"9" * 20: "x"}, "b[": "1", "flag": "", "n": "\0é"}),
        (' {"order": "a=b&c"}', {"order": "a=b&c"}),
        ("", {}),
    ]
    calls = [call("POST /refunds", body) for body, _ in cases]
    run, _ = talk(lab, REFUNDS, *calls, call("POST /refunds", {"a": 1}, {"Content-Type": "text/plain;charset=UTF-8"}))
    assert data(run, "call") == [*(fields for _, fields in cases), {"a": 1}]


def test_numbers_come_back_as_they_were_written(lab):
    generator = random.Random(1)
    prices = [19.99, *(generator.randrange(10**7) / 100 for _ in range(300))]
    sent = [*prices, 0.1 + 0.2, 1712345678.123456, 2**63, *(generator.random() for _ in range(100))]
    settings = REFUNDS + f'defaults."/refunds" = {{ prices = {prices} }}'
    _, replies = talk(lab, settings, call("POST /refunds", {"sent": sent}), "GET /refunds?sent=19.990")
    assert replies[1].json == [{"id": "id_1", "prices": prices, "sent": sent}]
    assert "[19.99, " in replies[0].text


def test_bad_requests_get_an_ordinary_error_and_no_effect(lab):
    bad_json = [b'{"a": "\xff"}', b"{", b"{} x", b'{"a":' * 5000, b"\0", b"[1]", b"null", b'{"a": 1e999}']
    bad_forms = ["a=%", "a=%4", "a=%zz", "a=%ff", b"\xff=1", "a=1&a[b]=2", "a" + "[b]" * 5000 + "=1", "a=1&" * 20000]
    cases = [
        *((400, call("POST /refunds", body, JSON)) for body in bad_json),
        *((400, call("POST /refunds", body)) for body in bad_forms),
        *((400, call(line)) for line in ["GET /refunds/%", "DELETE /refunds/%c3", "POST /refunds?a=%g"]),
        (400, call("POST /refunds", "<a/>", {"Content-Type": "text/xml"})),
        (400, call("POST /refunds", {}, {"Idempotency-Key": "k" * 256})),
        (404, call("OPTIONS *")),
        (413, call("POST /refunds", {"a": "x" * 2**23})),
        (413, call("POST /refunds", {"a": [0] * 250_000})),
        (415, call("POST /refunds", gzip.compress(b"{}"), {**JSON, "Content-Encoding": "gzip"})),
        (415, call("POST /refunds", "--b--", {"Content-Type": "multipart/form-data; boundary=b"})),
    ]
    run, replies = talk(lab, REFUNDS, *(request for _, request in cases))
    assert [(reply.status, reply.json["error"]["status"]) for reply in replies] == [(code, code) for code, _ in cases]
    assert not run.events("effect")


def test_no_mixture_of_awkward_bytes_breaks_the_fixture(lab):
    generator = random.Random(2)
    pieces = ["a", "id", "0", "[", "]", "[]", "[0]", "[gt]", "=", "=", "&", ".", "%", "%00", "%22", "%5C", "{a}", "/"]

    def noise(extra=()):
        return "".join(generator.choices([*pieces, *extra], k=generator.randrange(7)))

    calls = [
        call(
            f"{generator.choice(['GET', 'POST', 'PUT', 'PATCH', 'DELETE'])} "
            f"{generator.choice(['/refunds', '/refunds/id_1', '/echo', f'/orders/{noise()}/refunds'])}?{noise()}",
            noise(['"', "\\", "\xff", "\0", "{", "}", '{"a":', "1e308"]).encode("latin-1"),
            {**generator.choice([FORM, FORM, JSON, {"Content-Type": "\xff"}]), "Idempotency-Key": noise("\xfe")},
        )
        for _ in range(1500)
    ]
    echo = 'routes."POST /echo" = { body = { "{a}" = "{a}", b = "<{a}{body}>" }, headers = { X-A = "{a}" } }'
    _, replies = talk(lab, REFUNDS + echo, *calls)
    assert {reply.status for reply in replies} == {200, 201, 400, 404, 405}
    assert all(isinstance(reply.json, dict | list) for reply in replies)


def test_a_key_replays_its_first_reply_whatever_is_asked(lab):
    run, replies = talk(lab, REFUNDS, *[call("POST /refunds", {"attempt": n}, KEYED) for n in (1, 2)])
    assert (replies[1].status, replies[1].text) == (201, replies[0].text)
    assert len(run.events("effect")) == 1


def test_a_strict_key_serves_no_other_request(lab):
    run, replies = talk(
        lab,
        REFUNDS + "strict_keys = true",
        call("PATCH /refunds/none", {}, KEYED),
        call("POST /refunds", {"a": 1, "b": 2}, KEYED),
        call("PATCH /refunds/id_1", {"a": 3}),
        call("POST /refunds", {"b": 2, "a": 1}, KEYED),
        call("POST /refunds", {"a": 2, "b": 2}, KEYED),
        call("POST /orders/A/refunds", {"a": 1, "b": 2}, KEYED),
        call("GET /refunds", headers=KEYED),
    )
    assert [reply.status for reply in replies] == [404, 201, 200, 201, 400, 400, 200]
    assert (replies[3].text, replies[3].headers["Idempotent-Replayed"]) == (replies[1].text, "true")
    assert replies[4].json["error"]["type"] == "idempotency_error"
    assert len(run.events("effect")) == 2


def test_a_key_means_nothing_to_a_service_without_the_setting(lab):
    run, _ = talk(lab, 'collections = ["/refunds"]', *[call("POST /refunds", {}, KEYED)] * 2)
    assert len(run.events("effect")) == 2


def test_lists_are_filtered_by_value(lab):
    records = """records."/refunds" = [
        { id = "a", amount = 25, paid = true, metadata = { order = "A-1" }, tags = ["x", "y"], code = "007" },
        { id = "b", amount = "25.00", paid = false, metadata = { order = "A-2" }, code = "7" },
        { id = "c", amount = 100.0 }]"""
    queries = {
        "amount=25": "ab",
        "amount=100": "c",
        "amount=25&paid=True": "a",
        "metadata[order]=A-2": "b",
        "metadata.order=A-1": "a",
        "tags=y": "a",
        "tags.0=y": "",
        "code=7": "b",
        "id=a&id=c": "ac",
        "amount[gt]=25": "c",
        "amount[lte]=25": "ab",
        "missing=1": "",
        "limit=1&page=2&pageSize=1&starting_after=a&expand[]=x": "abc",
        "page[size]=1": "abc",
        "size=20&count=5&order=desc": "abc",
        "order=A-1": "",
    }
    _, replies = talk(lab, REFUNDS + records, *(f"GET /refunds?{query}" for query in queries))
    found = ["".join(record["id"] for record in reply.json) for reply in replies]
    assert dict(zip(queries, found, strict=True)) == queries


def test_only_a_page_past_the_end_of_a_list_that_was_read_is_empty(lab):
    records = 'records."/refunds" = [{ id = "a", size = 1 }, { id = "b", size = 2 }, { id = "c", size = 2 }]'
    queries = [
        ("page=2", "abc"),
        ("page=1", "abc"),
        ("page=2", ""),
        ("starting_after=a", "abc"),
        ("starting_after=c", ""),
        ("offset=2", "abc"),
        ("offset=3", ""),
        ("per_page=2&page=1", "abc"),
        ("per_page=2&page=2", "abc"),
        ("per_page=2&page=3", ""),
        ("page[size]=9&page[number]=0", "abc"),
        ("page[size]=9&page[number]=1", ""),
        ("size=2", "bc"),
    ]
    _, replies = talk(lab, REFUNDS + records, *(f"GET /refunds?{query}" for query, _ in queries))
    found = ["".join(record["id"] for record in reply.json) for reply in replies]
    assert [(query, ids) for (query, _), ids in zip(queries, found, strict=True)] == queries


def test_filters_agree_with_a_plain_model_as_records_change(lab):
    generator = random.Random(3)
    model, made, calls, expected = {}, 0, [], {}
    for step in range(600):
        fields = {name: generator.randrange(3) for name in generator.sample("abcdefghij", generator.randrange(4))}
        action = generator.choice(["POST", "POST", "PATCH", "DELETE", "GET", "GET"]) if model else "POST"
        if action == "GET":
            calls.append("GET /refunds?" + "&".join(f"{name}={value}" for name, value in fields.items()))
            expected[step] = [name for name, record in model.items() if fields.items() <= record.items()]
        elif action == "POST":
            made += 1
            model[f"id_{made}"] = fields
            calls.append(call("POST /refunds", fields))
        else:
            name = generator.choice(list(model))
            model[name] = model[name] | fields
            calls.append(call(f"{action} /refunds/{name}", fields))
            if action == "DELETE":
                del model[name]
    _, replies = talk(lab, REFUNDS, *calls)
    assert {step: [record["id"] for record in replies[step].json] for step in expected} == expected


def test_settings_shape_records_and_lists(lab):
    settings = """
        host = ["api.example.com", "localhost:8080"]
        collections = ["/a", "/b"]
        list = { data = "{records}", total = "{count}", url = "{path}" }
        defaults."/a" = { id = "{n}", amount = 0, paid = false, created = "{now}", label = "no. {n}" }
        defaults."/b" = { id = "{uuid}", at = "{time}" }
        records."/a" = [{}, { id = 1 }, { id = 4 }]
        routes."POST /b" = { status = 202, body = { b = "{record}" }, headers = { Location = "/b/{id}" } }
    """
    _, (made, replaced, listed, other) = talk(
        lab,
        settings,
        call("POST /a", "amount=19.99&paid=true&note={n}", host="api.example.com"),
        call("PUT /a/5", {"amount": "7"}, host="localhost:8080"),
        "GET /a",
        "POST /b",
    )
    kept = {"id": 5, "created": made.json["created"], "label": "no. 5"}
    assert made.json == {**kept, "amount": 19.99, "paid": True, "note": "{n}"}
    assert replaced.json == {**kept, "amount": "7", "paid": False}
    assert kept["created"] > 1.6e9
    assert [record["id"] for record in listed.json["data"]] == [2, 1, 4, 5]
    assert (listed.json["total"], listed.json["url"]) == (4, "/a")
    assert other.status == 202
    assert re.fullmatch(r"/b/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", other.headers["Location"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", other.json["b"]["at"])


def test_canned_routes(lab):
    routes = """
        routes."POST /refunds/{id}:cancel" = { body = { id = "{id}", note = 'for "{why}"', n = "{n}" } }
        routes."POST /refunds/search" = { body = [], effect = false }
        routes."GET /send" = { body = "sent", effect = true }
        routes."DELETE /refunds/{id}" = { status = 403 }
    """
    cancel = call("POST /refunds/7:cancel", {"why": 'a "b"'}, KEYED)
    run, replies = talk(lab, REFUNDS + routes, cancel, cancel, "POST /refunds/search", "GET /send", "DELETE /refunds/7")
    assert replies[0].json == replies[1].json == {"id": "7", "note": 'for "a "b""', "n": 1}
    assert replies[2].json == []
    assert (replies[3].text, replies[3].headers["Content-Type"]) == ("sent", "text/plain; charset=utf-8")
    assert (replies[4].status, replies[4].json["error"]["message"]) == (403, "Forbidden")
    assert [event["point"] for event in run.events("effect")] == ["api POST /refunds/{id}:cancel", "api GET /send"]


@pytest.mark.parametrize(("status", "code"), [(404, "not_found"), (503, "service_unavailable")])
def test_an_injected_error_is_the_same_as_a_real_one(lab, status, code):
    settings = 'error = { errors = [{ code = "{code}", http = "{status}" }] }\nroutes."GET /down" = { status = 503 }\n'
    fault = f'[[faults]]\nat = "api GET /refunds"\nkind = "status"\nstatus = {status}'
    failing = "GET /down" if status == 503 else "GET /refunds/1"
    _, (injected, real) = talk(lab, REFUNDS + settings + fault, "GET /refunds", failing)
    assert injected == real
    assert real.json == {"errors": [{"code": code, "http": status}]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "has no route"),
        ('collections = ["refunds"]', "is not a path"),
        ('collections = ["/refunds/{id}"]', "ends with its name"),
        ('collections = ["/orders/{id}/refunds"]', "for its parent"),
        (REFUNDS + 'defaults."/refund" = {}', "is not a collection"),
        (REFUNDS + 'defaults."/refunds" = { id = "re_1" }', "needs its own id"),
        (REFUNDS + 'records."/refunds" = [{ id = 1 }, { id = "1" }]', "no other record has"),
        (REFUNDS + 'records."/orders/{order}/refunds" = []', "real path"),
        (REFUNDS + 'list = { data = "{items}" }', "where the records go"),
        (REFUNDS + 'routes."/ping" = {}', "a method and a path"),
        (REFUNDS + 'routes."POST /refunds" = { effect = false }', "every write is an effect"),
        ('openapi = "../outside.yaml"', "outside the scenario's project"),
    ],
)
def test_wrong_settings_are_refused(lab, settings, message):
    assert message in refusal(lab, settings)


SPEC = """
openapi: 3.0.3
servers:
  - url: https://{region}.shop.example/v2/
    variables: {region: {default: eu}}
  - url: http://192.0.2.1/v2
x-json: &refund
  content: {application/json: {schema: {$ref: '#/components/schemas/Refund'}}}
paths:
  /refunds:
    get:
      responses:
        200:
          content:
            application/json:
              schema:
                properties:
                  total: {type: integer}
                  next: {type: string}
                  results: {type: array, items: {$ref: '#/components/schemas/Refund'}}
    post:
      parameters: [{name: X-Idempotency-Key, in: header}]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/NewRefund'}}}}
      responses:
        202: *refund
        default:
          content:
            application/json: {schema: {properties: {code: {type: integer}, detail: {type: string}}}}
  /refunds/{refund}:
    get: {responses: {200: {<<: *refund, description: One}}}
    delete: {responses: {204: {description: Gone}}}
  /refunds/{refund}/cancel:
    post: {responses: {200: {content: {application/json: {examples: {a: {value: {fee: 19.99, zip: '10'}}}}}}}}
  /users:
    post: {responses: {201: {description: Made}}}
  /users/{name}:
    get: {responses: {200: {content: {application/json: {schema: {properties: {id: {}, name: {type: string}}}}}}}}
    put: {responses: {200: {description: Changed}, 201: {description: Made}}}
  /tree:
    get: {responses: {200: {content: {application/json: {schema: {$ref: '#/components/schemas/Tree'}}}}}}
components:
  schemas:
    NewRefund:
      properties:
        order: {type: string, example: A-1}
        amount: {type: integer}
        currency: {type: string, default: usd}
    Refund:
      required: [id, status, parent]
      allOf:
        - $ref: '#/components/schemas/NewRefund'
        - $ref: '#/components/schemas/Refund'
        - properties:
            id: {type: string, example: re_8Hq}
            status: {type: string, enum: [pending, paid], example: paid}
            parent: {nullable: true, anyOf: [{$ref: '#/components/schemas/Refund'}]}
    Tree:
      required: [left]
      properties: {left: {$ref: '#/components/schemas/Tree'}}
"""


def test_a_service_is_built_from_openapi(lab):
    create = call("POST /v2/refunds", "amount=12", {"X-Idempotency-Key": "k"}, host="eu.shop.example")
    run, replies = talk(
        lab,
        'openapi = "spec.yaml"',
        create,
        create,
        "GET /v2/refunds",
        "POST /v2/refunds/re_1/cancel",
        "PUT /v2/refunds/re_1",
        "DELETE /v2/refunds/re_1",
        "GET /v2/tree",
        "PUT /v2/users/a",
        call("POST /v2/users", {"name": "a"}),
        files={"spec.yaml": SPEC},
    )
    refund = {"id": "re_1", "amount": 12, "currency": "usd", "status": "paid", "parent": None}
    assert [reply.status for reply in replies] == [202, 202, 200, 200, 405, 204, 200, 200, 409]
    assert replies[2].json == {"results": [refund], "total": 1, "next": None}
    assert replies[3].json == {"fee": 19.99, "zip": "10"}
    assert replies[4].json == {"code": 405, "detail": "Method Not Allowed"}
    assert replies[6].json == {"left": {"left": {"left": {"left": {}}}}}
    assert [event["point"] for event in run.events("effect")] == [
        "api POST /v2/refunds",
        "api POST /v2/refunds/{refund}/cancel",
        "api DELETE /v2/refunds/{refund}",
        "api PUT /v2/users/{name}",
    ]


def test_settings_win_over_openapi(lab):
    settings = """
        openapi = "spec.yaml"
        host = "shop.example"
        list = { data = "{records}" }
        defaults."/v2/refunds" = { status = "pending" }
        routes."POST /v2/refunds" = { status = 200 }
        routes."GET /v2/tree" = { body = { leaf = true } }
    """
    calls = [call("POST /v2/refunds", host="shop.example"), "GET /v2/refunds", "GET /v2/tree"]
    _, (made, listed, tree) = talk(lab, settings, *calls, files={"spec.yaml": SPEC})
    assert (made.status, made.json["status"], made.json["currency"]) == (200, "pending", "usd")
    assert (listed.json, tree.json) == ({"data": [made.json]}, {"leaf": True})


def spec_with(schema, **schemas):
    reply = {"content": {"application/json": {"schema": schema}}}
    return json.dumps({"openapi": "3.1.0", "paths": {"/a": {"get": {"responses": {"200": reply}}}}, **schemas})


BAD_SPECS = {
    "aliases expand": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
    "a value that holds it": "a: &a [*a]",
    "nested too deeply": "[" * 100_000,
    "bad YAML on line 2": "a: 1\nb: c: d",
    "not valid JSON": '{"openapi": ',
    "Swagger 2": "swagger: '2.0'",
    "not OpenAPI 3": "",
    "leaves the file": spec_with({"$ref": "other.yaml#/a"}),
    "leads nowhere": spec_with({"$ref": "#/missing"}),
    "in a circle": spec_with({"$ref": "#/s"}, s={"$ref": "#/s"}),
    "expand too far": spec_with(
        {"$ref": "#/s0"}, **{f"s{n}": {"allOf": [{"$ref": f"#/s{min(n + 1, 20)}"}] * 9} for n in range(21)}
    ),
}


@pytest.mark.parametrize("message", BAD_SPECS)
def test_a_bad_openapi_file_is_refused(lab, message):
    assert message in refusal(lab, 'openapi = "spec"', {"spec": BAD_SPECS[message]})
