"""Fixtures for end-to-end tests. `harness.py` has what a `Lab` and a `Run` offer."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
from harness import NO_ENGINE, NOBODY, REPOSITORY, Lab, copy_program

# A shell starts background jobs with SIGINT ignored, and each lab would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.update(NO_ENGINE)


@pytest.fixture
def scratch():
    """Unlike `tmp_path`, this has no private parent, so it can be handed to another user."""
    with tempfile.TemporaryDirectory(prefix="crashlab-test-") as directory:
        yield Path(directory)


@pytest.fixture(scope="session")
def public_program():
    with tempfile.TemporaryDirectory(prefix="crashlab-build-") as directory:
        yield copy_program(Path(directory))


@pytest.fixture
def lab(scratch):
    """Runs the program as the current user."""
    return Lab(scratch)


@pytest.fixture
def rootless_lab(request, scratch):
    """Runs the program without privilege, whoever runs the tests."""
    if os.geteuid() != 0:
        return Lab(scratch)
    return Lab(scratch, request.getfixturevalue("public_program"), NOBODY)


@pytest.fixture(params=["root", "rootless"] if os.geteuid() == 0 else ["rootless"])
def each_lab(request):
    """Repeats a test as root, when the tests run as root, and without privilege."""
    return request.getfixturevalue("lab" if request.param == "root" else "rootless_lab")


@pytest.fixture(scope="session")
def shared():
    """Reference data that is kept outside the repository."""
    directory = Path(os.environ.get("CRASHLAB_SHARED", REPOSITORY.parent / "shared"))
    if not directory.is_dir():
        pytest.skip(f"no reference data in {directory}; set CRASHLAB_SHARED")
    return directory.resolve()


@pytest.fixture(scope="session")
def client():
    """`client(NAME)` is where tests/clients/NAME is installed: a virtualenv, or the parent of `node_modules`."""

    def find(name):
        directory = REPOSITORY / "build/clients" / name
        assert directory.is_dir(), f"this test needs `./dev clients {name}`"
        return directory

    return find
