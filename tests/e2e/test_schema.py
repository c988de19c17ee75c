"""The schema for editors, judged by an independent validator."""

import re
import tomllib

import jsonschema
import pytest
from harness import REPOSITORY, Lab

AGENT = '[agent]\ncommand = ["true"]\n'
API = AGENT + '[fixtures.api]\nuse = "rest-api"\ncollections = ["/v1/things"]\n'


@pytest.fixture(scope="module")
def validator(tmp_path_factory):
    schema = Lab(tmp_path_factory.mktemp("schema")).run("schema").json
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def mistakes(validator, text):
    return [error.message for error in validator.iter_errors(tomllib.loads(text))]


def test_it_accepts_every_scenario_in_the_tree(validator):
    files = [file for top in ("scenarios", "examples", "tests/cases") for file in (REPOSITORY / top).rglob("*.toml")]
    texts = {file: file.read_text(encoding="utf-8-sig") for file in files}
    scenarios = {file: text for file, text in texts.items() if "agent" in tomllib.loads(text)}
    assert len(scenarios) > 60
    assert {file: found for file, text in scenarios.items() if (found := mistakes(validator, text))} == {}


def test_it_accepts_every_whole_scenario_in_the_docs(validator):
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
    blocks = [block for page in pages for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)]
    whole = [block for block in blocks if all(part in block for part in ("[agent]", "command =", "[[assertions]]"))]
    assert len(whole) > 3
    assert {block: found for block in whole if (found := mistakes(validator, block))} == {}


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ('title = "x"\n' + AGENT, "title", "titel"),
        (AGENT + "restarts = 1", "restarts", "restart"),
        (AGENT + "restarts = 1", "1", '"1"'),
        (AGENT + 'adapter = "command"', '"command"', '"comand"'),
        (AGENT + '[limits]\ntimeout = "1s"', "timeout", "timout"),
        (API, "rest-api", "rest_api"),
        (API + 'idempotency_header = "Key"', "idempotency_header", "idempotency"),
        (API + 'idempotency_header = "Key"', '"Key"', "7"),
        (API + '[[faults]]\nat = "api *"\nkind = "reset"\neffect = "applied"', "applied", "aplied"),
        (API + '[[assertions]]\nuse = "effects"\nof = "api *"\nat_most = 1\nwhen = "success"', "at_most", "atmost"),
        (AGENT + '[[assertions]]\nuse = "exit"\ncode = 0', "exit", "exits"),
        (AGENT + '[fixtures.shop]\nuse = "mcp"\ntools.pay = { result = "ok", effect = true }', "effect", "efect"),
        (API + '[explore]\nkinds = ["reset"]', "kinds", "kind"),
    ],
)
def test_it_agrees_with_the_program_about_a_typo(lab, validator, text, right, wrong):
    for variant, valid in ((text, True), (text.replace(right, wrong), False)):
        assert (mistakes(validator, variant) == []) == valid
        assert lab.run("validate", lab.write("scenario.toml", variant)).code == (0 if valid else 2)
