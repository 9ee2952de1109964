"""Reach `flow mcp` with the official client, or with bare messages."""

import json
import os
import subprocess
from contextlib import asynccontextmanager, contextmanager

import pytest
from mcp import Client, StdioServerParameters

from support.command import FLOW, flow
from support.documents import save
from support.processes import started

PROTOCOLS = pytest.mark.parametrize("mode", ["auto", "legacy"])


@asynccontextmanager
async def connect(folder, *workflows, arguments=(), env=None, **options):
    files = [save(folder, each, f"{number}.json").name for number, each in enumerate(workflows)]
    command = StdioServerParameters(
        command=FLOW, args=["mcp", *files, *arguments], cwd=folder, env=os.environ | (env or {})
    )
    async with Client(command, **options) as client:
        yield client


@contextmanager
def server_in_a_call(folder, workflow):
    """The server's process, which has been sent one call of the workflow."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "case"}},
    ]
    with started(FLOW, "mcp", save(folder, workflow, "0.json"), cwd=folder, stdin=subprocess.PIPE) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        yield server


def recorded():
    return [(run["workflow"], run["status"]) for run in flow("runs", "list", "--json").json]
