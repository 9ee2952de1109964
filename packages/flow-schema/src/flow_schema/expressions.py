"""The syntax of paths and templates. Generated modules carry this file."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any, NamedTuple

_PATH_STEP = re.compile(r"""\.(\w[\w-]*)|\[\s*(?:(-?[0-9]{1,18})|'([^'\\]*)'|"([^"\\]*)")\s*\]""")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PLACEHOLDER = re.compile(r"\\\{\{|\{\{(?!\{)(?:(.*?)\}\})?", re.DOTALL)


class ExpressionError(ValueError):
    """A path or template does not parse."""


class ParsedPath(NamedTuple):
    """`steps` lead into the port `root`. Where they are not the whole path, `query` is, for jsonpath-ng."""

    text: str
    root: str
    steps: tuple[str | int, ...] = ()
    query: str | None = None
    many: bool = False

    @property
    def is_whole_port(self) -> bool:
        return not self.steps and self.query is None


ParsedTemplate = tuple[str | ParsedPath, ...]


def parse_path(text: str, ports: Collection[str]) -> ParsedPath:
    return ParsedPath(text, text) if text in ports else _parse_json_path(text)


@lru_cache(maxsize=4096)
def _parse_json_path(text: str) -> ParsedPath:
    path = text if text.startswith("$") else "$." + text
    steps: list[str | int] = []
    position = 1
    while found := _PATH_STEP.match(path, position):
        steps.append(int(found[2]) if found[2] else found[found.lastindex or 0])
        position = found.end()
    if not steps or not isinstance(root := steps[0], str):
        raise ExpressionError(f"{text!r} does not start with a port's name, as in $.topic")
    if position == len(path):
        return ParsedPath(text, root, tuple(steps[1:]))
    if path[position] not in ".[":
        raise ExpressionError(f"{text!r} is not a path: unexpected {path[position:]!r}")
    query = re.sub(rf"{_QUOTED}|`[^`]*`|(\.\.?)(\w[\w-]*)", _quote_awkward_name, path)
    try:
        compile_query(query)
    except Exception as error:  # jsonpath-ng's lexer, parser and extensions share no error type
        raise ExpressionError(f"{text!r} is not a path: {error}") from None
    many = re.search(r"[*?:,|]|\.\.", re.sub(rf"{_QUOTED}|`[^`]*`", "", path[position:]))
    return ParsedPath(text, root, tuple(steps[1:]), query, many is not None)


def _quote_awkward_name(found: re.Match[str]) -> str:
    """jsonpath-ng takes non-ASCII names and its own keywords only in brackets."""
    dots, name = found[1], found[2]
    if not name or (name.isascii() and name not in ("where", "wherenot")):
        return found[0]
    return f"{dots if dots == '..' else ''}['{name}']"


@cache
def compile_query(query: str) -> Any:
    from jsonpath_ng.ext.parser import parse

    return parse(query)


def parse_template(text: str, ports: Collection[str]) -> ParsedTemplate:
    parts: list[str | ParsedPath] = []
    position = 0
    for found in _PLACEHOLDER.finditer(text):
        parts.append(text[position : found.start()])
        position = found.end()
        if found[0] == "\\{{":
            parts.append("{{")
        elif found[1] is None:
            raise ExpressionError(f"the '{{{{' in {text[found.start() :][:30]!r} is never closed")
        else:
            parts.append(parse_path(found[1].strip(), ports))
    parts.append(text[position:])
    return tuple(part for part in parts if part)


def paths_in(template: ParsedTemplate | float) -> list[ParsedPath]:
    return [part for part in template if isinstance(part, ParsedPath)] if isinstance(template, tuple) else []
