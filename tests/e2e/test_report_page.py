"""The HTML report, in headless Chromium."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from browser import chromium
from harness import PROGRAM
from made_up_runs import HOSTILE, HOSTILE_SHOWN, MOVES, digest, finding, large_search, summary_of, write_report
from test_reports import search

pytestmark = pytest.mark.clients
FOCUSED = "document.activeElement.ariaLabel ?? document.activeElement.innerText"


@pytest.fixture(scope="module")
def browser():
    with chromium() as tab:
        yield tab


@pytest.fixture
def page(browser):
    """Whatever a test does, the page may ask for nothing but itself, and may not break."""
    yield browser
    assert len(browser.requests) == 1
    assert browser.complaints == []


@pytest.fixture
def show(page, scratch):
    def made_up(summary, digests, **options):
        page.open(write_report(PROGRAM, "html", scratch / "page.html", summary, digests), **options)

    return made_up


def fault(move, at="pay POST /a", **members):
    return {"at": at, **MOVES[move], **members}


def test_a_real_search_from_its_verdict_to_its_evidence(page, lab):
    run, _ = search(lab, "", "--html", "elsewhere #1/report.html")
    (found,) = run.json["findings"]
    for report in (run.output / "report.html", lab.project / "elsewhere #1/report.html"):
        page.open(report)
        assert page.each("h1", "textContent") == [f"✕failed 1 finding in {run.json['trials']} trials"]
        assert page.text(".command code") == found["reproduce"]
        assert all(line["text"] in page.text(".card") for line in found["story"])
        page.focus(".command button")
        page.press("Enter")
        assert page.run("String(getSelection())") == found["reproduce"]
        page.focus(".card .link")
        page.press("Enter")
        assert "reset" in page.text("dialog .is-fault")
        assert page.each("dialog .cited .type") == ["effect", "effect"]
        (link,) = page.each("dialog a", "href")
        assert Path(unquote(urlsplit(link).path), "ledger.jsonl").is_file()


def test_one_trial_shows_its_timeline_at_once(page, lab):
    lab.trial("test", "builtin:put-back", "--html", "page.html")
    page.open(lab.project / "page.html")
    assert page.each(".verdict", "textContent") == ["failed"]
    assert {"start", "stdout", "exit", "file"} <= set(page.each("main .timeline .type"))


def test_repeats_show_their_pass_rate(page, lab):
    run = lab.trial("test", "builtin:put-back", "builtin:put-back-fixed", "--repeat", 3)
    page.open(run.output / "report.html")
    assert page.each(".rate b") == ["0%", "100%"]
    assert "43.9% to 100%" in page.text(".rate")
    page.focus("#scenarios .link")
    page.press("Enter")
    assert page.each(".trials .source") == ["put-back"] * 3


def test_hostile_text_stays_text(page, show):
    timeline = [{"type": "output", "stream": "stdout", "text": HOSTILE}]
    digests = [digest(1, "failed", [fault(0, HOSTILE)], timeline=timeline, evidence="javascript:alert(1)"), digest(2)]
    summary = summary_of(digests, "explore", "failed", findings=[finding(HOSTILE)])
    summary["scenarios"][0] |= {"title": HOSTILE, "reason": {"message": HOSTILE}}
    show(summary, digests, fragment="#trial-1")
    for place in ("header", ".card h3", ".card .facts", ".command", ".map", ".trials", "dialog .timeline"):
        assert HOSTILE_SHOWN in page.text(place)
    assert page.each("img") == []
    assert page.run("document.title") == "failed · pay · Crash Lab"
    assert page.each("dialog a", "protocol") == ["file:"]
    assert not {"\x00", "\x1b", "\u202e", "\x85"} & set(page.run("document.querySelector('main').outerHTML"))


def test_the_policy_refuses_markup_and_other_files(page, show, scratch):
    show(*large_search(2, calls=1))
    assert page.run("try { document.body.innerHTML = '<b>' } catch (error) { error.name }") == "TypeError"
    (scratch / "other.css").write_text("body { display: none }")
    assert "style-src" in page.run("""new Promise((done) => {
        const tell = (event) => event.blockedURI === "file" && done(event.effectiveDirective);
        addEventListener("securitypolicyviolation", tell);
        document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: "other.css" }));
    })""")
    show(*large_search(2, calls=1))


def test_the_keyboard_reaches_the_map_a_trial_and_the_filter(page, show):
    show(*large_search(24, calls=1))
    page.press("Tab", "Tab", "Tab")
    assert page.run(FOCUSED) == "503, skipped at payments POST /v1/things-0: passed"
    page.press("ArrowRight", "ArrowDown", "Enter")
    assert page.text("dialog[open] h2") == "Trial 9"
    page.press("ArrowRight")
    assert page.text("dialog[open] h2") == "Trial 10"
    page.press("Escape")
    assert page.each("dialog[open]") == []
    assert page.run(FOCUSED) == "503, applied at payments POST /v1/things-1: passed"
    page.press("Tab")
    assert page.run(FOCUSED) == "Filter trials"
    page.focus("nav a")
    page.press("/", *"late things-2")
    assert page.each(".trials .link") == ["19", "23"]


def test_the_map_tells_calls_depths_and_unfired_faults_apart(page, show):
    digests = [
        digest(1, "passed", [fault(0)]),
        digest(2, "failed", [fault(0, nth=2)], known=True),
        digest(3, "passed", [fault(0, nth=3)], unfired=[0]),
        digest(4, "failed", [fault(1), fault(0, nth=2)]),
        digest(5, "passed", [fault(2), fault(0, nth=2)]),
    ]
    show(summary_of(digests, "explore", "failed"), digests)
    assert page.each("header .badge", "textContent") == ["✕1 failed", "≈1 known", "✓3 passed"]
    assert page.each(".cell", "textContent") == ["✕1/2"]
    page.focus(".cell")
    page.press("Enter")
    assert page.each(".trials .link") == ["4", "5"]
    page.focus("#map select")
    page.press("ArrowUp")
    assert page.each(".map tbody th") == ["pay POST /a", "pay POST /a call 2", "pay POST /a call 3"]
    assert page.each(".cell") == ["✓", "≈", "○"]


def test_gaps_and_changes_lead_the_page(page, show):
    digests = [digest(1)]
    change = {"scenario": "pay.toml", "assertion_id": "paid-once", "cause": "a kill"}
    summary = summary_of(digests, "explore", "inconclusive", stopped="interrupted", new_failures=[change], fixed=[])
    summary["scenarios"][0]["coverage"] = {"text": "3 schedules; no kills", "points": [], "not_tried": ["no kills"]}
    show(summary, digests)
    assert dict(zip(page.each("header dt"), page.each("header dd"), strict=True)) == {
        "Covered": "3 schedules",
        "Not covered": "the run stopped early (interrupted), and what did not run has not passed\nno kills",
        "New failures": "paid-once in pay, under a kill",
        "Fixed": "none",
    }


def test_a_huge_run_draws_little_and_says_what_it_left_out(page, show):
    show(*large_search(32_000, calls=0), fragment="#trial-31999")
    assert "31,968 passed" in page.text("header")
    assert "2,000 passing trials" in page.text("#trials .notice")
    assert "left out" in page.text("dialog")
    assert page.each(".map tbody th")[0] == "payments POST /v1/things-124"
    assert page.run("document.querySelectorAll('*').length") < 3000


def test_a_run_with_no_trials_still_has_a_verdict(page, show):
    show(summary_of([], "test", "inconclusive", stopped="interrupted"), [])
    assert page.each(".verdict", "textContent") == ["inconclusive"]


@pytest.mark.parametrize(("scheme", "dark"), [("light", False), ("dark", True)])
def test_it_fits_a_phone_in_either_scheme(page, show, scheme, dark):
    summary, digests = large_search(24, calls=1)
    show(summary | {"findings": [finding("x" * 300)]}, digests, fragment="#trial-1", width=360, scheme=scheme)
    assert page.each("html, dialog", "scrollWidth") == page.each("html, dialog", "clientWidth")
    assert (int(page.run("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")) < 128) == dark
