"""Builds sample.c, sound or broken, as a third party would."""

import subprocess
from pathlib import Path

from harness import REPOSITORY

INCLUDE = REPOSITORY / "sdk/include"
SAMPLE = Path(__file__).with_name("sample.c").read_text()

# Uses the sample as its adapter, its fixture and an assertion.
USES_SAMPLE = """
[agent]
adapter = "mine"
[fixtures.api]
use = "mine"
[[assertions]]
use = "mine"
"""


def build(directory, *changes, name="mine", language="c"):
    """Gives the library. `changes` are a piece of the sample's text, what replaces it, and so on."""
    source = SAMPLE
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source
        source = source.replace(old, new, 1)
    source = source.replace('"mine"', f'"{name}"')
    directory.mkdir(exist_ok=True)
    library = directory / f"{name}.so"
    compiler = ["cc", "-std=c11"]
    if language == "c++":
        compiler = ["c++"]
        source = source.replace("const crashlab_plugin crashlab", 'extern "C" const crashlab_plugin crashlab')
    flags = ["-w", "-shared", "-fPIC", "-I", INCLUDE, f"-x{language}", "-", "-o", library]
    subprocess.run(compiler + flags, input=source, text=True, check=True)
    return library
