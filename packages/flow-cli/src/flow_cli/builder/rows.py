"""What the left pane lists: a workflow's nodes and edges, or the fields of one part of it."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from flow_schema import IN
from flow_schema.diagnostics import Place

from ..diagrams.outline import one_line, outline_of, shorten
from ..diagrams.palette import BOXES, EDGES
from ..diagrams.text import Piece
from ..editing import Editor, Field
from ..editing.operations import port_name

_LONGEST_VALUE = 200
_WIDEST_LABEL = 16


class Level(NamedTuple):
    """One list. A workflow has two: its outline, and the form of its settings."""

    place: Place
    is_outline: bool = False
    has_items: bool = False


class Row(NamedTuple):
    place: Place
    pieces: list[Piece]
    opens: Level | None = None
    field: Field | None = None
    vertex: str | None = None  # the box that it belongs to in the diagram


def rows_at(editor: Editor, level: Level) -> list[Row]:
    if level.is_outline:
        return _outline_rows(editor.get(level.place), level.place)
    fields = editor.form(level.place)
    width = min(_WIDEST_LABEL, max((len(field.label) for field in fields), default=0))
    return [_field_row(field, width) for field in fields]


def title_of(editor: Editor, level: Level) -> str:
    value = editor.get(level.place)
    match level.place:
        case () | (*_, "nodes", int(), "subflow"):
            return "" if level.is_outline else "settings"
        case (*_, "nodes", int()):
            return shorten(value.get("id", "node"))
        case (*_, "edges", int()):
            return shorten(f"{value.get('from', '?')} → {value.get('to', '?')}")
        case (*_, int()):
            return shorten(port_name(value))
    return shorten(level.place[-1])


def _outline_rows(workflow: dict[str, Any], within: Place) -> list[Row]:
    """Each node in the file's order, and under it the edges that leave it."""
    outline = outline_of(workflow)
    vertices = {vertex.position: vertex for vertex in outline.vertices}
    links = {link.position: link for link in outline.links}
    leaving: dict[str | None, list[Row]] = defaultdict(list)
    for position, edge in enumerate(_listed(workflow, "edges")):
        place, link = (*within, "edges", position), links.get(position)
        pieces = [("  → ?", "red")]
        if link:
            notes = (f" {'; '.join(link.notes)}" * bool(link.notes), EDGES[link.kind].terminal)
            pieces = [
                (f"  → {shorten(link.target)}", ""),
                notes,
                (link.carries and f" ({link.carries})", "dim"),
            ]
        source = link.source if link else None
        leaving[source].append(
            Row(place, pieces, Level(place) if isinstance(edge, dict) else None, None, source)
        )
    inputs = (*within, "in_schema")
    names = "".join(vertex.caption for vertex in outline.vertices if vertex.id == IN)
    rows = [
        Row(within, [("settings", "italic")], Level(within)),
        Row(inputs, [(IN, "bold"), (f" {names}", "dim")], Level(inputs, has_items=True), vertex=IN),
        *leaving.pop(IN, []),
    ]
    for position, node in enumerate(_listed(workflow, "nodes")):
        place = (*within, "nodes", position)
        if vertex := vertices.get(position):
            pieces = [(vertex.title, "bold"), (f" {vertex.caption}", BOXES[vertex.kind].terminal)]
            rows += [Row(place, pieces, Level(place), vertex=vertex.id), *leaving.pop(vertex.id, [])]
        else:
            pieces = [("a node without an id of its own", "red")]
            rows.append(Row(place, pieces, Level(place) if isinstance(node, dict) else None))
    for source, strays in leaving.items():
        rows += [row._replace(pieces=[(shorten(source or "?"), "red"), *row.pieces]) for row in strays]
    return rows


def _listed(workflow: dict[str, Any], key: str) -> list[Any]:
    items = workflow.get(key)
    return items if isinstance(items, list) else []


def _field_row(field: Field, width: int) -> Row:
    opens = None
    if field.kind in ("group", "items"):
        is_workflow = field.place[-3:-2] == ("nodes",) and field.place[-1] == "subflow"
        opens = Level(field.place, is_outline=is_workflow, has_items=field.kind == "items")
    label = (shorten(field.label).ljust(width), "bold" if field.text else "dim")
    value = one_line(" ".join(field.text[:_LONGEST_VALUE].split()))
    return Row(field.place, [label, (" › " if opens else "   ", "dim"), (value, "")], opens, field)
