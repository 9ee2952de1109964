"""Write values and calls as Python. A workflow's text reaches a module only through here and `scripts`."""

from __future__ import annotations

import keyword
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

WIDTH = 110
INDENT = "    "


class Code(NamedTuple):
    """An expression that the generator wrote, as opposed to a value to be quoted."""

    text: str


def quoted(text: str) -> str:
    literal = repr(text)
    return f'"{literal[1:-1]}"' if literal[0] == "'" and '"' not in text else literal


def block_text(text: str) -> str:
    """A literal that shows the text line by line, for the top level of a module."""
    if "\n" not in text.rstrip("\n") or not _suits_triple_quotes(text):
        return _laid_out(text, "", 30)
    return f'"""\\\n{text}"""'


def _suits_triple_quotes(text: str) -> bool:
    # Editors trim the ends of lines, and installers read `# ///` lines even within a string.
    return text.replace("\n", "").isprintable() and not re.search(
        r'\\|"""|"\Z| \n|^# ///', text, re.MULTILINE
    )


def comment(text: str, indent: str = "") -> list[str]:
    return [f"{indent}# {line}" for line in textwrap.wrap(printable(text), WIDTH - len(indent) - 2)]


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal or a parser would act on."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def docstring(*paragraphs: str) -> str:
    escaped = [text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"') for text in paragraphs if text]
    return '"""' + "\n\n".join(escaped) + '\n"""'


def call(function: str, arguments: Iterable[Any], keywords: Mapping[str, Any], indent: str = INDENT) -> str:
    """A statement on one line if it fits, else with a line for each argument."""
    items = [("", value) for value in arguments]
    items += [
        (f"{name}=", value) if name.isidentifier() and not keyword.iskeyword(name) else ("**", {name: value})
        for name, value in keywords.items()
    ]
    line = f"{indent}{function}({', '.join(label + _flat(value) for label, value in items)})"
    return line if len(line) <= WIDTH else f"{indent}{function}({_one_a_line(items, indent)})"


def _flat(value: Any) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, Code):
        return value.text
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{quoted(key)}: {_flat(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flat, value)) + "]"
    return repr(value)


def _laid_out(value: Any, indent: str, taken: int) -> str:
    flat = _flat(value)
    if len(indent) + taken + len(flat) < WIDTH:
        return flat
    if isinstance(value, Mapping) and value:
        return "{" + _one_a_line([(f"{quoted(key)}: ", item) for key, item in value.items()], indent) + "}"
    if isinstance(value, list) and value:
        return "[" + _one_a_line([("", item) for item in value], indent) + "]"
    if isinstance(value, str):
        pieces = re.findall(r"[^\n]{0,90}(?:\n|\Z)|[^\n]{1,90} |[^\n]{1,90}", value)[:-1]
        if len(pieces) > 1:
            return "(\n" + "".join(f"{indent}{INDENT}{quoted(piece)}\n" for piece in pieces) + f"{indent})"
    return flat


def _one_a_line(items: list[tuple[str, Any]], indent: str) -> str:
    inner = indent + INDENT
    lines = [f"{inner}{label}{_laid_out(value, inner, len(label))},\n" for label, value in items]
    return f"\n{''.join(lines)}{indent}"


class Names:
    """Makes distinct identifiers out of any text."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._counts: dict[str, int] = {}

    def new(self, prefix: str, text: str) -> str:
        stem = "_".join([prefix, *re.findall("[a-z0-9]+", text.lower()[:40])])
        name = stem = stem.upper() if prefix.isupper() else stem
        while name in self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
