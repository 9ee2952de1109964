"""The real programs get a cleared environment, an empty home, a dummy key and a model on loopback."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support import mcp_vault
from support.command import FLOW, Result, flow
from support.documents import save
from support.wires import responses

KEY = "dummy-key-0123456789"
CODEX_CONFIG = """
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


@pytest.fixture(scope="session")
def programs():
    if "REAL_CLIS" not in os.environ:
        pytest.skip("needs the programs that `nox -s real_clis` installs")
    if "REAL_CLIS_OWN_NETWORK" in os.environ:  # in a new namespace, loopback starts switched off
        set_flags, up = 0x8914, 1
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))
    return Path(os.environ["REAL_CLIS"])


class Project:
    """A folder with a workflow, its workspace, and a home and a temporary folder of its own."""

    key = KEY

    def __init__(self, folder, programs):
        self.folder, self.programs = folder, programs
        self.workspace, self.home = folder / "runtime", folder / "home"
        for each in (self.workspace, self.home / ".codex", folder / "tmp", folder / "bin"):
            each.mkdir(parents=True)
        # Node's own folder stays off the path, since a globally installed CLI may be there.
        (folder / "bin/node").symlink_to(shutil.which("node"))
        self.env = {
            "PATH": f"{folder / 'bin'}:{os.defpath}",
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "FLOW_CLI_BIN_CLAUDE_CLI": str(programs / "claude"),
            "FLOW_CLI_BIN_CODEX_CLI": str(programs / "codex"),
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_API_KEY": KEY,
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def start(self, server, workflow, *options):
        self.write("home/.codex/config.toml", CODEX_CONFIG.format(url=server.url))
        return subprocess.Popen(
            [FLOW, "run", save(self.folder, workflow), "--run-id=run", "--checkpoint-dir=runs", *options],
            cwd=self.folder,
            env=self.env | {"ANTHROPIC_BASE_URL": server.url},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def finish(self, process):
        try:
            stdout, stderr = process.communicate(timeout=100)
        finally:
            process.terminate()
        return Result(process.returncode, stdout, stderr)

    def run(self, server, workflow, *options):
        return self.finish(self.start(server, workflow, *options))

    @property
    def entry(self):
        """The record of the node `a`."""
        shown = flow("runs", "show", "run", "a", "--json", "--checkpoint-dir", self.folder / "runs")
        return shown.json["activations"][0]


@pytest.fixture
def project(tmp_path, programs):
    return Project(tmp_path, programs)


@pytest.fixture(params=["claude", "codex"])
def program(request):
    return request.param


@pytest.fixture
def vault_url(programs):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, mcp_vault.__file__, str(descriptor := listener.fileno())]
        with subprocess.Popen(command, pass_fds=[descriptor], stderr=subprocess.DEVNULL) as process:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            process.kill()


@pytest.fixture(autouse=True)
def _namespaced_calls(monkeypatch):
    """Codex wants a call of `mcp__server__tool` as the tool's name and, apart, its namespace."""
    whole = responses.whole

    def with_namespaces(request, reply):
        response = whole(request, reply)
        for item in response["output"]:
            if item.get("name", "").startswith("mcp__"):
                item["namespace"], _, item["name"] = item["name"].rpartition("__")
        return response

    monkeypatch.setattr(responses, "whole", with_namespaces)
