"""Read and change documents without mutating them: a changed copy shares all that did not change."""

from __future__ import annotations

import json
from typing import Any

from flow_schema.diagnostics import Place, json_pointer

ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "ABSENT"})()
"""The value of a field that is not set. Unlike `None`, it is not JSON."""


class EditError(ValueError):
    """An edit or a save is refused, and nothing has changed. The message is for the user."""


def objects_in(owner: Any, key: str) -> list[tuple[int, dict[str, Any]]]:
    """The objects in the list `owner[key]`, with their positions. Anything malformed is passed over."""
    items = owner.get(key) if isinstance(owner, dict) else None
    return [each for each in enumerate(items) if isinstance(each[1], dict)] if isinstance(items, list) else []


def mapping_in(owner: dict[str, Any], key: str) -> dict[str, Any]:
    value = owner.get(key)
    return value if isinstance(value, dict) else {}


def value_at(value: Any, place: Place) -> Any:
    for step in place:
        is_index = isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value)
        if not is_index and not (isinstance(value, dict) and step in value):
            return ABSENT
        value = value[step]
    return value


def with_value(owner: Any, place: Place, value: Any) -> Any:
    """Set, or with `ABSENT` remove. Missing parents are made; the index after a list's last appends."""
    if not place:
        return value
    if value is ABSENT and value_at(owner, place) is ABSENT:
        return owner
    step = place[0]
    inner = with_value(value_at(owner, (step,)), place[1:], value)
    if isinstance(step, str) and (owner is ABSENT or isinstance(owner, dict)):
        changed = {**({} if owner is ABSENT else owner), step: inner}
        return {key: item for key, item in changed.items() if item is not ABSENT}
    items = [] if owner is ABSENT else owner
    if isinstance(step, int) and isinstance(items, list) and 0 <= step <= len(items):
        return [*items[:step], *([] if inner is ABSENT else [inner]), *items[step + 1 :]]
    raise EditError(f"there is no place for {json_pointer(place)} in {json.dumps(items)[:40]}")


def same(first: Any, second: Any) -> bool:
    """Equality as JSON text sees it, apart from the order of keys: `1`, `1.0` and `true` all differ."""
    return first is second or (first == second and canonical(first) == canonical(second))


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
