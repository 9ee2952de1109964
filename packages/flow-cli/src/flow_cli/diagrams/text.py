"""A workflow as text: a layered diagram, or a listing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from .layers import flow_order
from .layout import Box, Layout, Route
from .outline import Link, columns, one_line, outline_of
from .palette import BOXES, EDGES

Piece = tuple[str, str]
"""Some text and its Rich style."""

WIDEST = 1_000
"""Columns. A wider drawing could not be read, and its area can grow quadratically."""

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_JOINTS = " │││─╯╮┤─╰╭├─┴┬┼"  # by the directions that a cell connects
_BORDERS = {"boundary": "╭╮╰╯─│┬", "subflow": "╔╗╚╝═║╤"}
_PLAIN_BORDER = "┌┐└┘─│┬"


class Drawing:
    """A grid layout in box-drawing characters. Lines are made on demand, so a screen pays for its own."""

    def __init__(self, picture: Layout) -> None:
        self.width, self.height = picture.width + 1, picture.height + 1 if picture.boxes else 0
        self._joints: dict[int, dict[int, tuple[int, str]]] = defaultdict(dict)
        self._texts: dict[int, list[tuple[int, str, str]]] = defaultdict(list)
        self._marks: dict[int, list[tuple[int, str, str]]] = defaultdict(list)
        self._draw_routes(picture.routes)
        for box in picture.boxes:
            self._draw_box(box)
        boxes = {box.id: box for box in picture.boxes}
        for route in picture.routes:
            self._draw_ends(route, boxes[route.source])

    def line(self, y: int, selected: Box | None = None) -> list[Piece]:
        cells = {x: (_JOINTS[joint], style) for x, (joint, style) in self._joints.get(y, {}).items()}
        for x, text, style in self._texts.get(y, []) + self._marks.get(y, []):
            parts = text if len(text) == columns(text) else [text, *[""] * (columns(text) - 1)]
            cells.update((x + offset, (part, style)) for offset, part in enumerate(parts))
        if selected and y == selected.y + 1:
            inside = range(selected.x + 1, selected.x + selected.width)
            cells.update((x, (cells[x][0], "bold reverse")) for x in inside if x in cells)
        pieces: list[Piece] = []
        run: list[str] = []
        end, current = 0, ""
        for x in sorted(cells):
            text, style = cells[x]
            if x > end or style != current:
                pieces += [("".join(run), current), (" " * (x - end), "")]
                run, current = [], style
            run.append(text)
            end = x + 1
        return [piece for piece in [*pieces, ("".join(run), current)] if piece[0]]

    def _draw_routes(self, routes: list[Route]) -> None:
        """Shared stretches are merged first. Where lines cross, the vertical one passes over."""
        stretches: dict[tuple[bool, int, str], list[tuple[int, int]]] = defaultdict(list)
        corners: set[tuple[int, int]] = set()
        for route in routes:
            corners.update(route.points[1:-1])
            for (x, y), (to_x, to_y) in pairwise(route.points):
                key, ends = ((True, x), (y, to_y)) if x == to_x else ((False, y), (x, to_x))
                stretches[*key, EDGES[route.kind].terminal].append((min(ends), max(ends)))
        for (is_vertical, fixed, style), spans in sorted(stretches.items()):
            back, forth = (_UP, _DOWN) if is_vertical else (_LEFT, _RIGHT)
            for start, stop in _merged(spans):
                for at in range(start, stop + 1):
                    x, y = (fixed, at) if is_vertical else (at, fixed)
                    row = self._joints[y]
                    earlier = row[x][0] if x in row and (x, y) in corners else 0
                    row[x] = (earlier | back * (at > start) | forth * (at < stop), style)

    def _draw_box(self, box: Box) -> None:
        border = list(_BORDERS.get(box.kind, _PLAIN_BORDER))
        top_left, top_right, bottom_left, bottom_right, bar, side, _ = border
        style, inner = BOXES[box.kind].terminal, box.width - 1
        self._texts[box.y].append((box.x, top_left + bar * inner + top_right, style))
        self._texts[box.y + box.height].append((box.x, bottom_left + bar * inner + bottom_right, style))
        lines = ((box.y + 1, box.title, "bold"), (box.y + 2, box.caption, "dim"))
        for y, text, ink in lines[: box.height - 1]:
            self._texts[y].append((box.x, side + " " * inner + side, style))
            self._texts[y].append((box.x + box.width // 2 - columns(text) // 2, text, ink))

    def _draw_ends(self, route: Route, source: Box) -> None:
        style = EDGES[route.kind].terminal
        (x, y), (_, before), (end_x, end_y) = route.points[0], route.points[-2], route.points[-1]
        tee = _BORDERS.get(source.kind, _PLAIN_BORDER)[-1]
        tee = tee if y > source.y else {"┬": "┴", "╤": "╧"}[tee]
        self._marks[y].append((x, tee, BOXES[source.kind].terminal))
        arrow_y, arrow = (end_y - 1, "▼") if before < end_y else (end_y + 1, "▲")
        self._marks[arrow_y].append((end_x, arrow, style))
        if route.label_at:
            x, y = route.label_at
            for offset, text in enumerate(route.label):
                self._marks[y + offset].append((x - columns(text) // 2, text, style))


def _merged(spans: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    spans.sort()
    start, stop = spans[0]
    for next_start, next_stop in spans:
        if next_start > stop:
            yield start, stop
            start = next_start
        stop = max(stop, next_stop)
    yield start, stop


def listing(document: Any) -> Iterator[list[Piece]]:
    """Each node in the order of the flow, with the edges that leave it. Ids and guards are never cut."""
    outline = outline_of(document)
    vertices = {vertex.id: vertex for vertex in outline.vertices}
    leaving: dict[str, list[Link]] = defaultdict(list)
    for link in outline.links:
        leaving[link.source].append(link)
    for name in flow_order(outline):
        vertex = vertices[name]
        caption = [(f"  {vertex.caption}", BOXES[vertex.kind].terminal)] if vertex.caption else []
        yield [(one_line(name), "bold"), *caption]
        for link in leaving[name]:
            notes = [(f"  [{'; '.join(link.notes)}]", EDGES[link.kind].terminal)] if link.notes else []
            carries = [(f"  ({link.carries})", "dim")] if link.carries else []
            yield [(f"  -> {one_line(link.target)}", ""), *notes, *carries]
