"""The syntax of conditions. Generated modules carry this file."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from .expressions import ParsedTemplate, parse_template

COMPARISONS = ("equals", "contains", "gt", "gte", "lt", "lte")


class ParsedComparison(NamedTuple):
    operator: str
    value: ParsedTemplate | float
    text: ParsedTemplate | float


class ParsedLogic(NamedTuple):
    operator: str
    conditions: tuple[ParsedComparison | ParsedLogic, ...]


ParsedCondition = ParsedComparison | ParsedLogic


def parse_condition(condition: dict[str, Any], ports: Collection[str]) -> ParsedCondition:
    """Parse a condition whose form is already known to be right."""
    ((operator, operands),) = condition.items()
    if operator in COMPARISONS:
        value, text = (_parse_operand(operands[side], ports) for side in ("value", "text"))
        return ParsedComparison(operator, value, text)
    conditions = [operands] if operator == "not" else operands
    return ParsedLogic(operator, tuple(parse_condition(inner, ports) for inner in conditions))


def _parse_operand(operand: str | float, ports: Collection[str]) -> ParsedTemplate | float:
    if isinstance(operand, bool):
        return (json.dumps(operand),)
    return parse_template(operand, ports) if isinstance(operand, str) else operand


def comparisons_in(condition: ParsedCondition) -> Iterator[ParsedComparison]:
    if isinstance(condition, ParsedComparison):
        yield condition
    else:
        for inner in condition.conditions:
            yield from comparisons_in(inner)
