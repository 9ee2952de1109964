"""Evaluate paths and templates over a node's ports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .values import MISSING, BadValueError, Values, value_text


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


def shown_value(value: Any) -> str:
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
            return shown_value(value)
        # The instances of a fan-out share their other inputs, and so can share the text of them.
        last = self._last_shown.get(lookup)
        if last is None or last[0] is not value:
            last = self._last_shown[lookup] = value, shown_value(value)
        return last[1]

    def render(self, ports: Values) -> str:
        return "".join(self.pieces(ports))
