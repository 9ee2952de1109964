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
        text = compact_json([lighter, keys])
        if not keys and len(text) < LARGE:
            return None
        if is_container and _FEW_ITEMS < len(value) < len(text) / LARGE:
            text = compact_json(self._lighten(value))
        import hashlib

        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        self.new_blobs[digest] = text
        self._known[id(value)] = value, digest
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
                self._values[digest] = self._restore(*json.loads(self._read_blob(digest)))
            container[key] = self._values[digest]
        return container
