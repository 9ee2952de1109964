"""How `flow graph`, and one edit in `flow build`, grow from 1,000 to 10,000 nodes."""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flow_cli.editing import Editor
from flow_schema import write_document

SIZES = (1_000, 10_000)
FORMATS = {"text": [], "`--list`": ["--list"], "`--mermaid`": ["--mermaid"], "`--svg`": ["--svg"]}
SHAPES: dict[str, Callable[[int], list[int]]] = {  # the predecessors of each node but the first
    "chain": lambda number: [number - 1],
    "star": lambda number: [0],
    "tree": lambda number: [(number - 1) // 2],
    "tangle": lambda number: random.Random(number).sample(range(number), min(number, 2)),
}


def make_workflow(shape: str, size: int) -> dict[str, Any]:
    script = {"type": "script", "code": "def step(ctx):\n    pass\n"}
    return {
        "nodes": [{"id": f"n{number}", **script} for number in range(size)],
        "edges": [
            {"from": f"n{source}", "to": f"n{number}"}
            for number in range(1, size)
            for source in SHAPES[shape](number)
        ],
    }


def cost_of(file: Path, options: list[str]) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of the whole process, loading and checking included."""
    command = [sys.executable, "-m", "flow_cli", "graph", str(file), *options]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with process:
        assert process.stdout and b"n999" in process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def seconds_to_edit(file: Path, size: int) -> float:
    """What the builder does for one change: rename a node, check the workflow, and save."""
    write_document(make_workflow("chain", size), file)
    editor = Editor(file)
    started = time.process_time()
    editor.rename_node("n5", "renamed")
    assert not editor.check().diagnostics and editor.save()
    return time.process_time() - started


def measure() -> list[tuple[str, str]]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for shape in SHAPES:
            files = [Path(folder, f"{size}.json") for size in SIZES]
            for file, size in zip(files, SIZES, strict=True):
                file.write_text(json.dumps(make_workflow(shape, size)))
            for name in FORMATS if shape == "chain" else ("text", "`--svg`"):
                (few_seconds, few_mb), (seconds, mb) = (cost_of(file, FORMATS[name]) for file in files)
                growth = f"{seconds / few_seconds:.1f}x and {mb / few_mb:.1f}x those of {SIZES[0]:,} nodes"
                label = f"`flow graph`, {name}, a {shape} of {SIZES[1]:,} nodes"
                rows.append((label, f"{seconds:.2f} s of CPU, {mb:.0f} MB: {growth}"))
        for syntax in ("json", "toml"):
            few, many = (seconds_to_edit(Path(folder, f"edited.{syntax}"), size) for size in SIZES)
            label = f"`flow build`, one edit checked and saved, {SIZES[1]:,} nodes of {syntax.upper()}"
            rows.append((label, f"{many:.2f} s of CPU: {many / few:.1f}x that of {SIZES[0]:,} nodes"))
    return rows


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
