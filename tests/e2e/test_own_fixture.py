"""A third party's fixture, ticker.c, which streams from timers and has a kind of fault of its own."""

import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import REPOSITORY, Lab, copy_program
from services import check, fault, table

TICKER = '\n[fixtures.news]\nuse = "ticker"\n'


@pytest.fixture(scope="module")
def program():
    with tempfile.TemporaryDirectory(prefix="crashlab-build-") as directory:
        installed = copy_program(Path(directory))
        library = Path(directory, "lib/crashlab/plugins/ticker.so")
        source = Path(__file__).with_name("ticker.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-I", REPOSITORY / "sdk/include", source, "-o", library], check=True)
        yield installed


@pytest.fixture
def lab(scratch, program):
    return Lab(scratch, program)


def test_streams_are_chunked_and_share_a_connection(lab):
    run = lab.shell("curl -sS -w '%{num_connects} %header{transfer-encoding};' $NEWS_URL $NEWS_URL", TICKER)
    assert run.blob("stdout") == b"1\n2\n3\n1 chunked;1\n2\n3\n0 chunked;"


def test_its_own_kind_fires_only_at_its_own_points(lab):
    script = "curl -s $NEWS_URL/endless | head -1 >/dev/null; curl -sS $NEWS_URL $NEWS_URL $NEWS_URL"
    run = lab.shell(script, TICKER + fault("news *", "short", nth=2))
    assert run.verdict == "passed"
    assert run.blob("stdout") == b"1\n2\n3\n" + b"1\n" + b"1\n2\n3\n"
    assert [(event["kind"], event["effect"]) for event in run.events("fault")] == [("short", "applied")]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (fault("news endless", "short"), "applies only at news feed"),
        (fault("news feed", "short", effect="skipped"), "the fixture itself carries out"),
        (fault("news feed", "shorn"), '"short"'),
    ],
    ids=["point", "effect", "spelling"],
)
def test_a_misused_kind_is_refused(lab, written, cause):
    assert cause in lab.shell("true", TICKER + written).refusal


def test_a_stream_can_be_truncated(lab):
    run = lab.shell("curl -s $NEWS_URL; echo :$?", TICKER + fault("news feed", "truncate"))
    assert run.blob("stdout") == b"1\n2:18\n"


def test_a_stream_is_cancelled_when_its_reader_goes(lab):
    run = lab.shell("curl -sN $NEWS_URL/endless | head -2", TICKER)
    assert run.verdict == "passed"
    assert run.blob("stdout") == b"1\n2\n"
    assert run.facts["fixtures"]["news"] == {"cancelled": 1}


@pytest.mark.parametrize("effect", ["applied", "twice", "late", "last"])
def test_a_stream_that_nobody_reads_does_not_outlast_the_trial(lab, effect):
    run = lab.shell("curl -s -m 0.1 $NEWS_URL/endless", TICKER + fault("news endless", "reset", effect=effect))
    assert run.verdict == "passed"


def test_a_search_tries_its_own_kind(lab):
    script = "for try in 1 2; do curl -fs $NEWS_URL >feed && ! grep -q html feed && exec cat feed; done; exit 1"
    whole = check("output", id="whole", contains="1\n2\n3\n", when="success")
    lab.write("s.toml", table("[agent]", command=["sh", "-c", script]) + TICKER + whole)
    (finding,) = lab.trial("explore", "s.toml").json["findings"]
    assert [(found["at"], found["kind"]) for found in finding["faults"]] == [("news feed", "short")]
    assert lab.trial("test", finding["scenario"]).failed == {"whole"}
