"""The order of a graph whose nodes are numbered. Generated modules carry this file."""

from __future__ import annotations

from collections.abc import Sequence

Arc = tuple[int, int]


def successors_of(count: int, links: Sequence[Arc]) -> list[list[int]]:
    successors: list[list[int]] = [[] for _ in range(count)]
    for source, target in dict.fromkeys(links):
        successors[source].append(target)
    return successors


def topological_order(successors: Sequence[Sequence[int]]) -> list[int]:
    """Every node after its predecessors. Nodes on or below a cycle are left out."""
    waiting = [0] * len(successors)
    for targets in successors:
        for target in targets:
            waiting[target] += 1
    order = [node for node, count in enumerate(waiting) if not count]
    for node in order:
        for target in successors[node]:
            waiting[target] -= 1
            if not waiting[target]:
                order.append(target)
    return order
