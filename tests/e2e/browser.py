"""Drives headless Chromium over the DevTools protocol on a pipe, so that no port is opened."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    " --disable-sync --remote-debugging-pipe"
)
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Page:
    """One tab. `events` holds what the browser has told of it since `open`."""

    def __init__(self, pipe):
        self._pipe = pipe
        self._unread = b""
        self._session = {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._pipe.recv(1 << 20)
            assert more, "Chromium has gone"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self._pipe.sendall(json.dumps({"id": 1, "method": method, "params": params, **self._session}).encode() + b"\0")
        while "id" not in (reply := self._receive()):
            pass
        assert "result" in reply, reply
        return reply["result"]

    def told(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def _go(self, url):
        self.events.clear()
        self.call("Page.navigate", url=url)
        while not self.told("Page.loadEventFired"):
            self._receive()

    def open(self, path, fragment="", width=1200, height=900, scheme="light"):
        """Returns once the page has been drawn."""
        self._go("about:blank")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self._go(path.as_uri() + fragment)
        self.run("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def run(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, member="innerText"):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((one) => one.{member})")

    def text(self, selector):
        return "\n".join(self.each(selector))

    def focus(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).focus()")

    def press(self, *keys):
        """Each key is named as in KEY_CODES, or is the character that it types."""
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            code = KEY_CODES.get(key, 0)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    @property
    def requests(self):
        return [params["request"]["url"] for params in self.told("Network.requestWillBeSent")]

    @property
    def complaints(self):
        """Exceptions, and whatever the page's policy refused."""
        return self.told("Runtime.exceptionThrown") + self.told("Log.entryAdded")


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "this needs chromium on PATH: run `./dev clients chromium`"
    ours, theirs = socket.socketpair()
    ours.settimeout(60)
    with tempfile.TemporaryDirectory(prefix="crashlab-browser-", ignore_cleanup_errors=True) as profile, ours:
        flags = [*FLAGS.split(), f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        with theirs:
            # Chromium reads commands from descriptor 3 and answers on 4.
            process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null >/dev/null 2>&1', "sh", program, *flags, "about:blank"],
                stdin=theirs,
                env={"PATH": os.environ["PATH"], "HOME": profile},
            )
        try:
            yield Page(ours)
        finally:
            process.terminate()
            process.wait()
