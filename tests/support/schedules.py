"""Small workflows with schedules, and what their firings leave behind."""

import os
from pathlib import Path

from flow_engine import SQLiteCheckpointStore
from flow_engine.inspection import list_runs

from .documents import ANY, TEXT, document, edge, human, script
from .ports import free_port

ECHO = "return text"
GATED = """
import os, time
with open(ctx.workspace / "started", "a") as file:
    print(os.getpid(), file=file)
while not (ctx.workspace / "gate").exists():
    time.sleep(0.02)
return text
"""
"""Notes its process id in the workspace, and waits for a file named `gate` there."""


def timer(**fields):
    return {"mode": "timer", **({} if "cron" in fields else {"every": "15m"}), **fields}


def hook(listen=None, **fields):
    listen = listen or {}
    listen = listen if "type" in listen else {"type": "http", "path": "/in", "port": free_port(), **listen}
    return {"mode": "hook", "signal": "go", "listen": listen, **fields}


def one_step(schedule, body=ECHO, **fields):
    """Takes `text`, and gives what `body` returns as `result`."""
    nodes = [script("work", body, {"text": TEXT}, {"result": ANY})]
    edges = [edge("$in", "work", "text"), edge("work", "$output", "result")]
    inputs = {"state": {"text": "default"}, "in_schema": {"text": TEXT}}
    return document(nodes, edges, schedule=schedule, **inputs | fields)


def asking(schedule, signal, outputs, body="return str(answer)"):
    """A person answers the `outputs`; the first, `answer`, goes to `body`."""
    nodes = [human("ask", signal, outputs=outputs), script("work", body, {"answer": ANY}, {"result": ANY})]
    return document(
        nodes, [edge("ask", "work", "answer"), edge("work", "$output", "result")], schedule=schedule
    )


def recorded_runs():
    with SQLiteCheckpointStore() as store:
        return [store.get(run["id"]) for run in list_runs(store)]


def started_in(schedule):
    """The process ids that a `GATED` step has noted."""
    file = Path(schedule.workspace, "started")
    return list(map(int, file.read_text().split())) if file.exists() else []


def open_gate(schedule):
    Path(schedule.workspace, "gate").touch()


def user_files():
    """All that is in the XDG folders, with each file's bytes."""
    roots = [Path(os.environ[f"XDG_{name}_HOME"]) for name in ("DATA", "STATE", "CONFIG")]
    paths = [path for root in roots for path in root.rglob("*") if "__pycache__" not in path.parts]
    return {path: path.is_file() and path.read_bytes() for path in paths}
