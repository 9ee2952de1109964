"""How `flow graph`, and one edit in `flow build`, grow from 1,000 to 10,000 nodes."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness.processes import Cost, median_costs, project_for, require, scratch_folder
from benchmarks.harness.sections import time_and_memory
from benchmarks.harness.workflows import Case
from flow_cli.editing import Editor
from flow_schema import write_document
from support.command import FLOW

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


def cost_of(shape: str, size: int, options: list[str]) -> Cost:
    """Of the whole process, loading and checking included."""
    with project_for(Case(make_workflow(shape, size), {}, None)) as project:

        def draw() -> Cost:
            cost, text = project.time(FLOW, "graph", "flow.json", *options)
            require(f"n{size - 1}" in text, "the last node is missing")
            return cost

        return median_costs(draw)[0]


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
    for shape in SHAPES:
        for name in FORMATS if shape == "chain" else ("text", "`--svg`"):
            small, large = (cost_of(shape, size, FORMATS[name]) for size in SIZES)
            growth = " and ".join(f"{more / less:.1f}x" for less, more in zip(small, large, strict=True))
            label = f"`flow graph`, {name}, a {shape} of {SIZES[1]:,} nodes"
            rows.append((label, f"{time_and_memory(large)}: {growth} those of {SIZES[0]:,} nodes"))
    with scratch_folder() as folder:
        for syntax in ("json", "toml"):
            few, many = (seconds_to_edit(Path(folder, f"edited.{syntax}"), size) for size in SIZES)
            label = f"`flow build`, one edit checked and saved, {SIZES[1]:,} nodes of {syntax.upper()}"
            rows.append((label, f"{many:.2f} s of CPU: {many / few:.1f}x that of {SIZES[0]:,} nodes"))
    return rows


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
