"""A workflow as an SVG picture that carries the workflow itself."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from typing import Any

from flow_schema import embed_in_svg

from .layout import COLUMN_WIDTH, LINE_HEIGHT, Box, Layout, Route, layout
from .outline import columns, one_line
from .palette import BOXES, DASHED, EDGES, FAINT_INK, INK

_FONTS = "ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_CORNER = 8
_ARROW_LENGTH, _ARROW_HALF_WIDTH = 8, 4


def workflow_svg(document: Any, *, graphviz: bool = True, drawn: Any = None) -> str:
    """A picture that loads as `document`, and shows it or else `drawn`.

    Graphviz draws it if it is allowed to, is installed and copes.
    """
    from .dot import graphviz_svg

    drawn = drawn or document
    return embed_in_svg(document, (graphviz and graphviz_svg(drawn)) or draw_svg(layout(drawn)))


def redraw(document: Any, earlier: bytes) -> str:
    """In the style of an earlier picture, so that the two differ little."""
    return workflow_svg(document, graphviz=b'<g id="graph0"' in earlier)


def draw_svg(picture: Layout) -> str:
    width, height = picture.width, picture.height
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    font = f'font-family="{_FONTS}" font-size="13" text-anchor="middle"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
        *map(_edge, picture.routes),
        *(_label(route, *route.label_at) for route in picture.routes if route.label_at),
        *map(_box, picture.boxes),
        "</svg>\n",
    ]
    return "\n".join(lines)


def _edge(route: Route) -> str:
    colour = EDGES[route.kind].line
    (_, before), (x, y) = route.points[-2:]
    base = y - _ARROW_LENGTH if before < y else y + _ARROW_LENGTH
    dashes = ' stroke-dasharray="5 3"' if route.kind in DASHED else ""
    tooltip = one_line(f"{route.source} → {route.target}") + (route.carries and f": {route.carries}")
    return (
        f'<g class="edge {route.kind}"><title>{escape(tooltip)}</title>'
        f'<path d="{"".join(_rounded([*route.points[:-1], (x, base)]))}" fill="none" stroke="{colour}"'
        f' stroke-width="1.4"{dashes}/>'
        f'<path d="M{x} {y}L{x - _ARROW_HALF_WIDTH} {base}h{2 * _ARROW_HALF_WIDTH}z" fill="{colour}"/></g>'
    )


def _rounded(points: list[tuple[int, int]]) -> Iterator[str]:
    def towards(corner: tuple[int, int], other: tuple[int, int]) -> str:
        steps = (max(-_CORNER, min(_CORNER, (b - a) // 2)) for a, b in zip(corner, other, strict=True))
        return " ".join(str(start + step) for start, step in zip(corner, steps, strict=True))

    yield "M{} {}".format(*points[0])
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        yield f"L{towards(corner, before)}Q{corner[0]} {corner[1]} {towards(corner, after)}"
    yield "L{} {}".format(*points[-1])


def _label(route: Route, x: int, y: int) -> str:
    colours = EDGES[route.kind]
    width = max(map(columns, route.label)) * (COLUMN_WIDTH - 1) + 12
    height = len(route.label) * LINE_HEIGHT + 2
    texts = "".join(_text(line, x, y + 4 + row * LINE_HEIGHT) for row, line in enumerate(route.label))
    return (
        f'<g class="label" font-size="11.5" fill="{colours.line}">'
        f'<rect x="{x - width // 2}" y="{y - 9}" width="{width}" height="{height}"'
        f' rx="5" fill="{colours.fill}"/>{texts}</g>'
    )


def _box(box: Box) -> str:
    """A subflow has a double border, and a fan worker stands on a stack of its instances."""
    colours, middle = BOXES[box.kind], box.x + box.width // 2
    radius = 16 if box.kind == "boundary" else 6

    def frame(shift: int = 0, inset: int = 0) -> str:
        return (
            f'<rect x="{box.x + shift + inset}" y="{box.y + shift + inset}" width="{box.width - 2 * inset}"'
            f' height="{box.height - 2 * inset}" rx="{radius - inset}"/>'
        )

    frames = (frame(6) + frame(3)) * box.is_worker + frame() + frame(inset=3) * (box.kind == "subflow")
    title = _text(box.title, middle, box.y + 21, f' font-weight="600" fill="{INK}"')
    caption = box.caption and _text(box.caption, middle, box.y + 37, f' font-size="11" fill="{FAINT_INK}"')
    return (
        f'<g class="node {box.kind}"><title>{escape(one_line(box.id))}</title>'
        f'<g fill="{colours.fill}" stroke="{colours.line}" stroke-width="1.2">{frames}</g>'
        f"{title}{caption}</g>"
    )


def _text(text: str, x: int, y: int, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}"{attributes}>{escape(text)}</text>'
