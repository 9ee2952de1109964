"""Evaluate paths, templates and conditions over a node's ports."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from .values import MISSING, BadValueError, Values, brief, value_text

Condition = Callable[[Values], bool]

_NUMBER = re.compile(r"[+-]?(?:([0-9]{1,4000})|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
_ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Lookup:
    """A path into ports: plain `steps` from the port `root`, or a compiled jsonpath-ng `query`."""

    __slots__ = ("is_whole_port", "many", "query", "root", "steps", "text")

    def __init__(self, text: str, root: str, steps: Sequence[str | int], query: Any, many: bool) -> None:
        self.text, self.root, self.steps, self.query, self.many = text, root, steps, query, many
        self.is_whole_port = not steps and query is None

    def find(self, ports: Values) -> Any:
        value = ports.get(self.root, MISSING)
        if self.query is not None and value is not MISSING:
            return self._search(ports)
        for step in self.steps:
            if isinstance(step, str):
                value = value.get(step, MISSING) if type(value) is dict else MISSING
            else:
                value = value[step] if type(value) is list and -len(value) <= step < len(value) else MISSING
        return value

    def _search(self, ports: Values) -> Any:
        try:
            matches = [match.value for match in self.query.find(ports)]
        except Exception as error:
            raise BadValueError(f"the path {self.text} failed: {error}") from None
        return matches if self.many else next(iter(matches), MISSING)


def _shown(value: Any) -> str:
    return "" if value is None or value is MISSING else value_text(value)


class Template:
    __slots__ = ("_last_shown", "parts")

    def __init__(self, parts: Sequence[str | Lookup]) -> None:
        self.parts = parts
        self._last_shown: dict[Lookup, tuple[Any, str]] = {}

    def pieces(self, ports: Values) -> list[str]:
        """The text in pieces, so that a large value shared by many prompts can be stored once."""
        return [part if isinstance(part, str) else self._show(part, ports) for part in self.parts]

    def _show(self, lookup: Lookup, ports: Values) -> str:
        value = lookup.find(ports)
        if type(value) not in (list, dict):
            return _shown(value)
        # The instances of a fan-out share their other inputs, and so can share the text of them.
        last = self._last_shown.get(lookup)
        if last is None or last[0] is not value:
            last = self._last_shown[lookup] = value, _shown(value)
        return last[1]

    def render(self, ports: Values) -> str:
        return "".join(self.pieces(ports))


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
    return _shown(left) == _shown(right)


def _ordered(name: str, left: Any, right: Any) -> bool:
    numbers = []
    for value in (left, right):
        if (number := _as_number(value)) is not None:
            numbers.append(number)
        elif _shown(value).strip():
            raise BadValueError(f"{name!r} compares numbers, and {brief(value)} is not one")
    return len(numbers) == 2 and bool(_ORDERINGS[name](*numbers))


def comparison(name: str, value: Template | float, text: Template | float) -> Condition:
    left, right = _operand(value), _operand(text)
    if name == "equals":
        return lambda ports: _equals(left(ports), right(ports))
    if name == "contains":
        return lambda ports: _shown(right(ports)) in _shown(left(ports))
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
