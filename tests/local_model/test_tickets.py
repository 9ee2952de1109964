"""The ticket example on a real model, run by `nox -s local_model`.

LOCAL_MODEL_TICKETS sets how many tickets are classified (20). The model is far too small to classify well, so
this checks that every ticket gets a valid answer and reaches the report, not that the answers are right.
"""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from support.command import REPOSITORY, flow

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(3600),
    pytest.mark.skipif("LOCAL_MODEL_FILE" not in os.environ, reason="run by `nox -s local_model`"),
]

EXAMPLE = REPOSITORY / "examples/tickets"


@pytest.fixture
def model_url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", tmp_path / "server.log"
    command = [os.environ["LOCAL_MODEL_SERVER"], "--model", os.environ["LOCAL_MODEL_FILE"], "--jinja"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--threads", "1"]
    with log.open("w") as sink, subprocess.Popen(command, stdout=sink, stderr=sink) as server:
        try:
            while not is_healthy(url):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def is_healthy(url):
    with suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=5):
        return True
    return False


def test_every_ticket_reaches_the_report(model_url, tmp_path):
    count = int(os.environ.get("LOCAL_MODEL_TICKETS", "20"))
    tickets = tmp_path / "tickets.jsonl"
    tickets.write_bytes(b"".join((EXAMPLE / "tickets.jsonl").read_bytes().splitlines(keepends=True)[:count]))

    options = ["--input-file", f"tickets={tickets}", "--workspace", tmp_path, "--signal", "approve=Checked"]
    options += ["--provider", "ollama", "--model", "smollm2"]
    env = {"OLLAMA_BASE_URL": f"{model_url}/v1"}
    result = flow("run", EXAMPLE / "workflow.toml", *options, env=env, timeout=3500)
    print(result.stdout)

    assert sum(result.output["queues"].values()) == count
    assert result.context["tokensUsed"] > 50 * count
    report = Path(result.output["report"]).read_text(encoding="utf-8")
    assert "Checked" in report and report.count("\n- T-") == count
