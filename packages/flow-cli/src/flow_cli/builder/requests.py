"""What to ask for each kind of edit."""

from __future__ import annotations

import json
import re
from typing import Any

from flow_schema.diagnostics import Place

from ..diagrams.outline import one_line, shorten
from ..editing import ABSENT, EditError, Editor, Field
from ..editing.catalogue import offers_for
from ..editing.forms import with_item
from ..editing.notation import from_text
from ..editing.operations import add_node, change, free_name
from .entries import Request

MULTILINE = ("text", "code", "json")
_OFFERS_BY_KEY = {"run": "script", "tools": "tool", "skills": "skill", "subflow": "subflow"}
_TYPES = ("string", "integer", "number", "boolean", "object", "array of string", "array of object", "any")
_INLINE_SUBFLOW = '{"nodes": [], "edges": []}'


def field_request(editor: Editor, field: Field, within: Place) -> Request:
    visible = re.sub(r"\r\n|[\n\t]", "", field.text) if field.kind in MULTILINE else field.text
    if one_line(visible) != visible:  # only escapes can show such characters, and keep them
        place = field.place if editor.get(field.place) is not ABSENT else field.place[:-1]
        return json_request(editor, place, field.label)
    return Request(
        shorten(field.label),
        field.help,
        field.text,
        lambda text: editor.preview(field.place, text),
        field.place,
        field.choices or _suggestions(editor, field, within),
        field.kind,
    )


def _suggestions(editor: Editor, field: Field, within: Place) -> list[str]:
    if field.kind == "schema":
        return list(_TYPES)
    kind = _OFFERS_BY_KEY.get(str(field.place[-1])) if field.place[-3:-2] == ("nodes",) else None
    offers = offers_for(editor.path, editor.document, within) if kind else []
    names = [offer.name for offer in offers if offer.kind == kind and not offer.reference]
    return names + [_INLINE_SUBFLOW] * (kind == "subflow")


def json_request(editor: Editor, place: Place, title: str) -> Request:
    def changed(text: str) -> Any:
        document = change(editor.document, place, from_text("json", text))
        if not isinstance(document, dict):
            raise EditError("a workflow is an object")
        return document

    value = editor.get(place)
    text = "" if value is ABSENT else json.dumps(value, indent=2, ensure_ascii=False)
    if any(one_line(line) != line for line in text.split("\n")):
        text = json.dumps(value, indent=2)
    return Request(shorten(title), "Write JSON.", text, changed, place, kind="json")


def node_request(editor: Editor, kind: str, within: Place) -> Request:
    name = free_name(editor.get(within), kind)
    return Request(
        f"New {kind}", "Its id.", name, lambda text: add_node(editor.document, within, kind, text.strip())
    )


def item_request(editor: Editor, place: Place) -> Request:
    return Request(
        f"Add to {place[-1]}", "Its name.", "", lambda text: with_item(editor.document, place, text.strip())
    )
