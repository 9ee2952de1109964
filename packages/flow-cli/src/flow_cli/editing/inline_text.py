"""Change a bracketed value in its text, keeping every character that the change does not concern.

JSON and TOML's inline values nest in the same way, so this serves both.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .alignment import origins
from .values import same

STRING = r'''"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|"(?:[^"\\]++|\\.)*+"|\'\'\'.*?'{3,5}|'[^']*\''''
KEY = rf"(?:[\w-]+|{STRING})(?:[ \t]*\.[ \t]*(?:[\w-]+|{STRING}))*"
_BLANK = r"(?:\s|#[^\n]*)*+"
_TOKEN = re.compile(rf"{STRING}|#[^\n]*|[{{}}\[\]]|[^\s{{}}\[\],#\"']+", re.DOTALL)
_LEAD = re.compile(_BLANK)
_KEY_AND_SIGN = re.compile(rf"(?P<key>{KEY})(?P<sign>\s*[:=]\s*)")
_TAIL = re.compile(rf"(?P<comma>{_BLANK},)?(?P<comment>[ \t]*#[^\r\n]*)?")


class _Member(NamedTuple):
    """The text of an array's item or an object's entry, in pieces."""

    lead: str
    key: str
    sign: str
    value: str
    comma: str
    comment: str


class Surroundings(NamedTuple):
    """What a new value should look like. `indent` is None where values are written on one line."""

    indent: str | None
    is_tight: bool = False


def end_of_value(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            return token.end()
    return len(text)


def line_ending(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


class InlineWriter:
    """Writes JSON. TOML's writer overrides how new text is spelled."""

    def __init__(self, file_text: str) -> None:
        self.newline = line_ending(file_text)
        indented = re.search(r"\n([ \t]+)\S", file_text)
        self.indent_unit = indented[1] if indented else "  "

    def key_text(self, key: str) -> str:
        return json.dumps(key, ensure_ascii=False)

    def read_key(self, text: str) -> list[str]:
        return [json.loads(text)]

    def value_text(self, value: Any, around: Surroundings, replaced: str = "") -> str:
        if around.indent is None:
            return json.dumps(value, ensure_ascii=False, separators=(",", ":") if around.is_tight else None)
        text = json.dumps(value, ensure_ascii=False, indent=self.indent_unit)
        return text.replace("\n", self.newline + around.indent)

    def rewrite(self, text: str, old: Any, new: Any, around: Surroundings) -> str:
        """`text` spells `old`. The result spells `new`."""
        if same(old, new):
            return text
        if type(old) is not type(new) or not isinstance(old, dict | list) or not old or not new:
            return self.value_text(new, around, text)
        members, closing = _split(text)
        if isinstance(old, list):
            changed = self._changed(members, old, new, [None] * len(new), origins(old, new))
        else:
            paths = [self.read_key(member.key) for member in members]
            if any(len(path) > 1 for path in paths):
                return self.value_text(new, around)
            keys = [path[0] for path in paths]
            entries = key_origins(keys, old, new)
            values = [old[key] for key in keys], [new[key] for key in entries]
            changed = self._changed(members, *values, list(entries), list(entries.values()))
        return text[0] + self._joined(list(changed), members, closing)

    def _changed(
        self, members: list[_Member], old: list[Any], new: list[Any], keys: list[Any], found: list[int | None]
    ) -> Iterator[_Member]:
        model = members[0]
        nested = next((each for each in reversed(members) if each.value[0] in "[{" and each.value[2:]), None)
        is_tight = ":" in model.sign and " " not in model.sign if model.key else not members[-1].lead
        is_tight &= bool(model.key) or len(members) > 1
        for value, key, origin in zip(new, keys, found, strict=True):
            model = model if origin is None else members[origin]
            like = model if model.value[0] in "[{" and model.value[2:] else nested
            is_spread = "\n" in model.lead and (like is None or "\n" in like.value)
            around = Surroundings(model.lead.rpartition("\n")[2] if is_spread else None, is_tight)
            if origin is None:
                lead = self._fresh_lead(members[-1] if model is members[0] else model, is_tight)
                name, sign = ("", "") if key is None else (self.key_text(key), model.sign)
                yield _Member(lead, name, sign, self.value_text(value, around), "", "")
            else:
                name = model.key if key is None or self.read_key(model.key) == [key] else self.key_text(key)
                yield model._replace(key=name, value=self.rewrite(model.value, old[origin], value, around))

    def _fresh_lead(self, neighbour: _Member, is_tight: bool) -> str:
        _, newline, indent = neighbour.lead.rpartition("\n")
        return self.newline + indent if newline else "" if is_tight else " "

    def _joined(self, members: list[_Member], before: list[_Member], closing: str) -> str:
        parts = []
        for index, member in enumerate(members):
            lead = member.lead
            if not index and "\n" not in lead:
                lead = self._fresh_lead(before[0], False) if "\n" in before[0].lead else before[0].lead
            comma = (member.comma or ",") if index < len(members) - 1 or before[-1].comma else ""
            parts += [lead, member.key + member.sign + member.value + comma, member.comment]
        parts.append(closing)
        for index in range(2, len(parts), 3):
            if parts[index] and not parts[index + 1].startswith(("\r", "\n")):
                parts[index] += self.newline
        return "".join(parts)


def key_origins(keys: list[str], old: dict[str, Any], new: dict[str, Any]) -> dict[str, int | None]:
    """The new keys in the text's order, each with its old position. A renamed key stays where it was."""
    added = [key for key in new if key not in old]
    entries: dict[str, int | None] = {}
    for position, key in enumerate(keys):
        if key in new:
            entries[key] = position
        elif added and same(old[key], new[added[0]]):
            entries[added.pop(0)] = position
    return entries | dict.fromkeys(added)


def _split(text: str) -> tuple[list[_Member], str]:
    """The members of a bracketed value, and the text after the last one."""
    members, at = [], 1
    while (lead := _LEAD.match(text, at)) and lead.end() < len(text) - 1:
        keyed = _KEY_AND_SIGN.match(text, lead.end()) if text[0] == "{" else None
        start = (keyed or lead).end()
        tail = _TAIL.match(text, end_of_value(text, start))
        assert tail
        key, sign = keyed.group("key", "sign") if keyed else ("", "")
        members.append(_Member(lead[0], key, sign, text[start : tail.start()], *tail.groups("")))
        at = tail.end()
    return members, text[at:]


def patch_json(text: str, old: Any, new: Any) -> str:
    body = text.strip()
    return text.replace(body, InlineWriter(text).rewrite(body, old, new, Surroundings("")), 1)
