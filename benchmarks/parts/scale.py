"""Large jobs, each at its size and at a tenth of it."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.harness import workflows
from benchmarks.harness.processes import Cost, Project, TooSlow, median_costs, project_for, require
from benchmarks.harness.sections import Section, table, time_and_memory, verdict
from benchmarks.harness.workflows import Case
from flow_engine import SQLiteCheckpointStore
from support.command import FLOW

MOST_GROWTH = 12
PAUSED = 3


class Job(NamedTuple):
    label: str
    size: int
    case: Callable[[int], Case]
    time: Callable[[Project, int], Cost]
    most_seconds: int | None = None
    most_megabytes: int | None = None


def validate(project: Project, _: int) -> Cost:
    cost, text = project.time(FLOW, "validate", "flow.json")
    require(text.startswith("OK"), text)
    return cost


def graph(project: Project, size: int) -> Cost:
    cost, text = project.time(FLOW, "graph", "flow.json")
    require(len(set(re.findall(r"\bn\d+\b", text))) == size, "the drawing lacks nodes")
    return cost


def run(project: Project, _: int) -> Cost:
    return project.through_command()


def run_unrecorded(project: Project, _: int) -> Cost:
    return project.through_command("--no-record")


def resume(project: Project, _: int) -> Cost:
    _, paused = project.time(FLOW, "run", "flow.json", *project.input_options, exit_code=PAUSED)
    return project.time_run(FLOW, "resume", json.loads(paused)["context"]["runId"], "--signal=go")


def fill_store(project: Project, size: int) -> None:
    """Record one real run and copy its row, which is far quicker than making the rest."""
    project.through_command()
    with SQLiteCheckpointStore(project.store) as store, store.database(writing=True) as database:
        names = [name for _, name, *_ in database.execute("PRAGMA table_info(runs)")]
        copied = ", ".join(name for name in names if name not in ("number", "id"))
        insert = f"INSERT INTO runs (id, {copied}) SELECT ?, {copied} FROM runs ORDER BY number LIMIT 1"
        database.executemany(insert, ((f"copy-{k}",) for k in range(1, size)))


def list_runs(project: Project, size: int, everything: bool = False) -> Cost:
    if not project.store.exists():
        fill_store(project, size)
    cost, text = project.time(FLOW, "runs", "list", *["--limit=0"] * everything)
    require(f"copy-{size - 1}" in text, "the newest run is not listed")
    require(not everything or text.count("copy-") == size - 1, "some runs are not listed")
    return cost


def _waiting(_: int) -> Case:
    return workflows.waiting_chain()


JOBS = [
    Job("`flow validate`, {} nodes", 10_000, workflows.chain, validate, most_seconds=2),
    Job("`flow graph`, {} nodes", 10_000, workflows.chain, graph),
    Job("`flow generate`, {} nodes", 10_000, workflows.chain, lambda project, _: project.generate()),
    Job("`flow run`, {} nodes", 10_000, workflows.chain, run),
    Job("Generated module, {} nodes", 10_000, workflows.chain, lambda project, _: project.through_module()),
    Job("Fan-out of {} items", 100_000, workflows.fan_out, run, most_seconds=15, most_megabytes=300),
    Job("`flow resume` after {} items", 100_000, workflows.fan_out_then_pause, resume, 15, 300),
    Job("Loop of {} steps", 100_000, workflows.loop, run),
    Job("Loop of {} steps, `--no-record`", 100_000, workflows.loop, run_unrecorded),
    Job("{} runs at once in one process", 1000, _waiting, partial(Project.through_api, record=True)),
    Job("{} runs at once, not recorded", 1000, _waiting, Project.through_api),
    Job("`flow runs list`, {} runs", 100_000, _waiting, list_runs),
    Job("`flow runs list --limit 0`, {} runs", 100_000, _waiting, partial(list_runs, everything=True)),
]


def measure_job(job: Job) -> list[str]:
    label, tenth = job.label.format(f"{job.size:,}"), job.size // 10
    print(f"  {label}", file=sys.stderr)
    with project_for(job.case(tenth)) as smaller, project_for(job.case(job.size)) as larger:
        try:
            small, large = median_costs(
                partial(job.time, smaller, tenth), partial(job.time, larger, job.size)
            )
        except TooSlow as error:
            return [label, str(error), "", "", verdict(f"at most {MOST_GROWTH}x", False)]
    growth = Cost(large.seconds / small.seconds, large.megabytes / small.megabytes)
    targets = [verdict(f"at most {MOST_GROWTH}x", max(growth) <= MOST_GROWTH)]
    if job.most_seconds:
        targets.append(verdict(f"under {job.most_seconds} s", large.seconds < job.most_seconds))
    if job.most_megabytes:
        targets.append(verdict(f"under {job.most_megabytes} MB", large.megabytes < job.most_megabytes))
    return [
        label,
        time_and_memory(large),
        time_and_memory(small),
        f"{growth.seconds:.1f}x, {growth.megabytes:.1f}x",
        "; ".join(targets),
    ]


def report() -> Section:
    return Section(table(["Job", "Full size", "A tenth", "Growth", "Targets"], list(map(measure_job, JOBS))))
