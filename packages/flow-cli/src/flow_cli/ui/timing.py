"""Where a run's time went: its critical path, and an axis that folds long waits away."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from typing import Any

from flow_engine.inspection import Entry
from flow_engine.runtime.plan import address_part
from flow_schema.loops import loop_regions, with_decisions
from flow_schema.topology import successors_of

from .journals import name_of

_SHORTEST_FOLD = 5.0  # seconds
_FOLD_SHARE = 0.08  # of the time spent working

Span = tuple[float, float]


def critical_path(document: dict[str, Any], turns: Mapping[str, list[Entry]], now: float) -> list[Entry]:
    """The turns that decided when a frame ended: the last to end, the last that it waited for, and so on."""

    def end_of(entry: Entry) -> float:
        return float(entry["ended"] or now)

    awaited = _awaited_nodes(document)
    path: list[Entry] = []
    taken: set[int] = set()
    candidates = [entries[-1] for entries in turns.values() if entries]
    while candidates := [entry for entry in candidates if id(entry) not in taken]:
        path.append(latest := max(candidates, key=end_of))
        taken.add(id(latest))
        candidates = [
            turns[name][count - 1]
            for name in awaited.get(name_of(latest), ())
            if (count := bisect_right(turns.get(name, ()), latest["started"], key=end_of))
        ]
    return [entry for entry in reversed(path) if entry["status"] != "skipped"]


def _awaited_nodes(document: dict[str, Any]) -> dict[str, set[str]]:
    """For each node, its predecessors and the last nodes of each loop pass that it comes after."""
    numbers = {node["id"]: number for number, node in enumerate(document["nodes"])}
    forward: list[tuple[int, int]] = []
    back: list[tuple[int, int]] = []
    for edge in document["edges"]:
        if edge["from"] in numbers and edge["to"] in numbers:
            links = back if "loop" in edge or "while" in edge else forward
            links.append((numbers[edge["from"]], numbers[edge["to"]]))
    successors = successors_of(len(numbers), forward)
    regions = loop_regions(successors, back)
    before: list[list[int]] = [[] for _ in range(len(numbers) + len(regions))]
    for vertex, targets in enumerate(with_decisions(successors, regions)):
        for target in targets:
            before[target].append(vertex)
    for decision, region in enumerate(regions, len(numbers)):
        before[region.head].append(decision)
    names = [address_part(node_id) for node_id in numbers]
    awaited: dict[str, set[str]] = {name: set() for name in names}
    for name, vertices in zip(names, before, strict=False):
        for vertex in vertices:
            if vertex < len(names):
                awaited[name].add(names[vertex])
            else:
                vertices.extend(before[vertex])  # a decision stands for what it waits for
    return awaited


class Axis:
    """Maps times onto 0..1. A long stretch in which nothing worked, such as a night's pause, is folded."""

    def __init__(self, start: float, end: float, work: Iterable[Span]) -> None:
        self.start, self.end = start, max(end, start + 1e-6)
        gaps, reached = [], start
        for begun, ended in [*sorted(work), (self.end, self.end)]:
            if begun > reached:
                gaps.append((reached, min(begun, self.end)))
            reached = max(reached, ended)
        busy = max(self.end - start - sum(until - since for since, until in gaps), 1e-3)
        self.folds = [(since, until) for since, until in gaps if until - since > max(_SHORTEST_FOLD, busy)]
        self._fold_width = busy * _FOLD_SHARE
        self._width = self._distance(self.end)

    def _distance(self, time: float) -> float:
        saved = sum(
            min(1, (time - since) / (until - since)) * (until - since - self._fold_width)
            for since, until in self.folds
            if time > since
        )
        return time - self.start - saved

    def span(self, since: float, until: float) -> list[float]:
        return [round(min(1, max(0, self._distance(time) / self._width)), 5) for time in (since, until)]
