"""Descriptions of JSON forms. Each checks a value and states itself as JSON Schema, so the two agree."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .diagnostics import Place, Report

INVALID: Any = object()
"""What `Shape.read` gives for a value that cannot be used."""

_KINDS = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value)) or next(kind for cls, kind in _KINDS.items() if isinstance(value, cls))


class Shape:
    """Any value of the given JSON kinds."""

    def __init__(self, expected: str, *kinds: str) -> None:
        self.expected = expected
        self.kinds = kinds

    def read(self, value: Any, place: Place, report: Report) -> Any:
        """The value without its ignored and faulty parts, which are reported."""
        if kind_of(value) in self.kinds:
            return self.read_content(value, place, report)
        return self.refuse("wrong-shape", value, place, report)

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        return value

    def refuse(self, code: str, value: Any, place: Place, report: Report, hint: str | None = None) -> Any:
        subject = (
            "the document" if not place else repr(place[-1]) if isinstance(place[-1], str) else "each item"
        )
        shown = f"an {kind_of(value)}" if value and isinstance(value, dict | list) else json.dumps(value)[:60]
        report.error(code, place, f"{subject} must be {self.expected}, not {shown}", hint)
        return INVALID

    def json_schema(self) -> dict[str, Any]:
        return {"type": self.kinds[0] if len(self.kinds) == 1 else list(self.kinds)}


class Name(Shape):
    def __init__(self) -> None:
        super().__init__("non-empty text", "string")

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        return value or self.refuse("invalid-value", value, place, report)

    def json_schema(self) -> dict[str, Any]:
        return {"type": "string", "minLength": 1}


class Choice(Shape):
    def __init__(self, *choices: str) -> None:
        super().__init__(" or ".join(map(repr, choices)), "string")
        self.choices = choices

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        if value in self.choices:
            return value
        hint = report.suggest(value, self.choices)
        return self.refuse("invalid-value", value, place, report, hint if hint and "?" in hint else None)

    def json_schema(self) -> dict[str, Any]:
        return {"enum": list(self.choices)}


class Number(Shape):
    def __init__(self, least: float, most: float = 10**9, *, whole: bool = False) -> None:
        kind = "a whole number" if whole else "a number"
        super().__init__(f"{kind} from {least:,} to {most:,}", "integer", "number")
        self.least, self.most, self.whole = least, most, whole

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        if not self.least <= value <= self.most or (self.whole and value % 1):
            return self.refuse("invalid-value", value, place, report)
        return int(value) if self.whole else value

    def json_schema(self) -> dict[str, Any]:
        return {"type": "integer" if self.whole else "number", "minimum": self.least, "maximum": self.most}


class ListOf(Shape):
    """With `gaps`, a faulty item stays as `INVALID`, so that the others keep their positions."""

    def __init__(self, item: Shape, *, filled: bool = False, gaps: bool = False) -> None:
        super().__init__("a non-empty list" if filled else "a list", "array")
        self.item, self.filled, self.gaps = item, filled, gaps

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        if self.filled and not value:
            return self.refuse("invalid-value", value, place, report)
        items = [self.item.read(item, (*place, index), report) for index, item in enumerate(value)]
        return items if self.gaps or INVALID not in items else INVALID

    def json_schema(self) -> dict[str, Any]:
        return {"type": "array", "items": self.item.json_schema()} | ({"minItems": 1} if self.filled else {})


class MapOf(Shape):
    def __init__(self, item: Shape) -> None:
        super().__init__("an object", "object")
        self.item = item

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        items = {key: self.item.read(item, (*place, key), report) for key, item in value.items()}
        return INVALID if INVALID in items.values() else items

    def json_schema(self) -> dict[str, Any]:
        return {"type": "object", "additionalProperties": self.item.json_schema()}


class Either(Shape):
    """One of several shapes, told apart by their JSON kind."""

    def __init__(self, expected: str, *options: Shape) -> None:
        self.options = options
        self._by_kind = {kind: option for option in options for kind in option.kinds}
        super().__init__(expected, *self._by_kind)

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        return self._by_kind[kind_of(value)].read_content(value, place, report)

    def json_schema(self) -> dict[str, Any]:
        return {"anyOf": [option.json_schema() for option in self.options]}


class Record(Shape):
    """An object with known fields, each with a description.

    A `lenient` record survives a faulty field, which stays as `INVALID`.
    An `extensible` one keeps unknown fields.
    """

    def __init__(
        self,
        fields: Mapping[str, tuple[Shape, str]],
        required: tuple[str, ...] = (),
        *,
        lenient: bool = False,
        extensible: bool = False,
    ) -> None:
        super().__init__("an object", "object")
        self.fields = dict(fields)
        self.required, self.lenient, self.extensible = required, lenient, extensible

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        result = {}
        for key, item in value.items():
            if field := self.fields.get(key):
                result[key] = field[0].read(item, (*place, key), report)
            elif key.startswith("x-") or key == "$schema":
                continue
            elif self.extensible:
                result[key] = item
            else:
                report.error(
                    "unknown-field", (*place, key), f"unknown field {key!r}", report.suggest(key, self.fields)
                )
        for key in self.required:
            if key not in value:
                report.error("missing-required", place, f"the field {key!r} is missing")
                result[key] = INVALID
        return result if self.lenient or INVALID not in result.values() else INVALID

    def json_schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {
                key: {"description": description, **shape.json_schema()}
                for key, (shape, description) in self.fields.items()
            },
            "required": list(self.required),
            "patternProperties": {"^x-": {}, r"^\$schema$": {}},
            "additionalProperties": self.extensible,
        }


class OneField(Record):
    """An object with exactly one of its fields."""

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        result = super().read_content(value, place, report)
        if result is INVALID or len(result) == 1:
            return result
        if result or all(key.startswith("x-") or key == "$schema" for key in value):
            report.error("wrong-shape", place, f"give exactly one of {', '.join(self.fields)}")
        return INVALID

    def json_schema(self) -> dict[str, Any]:
        return super().json_schema() | {"oneOf": [{"required": [key]} for key in self.fields]}


class Defined(Shape):
    """A shape that JSON Schema refers to by name, which lets it contain itself."""

    def __init__(self, name: str, shape: Shape) -> None:
        super().__init__(shape.expected, *shape.kinds)
        self.name, self.shape = name, shape

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        return self.shape.read_content(value, place, report)

    def json_schema(self) -> dict[str, Any]:
        return {"$ref": f"#/$defs/{self.name}"}
