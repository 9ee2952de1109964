"""A workflow as a Mermaid flowchart. Only text is made: mermaid-py's renderer would send it to a server."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

from .outline import Outline, Vertex, outline_of, shorten
from .palette import BOXES, DASHED, EDGES, INK

with redirect_stdout(io.StringIO()):  # importing it prints a line
    from mermaid.flowchart import FlowChart, Link, Node
    from mermaid.style import Style

_SHAPES = {"boundary": "stadium-shape", "subflow": "subroutine-shape", "human": "hexagon"}
# Whatever Mermaid, its Markdown or HTML might act on. "direction TB" is a statement even inside quotes.
_SPECIAL = re.compile(
    r"""["#$%&'*:;<>@\[\\\]^`{|}~]|^[-+=\s]|(?<![^\W_])_|_(?![^\W_])|(?<=\d)[.)](?!\w)|(?<=www)\."""
    r"|(?<=direction)\s|(?<=\s)\s|[\ufb02\u00b6]"
)


def mermaid_text(document: Any, name: str) -> str:
    outline = outline_of(document)
    nodes = {
        vertex.id: Node(f"n{number}", _label(vertex), _SHAPES.get(vertex.kind, "round-edge"))
        for number, vertex in enumerate(outline.vertices)
    }
    links = [
        Link(
            nodes[link.source],
            nodes[link.target],
            "dotted" if link.kind in DASHED else "thick" if link.kind == "fan" else "normal",
            message="<br>".join(map(_escaped, link.label)),
        )
        for link in outline.links
    ]
    # No one escape works in a title for all versions of Mermaid, so markup is left out of it.
    title = json.dumps(re.sub(r"[^\w .,()/+-]", " ", shorten(name)), ensure_ascii=False)
    script: str = FlowChart(title, list(nodes.values()), links).script
    return script + "".join(f"\t{line}\n" for line in _colours(outline))


def _label(vertex: Vertex) -> str:
    caption = vertex.caption and f"<br>{_escaped(vertex.caption)}"
    return f"<b>{_escaped(vertex.title)}</b>{caption}"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: f"#{ord(found[0])};", text)


def _colours(outline: Outline) -> Iterator[str]:
    """Given to mermaid-py's nodes, the styles would come out in another order on each run."""
    for kind, colours in BOXES.items():
        if nodes := [f"n{number}" for number, vertex in enumerate(outline.vertices) if vertex.kind == kind]:
            yield str(Style(kind, fill=colours.fill, color=INK, stroke=colours.line))
            yield f"class {','.join(nodes)} {kind}"
    for kind, colours in EDGES.items():
        if links := [str(number) for number, link in enumerate(outline.links) if link.kind == kind]:
            yield f"linkStyle {','.join(links)} stroke:{colours.line}"
