"""How long `flow test` takes over 1,000 cases of a ten-node workflow."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

CASES = 1000
REPEATS = 5
NODES = [f"{kind}{number}" for number in range(5) for kind in ("ask", "add")]


def make_workflow() -> dict[str, Any]:
    """Five agents and five scripts take turns in a chain, and each script's edge has a guard."""
    port = [{"name": "n", "schema": {"type": "integer"}}]
    agent = {"prompt": "What follows {{ n }}?"}
    script = {"type": "script", "code": "def add(ctx, n):\n    return n + 1\n"}
    guard = {"when": {"gt": {"value": "{{ n }}", "text": "0"}}}
    return {
        "provider": "openai",
        "defaults": {"model": "unused"},
        "in_schema": {"n": {"type": "integer"}},
        "nodes": [
            {"id": id, "inputs": port, "outputs": port, **(agent if "ask" in id else script)} for id in NODES
        ],
        "edges": [
            {"from": source, "to": target, "map": {"n": "n"}, **(guard if "add" in source else {})}
            for source, target in pairwise(["$in", *NODES, "$output"])
        ],
    }


def make_case(start: int) -> dict[str, Any]:
    agents = {f"ask{k}": [{"when": {"n": start + 2 * k}, "then": {"n": start + 2 * k + 1}}] for k in range(5)}
    expect = {"output": {"n": start + 10}, "calls": dict.fromkeys(NODES, 1)}
    return {"name": f"from {start}", "inputs": {"n": start}, "agents": agents, "expect": expect}


def time_command(count: int, *options: str) -> float:
    """The median seconds of the whole process, loading included."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "chain.json").write_text(json.dumps(make_workflow()))
        Path(folder, "chain.test.json").write_text(json.dumps({"cases": list(map(make_case, range(count)))}))
        command = [sys.executable, "-m", "flow_cli", "test", folder, *options]
        times = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            done = subprocess.run(command, capture_output=True, text=True, check=True)
            times.append(time.perf_counter() - started)
            assert f"\n{count} passed, 0 failed" in done.stdout
    return statistics.median(times)


def measure() -> list[tuple[str, str]]:
    return [
        ("`flow test`, 1 case of a ten-node workflow", f"{time_command(1):.2f} s"),
        (f"`flow test`, {CASES:,} cases", f"{time_command(CASES):.2f} s"),
        (f"`flow test --coverage`, {CASES:,} cases", f"{time_command(CASES, '--coverage'):.2f} s"),
    ]


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
