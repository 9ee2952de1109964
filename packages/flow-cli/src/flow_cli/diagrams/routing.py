"""Give rows their lines, and each net a horizontal track between its two rows."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from .layers import Cell, Net, Wire

Point = tuple[int, int]

_MOST_NETS_TO_COMPARE = 12
_OVERLAP_COST = 10


class _Pins(NamedTuple):
    net: Net
    tops: set[int]
    bottoms: set[int]
    left: int
    right: int


def route(rows: list[list[Cell]], captions: bool) -> None:
    y = 0
    for row, following in zip(rows, [*rows[1:], []], strict=False):
        heights = [_height(cell, captions) for cell in row]
        for cell, height in zip(row, heights, strict=True):
            cell.top, cell.bottom = y, y + height - 1
        y += max(heights)
        wires = [wire for cell in row for wire in cell.below]
        # Arrowheads need a line of their own next to a box; so does the stem under a label.
        y += any(wire.has_arrow_on_top for wire in wires)
        tracks = _assign_tracks(wires, y)
        y += tracks + (not tracks or any(cell.vertex for cell in following))


def _height(cell: Cell, captions: bool) -> int:
    return 3 + bool(captions and cell.vertex.caption) if cell.vertex else max(len(cell.lines), 1)


def bends_of(wire: Wire) -> list[Point]:
    """The corners of a wire, from top to bottom."""
    if wire.upper_x == wire.lower_x:
        return []
    y, x = wire.net.y, wire.lower_x
    if wire.sidestep_y is None:
        return [(wire.upper_x, y), (x, y)]
    return [(wire.upper_x, y), (x + 1, y), (x + 1, wire.sidestep_y), (x, wire.sidestep_y)]


def _assign_tracks(wires: list[Wire], y: int) -> int:
    """Put each net just below the earlier ones that it overlaps. Returns the number of lines used."""
    bent = dict.fromkeys(wire.net for wire in wires if wire.upper_x != wire.lower_x)
    if not bent:
        return 0
    nets = _top_to_bottom([_pins_of(net) for net in bent])
    starts, depths = [-1], [0]  # the skyline: from each start on, so many tracks are taken
    for pins in nets:
        first, last = bisect_right(starts, pins.left) - 1, bisect_right(starts, pins.right + 1)
        depth = max(depths[first:last])
        pins.net.y = y + depth
        keep = bisect_left(starts, pins.left)
        depths[keep:last] = [depth + 1, depths[last - 1]]
        starts[keep:last] = [pins.left, pins.right + 2]
    count = max(depths)
    # A wire must not come down in a column that another net still uses: it passes beside it.
    busy_until = {x: pins.net.y for pins in nets for x in pins.tops}
    clashing = [wire for wire in wires if wire.net in bent and busy_until.get(wire.lower_x, 0) > wire.net.y]
    for wire in clashing:
        wire.sidestep_y = y + count
    return count + bool(clashing)


def _pins_of(net: Net) -> _Pins:
    tops, bottoms = {wire.upper_x for wire in net.wires}, {wire.lower_x for wire in net.wires}
    return _Pins(net, tops, bottoms, min(tops | bottoms), max(tops | bottoms))


def _top_to_bottom(nets: list[_Pins]) -> list[_Pins]:
    """Of nets that run the same way, the one ahead goes first. A few are compared pair by pair."""
    nets.sort(key=lambda pins: -pins.left if min(pins.tops) < max(pins.bottoms) else pins.left)
    if len(nets) > _MOST_NETS_TO_COMPARE:
        return nets
    ordered = []
    while nets:
        first = min(nets, key=lambda a: sum(max(0, _cost(a, b) - _cost(b, a)) for b in nets if b is not a))
        nets.remove(first)
        ordered.append(first)
    return ordered


def _cost(higher: _Pins, lower: _Pins) -> int:
    crossings = sum(lower.left <= x <= lower.right for x in higher.bottoms)
    crossings += sum(higher.left <= x <= higher.right for x in lower.tops)
    return crossings + _OVERLAP_COST * len(higher.bottoms & lower.tops)
