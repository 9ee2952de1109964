"""Throughput on sleeping nodes with 1, 2 and 4 Temporal workers, and what one step costs there.

The server keeps its state in memory: with a file, it syncs every write in turn, and the disk sets the pace.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.command import Result, flow
from support.documents import INT, document, edge, fan, increment, save, script
from support.temporal import MISSING, TemporalServer

ITEMS, SLEEP_SECONDS = 768, 4
STEPS, QUICK_ITEMS = 100, 1000


def seconds_of(result: Result, expected: dict[str, Any]) -> float:
    assert result.output == expected
    return result.context["durationMs"] / 1000


def time_on(server: TemporalServer, workers: int, file: Path, expected: dict[str, Any]) -> float:
    with server.workers(workers, file, f"--storage={file.parent / 'storage'}", log=file.with_name("log")):
        return seconds_of(server.flow("run", file, timeout=900), expected)


def measure() -> list[tuple[str, str]]:
    if MISSING:
        raise FileNotFoundError(MISSING)
    sleeper = script("w", f"import time; time.sleep({SLEEP_SECONDS}); return x", {"x": INT}, {"x": INT})
    loop = [edge("$in", "a", "x"), edge("a", "a", "x", loop={"max": STEPS - 1}), edge("a", "$output", "x")]
    label = f"{ITEMS} scripts that sleep {SLEEP_SECONDS} s, 64 at once in each process"
    with tempfile.TemporaryDirectory() as name, TemporalServer() as server:
        folder = Path(name)
        file, slept = save(folder, fan(sleeper, list(range(ITEMS)))), {"results": list(range(ITEMS))}
        seconds = seconds_of(flow("run", file, f"--checkpoint-dir={folder}"), slept)
        rows = [(f"{label}: `flow run` alone", f"{ITEMS / seconds:.1f} a second")]
        for workers in (1, 2, 4):
            rate = ITEMS / time_on(server, workers, file, slept)
            rows.append(
                (
                    f"The same on Temporal (in memory), {workers} worker{'s' * (workers > 1)}",
                    f"{rate:.1f} a second",
                )
            )
        file = save(folder, document([increment("a")], loop, state={"x": 0}))
        seconds = time_on(server, 1, file, {"x": STEPS})
        rows.append(("One step of a loop on Temporal", f"{seconds / STEPS * 1000:.0f} ms"))
        file = save(folder, fan(increment("w"), list(range(QUICK_ITEMS))))
        seconds = time_on(server, 1, file, {"results": list(range(1, QUICK_ITEMS + 1))})
        rows.append(("One item of a fan-out that does no work", f"{seconds / QUICK_ITEMS * 1000:.1f} ms"))
    return rows


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
