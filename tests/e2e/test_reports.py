"""JUnit XML, and what can be said of the page without a browser."""

import json
import random
import re
from xml.etree import ElementTree

import pytest
from harness import PROGRAM
from made_up_runs import HOSTILE, HOSTILE_SHOWN, digest, finding, large_search, summary_of, write_report

PAYER = """
import json, os, urllib.request
for attempt in range(2):
    try:
        urllib.request.urlopen(os.environ["PAYMENTS_URL"] + "/v1/refunds", json.dumps({"order": "A-1"}).encode())
        break
    except Exception:
        pass
"""
SEARCH = """
[agent]
command = ["python3", "payer.py"]
files = ["payer.py"]
[fixtures.payments]
use = "rest-api"
collections = ["/v1/refunds"]
[[assertions]]
id = "paid-once"
use = "effects"
of = "payments POST /v1/refunds"
at_most = 1
"""


def read_cases(path):
    """Gives {(classname, name): its marking element or None}, having checked what a CI relies on."""
    root = ElementTree.parse(path).getroot()
    (suite,) = root
    cases = {
        (case.get("classname"), case.get("name")): next((one for one in case if one.tag != "system-out"), None)
        for case in suite
    }
    assert (root.tag, suite.tag) == ("testsuites", "testsuite")
    assert int(root.get("tests")) == int(suite.get("tests")) == len(suite) == len(cases)
    for total, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        assert int(suite.get(total)) == len(suite.findall(f"testcase/{tag}"))
    assert all(re.fullmatch(r"\d+\.\d{3}", one.get("time")) for one in [root, suite, *suite])
    return cases


def marks(cases):
    return {name: None if mark is None else mark.tag for (_, name), mark in cases.items()}


def made_up_cases(scratch, summary, digests):
    return read_cases(write_report(PROGRAM, "junit", scratch / "junit.xml", summary, digests))


def search(lab, more="", *flags):
    lab.write("payer.py", PAYER)
    lab.write("pay.toml", SEARCH + more)
    run = lab.trial("explore", "pay.toml", "--kind", "reset", "--junit", "junit.xml", *flags)
    return run, read_cases(lab.project / "junit.xml")


def test_one_trial_is_one_case_and_one_page(lab):
    run = lab.trial("test", "builtin:double-payment", "--junit", "out/junit.xml", "--html", "out/page.html")
    (failure,) = read_cases(lab.project / "out/junit.xml").values()
    assert (failure.tag, failure.get("message")) == ("failure", "paid-once failed")
    assert f"happened: {run.details['paid-once']}" in failure.text
    assert run.details["paid-once"].split('"')[0] in (lab.project / "out/page.html").read_text()


def test_each_repeat_is_a_case_that_names_its_evidence(lab):
    lab.trial("test", "builtin:put-back", "builtin:put-back-fixed", "--repeat", 2, "--junit", "junit.xml")
    cases = read_cases(lab.project / "junit.xml")
    assert marks(cases) == {
        "put-back": "failure",
        "put-back (repeat 2)": "failure",
        "put-back-fixed": None,
        "put-back-fixed (repeat 2)": None,
    }
    evidence = re.search("^evidence: (.*)", cases["put-back", "put-back"].text, re.MULTILINE)[1]
    assert json.loads((lab.project / evidence / "result.json").read_text())["verdict"] == "failed"


def test_a_search_fails_once_for_each_finding(lab):
    run, cases = search(lab)
    (found,) = run.json["findings"]
    name = f"paid-once under {found['cause']}"
    assert [key for key, mark in marks(cases).items() if mark] == [name]
    assert None in marks(cases).values()
    for text in [found["reproduce"], *(line["text"] for line in found["story"])]:
        assert text in cases["pay", name].text


def test_a_known_finding_is_skipped_and_nothing_is_red(lab):
    run, cases = search(lab, '[[explore.known]]\nassertion = "paid-once"\nreason = "no keys yet"')
    assert run.verdict == "passed"
    assert [(mark.tag, mark.get("message")) for mark in cases.values() if mark is not None] == [
        ("skipped", "known: no keys yet")
    ]


def test_a_search_cut_short_has_nothing_green(lab):
    run, cases = search(lab, "", "--max-trials", 1)
    assert run.verdict == "inconclusive"
    assert marks(cases) == {"the search": "error"}
    run, cases = search(lab, "", "--max-trials", 2)
    assert list(marks(cases).values()) == ["failure"]


@pytest.mark.parametrize("command", ["test", "explore"])
@pytest.mark.parametrize("verdict", ["failed", "inconclusive", "unsupported", "error", "skipped"])
def test_only_a_pass_is_green(scratch, command, verdict):
    digests = [digest(1, verdict, reason={"code": "why", "message": "the cause"})]
    (mark,) = made_up_cases(scratch, summary_of(digests, command, verdict), digests).values()
    assert mark.tag == {"failed": "failure", "skipped": "skipped"}.get(verdict, "error")
    assert mark.get("type", verdict) == verdict


@pytest.mark.parametrize("digests", [[], [digest(1)]])
def test_an_interrupted_run_is_red_though_no_trial_failed(scratch, digests):
    cases = made_up_cases(scratch, summary_of(digests, "test", "inconclusive", stopped="interrupted"), digests)
    assert marks(cases)["the whole run"] == "error"


def test_scenarios_that_share_an_id_keep_their_own_cases(scratch):
    digests = [digest(1, scenario="a/pay", scenario_id="pay"), digest(2, "failed", scenario="b/pay", scenario_id="pay")]
    cases = made_up_cases(scratch, summary_of(digests, "test", "failed"), digests)
    assert marks(cases) == {"a/pay.toml": None, "b/pay.toml": "failure"}


def test_a_comparison_names_its_changes_and_a_pass_has_nothing_red(scratch):
    digests = [digest(1, "failed")]
    change = {"scenario": "pay.toml", "assertion_id": "paid-once"}

    def compared(verdict, new=(), fixed=(), unsettled=()):
        comparison = {"verdict": verdict, "unsettled": list(unsettled)}
        summary = summary_of(
            digests, "test", "failed", new_failures=list(new), fixed=list(fixed), comparison=comparison
        )
        return made_up_cases(scratch, summary, digests)

    assert compared("failed", new=[change])["crashlab", "against the baseline"].text == "new: paid-once in pay\n"
    assert marks(compared("passed", fixed=[change])) == {"pay": "skipped", "against the baseline": None}
    cases = compared("inconclusive", unsettled=[{"scenario": "gone.toml", "message": "missing"}])
    assert marks(cases)["against the baseline"] == "error"
    assert "gone.toml: missing" in cases["crashlab", "against the baseline"].text


def test_any_text_leaves_the_xml_whole(scratch):
    chance = random.Random(1)
    alphabet = [*map(chr, range(0xA1)), "\ufffe", "\uffff", "\U0001f4a5", "]]>"]
    noise = [finding("".join(chance.choices(alphabet, k=40))) for _ in range(100)]
    digests = [digest(1, "failed")]
    summary = summary_of(digests, "explore", "failed", findings=[finding(HOSTILE + "\uffff\n[[ATTACHMENT|a]]"), *noise])
    shown = HOSTILE_SHOWN + r"\uffff\n[[ATTACHMENT\x7ca]]"
    failure = made_up_cases(scratch, summary, digests)["pay", f"paid-once under {shown}"]
    assert failure.get("message") == shown
    assert f"happened: {shown}\n" in failure.text


def test_data_cannot_end_its_script_element(scratch):
    digests = [digest(1, "failed", timeline=[{"type": "output", "text": HOSTILE}])]
    summary = summary_of(digests, "explore", "failed", findings=[finding(HOSTILE)])
    page = write_report(PROGRAM, "html", scratch / "page.html", summary, digests).read_text()
    data = dict(re.findall(r'<script type="application/json" class="(\w+)">([^<]*)</script>', page))
    assert json.loads(data["summary"]) == summary
    assert json.loads(data["details"])[0][1] == [["output", HOSTILE]]


def test_a_huge_run_loses_the_details_of_passes_first(scratch):
    page = write_report(PROGRAM, "html", scratch / "page.html", *large_search(32_000, calls=0)).read_text()
    details = [one for block in re.findall('class="details">([^<]*)', page) for one in json.loads(block)]
    assert (len(details), details.count(0)) == (32_000, 2_000)
    assert all(details[999::1000])
