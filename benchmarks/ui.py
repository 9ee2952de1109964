"""How long `flow ui` takes to show a very large run, store and workflow in Chromium."""

from __future__ import annotations

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from flow_engine import SQLiteCheckpointStore, execute_sync

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.documents import chain, fan, increment, load, save, subflow
from support.ui import CHROMIUM, Ui, chromium

COUNT = 10_000
NODES = 1000
REPEATS = 3
# What is opened, its address, and the last thing to appear.
VIEWS = [
    (f"A store with {COUNT:,} runs", "runs", "tbody tr"),
    (f"A run with {COUNT:,} fan items", "run?id=scripts&node=work", ".squares a"),
    (f"A run with {COUNT:,} fan items, each a subflow", "run?id=subflows&node=work", ".squares a"),
    (f"A run of {NODES:,} nodes", "run?id=chain", ".node.done"),
    (f"The editor on {NODES:,} nodes", "edit?file=flow.json", ".node.script"),
]
# Timed in the page, because Playwright's own waiting looks only every half second.
WHEN_DRAWN = """async (selector) => {
    while (!document.querySelector(selector) && performance.now() < 60_000)
        await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    if (!document.querySelector(selector)) throw new Error(`${selector} never appeared`);
    return performance.now() / 1000;
}"""


def record_runs(folder: Path) -> None:
    def steps(count: int) -> Any:
        return chain(*(increment(f"step{number}") for number in range(count)))

    items = list(range(COUNT))
    large = {
        "scripts": fan(increment("work"), items),
        "subflows": fan(subflow("work", steps(2)), items),
        "chain": steps(NODES),
    }
    save(folder, large["chain"])
    with SQLiteCheckpointStore(folder / "runs") as store:
        small = load(folder, steps(1))
        for _ in range(COUNT - len(large)):
            execute_sync(small, checkpoint=store)
        for name, content in large.items():
            execute_sync(load(folder, content), checkpoint=store, run_id=name)


def seconds_to_open(browser: Any, folder: Path, address: str, selector: str) -> float:
    """From a new tab to the drawn view, with a server that has read nothing yet."""
    with Ui(folder, f"--checkpoint-dir={folder / 'runs'}") as ui, browser.new_context() as context:
        ui.request("GET", "/static/icon.svg")
        page = context.new_page()
        page.goto(f"{ui.url}#/{address}", wait_until="commit")
        return float(page.evaluate(WHEN_DRAWN, selector))


def measure() -> list[tuple[str, str]]:
    if not CHROMIUM:
        raise FileNotFoundError("Chromium is not installed")
    rows = []
    with tempfile.TemporaryDirectory() as name:
        record_runs(folder := Path(name))
        with chromium() as browser:
            for label, *view in VIEWS:
                seconds = statistics.median(seconds_to_open(browser, folder, *view) for _ in range(REPEATS))
                rows.append((f"{label} opens in", f"{seconds:.2f} s"))
    return rows


if __name__ == "__main__":
    for row in measure():
        print(*row)
