"""Evaluate conditions over a node's ports."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from .expressions import Lookup, Template, shown_value
from .values import BadValueError, Values, brief

Condition = Callable[[Values], bool]

_NUMBER = re.compile(r"[+-]?(?:([0-9]{1,4000})|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def _operand(source: Template | float) -> Callable[[Values], Any]:
    """A lone placeholder gives its value; any other template gives text."""
    if not isinstance(source, Template):
        return lambda _: source
    if len(source.parts) == 1 and isinstance(only := source.parts[0], Lookup):
        return only.find
    return source.render


def _as_number(value: Any) -> float | None:
    if type(value) is int or type(value) is float:
        return value
    if type(value) is str and (found := _NUMBER.fullmatch(value.strip())):
        return int(value) if found[1] else float(value)
    return None


def _equals(left: Any, right: Any) -> bool:
    if type(left) in (int, float) or type(right) in (int, float):
        return _as_number(left) == _as_number(right)
    return shown_value(left) == shown_value(right)


def _ordered(name: str, left: Any, right: Any) -> bool:
    numbers = []
    for value in (left, right):
        if (number := _as_number(value)) is not None:
            numbers.append(number)
        elif shown_value(value).strip():
            raise BadValueError(f"{name!r} compares numbers, and {brief(value)} is not one")
    return len(numbers) == 2 and bool(_ORDERINGS[name](*numbers))


def comparison(name: str, value: Template | float, text: Template | float) -> Condition:
    left, right = _operand(value), _operand(text)
    if name == "equals":
        return lambda ports: _equals(left(ports), right(ports))
    if name == "contains":
        return lambda ports: shown_value(right(ports)) in shown_value(left(ports))
    is_constant = not isinstance(text, Template) or all(isinstance(part, str) for part in text.parts)
    bound = _as_number(right({})) if is_constant else None
    holds = _ORDERINGS[name]

    def ordering(ports: Values) -> bool:
        found = left(ports)
        if bound is not None and (type(found) is int or type(found) is float):
            return holds(found, bound)  # type: ignore[no-any-return]
        return _ordered(name, found, right(ports))

    return ordering


def combination(name: str, conditions: Sequence[Condition]) -> Condition:
    if name == "not":
        return lambda ports: not conditions[0](ports)
    combine = all if name == "and" else any
    return lambda ports: combine(condition(ports) for condition in conditions)
