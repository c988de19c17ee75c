"""A whole trial on a private Docker, against one bare hardened `docker run --rm`. The engine needs root."""

import itertools
import os
import shlex
import subprocess

from engines import IMAGE, private_engine
from harness import REPOSITORY
from measure import Result, interleaved_medians

HARDENED_RUN = shlex.split(
    "/usr/bin/docker run --rm --pull=never --network=none --read-only --user=65532:65532 --cap-drop=ALL"
    " --security-opt=no-new-privileges --memory=128m --memory-swap=128m --cpus=1 --pids-limit=32 --log-driver=none"
    " --tmpfs=/workspace:size=8m --tmpfs=/tmp:size=8m"
)


def prepare(_directory):
    subprocess.run([REPOSITORY / "dev", "clients", "docker"], check=True)


def run(program, scratch):
    if os.geteuid() != 0:
        return
    numbers = itertools.count()

    def trial():
        flags = ["--backend", "docker", "--image", IMAGE, "--output", scratch / str(next(numbers))]
        return [program, "test", "builtin:protected-file-write", *flags]

    with private_engine("docker") as engine:
        os.environ.update(engine.env, DOCKER_CONFIG=str(scratch / "no-settings"))
        lab, bare = interleaved_medians(trial, lambda: [*HARDENED_RUN, IMAGE, "true"], rounds=40, warm_up=3)
    yield Result(
        f"median time, crashlab {lab:.0f} ms against `docker run` of `true` {bare:.0f} ms", lab / bare, 1.2, "x"
    )
