"""The regions of a graph's loops. Generated modules carry this file.

Nodes are numbered. Sets of loops are bit masks, so the work stays near linear however many loops there are.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .topology import Arc, topological_order


class LoopRegion(NamedTuple):
    """The loop edges into one head. Other loops are named by their position in the list of regions."""

    head: int
    sources: list[int]
    members: list[int]  # the pass: the body and its side branches
    exits: list[int]  # the first nodes after the loop
    nested: list[int]  # loops that lie wholly in this pass
    reopened: list[int]  # other loops with a source in this pass


def bits_of(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def loop_regions(successors: Sequence[Sequence[int]], loop_links: Sequence[Arc]) -> list[LoopRegion]:
    """One region for each head. The forward edges in `successors` must form no cycle."""
    by_head: dict[int, LoopRegion] = {}
    for source, head in dict.fromkeys(loop_links):
        by_head.setdefault(head, LoopRegion(head, [], [], [], [], [])).sources.append(source)
    regions = list(by_head.values())
    if not regions:
        return regions
    passes = _passes_by_node(successors, regions)
    for node, mask in enumerate(passes):
        for loop in bits_of(mask):
            regions[loop].members.append(node)
    for number, region in enumerate(regions):
        targets = {target for member in region.members for target in successors[member]}
        region.exits.extend(sorted(targets.difference(region.members)))
        around, touching = passes[region.head], 0
        for source in region.sources:
            around &= passes[source]
            touching |= passes[source]
        for other in bits_of(touching & ~(1 << number)):
            (regions[other].nested if around >> other & 1 else regions[other].reopened).append(number)
    return regions


def _passes_by_node(successors: Sequence[Sequence[int]], regions: list[LoopRegion]) -> list[int]:
    below_head, below_source, at_source = ([0] * len(successors) for _ in range(3))
    for number, region in enumerate(regions):
        below_head[region.head] |= 1 << number
        for source in region.sources:
            at_source[source] |= 1 << number
    order = topological_order(successors)
    for node in order:
        for target in successors[node]:
            below_head[target] |= below_head[node]
            below_source[target] |= below_source[node] | at_source[node]
    above_source = at_source
    for node in reversed(order):
        for target in successors[node]:
            above_source[node] |= above_source[target]
    return [
        head & (above | ~below)
        for head, above, below in zip(below_head, above_source, below_source, strict=True)
    ]


def with_decisions(successors: Sequence[Sequence[int]], regions: Sequence[LoopRegion]) -> list[list[int]]:
    """Add a vertex for each loop's decision, after its pass and nested loops and before its exits."""
    count = len(successors)
    waits = [list(targets) for targets in successors] + [list(region.exits) for region in regions]
    for number, region in enumerate(regions):
        members = set(region.members)
        last = [member for member in region.members if members.isdisjoint(successors[member])]
        for vertex in last + [count + inner for inner in region.nested]:
            waits[vertex].append(count + number)
    return waits
