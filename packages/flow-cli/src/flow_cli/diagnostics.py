"""Show diagnostics as a compiler does, with the offending line."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from flow_engine.runtime.terminal import printable
from flow_schema import Diagnostic

_WIDTH = 100
_COLOURS = {"error": "31", "warning": "33"}


def show_diagnostics(diagnostics: Sequence[Diagnostic]) -> None:
    coloured = sys.stderr.isatty()
    for diagnostic in diagnostics:
        print(render_diagnostic(diagnostic, coloured=coloured), end="\n\n", file=sys.stderr)


def render_diagnostic(diagnostic: Diagnostic, *, coloured: bool = False) -> str:
    label = f"{diagnostic.severity}[{diagnostic.code}]"
    if coloured:
        label = f"\x1b[1;{_COLOURS[diagnostic.severity]}m{label}\x1b[0m"
    margin = " " * len(str(diagnostic.line or ""))
    lines = [f"{margin}--> {diagnostic.location}"]
    if diagnostic.source_line is not None and diagnostic.column:
        start = max(0, diagnostic.column - _WIDTH // 2) if len(diagnostic.source_line) > _WIDTH else 0
        shown = diagnostic.source_line[start : start + _WIDTH].replace("\t", " ")
        lines += [f"{diagnostic.line} | {shown}", f"{margin} | {' ' * (diagnostic.column - 1 - start)}^"]
    if diagnostic.hint:
        lines.append(f"{margin} = hint: {diagnostic.hint}")
    return f"{label}: " + printable("\n".join([diagnostic.message, *lines]))
