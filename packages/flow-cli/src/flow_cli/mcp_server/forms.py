"""A human node's request as an MCP form, which has only flat fields: any other value is typed in as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from flow_engine.runtime.ports import JsonSchema, schema_types
from flow_engine.runtime.results import APPROVAL
from flow_engine.runtime.values import parse_json_text

_ONLY_FIELD = "answer"
_KEYWORDS = {
    "string": ("enum", "minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "boolean": (),
}


def form_for(schema: JsonSchema) -> JsonSchema:
    if schema == APPROVAL:  # accepting the empty form is the answer
        return {"type": "object", "properties": {}}
    fields = _fields_of(schema)
    required = schema.get("required", []) if _is_record(schema) else list(fields)
    properties = {name: _flat(field) or _as_json(field) for name, field in fields.items()}
    return {"type": "object", "properties": properties, "required": required}


def answer_from(schema: JsonSchema, filled: Mapping[str, Any]) -> Any:
    """Raises `ValueError` if a field is missing, or is not the JSON that it should be."""
    if schema == APPROVAL:
        return True
    values: dict[str, Any] = {}
    for name, field in _fields_of(schema).items():
        value = filled.get(name)
        if isinstance(value, str) and not _flat(field):
            try:
                values |= {name: parse_json_text(value)} if value.strip() else {}
            except ValueError as error:
                raise ValueError(f"the field {name!r} is not JSON: {error}") from None
        elif name in filled:
            values[name] = value
    if _is_record(schema):
        return values
    if not values:
        raise ValueError(f"the field {_ONLY_FIELD!r} was left empty")
    return values[_ONLY_FIELD]


def _is_record(schema: JsonSchema) -> bool:
    fields = schema.get("properties", {})
    return (
        schema.get("type") == "object" and bool(fields) and fields.keys() >= set(schema.get("required", ()))
    )


def _fields_of(schema: JsonSchema) -> dict[str, Any]:
    return dict(schema["properties"]) if _is_record(schema) else {_ONLY_FIELD: schema}


def _flat(schema: Any) -> JsonSchema | None:
    """The field that holds such a value as it is, if a form has one. The run checks what this leaves out."""
    if not isinstance(schema, dict):
        return None
    types = [name for name in schema_types(schema) if name != "null"]
    if "enum" in schema:
        schema = schema | {"enum": [choice for choice in schema["enum"] if choice is not None]}
        types = ["string"] if all(isinstance(choice, str) for choice in schema["enum"]) else types
    if len(types) != 1 or types[0] not in _KEYWORDS:
        return None
    kept = ("title", "description", "default", *_KEYWORDS[types[0]])
    return {"type": types[0]} | {key: schema[key] for key in kept if schema.get(key) is not None}


def _as_json(schema: Any) -> JsonSchema:
    return {"type": "string", "description": f"JSON that fits {json.dumps(schema, ensure_ascii=False)}"}
