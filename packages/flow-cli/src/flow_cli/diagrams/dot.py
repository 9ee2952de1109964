"""A workflow drawn by Graphviz."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any

from flow_schema import IN, OUTPUT

from .outline import Link, Outline, Vertex, one_line, outline_of
from .palette import BOXES, DASHED, EDGES, FAINT_INK, INK

MOST_ELEMENTS = 500
"""Nodes and edges. Graphviz takes minutes over a few thousand."""
_SECONDS = 10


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
    svg = done.stdout.decode()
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
    label = f"<b>{_escaped(vertex.title) or ' '}</b>"
    if vertex.caption:
        label += f'<br/><font point-size="10" color="{FAINT_INK}">{_escaped(vertex.caption)}</font>'
    shape = "shape=box3d, style=filled" if vertex.is_worker else 'style="rounded,filled"'
    if vertex.kind == "subflow":
        shape = 'style="rounded,filled", peripheries=2'
    return f'label=<{label}>, {shape}, color="{colours.line}", fillcolor="{colours.fill}", fontcolor="{INK}"'


def _edge_attributes(link: Link) -> str:
    colour = EDGES[link.kind].line
    attributes = [f'color="{colour}"', f'fontcolor="{colour}"']
    if link.label:
        attributes.append(f"label=<{'<br/>'.join(f'  {_escaped(line)}  ' for line in link.label)}>")
    attributes += ["style=dashed"] * (link.kind in DASHED) + ["dir=back"] * (link.kind == "loop")
    is_main = link.kind != "loop" and link.source != IN and link.target != OUTPUT
    return ", ".join([*attributes, f"weight={4 if is_main else 1}"])


def _escaped(text: str) -> str:
    """Even in an HTML label, Graphviz reads a backslash as an escape."""
    return re.sub(r"""[&<>"'\[\]]""", lambda found: f"&#{ord(found[0])};", one_line(text)).replace(
        "\\", "\\\\"
    )
