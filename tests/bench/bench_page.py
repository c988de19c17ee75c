"""How long Chromium takes to draw the report on 10,000 trials, each with 30 events, over 1,250 points."""

import statistics

from browser import chromium
from made_up_runs import large_search, write_report
from measure import Result


def run(program, scratch):
    report = write_report(program, "html", scratch / "report.html", *large_search(10_000, calls=10))
    seconds = []
    with chromium() as page:
        for _ in range(5):
            page.open(report)
            seconds.append(page.run("performance.now()") / 1000)
            assert page.text("[role=status]") == "10,000 of 10,000 trials"
    size = report.stat().st_size / 1e6
    yield Result(f"median time to open 10,000 trials ({size:.0f} MB)", statistics.median(seconds), 2, " s")
