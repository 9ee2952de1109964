"""How each kind of field is typed in a form. What a notation cannot express is shown and typed as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flow_schema import WorkflowValidationError, parse_source

from .conditions import condition_text, parse_condition_text
from .values import ABSENT, EditError, same

HINTS = {
    "names": "Separate them with commas.",
    "mapping": "Write from -> to, or one name for both; separate them with commas.",
    "condition": 'For example: score < 8 and verdict != "ship"',
    "schema": "A type such as integer, array of string or any; or JSON.",
    "json": "Write JSON.",
}
VERBATIM = ("line", "text", "code")
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")


def to_text(kind: str, value: Any) -> str:
    if value is ABSENT:
        return ""
    if isinstance(value, str) and kind in (*VERBATIM, "choice", "condition"):
        return value
    if kind == "condition" and (text := condition_text(value)):
        return text
    if kind in _WRITERS:
        with suppress(EditError, TypeError, AttributeError, KeyError):  # the value may have any form
            if same(from_text(kind, text := _WRITERS[kind](value)), value):
                return text
    return json.dumps(value, ensure_ascii=False, indent=2 if kind == "json" else None)


def from_text(kind: str, text: str) -> Any:
    """Empty text is `ABSENT`. Raises `EditError`."""
    if not text.strip():
        return ABSENT
    if kind in (*VERBATIM, "choice"):
        return text
    text = text.strip()
    if kind in _READERS and text[0] not in "[{":
        try:
            return _READERS[kind](text)
        except RecursionError:
            raise EditError("this is nested too deeply") from None
    try:
        return parse_source(text, "json").document
    except WorkflowValidationError as error:
        expected = {"number": "write a number", "flag": "write true or false"}
        raise EditError(expected.get(kind, error.errors[0].message)) from None


def _read_names(text: str) -> list[str]:
    return [name.strip() for name in re.split(r"[,\n]", text) if name.strip()]


def _read_mapping(text: str) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for entry in re.findall(r"(?:\[[^\]]*\]|[^,\n])+", text):
        sides = [side.strip() for side in re.split("->|→", entry)]
        if len(sides) > 2 or (len(sides) == 2 and not all(sides)):
            raise EditError(f"{entry.strip()!r} is not: from -> to")
        if sides[0] in mapping:
            raise EditError(f"{sides[0]!r} is given twice")
        if sides[0]:
            mapping[sides[0]] = sides[-1]
    return mapping


def _write_mapping(mapping: dict[str, str]) -> str:
    return ", ".join(key if key == value else f"{key} -> {value}" for key, value in mapping.items())


def _read_schema(text: str) -> dict[str, Any]:
    if text.startswith("array of "):
        return {"type": "array", "items": _read_schema(text.removeprefix("array of "))}
    if text not in (*_TYPES, "any"):
        raise EditError(f"write JSON, 'array of TYPE', or one of: {', '.join(_TYPES)}, any")
    return {} if text == "any" else {"type": text}


def schema_words(schema: dict[str, Any]) -> str:
    """A schema's type in a few words, without its constraints."""
    kind, items = schema.get("type", "any"), schema.get("items")
    if kind == "array" and isinstance(items, dict):
        return f"array of {schema_words(items)}"
    return " or ".join(map(str, kind)) if isinstance(kind, list) else str(kind)


def _read_condition(text: str) -> Any:
    return text if text in ("else", "failed") else parse_condition_text(text)


_READERS: dict[str, Callable[[str], Any]] = {
    "names": _read_names,
    "mapping": _read_mapping,
    "schema": _read_schema,
    "condition": _read_condition,
}
_WRITERS: dict[str, Callable[[Any], str]] = {
    "names": ", ".join,
    "mapping": _write_mapping,
    "schema": schema_words,
}
