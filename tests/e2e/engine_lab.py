"""Fixtures that run the lab against a private container engine."""

import json

import pytest
from engines import IMAGE, private_engine
from harness import Lab


class EngineLab(Lab):
    """Every command can reach the engine, and every trial runs there, in `image`."""

    def __init__(self, root, engine):
        super().__init__(root)
        self.engine = engine
        self.image = IMAGE

    def start(self, *args, env=None, **options):
        return super().start(*args, env={**self.engine.env, **(env or {})}, **options)

    def flags(self):
        return ["--backend", self.engine.kind, *(["--image", self.image] if self.image else [])]

    def trial(self, *args, **options):
        return super().trial(*args, *self.flags(), **options)

    def verb(self, *args):
        return self.run(*args, "--backend", self.engine.kind)

    def python(self, program, rest="", *flags, **options):
        command = json.dumps(["python3", "-c", program])
        return self.test(f"[agent]\ncommand = {command}\n{rest}", *flags, **options)


@pytest.fixture(scope="module", params=["docker", "podman"])
def engine(request):
    with private_engine(request.param) as started:
        yield started


@pytest.fixture
def lab(scratch, engine):
    return EngineLab(scratch, engine)


def only_on(kind):
    return pytest.mark.parametrize("engine", [kind], indirect=True)


def reason_of(run):
    return run.verdict, run.facts["judgement"]["reason"]["code"]


def output_of(run):
    assert run.verdict == "passed", (run.stdout, run.stderr, run.blob("stderr"))
    return run.blob("stdout").decode()
