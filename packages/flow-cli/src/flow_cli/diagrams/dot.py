"""A workflow drawn by Graphviz."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from typing import Any

from flow_schema import IN, OUTPUT

from .outline import Link, Outline, Vertex, outline_of
from .palette import BOXES, DASHED, EDGES, FAINT_INK, INK

MOST_ELEMENTS = 500
"""Nodes and edges. Graphviz takes minutes over a few thousand."""
_SECONDS = 10
# Graphviz could style the text itself, but would then centre it only for the fonts of this machine.
_STYLE = f".node text{{font-weight:600}}.node text~text{{font-weight:400;font-size:10px;fill:{FAINT_INK}}}"


def graphviz_svg(document: Any) -> str | None:
    """None if Graphviz is not installed, or the workflow is too much for it."""
    program, outline = shutil.which("dot"), outline_of(document)
    if not program or len(outline.vertices) + len(outline.links) > MOST_ELEMENTS:
        return None
    source = "\n".join(_statements(outline)).encode()
    try:
        done = subprocess.run(
            [program, "-Tsvg"], input=source, capture_output=True, timeout=_SECONDS, check=True
        )
    except (subprocess.SubprocessError, OSError):
        return None
    svg = done.stdout.decode().replace("</svg>", f"<style>{_STYLE}</style>\n</svg>")
    return re.sub(r"<!--.*?-->\n?", "", svg[svg.index("<svg") :], flags=re.DOTALL)


def _statements(outline: Outline) -> Iterator[str]:
    names = {vertex.id: f"n{number}" for number, vertex in enumerate(outline.vertices)}
    yield 'digraph workflow { graph [pad=0.2, nodesep=0.4, ranksep=0.35, tooltip=" "]'
    yield 'node [shape=box, fontname="Helvetica", fontsize=12, margin="0.18,0.08", penwidth=1.1]'
    yield 'edge [fontname="Helvetica", fontsize=10, arrowsize=0.7, penwidth=1.1]'
    for vertex in outline.vertices:
        yield f"{names[vertex.id]} [{_node_attributes(vertex)}]"
    for link in outline.links:
        # A loop is given in the flow's direction, or Graphviz might turn some other edge round.
        ends = (link.target, link.source) if link.kind == "loop" else (link.source, link.target)
        yield f"{names[ends[0]]} -> {names[ends[1]]} [{_edge_attributes(link)}]"
    yield from (f"{{rank={rank}; {names[name]}}}" for name, rank in _BOUNDARY_RANKS if name in names)
    yield "}"


_BOUNDARY_RANKS = ((IN, "source"), (OUTPUT, "sink"))


def _node_attributes(vertex: Vertex) -> str:
    colours = BOXES[vertex.kind]
    label = _quoted(filter(None, (vertex.title, vertex.caption)))
    shape = "shape=box3d, style=filled" if vertex.is_worker else 'style="rounded,filled"'
    if vertex.kind == "subflow":
        shape = 'style="rounded,filled", peripheries=2'
    return f'label={label}, {shape}, color="{colours.line}", fillcolor="{colours.fill}", fontcolor="{INK}"'


def _edge_attributes(link: Link) -> str:
    colour = EDGES[link.kind].line
    attributes = [f'color="{colour}"', f'fontcolor="{colour}"']
    if link.label:
        attributes.append("label=" + _quoted(f"  {line}  " for line in link.label))
    attributes += ["style=dashed"] * (link.kind in DASHED) + ["dir=back, tailport=e, headport=e"] * (
        link.kind == "loop"
    )
    is_main = link.kind != "loop" and link.source != IN and link.target != OUTPUT
    return ", ".join([*attributes, f"weight={4 if is_main else 1}"])


def _quoted(lines: Iterable[str]) -> str:
    """Graphviz reads both backslashes and entities in a label."""
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'
