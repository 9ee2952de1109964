"""Ports: where values are converted, if nothing is lost by it, and checked against a schema."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .errors import NodeError, name_hint
from .values import HUGE, MISSING, BadValueError, Values, brief, parse_json_text, to_json_value, value_text

JsonSchema = dict[str, Any]
Check = Callable[[Any], str | None]
"""Says why a value does not fit a schema, or None if it does."""

ANNOTATIONS = frozenset(
    (
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "$comment",
        "$schema",
    )
)
_CLASSES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (float, int),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class TypedText(str):
    """Text from a command line: JSON if it parses, except where a string is wanted."""


def schema_types(schema: JsonSchema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def is_plain_schema(schema: Any) -> bool:
    """Whether a schema says no more than types, so that checking it needs no library."""
    return isinstance(schema, dict) and all(
        key == "type"
        or key in ANNOTATIONS
        or key.startswith("x-")
        or (key == "items" and is_plain_schema(inner))
        for key, inner in schema.items()
    )


def _plain_check(schema: JsonSchema) -> Check:
    types = schema_types(schema)
    classes = frozenset(cls for name in types or _CLASSES for cls in _CLASSES[name])
    item_schema = schema.get("items", {})
    check_item = _plain_check(item_schema) if item_schema else None
    sure_items = {cls for name in schema_types(item_schema) for cls in _CLASSES[name]} - {list}

    def check(value: Any) -> str | None:
        kind = type(value)
        if kind not in classes and not (kind is float and int in classes and value.is_integer()):
            return f"expected {' or '.join(types)}, got {brief(value)}"
        if check_item and kind is list and not sure_items.issuperset(map(type, value)):
            for index, item in enumerate(value):
                if problem := check_item(item):
                    return f"item {index}: {problem}"
        return None

    return check


def _integer_maker(schema: Any) -> Callable[[Any], Any] | None:
    """Turns 3.0 into 3 wherever a schema wants an integer. None if it wants one nowhere."""
    if not isinstance(schema, dict):
        return None
    is_whole = "integer" in schema_types(schema) and "number" not in schema_types(schema)
    for_items = None if "prefixItems" in schema else _integer_maker(schema.get("items"))
    for_fields = {
        name: maker
        for name, inner in schema.get("properties", {}).items()
        if (maker := _integer_maker(inner))
    }

    def make(value: Any) -> Any:
        kind = type(value)
        if kind is list and for_items and not {float, list, dict}.isdisjoint(map(type, value)):
            items = list(map(for_items, value))
            return value if all(map(operator.is_, items, value)) else items  # a shared value stays shared
        if kind is dict:
            for name, maker in for_fields.items():
                if type(field := value.get(name)) is not int and (made := maker(field)) is not field:
                    value = value | {name: made}
        return int(value) if kind is float and is_whole else value

    return make if is_whole or for_items or for_fields else None


def compile_check(schema: JsonSchema) -> Check:
    if is_plain_schema(schema):
        return _plain_check(schema)
    from .validators import library_check

    return library_check(schema)


def _types_of_port(schema: JsonSchema) -> list[str]:
    if "type" in schema or is_plain_schema(schema):
        return schema_types(schema)
    from .validators import implied_types

    return implied_types(schema)


class ValuePort:
    """A value whose class is `exact` is known to fit, which spares the commonest case any further work."""

    __slots__ = (
        "_check",
        "_make_integers",
        "_whole",
        "exact",
        "name",
        "nullable",
        "required",
        "schema",
        "types",
    )

    def __init__(self, name: str, schema: JsonSchema, required: bool = True) -> None:
        self.name, self.schema, self.required = name, schema, required
        self.types = _types_of_port(schema)
        self._check = compile_check(schema)
        self._whole = "integer" in self.types and "number" not in self.types
        self._make_integers = _integer_maker(schema | {"type": self.types})
        self.nullable = self._check(None) is None
        is_scalar = self.types in (["string"], ["integer"], ["boolean"]) and is_plain_schema(schema)
        self.exact = _CLASSES[self.types[0]][0] if is_scalar else None

    def fit(self, value: Any) -> Any:
        """A JSON value as this port holds it. Raises `BadValueError`."""
        problem = self._check(value)
        if problem is None:
            return self._make_integers(value) if self._make_integers else value
        if value is not None and not any(type(value) in _CLASSES[name] for name in self.types):
            converted = self._convert(value)
            if converted is not MISSING and (problem := self._check(converted)) is None:
                return self.fit(converted)
        raise BadValueError(problem)

    def _convert(self, value: Any) -> Any:
        if type(value) is not str:
            return value_text(value) if "string" in self.types else MISSING
        with suppress(ValueError):
            parsed = parse_json_text(value)
            rounded = self._whole and type(parsed) is float and not _is_exactly(value, parsed)
            classes = [cls for name in self.types for cls in _CLASSES[name] if cls is not str]
            if not rounded and (type(parsed) in classes or (self._whole and type(parsed) is float)):
                return parsed
        return _TRUTH.get(value.strip().lower(), MISSING) if "boolean" in self.types else MISSING

    def accept(self, value: Any) -> Any:
        """Like `fit`, for a value from outside the run. Gives MISSING for a null that is not admitted."""
        if isinstance(value, TypedText):
            value = self.read_typed(str.__str__(value))
        value = to_json_value(value)
        return MISSING if value is None and not self.nullable else self.fit(value)

    def read_typed(self, text: str) -> Any:
        if "string" in self.types and not (self.nullable and text == "null"):
            return text
        try:
            return text if self.types and text != "null" else parse_json_text(text)
        except ValueError:
            return text


def _is_exactly(text: str, number: float) -> bool:
    from decimal import Decimal

    return Decimal(text) == Decimal(number)


def read_result(ports: Mapping[str, ValuePort], result: Any) -> Values:
    """A node's outputs from what its work gave: the one port's value, or an object with a field per port."""
    if len(ports) == 1:
        (port,) = ports.values()
        kind = type(result)
        if kind is port.exact and (kind is not int or abs(result) < HUGE):
            return {port.name: result}
        return read_outputs(ports, {port.name: result})
    if isinstance(result, TypedText):
        with suppress(ValueError):
            result = parse_json_text(result)
    return read_outputs(ports, result) if ports else {}


def read_outputs(ports: Mapping[str, ValuePort], fields: Any) -> Values:
    if not isinstance(fields, Mapping):
        raise NodeError(
            f"expected an object with the fields {', '.join(map(repr, ports))}, got {fields!r:.80}"
        )
    for name in fields:
        if name not in ports:
            raise NodeError(f"there is no output {name!r}{name_hint(str(name), ports)}")
    outputs = {}
    for name, port in ports.items():
        try:
            value = port.accept(fields[name]) if name in fields else MISSING
        except BadValueError as error:
            raise NodeError(f"output {name!r}: {error}") from None
        if value is not MISSING:
            outputs[name] = value
        elif port.required:
            raise NodeError(
                f"output {name!r} is required, but was {'None' if name in fields else 'left out'}"
            )
    return outputs
