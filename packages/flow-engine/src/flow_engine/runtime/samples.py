"""Make up a value that fits a schema, for dry runs and for examples in messages."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import reduce
from itertools import count, islice
from typing import Any

from .ports import JsonSchema, compile_check, schema_types

_FORMAT_SAMPLES = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "email": "sample@example.com",
    "idn-email": "sample@example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "json-pointer": "/sample",
    "relative-json-pointer": "0",
}
_TRIES = 24


def sample_of(schema: JsonSchema, text: str) -> Any:
    """Strings are `text` where that fits. If nothing that was tried fits, gives something that does not."""
    return next(_Sampler(schema, text).fitting(schema, 0), None)


class _Sampler:
    def __init__(self, root: JsonSchema, text: str) -> None:
        self._root, self._text = root, text

    def fitting(self, schema: Any, depth: int) -> Iterator[Any]:
        if schema is False or depth > 16:
            return
        schema = {} if schema is True else schema
        shared = {key: self._root[key] for key in ("$defs", "definitions") if key in self._root}
        check = compile_check(shared | schema)
        is_recursive = schema is not self._root and '"#"' in repr(schema).replace("'", '"')
        for candidate in islice(self._candidates(schema, depth), _TRIES + schema.get("minItems", 0)):
            if is_recursive or check(candidate) is None:
                yield candidate

    def _candidates(self, schema: JsonSchema, depth: int) -> Iterator[Any]:
        yield from ([schema["const"]] if "const" in schema else schema.get("enum", ()))
        yield from schema.get("examples", ())
        if "default" in schema:
            yield schema["default"]
        rest = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
        parts = [*schema.get("allOf", ()), *([self._resolve(schema["$ref"])] if "$ref" in schema else [])]
        if len(rest) < len(schema):
            for option in schema.get("anyOf") or schema.get("oneOf") or [{}]:
                yield from islice(self.fitting(reduce(_merged, [*parts, option], rest), depth + 1), 3)
            return
        implied = (
            ["object"] if "properties" in schema else ["string", "integer", "boolean", "array", "object"]
        )
        for kind in sorted(schema_types(schema), key="null".__eq__) or implied:
            yield from self._of_type(kind, schema, depth + 1)

    def _resolve(self, reference: str) -> Any:
        from .validators import referred_schema

        return referred_schema(self._root, reference)

    def _of_type(self, kind: str, schema: JsonSchema, depth: int) -> Iterator[Any]:
        if kind == "string":
            yield from self._strings(schema)
        elif kind in ("integer", "number"):
            yield from _numbers(schema)
        elif kind == "array":
            yield from self._arrays(schema, depth)
        elif kind == "object":
            yield from self._objects(schema, depth)
        else:
            yield from (True, False) if kind == "boolean" else (None,)

    def _strings(self, schema: JsonSchema) -> Iterator[str]:
        if "format" in schema:
            yield from (_FORMAT_SAMPLES.get(schema["format"], "https://example.com"), "example.com")
        yield self._text.ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]
        if "pattern" in schema:
            parsed = re._parser.parse(schema["pattern"])  # type: ignore[attr-defined]
            yield from (_matching_text(parsed, repeats) for repeats in (1, 0, schema.get("minLength", 2)))
        for number in range(2, _TRIES):
            yield f"{number}{self._text}".ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]

    def _arrays(self, schema: JsonSchema, depth: int) -> Iterator[list[Any]]:
        items = [next(self.fitting(inner, depth), None) for inner in schema.get("prefixItems", ())]
        least: int = max(schema.get("minItems", 0), schema.get("minContains", 0), 1 if depth < 5 else 0)
        most: int = schema.get("maxItems", least)
        wanted = max(0, min(least, most) - len(items))
        item = _merged(schema.get("items", {}), schema.get("contains", {}))
        found = list(
            islice(self.fitting(item, depth), wanted if schema.get("uniqueItems") else min(wanted, 1))
        )
        yield items + (found if schema.get("uniqueItems") else found * wanted)
        yield from (items, [])

    def _objects(self, schema: JsonSchema, depth: int) -> Iterator[dict[str, Any]]:
        properties, required = schema.get("properties", {}), schema.get("required", [])
        spare = [f"key{number}" for number in range(schema.get("minProperties", 0) - len(properties))]
        for names in ([*properties, *required, *spare] if depth < 5 else required, required):
            schemas = {name: properties.get(name, schema.get("additionalProperties", {})) for name in names}
            yield {
                name: value
                for name, inner in schemas.items()
                for value in islice(self.fitting(inner, depth), 1)
            }


def _merged(first: Any, second: Any) -> Any:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return first and second
    merged = first | second
    if "properties" in first and "properties" in second:
        merged["properties"] = first["properties"] | second["properties"]
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys(first["required"] + second["required"]))
    return merged


def _numbers(schema: JsonSchema) -> Iterator[float]:
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    step = schema.get("multipleOf", 1)
    if low is not None and high is not None and high - low <= 1:
        yield (low + high) / 2
    if low is None and high is not None and high <= 1:
        return (yield from (number * step for number in count(math.floor(high / step), -1)))
    yield from (number * step for number in count(1 if low is None else math.ceil(low / step)))


def _matching_text(parsed: Any, repeats: int) -> str:
    """Text for a regular expression as the `re` module parses it, taking the first way through."""
    text = ""
    for operation, value in parsed:
        match str(operation):
            case "LITERAL":
                text += chr(value)
            case "RANGE":
                text += chr(value[0])
            case "CATEGORY":
                text += {"CATEGORY_DIGIT": "1", "CATEGORY_SPACE": " ", "CATEGORY_NOT_WORD": "-"}.get(
                    str(value), "a"
                )
            case "ANY" | "NOT_LITERAL" | "NEGATE":
                text += "x"
            case "IN":
                text += _matching_text(value[:1], repeats)
            case "BRANCH":
                text += _matching_text(value[1][0], repeats)
            case "SUBPATTERN":
                text += _matching_text(value[-1], repeats)
            case "MAX_REPEAT" | "MIN_REPEAT":
                text += _matching_text(value[2], repeats) * min(max(value[0], repeats), value[1])
    return text
