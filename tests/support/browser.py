"""Headless Chromium, driven through ChromeDriver's WebDriver protocol."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import pytest
import requests

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
    *["--no-sandbox"] * (os.geteuid() == 0),
]


class Browser:
    def __init__(self, http, url):
        self._http, self._url = http, url

    def call(self, command, **body):
        reply = self._http.post(f"{self._url}/{command}", json=body, timeout=120)
        assert reply.ok, reply.text
        return reply.json()["value"]

    def run(self, script, *args):
        """What the script returns, once any promise has settled."""
        return self.call("execute/sync", script=script, args=args)

    def open(self, path):
        self.errors(), self.requests()  # reading a log empties it
        self.call("url", url=path.as_uri())

    def mouse(self, *steps):
        """Each step is a point to move to, "down" or "up"."""
        actions = [
            {"type": f"pointer{step.title()}", "button": 0}
            if isinstance(step, str)
            else {"type": "pointerMove", "x": round(step[0]), "y": round(step[1])}
            for step in steps
        ]
        self.call("actions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def errors(self):
        """Exceptions, and whatever the page's content policy refused."""
        return [
            entry["message"] for entry in self.call("se/log", type="browser") if entry["level"] == "SEVERE"
        ]

    def requests(self):
        events = [
            json.loads(entry["message"])["message"] for entry in self.call("se/log", type="performance")
        ]
        return [
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        ]


@contextlib.contextmanager
def chromium():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver, which `make packages` installs")
    wanted = {
        "goog:chromeOptions": {"binary": binary, "args": FLAGS},
        "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
    }
    with contextlib.ExitStack() as stack:
        # It listens on loopback only, and prints the port that it chose.
        process = stack.enter_context(
            subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True)
        )
        stack.callback(process.terminate)
        port = next(
            found[1] for line in process.stdout if (found := re.search(r"successfully on port (\d+)", line))
        )
        http = stack.enter_context(requests.Session())
        http.trust_env = False
        url = f"http://127.0.0.1:{port}"
        session = Browser(http, url).call("session", capabilities={"alwaysMatch": wanted})["sessionId"]
        stack.callback(http.delete, f"{url}/session/{session}", timeout=30)
        yield Browser(http, f"{url}/session/{session}")
