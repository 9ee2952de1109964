"""Change a TOML file's text, keeping its comments and every line that the change does not concern.

tomlkit spells the new values. It cannot do the editing: it gives the comment above a `[[nodes]]` header to
the table before it, and regroups interleaved `[[nodes]]` and `[[edges]]`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tomli
import tomlkit

from .alignment import origins
from .inline_text import KEY, InlineWriter, Surroundings, end_of_value, key_origins, line_ending
from .values import EditError, same

_STATEMENT = re.compile(
    rf"(?P<above>(?:[ \t]*(?:#[^\n]*)?\r?\n)*+)(?P<indent>[ \t]*)"
    rf"(?:(?P<brackets>\[\[?)[ \t]*(?P<header>{KEY})[ \t]*\]\]?|(?P<key>{KEY})[ \t]*=[ \t]*)"
)
_SECTION_LISTS = ("nodes", "edges")
_LONGEST_INLINE_ARRAY = 90

Extent = tuple[int, int]


class _Entry(NamedTuple):
    """A `key = value` statement."""

    key: Extent
    value: Extent
    extents: list[Extent]


@dataclass
class _Table:
    path: tuple[str, ...]
    children: dict[str, _Entry | _Table | list[_Table]] = field(default_factory=dict)
    extents: list[Extent] = field(default_factory=list)  # of all that it holds
    home: int | None = None  # where a new key goes; None if only its subtables have headers
    prefix: tuple[str, ...] = ()  # the dotted keys that lead to it from its section
    indent: str = ""


class _Splice(NamedTuple):
    start: int
    end: int
    is_section: bool  # new keys must come before a new header at the same spot
    text: str


class _TomlWriter(InlineWriter):
    def key_text(self, key: str) -> str:
        return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _quoted(key)

    def dotted(self, keys: tuple[str, ...]) -> str:
        return ".".join(map(self.key_text, keys))

    def read_key(self, text: str) -> list[str]:
        if '"' not in text and "'" not in text:
            return [key.strip() for key in text.split(".")]
        keys, table = [], tomli.loads(f"{text} = 0")
        while isinstance(table, dict):
            ((key, table),) = table.items()
            keys.append(key)
        return keys

    def value_text(self, value: Any, around: Surroundings, replaced: str = "") -> str:
        if isinstance(value, str) and around.indent is not None:
            return _string(value, replaced).replace("\n", self.newline)
        text = self._one_line(value)
        if isinstance(value, list) and around.indent is not None and len(text) > _LONGEST_INLINE_ARRAY:
            items = [f"{around.indent}    {self._one_line(item)}," for item in value]
            return self.newline.join(["[", *items, f"{around.indent}]"])
        return text

    def _one_line(self, value: Any) -> str:
        if value is None:
            raise EditError("TOML has no null; leave the value out, or keep the workflow as JSON")
        if isinstance(value, dict):
            entries = ", ".join(f"{self.key_text(key)} = {self._one_line(value[key])}" for key in value)
            return f"{{ {entries} }}" if entries else "{}"
        if isinstance(value, list):
            return f"[{', '.join(map(self._one_line, value))}]"
        return _quoted(value) if isinstance(value, str) else str(tomlkit.item(value).as_string())


def _quoted(text: str) -> str:
    if re.search(r"[\ud800-\udfff]", text):
        raise EditError("TOML cannot hold half of a surrogate pair")
    return tomlkit.string(text).as_string()


def _string(text: str, replaced: str) -> str:
    """Lines stay lines, between the kind of quotes that they had."""
    is_printable = not re.search(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", text)
    if is_printable and ("\n" in text or replaced[:3] in ('"""', "'''")):
        if not replaced.startswith('"""') and "'''" not in text:
            return f"'''\n{text}'''"
        escaped = text.replace("\\", "\\\\").replace('"""', '""\\"')
        return f'"""\n{escaped}"""'
    return f"'{text}'" if is_printable and replaced.startswith("'") and "'" not in text else _quoted(text)


class _Patcher:
    def __init__(self, text: str) -> None:
        self.text = text
        self.writer = _TomlWriter(text)
        self.splices: list[_Splice] = []
        self.root = _Table((), extents=[(0, len(text))])
        self._scan()

    def _scan(self) -> None:
        chain, at, section_start = [self.root], 0, 0
        while found := _STATEMENT.match(self.text, at):
            keys = self.writer.read_key(found["header"] or found["key"])
            value_end = found.end() if found["header"] else end_of_value(self.text, found.end())
            at = self.text.index("\n", value_end) + 1
            if found["header"]:
                section_start = found.start("indent") - len(_own_lines(found["above"]))
                self.root.home = section_start if self.root.home is None else self.root.home
                if not found.start():  # a comment that opens the file may be about all of it
                    section_start = found.start("indent")
                chain = _descend(self.root, keys, appends=found["brackets"] == "[[")
            else:
                line = (found.start("indent"), at)
                tables = _descend(chain[-1], keys[:-1]) if keys[1:] else []
                entry = _Entry(found.span("key"), (found.end(), value_end), [line])
                (tables or chain)[-1].children[keys[-1]] = entry
                for depth, table in enumerate(tables, 1):
                    table.extents.append(line)
                    table.home, table.prefix, table.indent = at, tuple(keys[:depth]), found["indent"]
            for table in chain:
                if table is not self.root:
                    table.extents.append((section_start, at))
            chain[-1].home, chain[-1].indent = at, found["indent"]
        self.root.home = len(self.text) if self.root.home is None else self.root.home

    def patch_table(self, table: _Table, old: dict[str, Any], new: dict[str, Any]) -> None:
        keys = list(table.children)
        entries = key_origins(keys, old, new)
        kept = set()
        for key, origin in entries.items():
            if origin is not None and self._patch_child(
                table, keys[origin], key, old[keys[origin]], new[key]
            ):
                kept.add(origin)
        for position, key in enumerate(keys):
            if position not in kept:
                self._remove(table.children[key])
        self._add(table, {key: new[key] for key, origin in entries.items() if origin not in kept})

    def _patch_child(self, table: _Table, old_key: str, key: str, old: Any, new: Any) -> bool:
        """False if it has to be written afresh."""
        child = table.children[old_key]
        if key == old_key and same(old, new):
            return True
        if isinstance(child, _Entry):
            if not old and _wants_sections(table, key, new):
                return False
            start, end = child.value
            text = self.writer.rewrite(self.text[start:end], old, new, Surroundings(table.indent))
            self.splices.append(_Splice(start, end, False, text))
            if key != old_key:
                self.splices.append(_Splice(*child.key, False, self.writer.dotted((*table.prefix, key))))
            return True
        if key != old_key or not new:
            return False
        if isinstance(child, _Table) and isinstance(new, dict):
            self.patch_table(child, old, new)
            return True
        if isinstance(child, list) and _is_list_of_tables(new):
            self._patch_tables(child, old, new)
            return True
        return False

    def _patch_tables(self, tables: list[_Table], old: list[Any], new: list[Any]) -> None:
        found = origins(old, new)
        at = tables[0].extents[0][0]
        for item, origin in zip(new, found, strict=True):
            if origin is None:
                self._insert_section(at, f"[[{self.writer.dotted(tables[0].path)}]]", item)
            else:
                at = tables[origin].extents[-1][1]
                if not same(old[origin], item):
                    self.patch_table(tables[origin], old[origin], item)
        self._remove([tables[index] for index in set(range(len(tables))).difference(found)])

    def _remove(self, child: _Entry | _Table | list[_Table]) -> None:
        for each in child if isinstance(child, list) else [child]:
            self.splices += [_Splice(start, end, False, "") for start, end in each.extents]

    def _add(self, table: _Table, values: dict[str, Any]) -> None:
        plain = {key: value for key, value in values.items() if not _wants_sections(table, key, value)}
        if table.home is not None:
            lines = self._lines(plain, table.prefix, table.indent)
            self.splices.append(_Splice(table.home, table.home, False, lines))
        elif plain:
            self._insert_section(table.extents[0][0], f"[{self.writer.dotted(table.path)}]", plain)
        for key in [key for key in values if key not in plain]:
            for item in values[key]:
                self._insert_section(len(self.text), f"[[{key}]]", item)

    def _insert_section(self, at: int, header: str, values: dict[str, Any]) -> None:
        newline = self.writer.newline
        self.splices.append(_Splice(at, at, True, newline + header + newline + self._lines(values, (), "")))

    def _lines(self, values: dict[str, Any], prefix: tuple[str, ...], indent: str) -> str:
        writer, around = self.writer, Surroundings(indent)
        return "".join(
            f"{indent}{writer.dotted((*prefix, key))} = {writer.value_text(value, around)}{writer.newline}"
            for key, value in values.items()
        )

    def result(self) -> str:
        parts, at = [], 0
        for splice in sorted(self.splices, key=lambda each: each[:3]):
            parts += [self.text[at : splice.start], splice.text]
            at = max(at, splice.end)
        return "".join(parts) + self.text[at:]


def _own_lines(above: str) -> str:
    """The comments directly above a header, and the blank lines before them, come and go with its table."""
    lines = re.findall(r"[^\n]*\n", above)
    start = len(lines)
    while start and lines[start - 1].strip() and not lines[start - 1].startswith("#:"):
        start -= 1
    while start and not lines[start - 1].strip():
        start -= 1
    return "".join(lines[start:])


def _descend(table: _Table, keys: list[str], *, appends: bool = False) -> list[_Table]:
    """The tables that a header or a dotted key passes through, made as needed."""
    chain = []
    for depth, key in enumerate(keys, 1):
        fresh, is_item = _Table((*table.path, key)), appends and depth == len(keys)
        child = table.children.setdefault(key, [] if is_item else fresh)
        assert not isinstance(child, _Entry)
        if is_item and isinstance(child, list):
            child.append(fresh)
        table = child[-1] if isinstance(child, list) else child
        chain.append(table)
    return chain


def _is_list_of_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _wants_sections(table: _Table, key: str, value: Any) -> bool:
    return not table.path and key in _SECTION_LISTS and _is_list_of_tables(value)


def patch_toml(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """`text` spells `old`. The result spells `new`."""
    patcher = _Patcher(text if text.endswith("\n") else text + line_ending(text))
    patcher.patch_table(patcher.root, old, new)
    return patcher.result() if text.endswith("\n") else patcher.result().removesuffix(line_ending(text))
