"""Tell which items of a changed list are which of the old one, so that their text can stay."""

from __future__ import annotations

from collections import defaultdict, deque
from typing import Any

from .values import canonical, same

_MOST_COMPARISONS = 10_000


def origins(old: list[Any], new: list[Any]) -> list[int | None]:
    """For each new item, the index of the old one that it is or was made from. The indexes ascend."""
    start, spare = 0, min(len(old), len(new))
    while start < spare and old[start] is new[start]:
        start += 1
    end = 0
    while end < spare - start and old[-1 - end] is new[-1 - end]:
        end += 1
    middle = _unchanged(old[start : len(old) - end], new[start : len(new) - end])
    found = [*range(start), *(None if each is None else start + each for each in middle)]
    found += range(len(old) - end, len(old))
    after_old = after_new = 0
    for position, origin in enumerate([*found, len(old)]):
        if origin is not None:
            if position > after_new:
                changed = _changed(old[after_old:origin], new[after_new:position])
                found[after_new:position] = [None if each is None else after_old + each for each in changed]
            after_old, after_new = origin + 1, position + 1
    return found


def _unchanged(old: list[Any], new: list[Any]) -> list[int | None]:
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for index, item in enumerate(old):
        waiting[canonical(item)].append(index)
    found: list[int | None] = []
    last = -1
    for item in new:
        candidates = waiting[canonical(item)]
        while candidates and candidates[0] <= last:
            candidates.popleft()
        last = candidates[0] if candidates else last
        found.append(last if candidates else None)
    return found


def _changed(old: list[Any], new: list[Any]) -> list[int | None]:
    """Pair each item of the shorter list with the most similar one that keeps the order."""
    found: list[int | None] = [None] * len(new)
    shorter, longer = sorted((old, new), key=len)
    slack = len(longer) - len(shorter) if len(old) * len(new) <= _MOST_COMPARISONS else 0
    at = -1
    for index, item in enumerate(shorter):
        at = max(range(at + 1, index + slack + 1), key=lambda other: _likeness(item, longer[other]))
        found[at if shorter is old else index] = index if shorter is old else at
    return found


def _likeness(first: Any, second: Any) -> int:
    if not isinstance(first, dict) or not isinstance(second, dict):
        return 0
    return sum(same(value, second[key]) for key, value in first.items() if key in second)
