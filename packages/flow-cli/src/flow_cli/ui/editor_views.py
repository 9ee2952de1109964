"""What the page shows of a workflow that is being edited: its diagram, its forms and its problems."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from flow_schema import Diagnostic
from flow_schema.diagnostics import Place, json_pointer

from ..diagrams.layout import layout
from ..editing import ABSENT, Editor, Field
from .folder import Folder
from .refusal import Refusal

_PROBLEMS_LISTED = 100
_OWNER = re.compile(r"(?:/nodes/\d+/subflow(?=/))*(?:/(?:nodes|edges)/\d+)?")


def describe_diagram(editor: Editor, within: Place) -> dict[str, Any]:
    """If there is no inline subflow at `within` any more, that of the nearest workflow around it."""
    while within and not isinstance(editor.get(within), dict):
        within = within[:-3]
    trail = [str(editor.get((*within[: depth - 1], "id"))) for depth in range(3, len(within) + 1, 3)]
    return {"within": within, "trail": trail, "picture": layout(editor.get(within)).to_json()}


def describe_form(editor: Editor, place: Place, folder: Folder) -> dict[str, Any] | None:
    """None if nothing is there any more. A subflow node has the file, or the place, that it leads to."""
    if not isinstance(value := editor.get(place), dict):
        return None if value is ABSENT else {"fields": []}  # all that can be done with it is to delete it
    form: dict[str, Any] = {"fields": _describe_fields(editor, place)}
    if isinstance(child := editor.get((*place, "subflow")), str):
        with suppress(ValueError):  # no file has a null character in its name
            form["file"] = folder.name_of(str(editor.path.parent / child))
    elif isinstance(child, dict):
        form["within"] = (*place, "subflow")
    return form


def _describe_fields(editor: Editor, place: Place) -> list[dict[str, Any]]:
    return [
        field._asdict() | {"pointer": json_pointer(field.place)} | _inner_fields(editor, field)
        for field in editor.form(place)
        if not (field.kind == "group" and field.place[-1] == "subflow")
    ]


def _inner_fields(editor: Editor, field: Field) -> dict[str, Any]:
    return {"fields": _describe_fields(editor, field.place)} if field.kind in ("group", "items") else {}


def describe_problems(editor: Editor, document: dict[str, Any], folder: Folder) -> dict[str, Any]:
    try:
        folder.require_inside(document, editor.path)
    except Refusal as refusal:
        found: tuple[Diagnostic, ...] = (Diagnostic("invalid-subflow", str(refusal)),)
    else:
        found = editor.check(document).diagnostics
        needs_provider = any(each.code == "provider-required" for each in found)
        if needs_provider and (provider := folder.provider_lent_to(editor.path)):
            found = editor.check({"provider": provider} | document).diagnostics
    errors = sum(each.severity == "error" for each in found)
    listed = [_describe_problem(each, editor) for each in found[:_PROBLEMS_LISTED]]
    return {"errors": errors, "warnings": len(found) - errors, "listed": listed}


def _describe_problem(problem: Diagnostic, editor: Editor) -> dict[str, Any]:
    """`owner` is the place of the node, edge or workflow whose form shows it."""
    view = {key: getattr(problem, key) for key in ("severity", "code", "message", "hint")}
    if problem.file not in (None, str(editor.path)):
        return view | {"location": problem.location}
    owner = _OWNER.match(problem.pointer)
    steps = owner[0].split("/")[1:] if owner else []
    return view | {
        "pointer": problem.pointer,
        "owner": [int(step) if step.isdigit() else step for step in steps],
        "location": problem.node or " → ".join(map(str, problem.edge or ())),
    }
