"""JSON values held as native Python. Once inside a run, a value is never changed, so it is freely shared."""

from __future__ import annotations

import json
import marshal
import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

Values = dict[str, Any]
"""Values by port name."""

MISSING: Any = object()
"""No value, which differs from null."""

MAX_VALUE_DEPTH = 100
HUGE = 10**4000  # Python refuses to write a longer integer as text
_SCALARS = frozenset({str, bool, type(None)})
_LONG_TEXT = 512


class BadValueError(ValueError):
    """A value is not JSON, or does not fit where it is going."""


def to_json_value(value: Any, depth: int = 0) -> Any:
    """A copy that is exactly what storing the value as JSON and reading it back would give."""
    if type(value) in _SCALARS:
        return value
    if type(value) is int:
        if not -HUGE < value < HUGE:
            raise BadValueError("the integer is past the limit of 4,000 digits")
        return value
    if isinstance(value, list | tuple | dict):
        if depth >= MAX_VALUE_DEPTH:
            raise BadValueError(
                f"it is nested past the nesting depth limit of {MAX_VALUE_DEPTH}, or contains itself"
            )
        return _object_copy(value, depth + 1) if isinstance(value, dict) else _array_copy(value, depth + 1)
    if isinstance(value, Enum):
        return to_json_value(value.value, depth)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise BadValueError(f"{json.dumps(value)} is not a JSON number")
        return float(value)
    if isinstance(value, str | int):
        return str.__str__(value) if isinstance(value, str) else to_json_value(int(value))
    if isinstance(value, Mapping):
        return to_json_value(dict(value), depth)
    raise BadValueError(f"a value of type {type(value).__name__} is not JSON")


def _array_copy(items: list[Any] | tuple[Any, ...], depth: int) -> list[Any]:
    kinds = set(map(type, items))
    if kinds <= _SCALARS or (kinds == {int} and min(items) > -HUGE and max(items) < HUGE):
        return list(items)
    return [item if type(item) in _SCALARS else to_json_value(item, depth) for item in items]


def _object_copy(fields: dict[Any, Any], depth: int) -> Values:
    copy = {
        key if type(key) is str else _key_text(key): item
        if type(item) in _SCALARS
        else to_json_value(item, depth)
        for key, item in fields.items()
    }
    if len(copy) < len(fields):
        raise BadValueError("two keys of an object are the same as text")
    return copy


def _key_text(key: Any) -> str:
    if isinstance(key, tuple):
        raise BadValueError("a tuple cannot be an object's key")
    return value_text(to_json_value(key))


def copy_value(value: Any) -> Any:
    # The fastest deep copy in the standard library. Version 2 does not preserve sharing within the value.
    return marshal.loads(marshal.dumps(value, 2))


canonical_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode


def value_text(value: Any) -> str:
    return value if type(value) is str else canonical_json(value)


def parse_json_text(text: str | bytes) -> Any:
    """Strict JSON: no NaN, no infinity and no repeated keys. Raises `ValueError`."""
    try:
        return to_json_value(json.loads(text, object_pairs_hook=_without_repeats))
    except RecursionError:
        raise BadValueError(f"it is nested past the nesting depth limit of {MAX_VALUE_DEPTH}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Values:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        seen: set[str] = set()
        repeated = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        raise BadValueError(f"the key {repeated!r} is repeated")
    return fields


def brief(value: Any, width: int = 80) -> str:
    text = canonical_json(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def digest_of(value: Any, *, sort_keys: bool = True) -> str:
    import hashlib

    return hashlib.sha256(json.dumps(value, sort_keys=sort_keys).encode()).hexdigest()[:32]


class ValueDigests:
    """Digests of port values. A large value that many activations share is read only once."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, bool], tuple[Any, str]] = {}  # holding a value keeps its id unique

    def of(self, values: Values, reader: str) -> str:
        """`reader` is a node's type. A script can see the order of an object's keys, and a prompt cannot."""
        sort_keys = reader in ("agent", "human")
        return digest_of({name: self._stand_in(value, sort_keys) for name, value in values.items()})

    def _stand_in(self, value: Any, sort_keys: bool) -> Any:
        if not (len(value) >= _LONG_TEXT if type(value) is str else type(value) in (list, dict)):
            return value
        if (key := (id(value), sort_keys)) not in self._known:
            self._known[key] = value, digest_of(value, sort_keys=sort_keys)
        return [self._known[key][1]]
