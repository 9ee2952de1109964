"""Run the hook listener, and send it events."""

import http.client
import json
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

from flow_scheduling.hooks.presence import listener_status
from flow_scheduling.registry import read_registry

from .command import FLOW
from .processes import wait_until


def await_serving(process):
    def is_serving():
        assert process.poll() is None, "the listener ended"
        status = listener_status()
        return status and status.revision == read_registry().revision

    wait_until(is_serving)


class Listener:
    def __init__(self):
        self.process = None

    def start(self, *options):
        self.process = subprocess.Popen([FLOW, "scheduling", "listen", *options], stdin=subprocess.DEVNULL)
        await_serving(self.process)

    def kill(self):
        self.process.kill()
        self.process.wait()
        wait_until(lambda: not listener_status())  # a child that it had only just forked has its locks

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


def request(url, body=None, token=None, headers=None, method=None):
    """Gives the status and the reply. A dict is sent as JSON."""
    parts, headers = urlsplit(url), dict(headers or {})
    if token:
        headers["Authorization"] = f"Bearer {token}"
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    with closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(method or ("GET" if body is None else "POST"), parts.path, data, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


class HttpHook:
    def __init__(self, report):
        listen = report.schedule.listen
        self.url, self.token = f"http://127.0.0.1:{listen['port']}{listen['path']}", report.token

    def send(self, body, **headers):
        return request(self.url, body, self.token, {key.replace("_", "-"): v for key, v in headers.items()})

    def accepted(self, body, **headers):
        status, receipt = self.send(body, **headers)
        assert status == 202, receipt
        return receipt

    def status(self, receipt):
        return request(receipt["statusUrl"], token=self.token)[1]

    def settled(self, receipt):
        return wait_until(
            lambda: (now := self.status(receipt))["status"] not in ("queued", "running") and now
        )

    def output(self, receipt):
        status = self.settled(receipt)
        assert status["status"] == "succeeded", status
        return status["result"]["output"]
