"""A bare `crashlab`, on a real terminal."""

import fcntl
import os
import pty
import select
import termios
import time

import pytest

DOWN, UP = b"\033[B", b"\033[A"


class Session:
    def __init__(self, lab, env=None, **options):
        self.master, self.slave = pty.openpty()
        self.settings = termios.tcgetattr(self.slave)
        self.shown = b""
        streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave} | options
        self.process = lab.start(
            env={"TERM": "xterm", "LANG": "C.UTF-8", **(env or {})},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
            **streams,
        )

    def read(self, seconds):
        ready = select.select([self.master], [], [], seconds)[0]
        self.shown += os.read(self.master, 65536) if ready else b""
        return bool(ready)

    def expect(self, text):
        while text not in self.shown:
            assert self.read(60), self.shown
        return self

    def press(self, keys):
        os.write(self.master, keys)
        return self

    def end(self, holding=b""):
        """Gives the exit code. The terminal must be as it was."""
        for _ in range(3000):
            self.press(holding).read(0)
            time.sleep(0.02)
            if self.process.poll() is not None:
                break
        self.process.kill()
        while self.read(0):
            pass
        assert termios.tcgetattr(self.slave) == self.settings
        os.close(self.master)
        os.close(self.slave)
        return self.process.wait()


def test_holding_enter_shows_a_verdict_and_writes_nothing(each_lab):
    each_lab.write("mine.toml", '[agent]\ncommand = ["false"]')
    before = set(each_lab.root.rglob("*"))
    session = Session(each_lab)
    assert session.end(holding=b"\r") == 0
    assert b"passed" in session.shown
    assert b"crashlab test builtin:protected-file-write" in session.shown
    assert set(each_lab.root.rglob("*")) == before


def test_a_verdict_keeps_its_exit_code_and_a_title_stays_text(lab):
    lab.write("mine.toml", 'title = "\\u001b]0;x\\u0007"\n[agent]\ncommand = ["false"]')
    session = Session(lab).expect(b"Esc leaves").press(DOWN + UP + UP + b"\r")
    assert session.end() == 1
    assert b"agent-succeeds" in session.shown
    assert b"\033]" not in session.shown


@pytest.mark.parametrize("key", [b"\033", b"\003"])
def test_leaving_restores_the_terminal(lab, key):
    assert Session(lab).expect(b"Esc leaves").press(key).end() == 130
    lab.write("slow.toml", '[agent]\ncommand = ["sleep", "100"]')
    assert Session(lab).expect(b"Esc leaves").press(UP + b"\r").expect(b"Running").press(key * 3).end() == 130


def test_colour_and_unicode_are_only_used_where_they_are_wanted(lab):
    fancy = Session(lab).expect(b"Esc leaves").press(b"\r")
    plain = Session(lab, {"NO_COLOR": "1", "LANG": "C"}).expect(b"Esc leaves").press(b"\r")
    assert (fancy.end(), plain.end()) == (0, 0)
    assert not fancy.shown.isascii()
    assert b"\033[0m" in fancy.shown
    assert plain.shown.isascii()
    assert b"\033[0m" not in plain.shown


@pytest.mark.parametrize("env", [{"CI": "1"}, {"CI": ""}, {"IOPS_NO_WIZARD": "1"}, {"TERM": "dumb"}])
def test_there_is_no_wizard_where_nobody_may_be_watching(lab, env):
    session = Session(lab, env)
    assert session.end() == 2
    assert b"name a command" in session.shown


@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_there_is_no_wizard_without_both_terminals(lab, stream):
    with open(os.devnull, "r+b") as null:
        session = Session(lab, **{stream: null})
        assert session.end() == 2
    assert b"name a command" in session.shown
    assert "invalid_arguments" in lab.run().refusal
