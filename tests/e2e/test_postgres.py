"""The example in docs/services.md: a FastAPI agent that keeps its state in PostgreSQL."""

import shutil

import pytest
from harness import REPOSITORY

pytestmark = pytest.mark.clients

EXAMPLE = REPOSITORY / "tests/clients/fastapi"
SCENARIO = (EXAMPLE / "scenario.toml").read_text()


def run_example(lab, client, scenario):
    if not (lab.project / ".venv").exists():
        shutil.copytree(EXAMPLE, lab.project, dirs_exist_ok=True)
        shutil.copytree(client("fastapi"), lab.project / ".venv", symlinks=True)
    return lab.test(scenario, timeout=180)


def test_paying_twice_after_a_kill_is_caught_and_the_fix_passes(each_lab, client):
    caught = run_example(each_lab, client, SCENARIO)
    assert caught.verdict == "failed", caught.stdout
    assert caught.failed == {"paid-once"}
    assert caught.outcomes["noted-once"] == "passed"
    assert len(caught.events("effect")) == 2

    fixed = run_example(each_lab, client, SCENARIO.replace('SEND_KEY = "no"', 'SEND_KEY = "yes"'))
    assert fixed.verdict == "passed", fixed.stdout
    assert fixed.facts["agent"]["starts"] == 2
    assert fixed.blob("driver-stdout") == b'"refunded"\n'
    assert b"ready to accept connections" in fixed.blob("service-db")


@pytest.mark.parametrize(("effect", "rows"), [("skipped", "0"), ("applied", "1")])
def test_a_kill_falls_just_before_or_after_a_commit(lab, effect, rows):
    run = lab.test(
        f"""
        [agent]
        command = ["psql", "-h", "localhost", "-U", "postgres", "-d", "sslmode=disable gssencmode=disable",
                   "-c", "begin", "-c", "insert into refunds values ('A-1')", "-c", "commit"]
        [fixtures.db]
        use = "service"
        command = ["sh", "postgres.sh"]
        files = ["postgres.sh"]
        env = {{ PGHOST = "127.0.0.1", PGUSER = "postgres" }}
        port = 5432
        protocol = "tcp"
        host = "localhost:5432"
        ready = ["pg_isready"]
        [[faults]]
        at = "db send"
        nth = 4
        kind = "kill"
        effect = "{effect}"
        [[assertions]]
        use = "state"
        of = "db"
        command = ["psql", "-Atc", "select count(*) from refunds"]
        equals = "{rows}"
        """,
        files={"postgres.sh": (EXAMPLE / "postgres.sh").read_text()},
        timeout=180,
    )
    assert run.verdict == "passed", run.stdout
    assert run.blob("stdout") == b"BEGIN\nINSERT 0 1\n"


def test_the_manual_shows_this_scenario():
    assert SCENARIO.split("\n\n", 1)[1] in (REPOSITORY / "docs/services.md").read_text()
