"""Flow against other engines. Each has a process of its own, and they take turns."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from benchmarks import ROOT
from benchmarks.contenders.work import WORK
from benchmarks.harness.processes import clean_environment, require, scratch_folder
from benchmarks.harness.sections import Section, microseconds, table, verdict

PEERS = {  # name → its module in contenders/, and its distribution
    "LangGraph": ("langgraph", "langgraph"),
    "Burr": ("burr", "apache-burr"),
    "pydantic-graph": ("pydantic_graph", "pydantic-graph"),
    "Agent Framework": ("agent_framework", "agent-framework-core"),
    "DBOS": ("dbos", "dbos"),
}
NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "ENABLE_INSTRUMENTATION": "false",
    "OTEL_SDK_DISABLED": "true",
}
MOST_ROUNDS, LEAST_ROUNDS, ENOUGH_SECONDS = 11, 3, 1.5
HOPELESS = 1.5  # a style that warms up this many times slower than its engine's best is dropped


class Row(NamedTuple):
    label: str
    least_speedup: int | None = None
    most_stretch: float | None = None  # for sleeps: the time, over that of the longest chain


ROWS = {
    "chain-100": Row("Chain of 100", 3),
    "chain-1000": Row("Chain of 1,000", 3),
    "loop": Row("Guarded loop of 1,000", 3),
    "fan-out": Row("Fan-out of 1,000 and gather", 10),
    "durable": Row("The loop, each step committed", 3),
    "durable-wal": Row("The same, Burr's file set to WAL"),
    "sleeps": Row("8 chains of 6 `async` sleeps", most_stretch=1.03),
    "blocking-sleeps": Row("8 chains of 6 blocking sleeps", most_stretch=1.03),
}


class Engine:
    def __init__(self, name: str, process: subprocess.Popen[str]) -> None:
        self.name, self._process = name, process

    def ask(self, work: str, style: str | None = None) -> Any:
        print(json.dumps([work, style]), file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        require(bool(reply), f"{self.name} failed on {work}")
        return json.loads(reply)

    def warm_up(self, work: str) -> list[str]:
        """Build the work and run it in each style; returns the styles that are worth timing."""
        first = {style: self.ask(work, style) for style in self.ask(work)}
        if self.name == "Flow":
            return list(first)
        return [style for style, seconds in first.items() if seconds < HOPELESS * min(first.values())]


@contextmanager
def start_engine(name: str, python: str, module: str) -> Iterator[Engine]:
    with scratch_folder() as home:
        env = clean_environment(home) | NO_TELEMETRY | {"PYTHONPATH": str(ROOT)}
        command = [python, "-m", "benchmarks.contenders.serve", module]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=home, env=env, text=True, **pipes) as process:
            yield Engine(name, process)


def race(engines: list[Engine], work: str) -> dict[str, float]:
    """Each engine's median seconds: a peer's in its fastest style, and Flow's in its slowest."""
    samples = {(engine, style): [] for engine in engines for style in engine.warm_up(work)}
    for turn in range(MOST_ROUNDS):
        for (engine, style), times in samples.items():
            if turn < LEAST_ROUNDS or sum(times) < ENOUGH_SECONDS:
                times.append(engine.ask(work, style))
    medians: dict[str, list[float]] = {}
    for (engine, style), times in samples.items():
        medians.setdefault(engine.name, []).append(median := statistics.median(times))
        print(f"  {work}, {engine.name}, {style}: {median * 1000:.2f} ms", file=sys.stderr)
    return {name: (max if name == "Flow" else min)(times) for name, times in medians.items()}


def describe(row: Row, figures: dict[str, float], names: list[str]) -> list[str]:
    """`figures` are seconds for each step, or for sleeps the multiple of the longest chain."""
    show = "{:.3f}x".format if row.most_stretch else lambda seconds: microseconds(seconds * 1e6)
    cells = [row.label, *(show(figures[name]) if name in figures else "" for name in names)]
    flow = figures["Flow"]
    best = min(figures.keys() - {"Flow"}, key=figures.get, default=None)
    speedup = figures[best] / flow if best else None
    if speedup is None:
        lead = ""
    elif speedup < 1:
        lead = f"**{best} wins** by {1 / speedup - 1:.1%}"
    else:
        lead = f"{speedup:.2f}x" if speedup < 1.1 else f"{speedup:.1f}x"
    if row.most_stretch:
        return [*cells, lead, verdict(f"at most {row.most_stretch}x", flow <= row.most_stretch)]
    if row.least_speedup and speedup:
        return [*cells, lead, verdict(f"{row.least_speedup}x lead", speedup >= row.least_speedup)]
    return [*cells, lead, ""]


def peer_versions(python: str) -> str:
    program = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    distributions = [distribution for _, distribution in PEERS.values()]
    versions = subprocess.check_output([python, "-c", program, *distributions], text=True).split()
    return ", ".join(f"`{name}` {version}" for name, version in zip(distributions, versions, strict=True))


def report(peers_python: str | None = None) -> Section:
    """Without a Python that has the peers, Flow runs alone."""
    with ExitStack() as stack:
        engines = [stack.enter_context(start_engine("Flow", sys.executable, "flow"))]
        for name, (module, _) in PEERS.items() if peers_python else ():
            engines.append(stack.enter_context(start_engine(name, peers_python, module)))
        figures = {
            work: {name: seconds / WORK[work].unit for name, seconds in race(engines, work).items()}
            for work in ROWS
        }
    names = [engine.name for engine in engines]
    rows = [describe(row, figures[work], names) for work, row in ROWS.items()]
    text = table(["Work", *names, "Flow's lead", "Target"], rows)
    chart = {
        row.label: {name: seconds * 1e6 for name, seconds in figures[work].items()}
        for work, row in ROWS.items()
        if not row.most_stretch
    }
    return Section(f"{text}\n\nVersions: {peer_versions(peers_python)}." if peers_python else text, chart)
