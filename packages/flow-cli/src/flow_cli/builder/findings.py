"""Show what the checks found: the signature, and the problems with their places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rich.text import Text

from flow_schema import Diagnostic, Port, Signature
from flow_schema.diagnostics import Place

from ..diagrams.outline import one_line
from ..editing import Editor
from ..editing.notation import schema_words
from ..editing.operations import boundary_ports
from ..editing.values import value_at

STYLES = {"error": "bold red", "warning": "bold yellow"}


def signature_text(signature: Signature | None, document: dict[str, Any]) -> Text:
    """While there are errors, the types are unknown and only the names are shown."""
    if signature:
        sides = [list(map(_port_text, ports.values())) for ports in signature]
    else:
        sides = [boundary_ports(document, side) for side in ("inputs", "outputs")]
    return Text(one_line(" → ".join(f"({', '.join(side)})" for side in sides)), "" if signature else "dim")


def _port_text(port: Port) -> str:
    return f"{port.name}{'?' * (not port.required)}: {schema_words(port.schema)}"


def problem_text(problem: Diagnostic) -> Text:
    hint = f" ({problem.hint})" if problem.hint else ""
    label = (f"{problem.severity} ", STYLES[problem.severity])
    return Text.assemble(label, one_line(problem.message), (one_line(hint), "dim"))


def problems_text(problems: Sequence[Diagnostic], most: int) -> Text:
    return Text("\n").join(map(problem_text, problems[:most]))


def tally(problems: Sequence[Diagnostic]) -> Text:
    counts = {severity: sum(each.severity == severity for each in problems) for severity in STYLES}
    parts = [
        Text(f"{count} {name}{'s' * (count > 1)}", STYLES[name]) for name, count in counts.items() if count
    ]
    return Text(", ").join(parts) if parts else Text("valid", "bold green")


def place_of(problem: Diagnostic, editor: Editor) -> Place | None:
    """None if it lies in another file."""
    if problem.file != str(editor.path):
        return None
    place: list[str | int] = []
    value: Any = editor.document
    for step in problem.pointer.split("/")[1:]:
        is_index = isinstance(value, list) and step.isdecimal()
        place.append(int(step) if is_index else step.replace("~1", "/").replace("~0", "~"))
        value = value_at(value, (place[-1],))
    return tuple(place)


def marks_of(problems: Sequence[Diagnostic], editor: Editor) -> dict[Place, str]:
    """A style for the place of each problem, and for every place that holds it. Errors win."""
    marks: dict[Place, str] = {}
    for problem in reversed(problems):
        place = place_of(problem, editor) or ()
        marks |= {place[:length]: STYLES[problem.severity] for length in range(1, len(place) + 1)}
    return marks
