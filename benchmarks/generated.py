"""What generating costs, and how fast generated code starts once Python has cached its bytecode.

The parts `startup` and `scale` time `python module.py`, which compiles the module at every start.
"""

from __future__ import annotations

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))

from benchmarks.harness import workflows
from benchmarks.harness.processes import median_costs, project_for
from benchmarks.harness.sections import duration
from support.command import FLOW

REPEATS = 21


def measure() -> list[tuple[str, str]]:
    with project_for(workflows.chain(3)) as project:
        portable = (FLOW, "generate", "flow.json", "--portable", "-o", "bundle")
        module, bundle = median_costs(project.generate, lambda: project.time(*portable)[0])
        options = ("--no-record", *project.input_options)
        timers = (
            lambda: project.time(sys.executable, "-c", "import asyncio")[0],
            lambda: project.time_run(sys.executable, "-m", "module", *options),
            lambda: project.time_run(sys.executable, "bundle", *options),
        )
        median_costs(*timers, repeats=1)  # writes the bytecode
        baseline, *starts = (cost.seconds for cost in median_costs(*timers, repeats=REPEATS))
    return [
        ("`flow generate`, three nodes", duration(module.seconds)),
        ("`flow generate --portable`", duration(bundle.seconds)),
        *(
            (
                f"`python {way} --no-record`",
                f"{duration(seconds)}, {seconds / baseline:.2f}x `import asyncio`",
            )
            for way, seconds in zip(("-m module", "bundle"), starts, strict=True)
        ),
    ]


if __name__ == "__main__":
    for label, figure in measure():
        print(f"{label}: {figure}")
