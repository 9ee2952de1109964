"""Schemas that say more than types: check values against them, and find the types that they imply."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from .ports import ANNOTATIONS, Check, JsonSchema, schema_types
from .values import brief

_FAST_LIMITS = ANNOTATIONS | {
    *("type", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}
_UUID = r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\Z"


def referred_schema(root: JsonSchema, reference: str) -> Any:
    from urllib.parse import unquote

    target: Any = root
    for step in unquote(reference).split("/")[1:]:
        target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
    return target


def implied_types(root: JsonSchema) -> list[str]:
    """The types that a schema names indirectly, as those made by pydantic do. None if it leaves them open."""

    @cache
    def behind(reference: str) -> list[str]:
        return of(referred_schema(root, reference))

    def of(schema: Any) -> list[str]:
        if not isinstance(schema, dict):
            return []
        if "type" in schema:
            return schema_types(schema)
        if {type(value) for value in schema.get("enum", [schema.get("const")])} == {str}:
            return ["string"]
        found = [behind(schema["$ref"])] if "$ref" in schema else []
        found += map(of, schema.get("allOf", ()))
        options = list(map(of, schema.get("anyOf") or schema.get("oneOf", ())))
        if all(options):
            found.append(list(dict.fromkeys(name for option in options for name in option)))
        return next(filter(None, found), [])

    return of(root)


def library_check(schema: JsonSchema) -> Check:
    return _check_for(
        json.dumps({key: value for key, value in schema.items() if key not in ("$schema", "$id")})
    )


@lru_cache(maxsize=1024)
def _check_for(text: str) -> Check:
    """jsonschema decides. fastjsonschema, many times faster, vouches for what it is known to get right."""
    schema = json.loads(text)
    passes = _fast_test(schema) if _suits_fast_test(schema) else None
    validator = cache(lambda: _full_validator(schema))

    def check(value: Any) -> str | None:
        if passes and passes(value):
            return None
        if value is None and "null" not in schema.get("type", "null"):
            return "expected a value, got null"
        from jsonschema.exceptions import best_match

        error = best_match(validator().iter_errors(value))
        if error is None:
            return None
        message = error.message.replace(repr(error.instance), brief(error.instance), 1)[:300]
        return f"at {error.json_path}: {message}" if error.absolute_path else message

    return check


def _suits_fast_test(schema: Any) -> bool:
    return isinstance(schema, bool) or all(_is_fast_keyword(key, value) for key, value in schema.items())


def _is_fast_keyword(key: str, value: Any) -> bool:
    # Names and constants end up in Python source that fastjsonschema writes, so only tame ones qualify.
    if key in ("required", "enum", "properties"):
        tame = all(isinstance(name, str) and re.fullmatch(r"[\w .-]*", name) for name in value)
        return tame and (key != "properties" or all(map(_suits_fast_test, value.values())))
    if key in ("items", "additionalProperties"):
        return value != {} and _suits_fast_test(value)
    return key in _FAST_LIMITS and key != "$schema"


def _fast_test(schema: JsonSchema) -> Callable[[Any], bool]:
    import fastjsonschema

    validate = fastjsonschema.compile(
        {"$schema": "http://json-schema.org/draft-07/schema", **_without_annotations(schema)},
        formats={"uuid": _UUID},
        use_default=False,
        detailed_exceptions=False,
    )

    def passes(value: Any) -> bool:
        try:
            validate(value)
        except fastjsonschema.JsonSchemaException:
            return False
        return True

    return passes


def _without_annotations(schema: Any) -> Any:
    """fastjsonschema would follow a `$ref` even inside a `default` or an example."""
    if not isinstance(schema, dict):
        return schema
    return {
        key: {name: _without_annotations(inner) for name, inner in value.items()}
        if key == "properties"
        else _without_annotations(value)
        for key, value in schema.items()
        if key not in ANNOTATIONS
    }


def _full_validator(schema: JsonSchema) -> Any:
    from fractions import Fraction

    from jsonschema import Draft202012Validator, FormatChecker, ValidationError
    from jsonschema.validators import extend
    from referencing import Registry

    class EveryFormat(FormatChecker):
        """jsonschema passes a format silently unless an optional package for it is installed."""

        def check(self, instance: object, format: str) -> None:
            from jsonschema.exceptions import FormatError

            super().check(instance, format)
            if not _format_test(format)(instance):
                raise FormatError(f"{instance!r} is not a {format}")

    def multiple_of(_: Any, step: float, value: Any, __: Any) -> Iterator[ValidationError]:
        """By the digits as written: in binary, 19.99 is no multiple of 0.01."""
        if type(value) in (int, float) and Fraction(repr(value)) % Fraction(repr(step)):
            yield ValidationError(f"{value!r} is not a multiple of {step}")

    validator = extend(Draft202012Validator, {"multipleOf": multiple_of})  # type: ignore[no-untyped-call]
    # With an empty registry, no reference is ever fetched.
    return validator(schema, registry=Registry(), format_checker=EveryFormat(["date", "regex"]))


@cache
def _format_test(name: str) -> Callable[[Any], bool]:
    return _fast_test({"format": name})
