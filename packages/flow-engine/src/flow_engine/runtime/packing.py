"""Encode records as JSON, with each large value stored once under its digest."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from .records import Record

LARGE = 512
_FEW_ITEMS = 64
_VALUE_FIELDS = ("inputs", "outputs", "prompt", "system_prompt", "details")

compact_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Packer:
    """A large value is replaced by its digest, and `shared` lists the keys at which that was done."""

    def __init__(self) -> None:
        self.new_blobs: dict[str, str] = {}
        self._stored: set[str] = set()
        self._known: dict[int, tuple[Any, str]] = {}  # holding the value keeps its id from being reused

    def pack(self, records: Sequence[Record]) -> str:
        return compact_json(
            [self._pack_record(record) if "inputs" in record else record for record in records]
        )

    def _pack_record(self, record: Any) -> Any:
        for field in _VALUE_FIELDS:
            if field in record:
                lighter, keys = self._lighten(record[field])
                if keys:
                    record = {**record, field: lighter, "shared": {**record.get("shared", {}), field: keys}}
        return record

    def _lighten(self, container: Any) -> tuple[Any, list[Any]]:
        keys: list[Any] = []
        for key, item in container.items() if type(container) is dict else enumerate(container):
            kind = type(item)
            if (len(item) >= LARGE if kind is str else kind is list or kind is dict) and (
                digest := self._share(item)
            ):
                if not keys:
                    container = container.copy()
                container[key] = digest
                keys.append(key)
        return container, keys

    def _share(self, value: Any) -> str | None:
        if known := self._known.get(id(value)):
            return known[1]
        lighter, keys = value, list[Any]()
        is_container = type(value) is not str
        if is_container and len(value) <= _FEW_ITEMS:
            lighter, keys = self._lighten(value)
        text = compact_json(lighter)
        if not keys and len(text) < LARGE:
            return None
        if is_container and _FEW_ITEMS < len(value) < len(text) / LARGE:
            lighter, keys = self._lighten(value)
            text = compact_json(lighter)
        digest = self._store(compact_json([self._cut(text), self._cut(compact_json(keys))]))
        self._known[id(value)] = value, digest
        return digest

    def _cut(self, text: str) -> list[str]:
        """The digests of a text's pieces, then its short remainder.

        The pieces' lengths are falling powers of two, so a value that a loop keeps adding to shares nearly
        all of them with its earlier selves.
        """
        parts, start = [], 0
        while (rest := len(text) - start) >= 2 * LARGE:
            size = 1 << rest.bit_length() - 1
            parts.append(self._store(text[start : start + size]))
            start += size
        return [*parts, text[start:]]

    def _store(self, text: str) -> str:
        import hashlib

        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        if digest not in self._stored:
            self._stored.add(digest)
            self.new_blobs[digest] = text
        return digest


class Unpacker:
    def __init__(self, read_blob: Callable[[str], str]) -> None:
        self._read_blob = read_blob
        self._values: dict[str, Any] = {}

    def unpack(self, text: str) -> list[Record]:
        records: list[Any] = json.loads(text)
        for record in records:
            if "shared" in record:
                for field, keys in record.pop("shared").items():
                    self._restore(record[field], keys)
        return records

    def _restore(self, container: Any, keys: list[Any]) -> Any:
        for key in keys:
            digest = container[key]
            if digest not in self._values:
                self._values[digest] = self._restore(*map(self._join, json.loads(self._read_blob(digest))))
            container[key] = self._values[digest]
        return container

    def _join(self, parts: list[str]) -> Any:
        return json.loads("".join([*map(self._read_blob, parts[:-1]), parts[-1]]))
