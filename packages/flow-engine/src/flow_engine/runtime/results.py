"""The schema of a node's whole result: its one port's value, or an object with a field per port."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .ports import JsonSchema, ValuePort

APPROVAL: JsonSchema = {
    "enum": [True, "approved"],
    "description": "This can only be approved. To decline, leave it unanswered.",
}
"""What a human node with no output port takes."""


def result_schema(ports: Mapping[str, ValuePort]) -> JsonSchema:
    if len(ports) > 1:
        return object_schema(ports)
    return next((port.schema for port in ports.values()), APPROVAL)


def object_schema(ports: Mapping[str, ValuePort]) -> JsonSchema:
    """A closed object with a field per port. The ports' `$defs` move to the root, as providers expect."""
    properties: JsonSchema = {}
    definitions: JsonSchema = {}
    for number, (name, port) in enumerate(ports.items()):
        prefix = f"port{number}"
        schema = _with_moved_refs(port.schema, prefix)
        for section in ("$defs", "definitions"):
            definitions |= {f"{prefix}_{key}": inner for key, inner in schema.pop(section, {}).items()}
        properties[name] = {key: value for key, value in schema.items() if key not in ("$schema", "$id")}
        if _refers_to(schema, f"#/$defs/{prefix}") or _refers_to(definitions, f"#/$defs/{prefix}"):
            definitions[prefix] = properties[name]
    required = [name for name, port in ports.items() if port.required]
    whole = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return whole | {"$defs": definitions} if definitions else whole


def _with_moved_refs(schema: Any, prefix: str) -> Any:
    if isinstance(schema, list):
        return [_with_moved_refs(item, prefix) for item in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _with_moved_refs(value, prefix) for key, value in schema.items()}
    if isinstance(target := schema.get("$ref"), str):
        section, _, rest = target[2:].partition("/")
        is_defined = section in ("$defs", "definitions")
        moved["$ref"] = f"#/$defs/{prefix}_{rest}" if is_defined else f"#/$defs/{prefix}{target[1:]}"
    return moved


def _refers_to(schema: Any, target: str) -> bool:
    if isinstance(schema, dict):
        here = f"{schema.get('$ref')}/".startswith(target + "/")
        return here or any(_refers_to(value, target) for value in schema.values())
    return isinstance(schema, list) and any(_refers_to(item, target) for item in schema)
