"""Give cells, and the ends of their wires, a column. All are even: routing needs the odd ones."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise

from flow_schema.topology import topological_order

from .layers import Cell, Net, Wire
from .outline import columns

_PIN_PITCH = 2
_RELAXATIONS = 4


def place(rows: list[list[Cell]], captions: bool) -> None:
    for row in rows:
        for cell in row:
            if cell.vertex:
                text = max(columns(cell.vertex.title), columns(cell.vertex.caption) * captions)
                pins = max(len({wire.net for wire in wires}) for wires in (cell.above, cell.below))
                cell.reach = max(text // 2 + 2, 4, pins // 2 * _PIN_PITCH + 2)
    _place_stacks(rows, _stacks(rows))
    for row in rows:
        for cell in row:
            for wire in cell.below:
                wire.upper_x, wire.lower_x = cell.x, wire.lower.x
    for row in rows:
        for cell in row:
            _spread_pins(cell, cell.above, on_top=True)
            _spread_pins(cell, cell.below, on_top=False)


def _stacks(rows: list[list[Cell]]) -> list[list[Cell]]:
    """Runs of cells that stand exactly under one another. No two runs cross."""
    stack_of: dict[Cell, list[Cell]] = {}
    stacks = []
    for row in rows:
        for cell in row:
            if cell not in stack_of:
                stack_of[cell] = [cell]
                stacks.append(stack_of[cell])
        uppers: list[int] = []
        lowers: list[int] = []
        for wire in _wires_to_straighten(row):
            at = bisect_left(uppers, wire.upper.order)
            is_free = at == len(uppers) or (uppers[at] > wire.upper.order and lowers[at] > wire.lower.order)
            if is_free and (not at or lowers[at - 1] < wire.lower.order):
                uppers.insert(at, wire.upper.order)
                lowers.insert(at, wire.lower.order)
                stack_of[wire.lower] = stack_of[wire.upper]
                stack_of[wire.upper].append(wire.lower)
    return stacks


def _wires_to_straighten(row: list[Cell]) -> list[Wire]:
    """Long trunks first, then wires that are the middle one at both ends."""
    trunks = [wire for cell in row for wire in cell.below if _is_trunk(wire)]
    middles = [wire for cell in row if (wire := _middle(cell.below))]
    from_below = {lower: _middle(lower.above) for lower in {wire.lower for wire in middles}}
    return trunks + [wire for wire in middles if from_below[wire.lower] is wire]


def _is_trunk(wire: Wire) -> bool:
    return not (wire.upper.vertex or wire.lower.vertex or wire.upper.lines or wire.lower.lines)


def _middle(wires: list[Wire]) -> Wire | None:
    if len(wires) == 1:
        return wires[0]
    main = [wire for wire in wires if wire.is_direct] or wires
    main = sorted(main, key=lambda wire: (wire.upper.order, wire.lower.order))
    return main[len(main) // 2] if len(main) % 2 else None


def _place_stacks(rows: list[list[Cell]], stacks: list[list[Cell]]) -> None:
    """Start midway between packing left and packing right, then let each stack follow its wires."""
    number = {cell: index for index, stack in enumerate(stacks) for cell in stack}
    right: list[dict[int, int]] = [{} for _ in stacks]
    left: list[dict[int, int]] = [{} for _ in stacks]
    for row in rows:
        for first, second in pairwise(row):
            a, b = number[first], number[second]
            gap = _even(first.reach + second.reach + (4 if first.reach and second.reach else 3))
            right[a][b] = left[b][a] = max(gap, right[a].get(b, 0))
    order = topological_order([list(each) for each in right])
    least, most = [0] * len(stacks), [0] * len(stacks)
    for index in order:
        least[index] = max((least[other] + gap for other, gap in left[index].items()), default=0)
    for index in reversed(order):
        most[index] = min((most[other] - gap for other, gap in right[index].items()), default=0)
    xs = [_even((low + high) // 2) for low, high in zip(least, most, strict=True)]
    pulls: list[list[int]] = [[] for _ in stacks]
    for cell, a in number.items():
        for wire in cell.below:
            if (b := number[wire.lower]) != a:
                pulls[a] += [b] * (1 + 2 * wire.is_direct)
                pulls[b] += [a] * (1 + 2 * wire.is_direct)
    for index in (order + order[::-1]) * _RELAXATIONS:
        if ends := sorted([xs[other] for other in pulls[index]]):
            x = _even((ends[len(ends) // 2] + ends[(len(ends) - 1) // 2]) // 2)
            x = min([x, *[xs[other] - gap for other, gap in right[index].items()]])
            xs[index] = max([x, *[xs[other] + gap for other, gap in left[index].items()]])
    margin = _even(1 + max((cell.reach - xs[index] for cell, index in number.items()), default=0))
    for cell, index in number.items():
        cell.x = xs[index] + margin


def _even(number: int) -> int:
    return number & ~1


def _spread_pins(cell: Cell, wires: list[Wire], *, on_top: bool) -> None:
    """Each net meets a box at a pin of its own: in line with its other end, where the box is wide enough."""
    if not wires or not (cell.vertex or (cell.lines and len(wires) > 1)):
        return
    far_ends: dict[Net, list[int]] = {}
    for wire in wires:
        far_ends.setdefault(wire.net, []).append(wire.upper_x if on_top else wire.lower_x)
    room = max(_even(cell.reach - 2), _PIN_PITCH)
    wishes = {}
    for net, ends in far_ends.items():
        in_line = [end for end in ends if abs(end - cell.x) <= room]
        if in_line and (on_top or len(ends) > 1 or not net.wires[0].lower.vertex):
            wishes[net] = in_line[len(in_line) // 2]
        elif len(far_ends) == 1 or min(ends) < cell.x < max(ends):
            wishes[net] = cell.x
        else:
            wishes[net] = ends[len(ends) // 2]
    nets = sorted(wishes, key=wishes.__getitem__)
    pins, x = {}, cell.x - room - _PIN_PITCH
    for index, net in enumerate(nets):
        last_possible = cell.x + room - _PIN_PITCH * (len(nets) - 1 - index)
        pins[net] = x = min(max(wishes[net], x + _PIN_PITCH), last_possible)
    for wire in wires:
        if on_top:
            wire.lower_x = pins[wire.net]
        else:
            wire.upper_x = pins[wire.net]
