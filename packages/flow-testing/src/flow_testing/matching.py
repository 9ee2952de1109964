"""Deep subsets: how `expect.output` and a rule's `when` are compared with real values."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from flow_engine.runtime.values import MISSING, brief
from flow_schema.diagnostics import Place

WIDTH = 240


class Difference(NamedTuple):
    place: Place
    expected: Any
    actual: Any  # MISSING if the object lacks the key

    def describe(self, root: str) -> str:
        path = path_text(root, self.place)
        expected, actual = self.expected, self.actual
        if actual is MISSING:
            return f"{path}: expected {brief(expected, WIDTH)}, but there is no such key"
        if isinstance(expected, list) and isinstance(actual, list):
            sides = [f"{counted(len(each), 'item')} {brief(each, WIDTH)}" for each in (expected, actual)]
        elif isinstance(expected, str) and isinstance(actual, str):
            sides = _from_near_first_difference(expected, actual)
        else:
            sides = [brief(each, WIDTH) for each in (expected, actual)]
        return f"{path}: expected {sides[0]}, got {sides[1]}"


def differences(expected: Any, actual: Any, place: Place = ()) -> Iterator[Difference]:
    """Each point, as deep as it lies, at which `expected` is not a subset of `actual`."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, inner in expected.items():
            yield from differences(inner, actual.get(key, MISSING), (*place, key))
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, (*place, index))
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield Difference(place, expected, actual)


def is_subset(expected: Any, actual: Any) -> bool:
    return next(differences(expected, actual), None) is None


def shared_length(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the start that two texts, or two lists of words, have in common."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def path_text(root: str, place: Place) -> str:
    return root + "".join(map(_path_step, place))


def _path_step(step: str | int) -> str:
    is_plain = isinstance(step, str) and step.isidentifier()
    return f".{step}" if is_plain else f"[{json.dumps(step, ensure_ascii=False)}]"


def _from_near_first_difference(*texts: str) -> list[str]:
    shared = shared_length(*texts)
    start = shared - WIDTH // 8 if shared > WIDTH // 8 and max(map(len, texts)) > WIDTH // 2 else 0
    return ["..." * bool(start) + brief(text[start:], WIDTH) for text in texts]
