"""Conditions as people read and type them: `score < 8 and not (verdict == "ship")`."""

from __future__ import annotations

import json
import re
from typing import Any

from .values import EditError

_SIGNS = {"equals": "==", "contains": "contains", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_OPERATORS = {sign: operator for operator, sign in _SIGNS.items()}
_WORDS = ("and", "or", "not", "contains", "true", "false")
_PATH = r"(?:\$|[^\W\d])[\w.\[\]*-]*"
_LITERAL = r"-?[0-9]+(?:\.[0-9]+)?|true|false"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf"{_QUOTED}|'[^']*'|{_PATH}|{_LITERAL}|[<>=!]=|\S")
_EXAMPLE = 'write a comparison such as: score >= 8, or verdict == "ship"'


def condition_text(condition: Any, *, nested: bool = False) -> str | None:
    """None if the condition is malformed, or holds anything that the text would lose."""
    if not isinstance(condition, dict) or len(condition) != 1:
        return None
    ((operator, operands),) = condition.items()
    if operator == "not":
        inner = condition_text(operands)
        return inner and f"not ({inner})"
    if operator in ("and", "or") and isinstance(operands, list) and operands:
        parts = [condition_text(each, nested=True) or "" for each in operands]
        text = f" {operator} ".join(parts)
        return (f"({text})" if nested else text) if all(parts) else None
    if operator in _SIGNS and isinstance(operands, dict) and operands.keys() == {"value", "text"}:
        return f"{_operand_text(operands['value'])} {_SIGNS[operator]} {_operand_text(operands['text'])}"
    return None


def _operand_text(operand: Any) -> str:
    if isinstance(operand, str):
        if re.fullmatch(_LITERAL, operand):
            return operand
        if (found := re.fullmatch(rf"\{{\{{\s*({_PATH})\s*\}}\}}", operand)) and found[1] not in _WORDS:
            return found[1]
    elif type(operand) in (int, float) and re.fullmatch(_LITERAL, str(operand)):
        return str(operand)
    return json.dumps(operand, ensure_ascii=False)


def parse_condition_text(text: str) -> dict[str, Any]:
    """A bare name is a port or a path; quoted text is a template. Raises `EditError`."""
    tokens = ["", *reversed(_TOKEN.findall(text))]
    condition = _joined(tokens, "or")
    if tokens[-1]:
        raise EditError(f"unexpected {tokens[-1]!r}: {_EXAMPLE}")
    return condition


def _joined(tokens: list[str], operator: str) -> dict[str, Any]:
    parts = []
    while True:
        parts.append(_joined(tokens, "and") if operator == "or" else _single(tokens))
        if not _take(tokens, operator):
            return parts[0] if len(parts) == 1 else {operator: parts}


def _single(tokens: list[str]) -> dict[str, Any]:
    if _take(tokens, "not"):
        return {"not": _single(tokens)}
    if _take(tokens, "("):
        inner = _joined(tokens, "or")
        if not _take(tokens, ")"):
            raise EditError("a '(' is never closed")
        return inner
    value = _operand(tokens)
    if _take(tokens, "!="):
        return {"not": {"equals": {"value": value, "text": _operand(tokens)}}}
    if tokens[-1] not in _OPERATORS:
        raise EditError(_EXAMPLE)
    return {_OPERATORS[tokens.pop()]: {"value": value, "text": _operand(tokens)}}


def _take(tokens: list[str], token: str) -> bool:
    return tokens[-1] == token and bool(tokens.pop())


def _operand(tokens: list[str]) -> Any:
    token = tokens.pop()
    if re.fullmatch(_LITERAL, token):
        return token
    if re.fullmatch(_PATH, token) and token not in _WORDS:
        return f"{{{{ {token} }}}}"
    if len(token) > 1 and token[0] == "'":
        return token[1:-1]
    if len(token) > 1 and token[0] == '"':
        try:
            return json.loads(token)
        except ValueError:
            raise EditError(f"{token} has a backslash that JSON does not allow") from None
    raise EditError(_EXAMPLE)
