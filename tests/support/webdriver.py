"""Debian's Firefox and WebKit, which Playwright cannot drive, behind a few WebDriver commands."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection

from tests.support.browser import VIEWPORT, free_port

SECONDS = 30


def until(condition, what):
    deadline = time.monotonic() + SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still waiting for {what}"
        time.sleep(0.02)
    return result


class Driver:
    """`send` takes a command's name in Firefox, its path in WebKit, and its parameters."""

    def __init__(self, send):
        self._send = send
        send("SetWindowRect", "window/rect", {"x": 0, "y": 0} | VIEWPORT)

    def navigate(self, url):
        self._send("Navigate", "url", {"url": url})

    def execute(self, script, *arguments):
        return self._send("ExecuteScript", "execute/sync", {"script": script, "args": arguments})

    def act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("PerformActions", "actions", {"actions": [source]})

    def resize(self, viewport):
        """Gives this size to the page, which is the window less its toolbars."""

        def fits():
            page = self.execute("return {width: innerWidth, height: innerHeight}")
            if page == viewport:
                return True
            window = self.execute("return {width: outerWidth, height: outerHeight}")
            size = {side: window[side] + viewport[side] - page[side] for side in page}
            self._send("SetWindowRect", "window/rect", size)
            return False

        until(fits, f"a page of {viewport}")


@contextmanager
def _listening(command, port, folder):
    """Runs a program, with its settings in `folder`, and ends it with all that it started."""

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (folder / "log").open("w") as log:
        home = os.environ | {"HOME": str(folder), "TMPDIR": str(folder)}
        process = subprocess.Popen(command, env=home, stdout=log, stderr=log, process_group=0)
    try:
        until(is_up, command[0])
        yield
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


@contextmanager
def firefox(folder):
    """Speaks Marionette, Firefox's own form of WebDriver: JSON after its length and a colon."""
    port = free_port()
    preferences = {
        "marionette.port": port,
        "network.dns.disabled": True,
        "toolkit.legacyUserProfileCustomizations.stylesheets": True,
    }
    # Or the window cannot be as narrow as a phone.
    (folder / "chrome").mkdir()
    (folder / "chrome/userChrome.css").write_text(
        ":root { min-width: 0 !important } #navigator-toolbox { display: none }"
    )
    lines = (f"user_pref({json.dumps(item)[1:-1]});" for item in preferences.items())
    (folder / "user.js").write_text("\n".join(lines))
    command = ["firefox-esr", "--headless", "--marionette", "--profile", str(folder)]
    with (
        _listening(command, port, folder),
        socket.create_connection(("127.0.0.1", port), timeout=120) as link,
        link.makefile("rb") as replies,
    ):

        def receive():
            length = b"".join(iter(lambda: replies.read(1) or b":", b":"))
            return json.loads(replies.read(int(length)))

        def send(name, _, parameters):
            message = json.dumps([0, 0, f"WebDriver:{name}", parameters]).encode()
            link.sendall(b"%d:%s" % (len(message), message))
            *_, error, result = receive()
            assert error is None, error
            return result.get("value")

        receive()
        send("NewSession", None, {})
        yield Driver(send)


@contextmanager
def webkit(folder):
    port = free_port()

    def post(path, parameters):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", path, json.dumps(parameters))
        with connection.getresponse() as response:
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    # Or its toolbar keeps the window wider than a phone.
    (folder / ".config/gtk-3.0").mkdir(parents=True)
    (folder / ".config/gtk-3.0/gtk.css").write_text("* { min-width: 0; padding: 0; margin: 0 }")
    screen = "--server-args=-screen 0 1600x1200x24"
    # With no graphics card, compositing is done in software, and takes most of the time.
    plainly = ["env", "WEBKIT_DISABLE_COMPOSITING_MODE=1"]
    command = ["xvfb-run", "-a", screen, *plainly, "WebKitWebDriver", f"--port={port}"]
    with _listening(command, port, folder):
        session = post("/session", {"capabilities": {}})["sessionId"]
        yield Driver(lambda _, path, parameters: post(f"/session/{session}/{path}", parameters))
