"""Where to draw a workflow: positioned boxes and routed, labelled edges, as plain data.

    picture = layout(document)        # pixels, for SVG or a web page
    json.dumps(picture.to_json())

The flow runs from top to bottom. The same document always gives the same picture, in near linear time.
All text is raw: whoever draws it must escape it.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from .layers import Bundle, Cell, Layers, Path, Wire
from .ordering import ordered_rows
from .outline import outline_of
from .placement import place
from .routing import Point, bends_of, route

COLUMN_WIDTH = 8
"""Pixels for a character: enough for a monospace font of 13 px."""
LINE_HEIGHT = 16
MARGIN = 16
_CORNERS, _CORNERS_PER_EDGE = 20_000, 10


class Box(NamedTuple):
    """A node, `$in` or `$output`. Draw `title` and, under it, `caption` (which may be empty) centred."""

    id: str
    kind: str  # "agent", "script", "human", "subflow", "boundary" ($in, $output) or "unknown"
    title: str
    caption: str
    position: int | None  # in the document's `nodes`
    is_worker: bool  # runs once for each item of a fan-out
    x: int
    y: int
    width: int
    height: int


class Route(NamedTuple):
    """An edge: horizontal and vertical lines from the source's border to the target's, where the arrow goes.

    Edges of one kind may share their start or their end. Draw `label` over the line, on a background.
    In a huge, tangled graph the longest edges stop at a label that names their target.
    """

    source: str
    target: str
    kind: str  # "plain", "guard", "failed", "loop" or "fan"
    position: int  # in the document's `edges`
    carries: str  # the map in words, for a tooltip
    points: list[Point]
    label: tuple[str, ...]  # lines, `LINE_HEIGHT` apart; none for most plain edges
    label_at: Point | None  # the middle of the first line


class Layout(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    routes: list[Route]

    def to_json(self) -> dict[str, Any]:
        boxes, routes = [box._asdict() for box in self.boxes], [each._asdict() for each in self.routes]
        return {"width": self.width, "height": self.height, "boxes": boxes, "routes": routes}


def layout(document: Any) -> Layout:
    """The picture in pixels. Any JSON value will do as the document, however unfinished or invalid."""
    grid = grid_layout(document)

    def scaled(x: int, y: int) -> Point:
        return MARGIN + x * COLUMN_WIDTH, MARGIN + y * LINE_HEIGHT

    boxes = [
        Box(*box[:6], *scaled(box.x, box.y), box.width * COLUMN_WIDTH, box.height * LINE_HEIGHT)
        for box in grid.boxes
    ]
    routes = [
        each._replace(
            points=[scaled(*point) for point in each.points],
            label_at=each.label_at and scaled(*each.label_at),
        )
        for each in grid.routes
    ]
    right, bottom = scaled(grid.width, grid.height)
    return Layout(right + MARGIN, bottom + MARGIN, boxes, routes)


def grid_layout(document: Any, *, captions: bool = True) -> Layout:
    """The picture in terminal cells. A box's borders are in columns `x` and `x + width`, and so on."""
    outline = outline_of(document)
    for long_trunks in (True, False):
        layers = Layers(outline, long_trunks=long_trunks)
        rows = ordered_rows(layers.cells)
        place(rows, captions)
        route(rows, captions)
        trunks = {bundle: _trunk_bends(bundle) for bundle in {path.bundle for path in layers.paths}}
        # Each edge repeats the corners of its trunk, so a long and winding one would cost quadratic space.
        corners = sum(trunks[path.bundle].counts[path.shared] for path in layers.paths)
        if corners <= _CORNERS + _CORNERS_PER_EDGE * len(layers.paths):
            break
    boxes = [
        Box(
            *cell.vertex._replace(caption=cell.vertex.caption * captions),
            *(cell.x - cell.reach, cell.top, 2 * cell.reach, cell.bottom - cell.top),
        )
        for cell in layers.cells
        if cell.vertex
    ]
    routes = [_route_of(path, trunks[path.bundle]) for path in layers.paths]
    width = max((cell.x + cell.reach + 1 for cell in layers.cells), default=0)
    return Layout(width, max((cell.bottom for cell in layers.cells), default=0), boxes, routes)


class _Trunk(NamedTuple):
    """The corners from the root on, and how many of them lie on each length of the trunk."""

    bends: list[Point]
    counts: list[int]


def _route_of(path: Path, trunk: _Trunk) -> Route:
    link, bundle, label = path.link, path.bundle, path.label
    bends, counts = trunk
    downwards = bundle.step > 0
    points = [_end(bundle.trunk[0] if path.shared else path.own[0], downwards), *bends[: counts[path.shared]]]
    if link.source == link.target:
        there, back = path.own
        turn = [_end(there, False), _end(back, False)]
        points += [*bends_of(there), *turn, *reversed(bends_of(back)), _end(back, True)]
    else:
        for wire in path.own:
            points += bends_of(wire)[:: bundle.step]
        points.append(_end(path.own[-1], not downwards))
    if not path.starts_at_root:
        points.reverse()
    lines, at = (label.lines, (label.x, label.top)) if label else ((), None)
    return Route(link.source, link.target, link.kind, link.position, link.carries, points, lines, at)


def _trunk_bends(bundle: Bundle) -> _Trunk:
    bends: list[Point] = []
    counts = [0]
    for wire in bundle.trunk:
        bends += bends_of(wire)[:: bundle.step]
        counts.append(len(bends))
    return _Trunk(bends, counts)


def _end(wire: Wire, upper: bool) -> Point:
    cell: Cell = wire.upper if upper else wire.lower
    return (wire.upper_x, cell.bottom) if upper else (wire.lower_x, cell.top)
