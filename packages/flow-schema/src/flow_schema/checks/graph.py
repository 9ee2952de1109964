"""Checks of the graph's shape: cycles, loops and reachability."""

from __future__ import annotations

from ..draft import Draft
from ..loops import LoopRegion, loop_regions, with_decisions
from ..model import Edge
from ..topology import successors_of, topological_order


def check_graph(draft: Draft) -> list[str]:
    """Returns the nodes in an order that puts each after its predecessors."""
    if draft.fields.get("nodes") == []:
        draft.report.error("graph-incomplete", ("nodes",), "the workflow has no nodes")
    graph = _Graph(draft)
    order = topological_order(graph.successors)
    if len(order) < len(draft.nodes):
        graph.report_cycle(order)
    elif draft.has_all_edges and not draft.missing_edges_into:
        graph.check_entry()
        graph.check_loops(order)
    return [graph.names[node] for node in order]


class _Graph:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.names = list(draft.nodes)
        self.number = {name: index for index, name in enumerate(self.names)}
        self.forward: dict[tuple[int, int], Edge] = {}
        self.loops: dict[tuple[int, int], Edge] = {}
        for edge in draft.edges:
            if edge.source in self.number and edge.target in self.number:
                link = self.number[edge.source], self.number[edge.target]
                (self.loops if edge.is_loop else self.forward)[link] = edge
            elif edge.is_loop:
                self._refuse(edge, "a loop edge must join two nodes")
            if edge.is_loop and edge.when is None:
                message = f"{edge} has no guard, so it always fires {edge.loop_max} times"
                draft.report.warn("invalid-loop", ("edges", edge.position, "loop"), message, "add 'when'")
        self.successors = successors_of(len(self.names), list(self.forward))

    def _refuse(self, edge: Edge, message: str, hint: str | None = None) -> None:
        self.draft.report.error("invalid-loop", ("edges", edge.position), message, hint)

    def _refuse_loop(self, region: LoopRegion, message: str, hint: str) -> None:
        self._refuse(self.loops[region.sources[0], region.head], message, hint)

    def report_cycle(self, order: list[int]) -> None:
        cycle = _cycle(self.successors, order)
        links = zip(cycle, cycle[1:] + cycle[:1], strict=True)
        edge = max((self.forward[link] for link in links), key=lambda edge: edge.position)
        shown = " -> ".join(repr(self.names[node]) for node in (cycle + cycle[:1])[:12])
        self._refuse(
            edge, f"the cycle {shown} has no bound", "give the edge that goes back 'loop' or 'while'"
        )

    def check_entry(self) -> None:
        report, entry = self.draft.report, self.draft.fields.get("entry")
        if entry is None:
            return
        if entry not in self.number:
            report.error(
                "unknown-reference",
                ("entry",),
                f"there is no node {entry!r}",
                report.suggest(entry, self.names),
            )
            return
        reached = self._below(self.number[entry])
        for node in self.draft.nodes.values():
            if self.number[node.id] not in reached:
                message = f"no edges lead from the entry {entry!r} to {node.id!r}"
                report.error(
                    "graph-incomplete", ("nodes", node.position), message, "add an edge, or drop 'entry'"
                )

    def _below(self, start: int) -> set[int]:
        frontier, reached = [start], {start}
        for node in frontier:
            fresh = [target for target in self.successors[node] if target not in reached]
            reached.update(fresh)
            frontier += fresh
        return reached

    def check_loops(self, order: list[int]) -> None:
        regions = loop_regions(self.successors, list(self.loops))
        passes = [set(region.members) for region in regions]
        sound = True
        for region, members in zip(regions, passes, strict=True):
            for source in region.sources:
                if source not in members:
                    edge, sound = self.loops[source, region.head], False
                    self._refuse(
                        edge,
                        f"{edge} does not go back: {edge.target!r} does not lead to {edge.source!r}",
                    )
        if (
            sound
            and len(regions) > 1
            and self._check_waits(regions)
            and self._check_shared(regions, passes, order)
        ):
            self._check_reopening(regions, passes)

    def _check_waits(self, regions: list[LoopRegion]) -> bool:
        waits = with_decisions(self.successors, regions)
        if len(order := topological_order(waits)) == len(waits):
            return True
        stuck = [
            regions[vertex - len(self.names)] for vertex in _cycle(waits, order) if vertex >= len(self.names)
        ]
        heads = " and ".join(repr(self.names[region.head]) for region in stuck)
        hint = "what follows a loop's source waits for the loop to end; nest the loops or put them in a row"
        self._refuse_loop(stuck[0], f"the loops into {heads} would wait on each other", hint)
        return False

    def _check_shared(self, regions: list[LoopRegion], passes: list[set[int]], order: list[int]) -> bool:
        """The loops around a node must form a chain, each head lying in the pass before it."""
        rank = {node: index for index, node in enumerate(order)}
        innermost: dict[int, int] = {}
        for number in sorted(range(len(regions)), key=lambda number: rank[regions[number].head]):
            region = regions[number]
            for member in region.members:
                outer = innermost.get(member)
                if outer is not None and region.head not in passes[outer]:
                    heads = f"{self.names[regions[outer].head]!r} and {self.names[region.head]!r}"
                    message = f"the loops into {heads} would both rerun {self.names[member]!r}"
                    self._refuse_loop(
                        region, message, "feed that node from the loops' sources, so that it runs after them"
                    )
                    return False
                innermost[member] = number
        return True

    def _check_reopening(self, regions: list[LoopRegion], passes: list[set[int]]) -> None:
        """What follows a loop must also wait for any loop that can reopen it."""
        for number, region in enumerate(regions):
            for other in (regions[other] for other in region.reopened if region.head in passes[other]):
                if number in other.nested or passes[number].issuperset(other.sources):
                    continue
                if early := set(other.exits) - self._below(region.head):
                    message = (
                        f"this loop can reopen the loop into {self.names[other.head]!r} "
                        f"after {self.names[min(early)]!r} has already used its result"
                    )
                    self._refuse_loop(region, message, "make that node follow this loop too")


def _cycle(successors: list[list[int]], order: list[int]) -> list[int]:
    """One cycle among the vertices that a topological order left out."""
    ordered = set(order)
    before = {
        target: node for node, targets in enumerate(successors) if node not in ordered for target in targets
    }
    trail: dict[int, None] = {}
    node = next(iter(before))
    while node not in trail:
        trail[node] = None
        node = before[node]
    walked = list(trail)
    return walked[walked.index(node) :][::-1]
