"""What a picture of a workflow shows, read from a document that may be unfinished or invalid."""

from __future__ import annotations

import json
import re
import textwrap
from typing import Any, NamedTuple

from flow_schema import IN, OUTPUT
from flow_schema.fields import FIELDS_BY_TYPE

from ..editing.conditions import condition_text
from ..editing.values import mapping_in, objects_in

_UNSHOWABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LONGEST_TITLE = 40
_LABEL_WIDTH = 28
_LABEL_LINES = 4


class Vertex(NamedTuple):
    """A node, `$in` or `$output`. `title` and `caption` are short single lines."""

    id: str
    kind: str  # a node type, "boundary" for $in and $output, or "unknown"
    title: str
    caption: str
    position: int | None = None  # in the document's `nodes`
    is_worker: bool = False


class Link(NamedTuple):
    """An edge. `notes` tell its guard, loop and fan in full; `carries` tells its map."""

    source: str
    target: str
    kind: str  # "plain", "guard", "failed", "loop" or "fan"
    notes: tuple[str, ...]
    carries: str
    position: int  # in the document's `edges`

    @property
    def label(self) -> tuple[str, ...]:
        """The notes as a few short lines."""
        return tuple(
            line
            for note in self.notes
            for line in textwrap.wrap(note[:200], _LABEL_WIDTH, max_lines=_LABEL_LINES, placeholder=" …")
        )


class Outline(NamedTuple):
    vertices: list[Vertex]
    links: list[Link]


def outline_of(document: Any) -> Outline:
    """Never fails: a missing node that an edge names is "unknown", and what has no name is left out."""
    document = document if isinstance(document, dict) else {}
    edges = [
        (position, edge)
        for position, edge in objects_in(document, "edges")
        if isinstance(edge.get("from"), str) and isinstance(edge.get("to"), str)
    ]
    workers = {edge["to"] for _, edge in edges if "fan_out" in edge}
    ends = dict.fromkeys(end for _, edge in edges for end in (edge["from"], edge["to"]))
    vertices: dict[str, Vertex] = {}
    inputs = [*mapping_in(document, "state"), *mapping_in(document, "in_schema")]
    if inputs or IN in ends:
        vertices[IN] = _boundary(IN, inputs)
    for position, node in objects_in(document, "nodes"):
        if isinstance(name := node.get("id"), str) and name not in vertices and name != OUTPUT:
            vertices[name] = _node_vertex(node, position, name in workers)
    for name in ends:
        if name not in vertices and name != OUTPUT:
            vertices[name] = Vertex(name, "unknown", shorten(name), "no such node")
    if OUTPUT in ends:
        keys = [key for _, edge in edges if edge["to"] == OUTPUT for key in mapping_in(edge, "map").values()]
        vertices[OUTPUT] = _boundary(OUTPUT, keys)
    return Outline(list(vertices.values()), [_link(edge, position) for position, edge in edges])


def one_line(text: object) -> str:
    """Text with escapes for the characters that a terminal or XML would not show as text."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def shorten(text: object, width: int = _LONGEST_TITLE) -> str:
    """One line. The cut is in the middle, because long names tend to differ at their ends."""
    line = one_line(text)
    return line if len(line) <= width else f"{line[: width - 1 - width // 3]}…{line[-(width // 3) :]}"


def columns(line: str) -> int:
    """The width in a terminal."""
    if line.isascii():
        return len(line)
    from rich.cells import cell_len

    return cell_len(line)


def _boundary(name: str, ports: list[Any]) -> Vertex:
    return Vertex(name, "boundary", name, shorten(", ".join(dict.fromkeys(map(str, ports)))))


def _node_vertex(node: dict[str, Any], position: int, is_worker: bool) -> Vertex:
    kind = str(node.get("type", "agent"))
    facts = [kind]
    if kind == "subflow":
        child = node.get("subflow", "")
        count = len(objects_in(child, "nodes")) if isinstance(child, dict) else None
        facts.append(str(child) if count is None else f"{count} node{'s' * (count != 1)}")
    facts += [str(node[key]) for key in ("backend", "model") if key in node]
    if node.get("join") == "any":
        facts.append("join any")
    caption = shorten(" · ".join(filter(None, facts)))
    kind = kind if kind in FIELDS_BY_TYPE else "unknown"
    return Vertex(node["id"], kind, shorten(node["id"]), caption, position, is_worker)


def _link(edge: dict[str, Any], position: int) -> Link:
    kind, notes = "plain", []
    if "fan_in" in edge:
        notes.append(f"gather {edge['fan_in']}")
    if "when" in edge:
        guard = edge["when"]
        kind = "failed" if guard == "failed" else "guard"
        notes.append(guard if isinstance(guard, str) else f"when {_condition(guard)}")
    if "fan_out" in edge:
        kind = "fan"
        notes.append(f"for each of {edge['fan_out']}")
    if "loop" in edge:
        kind = "loop"
        notes.append(f"loop, max {mapping_in(edge, 'loop').get('max', '?')}")
    if "while" in edge:
        kind, bounded = "loop", mapping_in(edge, "while")
        notes.append(f"while {_condition(bounded.get('cond', edge['while']))}")
        notes += [f"max {bounded['max']}"] if "max" in bounded else []
    pairs = mapping_in(edge, "map").items()
    carries = ", ".join(key if key == port else f"{key} → {port}" for key, port in pairs)
    return Link(edge["from"], edge["to"], kind, tuple(map(one_line, notes)), one_line(carries), position)


def _condition(condition: Any) -> str:
    return condition_text(condition) or json.dumps(condition, ensure_ascii=False)
