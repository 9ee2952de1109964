"""Check that a port's JSON Schema is valid, self-contained, and says nothing that Flow would ignore."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from .diagnostics import Place, Report, suggest
from .model import Schema
from .topology import successors_of, topological_order

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
# fmt: off
_FORMATS = (
    "date", "date-time", "time", "email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6", "uri",
    "uri-reference", "uri-template", "iri", "iri-reference", "json-pointer", "relative-json-pointer", "regex",
    "uuid",
)
_HOLDS_SCHEMA = (
    "items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties",
    "not", "if", "then", "else",
)
_HOLDS_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_HOLDS_MAP = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_KEYWORDS = (
    *_HOLDS_SCHEMA, *_HOLDS_LIST, *_HOLDS_MAP,
    "type", "enum", "const", "format", "pattern", "minLength", "maxLength", "minimum", "maximum",
    "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems", "uniqueItems",
    "minContains", "maxContains", "required", "dependentRequired", "minProperties", "maxProperties",
    "$ref", "$schema", "$id", "$comment", "title", "description", "default", "examples", "deprecated",
    "readOnly", "writeOnly",
)
# fmt: on
_REPLACED = {
    "nullable": 'write "type": ["string", "null"]',
    "dependencies": "use dependentRequired or dependentSchemas",
    "additionalItems": "use prefixItems with items",
}

_Problem = tuple[Place, str, str | None]


def checked_schema(schema: Schema, place: Place, report: Report) -> Schema:
    """The schema if it is sound; otherwise, after reporting why not, one that takes anything."""
    if _is_plainly_valid(schema):
        return schema
    problems = _problems(json.dumps(schema))
    for inner, message, hint in problems:
        report.error("invalid-schema", (*place, *inner), message, hint)
    return {} if problems else schema


def _is_plainly_valid(schema: Any) -> bool:
    """Spares the commonest schemas the time that importing jsonschema takes."""
    return isinstance(schema, dict) and all(
        (key == "type" and value in _TYPES)
        or (key == "items" and _is_plainly_valid(value))
        or (key in ("title", "description") and isinstance(value, str))
        or key == "default"
        for key, value in schema.items()
    )


@lru_cache(maxsize=1024)
def _problems(text: str) -> list[_Problem]:
    from jsonschema import Draft202012Validator, SchemaError

    schema = json.loads(text)
    parts = dict(_subschemas(schema, ()))
    if problems := [
        found for place, part in parts.items() for found in _keyword_problems(part, place, parts)
    ]:
        return problems
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        return [(tuple(error.path), f"invalid JSON Schema: {error.message}", None)]
    except (RecursionError, OverflowError):
        return [((), "the schema is too large to check", None)]
    return [((*place, "$ref"), "this $ref leads back to itself", None) for place in _endless_refs(parts)]


def _subschemas(schema: Any, place: Place) -> Iterator[tuple[Place, Schema]]:
    if not isinstance(schema, dict):
        return
    yield place, schema
    for key, value in schema.items():
        if key in _HOLDS_SCHEMA:
            yield from _subschemas(value, (*place, key))
        elif key in _HOLDS_LIST and isinstance(value, list):
            for index, item in enumerate(value):
                yield from _subschemas(item, (*place, key, str(index)))
        elif key in _HOLDS_MAP and isinstance(value, dict):
            for name, item in value.items():
                yield from _subschemas(item, (*place, key, name))


def _keyword_problems(schema: Schema, place: Place, parts: dict[Place, Schema]) -> Iterator[_Problem]:
    for key, value in schema.items():
        here = (*place, key)
        if key not in _KEYWORDS and not key.startswith("x-"):
            yield here, f"unknown schema keyword {key!r}", _REPLACED.get(key) or suggest(key, _KEYWORDS)
        elif key == "type" and isinstance(value, str) and value not in _TYPES:
            yield here, f"unknown type {value!r}", suggest(value, _TYPES)
        elif key == "format" and value not in _FORMATS:
            yield (
                here,
                f"Flow cannot check the format {value!r}",
                suggest(str(value), _FORMATS) or "use a pattern",
            )
        elif key == "items" and isinstance(value, list):
            yield here, "'items' takes one schema", "use prefixItems for a schema per position"
        elif key in ("$id", "$schema") and place:
            yield here, f"{key} is allowed only at the top of a schema", None
        elif key == "$ref" and _target(value) not in parts:
            message = f"the $ref {value!r} does not point into this schema, and Flow never fetches one"
            yield here, message, "put the definition under $defs and refer to '#/$defs/NAME'"


def _target(reference: Any) -> Place | None:
    from urllib.parse import unquote

    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")[1:])


def _endless_refs(parts: dict[Place, Schema]) -> list[Place]:
    """References that come round again without stepping into the value, so checking would never end."""
    number = {place: index for index, place in enumerate(parts)}
    links = []
    for place, part in parts.items():
        if "$ref" in part:
            links.append((number[place], number[_target(part["$ref"]) or ()]))
        if place[-1:] in (("not",), ("if",), ("then",), ("else",)) and place[:-1] in number:
            links.append((number[place[:-1]], number[place]))
        elif (
            place[-2:-1] in (("allOf",), ("anyOf",), ("oneOf",), ("dependentSchemas",))
            and place[:-2] in number
        ):
            links.append((number[place[:-2]], number[place]))
    ordered = set(topological_order(successors_of(len(parts), links)))
    return [place for place, part in parts.items() if "$ref" in part and number[place] not in ordered][:1]
