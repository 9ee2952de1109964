"""Arrange an outline in rows, so that every piece of an edge joins two neighbouring rows.

Edges of one kind that leave one box, or enter one, form a bundle with a common trunk. That keeps the
picture calm, and its size linear when `$in` feeds every node of a long chain.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from flow_schema import IN, OUTPUT

from .outline import Link, Outline, Vertex, columns, shorten

_TRUNK_CELLS = 5_000
_TRUNK_CELLS_PER_LINK = 3
_SHORT_SPAN = 3


@dataclass(eq=False, slots=True)
class Cell:
    """A box, a label, or a place where a trunk passes a row. `x` is its middle column."""

    row: int
    vertex: Vertex | None = None
    lines: tuple[str, ...] = ()
    above: list[Wire] = field(default_factory=list)
    below: list[Wire] = field(default_factory=list)
    order: int = 0
    reach: int = 0  # columns on each side of `x`
    x: int = 0
    top: int = 0
    bottom: int = 0


@dataclass(eq=False, slots=True)
class Net:
    """Wires between two rows that are drawn joined, because they share one end."""

    wires: list[Wire] = field(default_factory=list)
    y: int = 0


@dataclass(eq=False, slots=True)
class Wire:
    """The piece of an edge between two rows."""

    upper: Cell
    lower: Cell
    net: Net
    is_direct: bool  # of a forward edge between neighbouring boxes
    has_arrow_on_top: bool = False
    upper_x: int = 0
    lower_x: int = 0
    sidestep_y: int | None = None


@dataclass(eq=False, slots=True)
class Bundle:
    """A trunk that grows from `root`, downwards if `step` is 1 and upwards if it is -1."""

    root: Cell
    step: int
    trunk: list[Wire] = field(default_factory=list)
    nets: dict[Cell, Net] = field(default_factory=dict)

    def cell_at(self, length: int) -> Cell:
        if not length:
            return self.root
        wire = self.trunk[length - 1]
        return wire.lower if self.step > 0 else wire.upper

    def join(self, near: Cell, far: Cell, is_direct: bool = False) -> Wire:
        upper, lower = (near, far) if self.step > 0 else (far, near)
        wire = Wire(upper, lower, self.nets.setdefault(near, Net()), is_direct)
        for wires in (wire.net.wires, upper.below, lower.above):
            wires.append(wire)
        return wire


class Path(NamedTuple):
    """A link runs along the first `shared` wires of its bundle's trunk, then along its own."""

    link: Link
    bundle: Bundle
    shared: int
    own: list[Wire]
    label: Cell | None
    starts_at_root: bool = True


class Layers:
    def __init__(self, outline: Outline, *, long_trunks: bool = True) -> None:
        ranks = _ranks(outline)
        self._degrees = Counter(
            end
            for link in outline.links
            for end in ((link.source, link.kind, "out"), (link.target, link.kind, "in"))
        )
        labelled = {self._label_rank(link, ranks) for link in outline.links if link.notes}
        cut = self._too_long(outline.links, ranks, long_trunks)
        cut.update(link for link in outline.links if link.source == link.target)
        labelled.update(ranks[link.source] + _step(ranks, link.source, link.target) for link in cut)
        self._rows = {rank: row for row, rank in enumerate(sorted(labelled.union(ranks.values())))}
        self.cells = [Cell(self._rows[ranks[vertex.id]], vertex) for vertex in outline.vertices]
        self._boxes = dict(zip((vertex.id for vertex in outline.vertices), self.cells, strict=True))
        self._bundles: dict[tuple[str, str, str, int], Bundle] = {}
        self.paths = [self._stub(link) if link in cut else self._path(link, ranks) for link in outline.links]

    def _ends(self, link: Link) -> tuple[str, str]:
        """The end where the link is bundled, which is the busier one, and the other."""
        leaving, entering = (link.source, link.kind, "out"), (link.target, link.kind, "in")
        if link.source != IN and (link.target == OUTPUT or self._degrees[entering] > self._degrees[leaving]):
            return link.target, link.source
        return link.source, link.target

    def _bundle_key(self, link: Link, ranks: dict[str, int]) -> tuple[str, str, str, int]:
        root, far = self._ends(link)
        return root, link.kind, "out" if root == link.source else "in", _step(ranks, root, far)

    def _label_rank(self, link: Link, ranks: dict[str, int]) -> int:
        """Next to the end that the link has to itself."""
        root, far = self._ends(link)
        return ranks[far] + _step(ranks, far, root)

    def _too_long(self, links: list[Link], ranks: dict[str, int], long_trunks: bool) -> set[Link]:
        """Links to show as stubs, since very many long trunks would take quadratic space."""
        lengths: dict[tuple[str, str, str, int], int] = {}
        spans = [(link, abs(ranks[link.source] - ranks[link.target]) // 2 - 1) for link in links]
        spans = [(link, span) for link, span in spans if span > 0]
        if not long_trunks:
            return {link for link, span in spans if span > _SHORT_SPAN}
        members: Counter[tuple[str, str, str, int]] = Counter()
        for link, span in spans:
            key = self._bundle_key(link, ranks)
            lengths[key] = max(lengths.get(key, 0), span)
            members[key] += 1
        budget = _TRUNK_CELLS + _TRUNK_CELLS_PER_LINK * len(links)
        dropped = set()
        for key in sorted(lengths, key=lambda key: lengths[key] / members[key]):
            budget -= lengths[key]
            if budget < 0:
                dropped.add(key)
        return {link for link, _ in spans if dropped and self._bundle_key(link, ranks) in dropped}

    def _add_cell(self, row: int, lines: tuple[str, ...] = ()) -> Cell:
        self.cells.append(Cell(row, lines=lines, reach=max(map(columns, lines), default=0) // 2))
        return self.cells[-1]

    def _path(self, link: Link, ranks: dict[str, int]) -> Path:
        key = self._bundle_key(link, ranks)
        root, far = (self._boxes[name] for name in self._ends(link))
        bundle = self._bundles.setdefault(key, Bundle(root, key[-1]))
        label = self._add_cell(far.row - bundle.step, link.label or ("",)) if link.notes else None
        shared = abs((label or far).row - root.row) - 1
        is_direct = abs(ranks[link.source] - ranks[link.target]) == 2 and link.kind != "loop"
        while len(bundle.trunk) < shared:
            near = bundle.cell_at(len(bundle.trunk))
            bundle.trunk.append(bundle.join(near, self._add_cell(near.row + bundle.step)))
        if is_direct and shared:
            bundle.trunk[0].is_direct = True
        own = [bundle.join(bundle.cell_at(shared), label or far, is_direct)]
        if label:
            own.append(bundle.join(label, far, is_direct))
        if ranks[link.target] < ranks[link.source]:
            (own[-1] if bundle.step < 0 else bundle.trunk[0] if shared else own[0]).has_arrow_on_top = True
        return Path(link, bundle, shared, own, label, key[2] == "out")

    def _stub(self, link: Link) -> Path:
        """A link that ends at its label or, if it is a node's loop to itself, turns round there."""
        box, target = self._boxes[link.source], self._boxes[link.target]
        bundle = Bundle(box, -1 if target.row < box.row else 1)
        lines = link.label if box is target else (*link.label, f"to {shorten(link.target)}")
        label = self._add_cell(box.row + bundle.step, lines or ("itself",))
        own = [bundle.join(box, label)]
        if box is target:
            own.append(Bundle(box, 1).join(box, label))
            own[-1].has_arrow_on_top = True
        return Path(link, bundle, 0, own, label)


def _step(ranks: dict[str, int], start: str, end: str) -> int:
    return -1 if ranks[end] < ranks[start] else 1


def _ranks(outline: Outline) -> dict[str, int]:
    """Even numbers that grow along the flow. The odd ones between them are for labels."""
    order = flow_order(outline)
    number = {name: index for index, name in enumerate(order)}
    later: dict[str, list[str]] = {name: [] for name in order}
    for link in outline.links:
        if link.source != link.target:
            first, second = sorted((link.source, link.target), key=number.__getitem__)
            later[first].append(second)
    ranks = {name: 2 * (name != IN) for name in order}
    for name in order:
        for follower in later[name]:
            ranks[follower] = max(ranks[follower], ranks[name] + 2)
    if OUTPUT in ranks:
        ranks[OUTPUT] = max((rank for name, rank in ranks.items() if name != OUTPUT), default=0) + 2
    return ranks


def flow_order(outline: Outline) -> list[str]:
    """Each vertex after its predecessors, as far as cycles allow."""
    sources: dict[str, list[str]] = {vertex.id: [] for vertex in outline.vertices}
    for link in outline.links:
        if link.kind != "loop" and link.source != OUTPUT and link.target != IN:
            sources[link.target].append(link.source)
    order: list[str] = []
    seen: set[str] = set()
    stack = [("", iter(sources))]
    while stack:
        name = next((each for each in stack[-1][1] if each not in seen), None)
        if name is None:
            order.append(stack.pop()[0])
        else:
            seen.add(name)
            stack.append((name, iter(sources[name])))
    return order[:-1]
