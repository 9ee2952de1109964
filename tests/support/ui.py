"""Start `flow ui`, call it as its page does, and open it in Chromium."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlsplit

from support.command import FLOW
from support.processes import wait_until

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


class RefusedError(Exception):
    pass


class Ui:
    def __init__(self, folder, *arguments, env=None):
        self.process = subprocess.Popen(
            [FLOW, "ui", str(folder), *map(str, arguments)],
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.communicate()[1]
        parts = urlsplit(self.url)
        self.port, self.token = parts.port, parse_qs(parts.query)["token"][0]
        self._said = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert "Traceback" not in self.stop(), self._said

    def stop(self):
        """Gives what it wrote to standard error."""
        if self._said is None:
            self.process.terminate()
            self._said = self.process.communicate(timeout=60)[1]
        return self._said

    def request(self, method, path, body=None, headers=None):
        """Gives the response, with its body as `text`."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=100)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def call(self, name, /, **arguments):
        headers = {"authorization": f"Bearer {self.token}"}
        response = self.request("POST", f"/api/{name}", json.dumps(arguments), headers)
        assert response.status < 500, self.stop()
        if response.status != 200:
            raise RefusedError(json.loads(response.text)["error"])
        return json.loads(response.text)

    def wait_for(self, run, status):
        """Gives the run's overview once it has this status."""

        def overview():
            found = any(each["id"] == run for each in self.call("runs/list", status=status)["runs"])
            return found and self.call("runs/show", run=run)

        return wait_until(overview)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


def held_until(file):
    """A script's body that waits until the test has made this file."""
    return f"import os, time\nwhile not os.path.exists({str(file)!r}):\n    time.sleep(0.01)\n"
