"""Turn values into parcels of text that Temporal can carry, putting large ones in shared storage.

A parcel is `=JSON`, `~COMPRESSED` or `@DIGEST`. What is stored is named by its content and never changes, so
storing or loading it again while Temporal replays a workflow has the same result.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from ..runtime.errors import StoreError, describe_error
from ..runtime.packing import compact_json

Parcel = str

INLINE_BYTES = 64 * 1024
_MARKER = "flow-storage-1"  # the number is that of the layout
_ADVICE = (
    "every worker needs the same --storage, which clients can reach too (FLOW_STORAGE names it for them)"
)


class Storage:
    def __init__(self, url: str) -> None:
        self.url = url

    def create(self) -> None:
        with self._opened("write to") as (files, root):
            if "file" in files.protocol:
                os.makedirs(root, mode=0o700, exist_ok=True)  # noqa: PTH103
            files.makedirs(root, exist_ok=True)
            files.pipe_file(f"{root}/{_MARKER}", b"")

    def write(self, folder: str, name: str, data: bytes) -> None:
        with self._opened("write to") as (files, root):
            if files.exists(path := f"{root}/{folder}/{name}"):
                return
            files.info(f"{root}/{_MARKER}")  # or this is not the place that the workers see
            files.makedirs(f"{root}/{folder}", exist_ok=True)
            files.pipe_file(draft := f"{path}.{os.urandom(8).hex()}", data)
            files.mv(draft, path)

    def read(self, folder: str, name: str) -> bytes:
        with self._opened("read from") as (files, root):
            data: bytes = files.cat_file(f"{root}/{folder}/{name}")
            if hashlib.sha256(data).hexdigest() != name:
                raise ValueError(f"{folder}/{name} has been altered")
            return data

    @contextmanager
    def _opened(self, verb: str) -> Iterator[tuple[Any, str]]:
        import fsspec

        try:
            yield fsspec.url_to_fs(self.url)
        except Exception as error:  # each file system has errors of its own
            problem = f"cannot {verb} the storage for large values at {self.url} ({describe_error(error)})"
            raise StoreError(f"{problem}; {_ADVICE}") from None


class Shelf:
    """One run's folder in the storage."""

    def __init__(self, storage: Storage, run_id: str) -> None:
        self._storage = storage
        self._folder = f"run-{quote(run_id, safe='')[:100]}-{hashlib.sha256(run_id.encode()).hexdigest()[:8]}"
        self._shared: dict[int, tuple[Any, Parcel]] = {}  # holding the value keeps its id from being reused
        self._load = lru_cache(8)(self._load_afresh)

    def pack(self, value: Any, room: int | None = None) -> Parcel:
        """With `room`, the parcel may take that many bytes, compressed if need be."""
        text = compact_json(value)
        if len(text) <= (INLINE_BYTES if room is None else min(room, INLINE_BYTES)):
            return f"={text}"
        data = text.encode()
        if room and len(data) < room * 50 and len(small := base64.b64encode(zlib.compress(data))) <= room:
            return f"~{small.decode()}"
        digest = hashlib.sha256(data).hexdigest()
        self._storage.write(self._folder, digest, data)
        return f"@{digest}"

    def share(self, value: Any) -> Parcel:
        """Pack a value that many messages may hold, such as an input for every item of a fan-out."""
        if known := self._shared.get(id(value)):
            return known[1]
        if (parcel := self.pack(value))[0] == "@":
            self._shared[id(value)] = value, parcel
        return parcel

    def unpack(self, parcel: Parcel) -> Any:
        kind, body = parcel[0], parcel[1:]
        if kind == "@":
            return self._load(body)
        return json.loads(body if kind == "=" else zlib.decompress(base64.b64decode(body)))

    def _load_afresh(self, digest: str) -> Any:
        return json.loads(self._storage.read(self._folder, digest))
