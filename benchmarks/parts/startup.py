"""Whole processes on three nodes, against a Python that only imports asyncio."""

import sys

from benchmarks.harness import workflows
from benchmarks.harness.processes import median_costs, project_for
from benchmarks.harness.sections import Section, duration, table, verdict

REPEATS = 21


def report() -> Section:
    with project_for(workflows.chain(3)) as project:
        rows = {
            '`python -c "import asyncio"`': (
                lambda: project.time(sys.executable, "-c", "import asyncio")[0],
                None,
            ),
            "`flow run`, recorded": (project.through_command, 2),
            "Generated module, `--no-record`": (lambda: project.through_module("--no-record"), 1.5),
            "Generated module, recorded": (project.through_module, None),
        }
        timers = [timer for timer, _ in rows.values()]
        median_costs(*timers, repeats=1)  # makes the store and warms the file cache
        costs = median_costs(*timers, repeats=REPEATS)
    lines = []
    for (label, (_, limit)), cost in zip(rows.items(), costs, strict=True):
        ratio = cost.seconds / costs[0].seconds
        target = verdict(f"within {limit}x", ratio <= limit) if limit else ""
        lines.append([label, duration(cost.seconds), f"{ratio:.2f}x", target])
    return Section(table(["Process", "Time", "Ratio", "Target"], lines))
