"""What a part of the benchmark reports, as Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tabulate import tabulate

from benchmarks.harness.processes import Cost

MET, MISSED = "met", "**missed**"


@dataclass
class Section:
    text: str
    chart: dict[str, dict[str, float]] = field(default_factory=dict)  # work → engine → µs


def table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return tabulate(rows, headers, tablefmt="github", disable_numparse=True)


def verdict(target: str, is_met: bool) -> str:
    return f"{target}: {MET if is_met else MISSED}"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def time_and_memory(cost: Cost) -> str:
    return f"{duration(cost.seconds)}, {cost.megabytes:,.0f} MB"


def microseconds(value: float) -> str:
    return f"{value:.1f} µs" if value < 99.95 else f"{value:,.0f} µs"
