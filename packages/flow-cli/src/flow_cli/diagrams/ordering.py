"""Order the cells of each row so that few wires cross."""

from __future__ import annotations

from bisect import bisect_right, insort
from itertools import pairwise
from random import Random

from .layers import Cell

_EFFORT = 6_000  # cells to arrange over all tries: a small picture gets many, a large one a single try
_MOST_TRIES = 24


def ordered_rows(cells: list[Cell]) -> list[list[Cell]]:
    rows: list[list[Cell]] = [[] for _ in range(1 + max((cell.row for cell in cells), default=-1))]
    for cell in _depth_first(cells):
        rows[cell.row].append(cell)
    _number(rows)
    best, fewest = [row[:] for row in rows], _crossings(rows)
    random = Random(0)
    for _ in range(max(1, min(_MOST_TRIES, _EFFORT // (4 * len(cells) + 1)))):
        if not fewest:
            break
        for downwards in (True, False, True, False):
            _sweep(rows, downwards)
            if (count := _crossings(rows)) < fewest:
                best, fewest = [row[:] for row in rows], count
        for row in rows:
            random.shuffle(row)
        _number(rows)
    _number(best)
    return best


def _depth_first(cells: list[Cell]) -> list[Cell]:
    """This order draws a tree without crossings, and follows the file's order."""
    seen: dict[Cell, None] = {}
    stack = [cell for cell in reversed(cells) if not cell.above]
    while stack:
        if (cell := stack.pop()) not in seen:
            seen[cell] = None
            stack += [wire.lower for wire in reversed(cell.below)]
    return list(seen)


def _number(rows: list[list[Cell]]) -> None:
    for row in rows:
        for order, cell in enumerate(row):
            cell.order = order


def _sweep(rows: list[list[Cell]], downwards: bool) -> None:
    def pull(cell: Cell) -> float:
        if downwards:
            orders = [wire.upper.order for wire in cell.above]
        else:
            orders = [wire.lower.order for wire in cell.below]
        return sum(orders) / len(orders) if orders else cell.order

    for row in rows if downwards else reversed(rows):
        if len(row) > 1:
            row.sort(key=pull)
            _number([row])


def _crossings(rows: list[list[Cell]]) -> int:
    count = 0
    for upper, lower in pairwise(rows):
        if len(upper) > 1 and len(lower) > 1:
            passed: list[int] = []
            for cell in upper:
                for end in sorted(wire.lower.order for wire in cell.below):
                    count += len(passed) - bisect_right(passed, end)
                    insort(passed, end)
    return count
