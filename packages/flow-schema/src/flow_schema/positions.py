"""Find the line and column of a JSON pointer. Only documents with findings pay for this."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator

from .diagnostics import Diagnostic, json_pointer

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s{}\[\],:"]+')
_TOML_LINE = re.compile(
    r"""^[ \t]*(?P<start>\[\[(?P<item>[\w. -]+)\]\]|\[(?P<table>[\w. -]+)\]|(?P<key>[\w.-]+)(?=[ \t]*=))"""
    r"""|"{3}.*?"{3}|'{3}.*?'{3}""",
    re.MULTILINE | re.DOTALL,
)


def locate(diagnostics: list[Diagnostic], text: str, syntax: str) -> list[Diagnostic]:
    """Give each diagnostic the position of its pointer, or of the nearest parent that the text has."""
    if syntax not in ("json", "toml"):
        return diagnostics
    offsets = dict(json_offsets(text) if syntax == "json" else _toml_offsets(text))
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    located = []
    for diagnostic in diagnostics:
        pointer = diagnostic.pointer
        while pointer and pointer not in offsets:
            pointer = pointer.rpartition("/")[0]
        offset = offsets.get(pointer, 0)
        line = bisect_right(starts, offset)
        located.append(at_line(diagnostic, text, line, offset - starts[line - 1] + 1, starts[line - 1]))
    return located


def at_line(diagnostic: Diagnostic, text: str, line: int, column: int, line_start: int) -> Diagnostic:
    # A minified document is one huge line: it is not worth showing.
    shown = text[line_start : line_start + 2001].partition("\n")[0].rstrip("\r")
    return diagnostic._replace(line=line, column=column, source_line=shown if len(shown) <= 2000 else None)


def json_offsets(text: str) -> Iterator[tuple[str, int]]:
    """Each pointer in well-formed JSON, with the offset of its key or, in an array, its value."""
    containers: list[tuple[str, int | None]] = []  # pointer, and the next index of an array
    keyed: str | None = None
    for found in _JSON_TOKEN.finditer(text):
        token = found[0]
        if token in "}]":
            containers.pop()
            continue
        if keyed is not None:
            pointer, keyed = keyed, None
        elif not containers:
            pointer = ""
            yield pointer, found.start()
        else:
            parent, index = containers[-1]
            pointer = parent + json_pointer((json.loads(token) if index is None else index,))
            yield pointer, found.start()
            if index is None:
                keyed = pointer
                continue
            containers[-1] = (parent, index + 1)
        if token in "{[":
            containers.append((pointer, 0 if token == "[" else None))


def _toml_offsets(text: str) -> Iterator[tuple[str, int]]:
    """Table headers and the keys that start a line: near enough to show where to look."""
    last_item: dict[str, int] = {}
    table = ""
    for found in _TOML_LINE.finditer(text):
        if found["key"]:
            yield table + json_pointer(tuple(found["key"].split("."))), found.start("start")
        elif found["start"]:
            table = ""
            for name in (found["item"] or found["table"]).split("."):
                if table in last_item:
                    table += f"/{last_item[table]}"
                table += "/" + name.strip()
            if found["item"]:
                last_item[table] = last_item.get(table, -1) + 1
                table += f"/{last_item[table]}"
            yield table, found.start("start")
