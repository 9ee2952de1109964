"""How fast the hook listener takes events in, and how soon they have run."""

from __future__ import annotations

import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

SINGLES = 20
BURST = 200
FLOW = (sys.executable, "-m", "flow_cli", "scheduling")


def make_workflow(port: int) -> dict[str, Any]:
    ports = [{"name": "text", "schema": {"type": "string"}}]
    code = "def cut(ctx, text):\n    return text[:10]\n"
    return {
        "state": {"text": ""},
        "schedule": {"mode": "hook", "signal": "go", "listen": {"type": "http", "path": "/in", "port": port}},
        "nodes": [{"id": "cut", "type": "script", "code": code, "inputs": ports, "outputs": ports}],
        "edges": [
            {"from": source, "to": target, "map": {"text": "text"}}
            for source, target in (("$in", "cut"), ("cut", "$output"))
        ],
    }


class Sender:
    def __init__(self, connection: http.client.HTTPConnection, token: str) -> None:
        self._connection, self._headers = connection, {"Authorization": f"Bearer {token}"}

    def _call(self, method: str, path: str, body: str | None = None) -> Any:
        self._connection.request(method, path, body, self._headers)
        return json.load(self._connection.getresponse())

    def send(self, text: str) -> str:
        return urlsplit(self._call("POST", "/in", json.dumps({"text": text}))["statusUrl"]).path

    def await_success(self, path: str) -> None:
        while (status := self._call("GET", path)["status"]) != "succeeded":
            assert status in ("queued", "running"), status
            time.sleep(0.005)


@contextmanager
def listening() -> Iterator[Sender]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        variables = {name: value for name, value in os.environ.items() if not name.startswith("FLOW_")}
        variables |= {f"XDG_{name}_HOME": folder for name in ("DATA", "STATE", "CONFIG")}
        (file := Path(folder, "cut.json")).write_text(json.dumps(make_workflow(port)))
        said = subprocess.check_output([*FLOW, "install", file, "--no-systemd"], env=variables, stderr=log)
        with subprocess.Popen([*FLOW, "listen"], env=variables, stderr=log) as listener:
            try:
                while "listening at" not in Path(log.name).read_text():
                    assert listener.poll() is None
                    time.sleep(0.02)
                with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                    yield Sender(connection, said.split()[-1].decode())
            finally:
                listener.terminate()


def time_singles(sender: Sender, text: str) -> str:
    accepted, finished = [], []
    for _ in range(SINGLES):
        started = time.perf_counter()
        path = sender.send(text)
        accepted.append(time.perf_counter() - started)
        sender.await_success(path)
        finished.append(time.perf_counter() - started)
    return f"{statistics.median(accepted) * 1000:.1f} ms, {statistics.median(finished) * 1000:.0f} ms"


def time_burst(sender: Sender) -> str:
    started = time.perf_counter()
    paths = [sender.send("small") for _ in range(BURST)]
    accepted = time.perf_counter() - started
    for path in paths:
        sender.await_success(path)
    return f"{BURST / accepted:,.0f}, {BURST / (time.perf_counter() - started):.1f}"


def measure() -> list[tuple[str, str]]:
    with listening() as sender:
        return [
            ("A small HTTP event: until the 202, until its run has ended", time_singles(sender, "small")),
            ("The same for a 1 MB event", time_singles(sender, "x" * 1_000_000)),
            (f"A burst of {BURST} events: accepted a second, run a second", time_burst(sender)),
        ]


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
