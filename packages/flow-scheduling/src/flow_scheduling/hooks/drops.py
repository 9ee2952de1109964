"""Events as files dropped into a folder.

A file is first claimed, by moving it under a name that is also its delivery id, and only then queued. So a
crash between any two steps neither loses it nor runs it twice.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from watchfiles import awatch

from flow_engine.runtime.values import Values

from .desk import Desk, log
from .intake import parse_object
from .refusal import Refusal, too_large

SETTLE_SECONDS = 5
_RESCAN_SECONDS = 1


@asynccontextmanager
async def serve_folder(desk: Desk, name: str, folder: Path) -> AsyncIterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    stopping = asyncio.Event()
    watching = asyncio.create_task(_DropFolder(desk, name, folder).watch(stopping))
    try:
        yield
    finally:
        stopping.set()
        await watching


class _DropFolder:
    def __init__(self, desk: Desk, name: str, folder: Path) -> None:
        self._desk, self._name, self._folder = desk, name, folder
        self._claimed = folder / ".claimed"
        self._problem = ""

    async def watch(self, stopping: asyncio.Event) -> None:
        """It also looks every second: files may have had to wait, and some file systems report nothing."""
        while not stopping.is_set():
            await self._sweep()
            try:
                async for _ in awatch(
                    self._folder,
                    watch_filter=None,
                    recursive=False,
                    debounce=200,
                    step=20,
                    stop_event=stopping,
                    rust_timeout=_RESCAN_SECONDS * 1000,
                    yield_on_timeout=True,
                ):
                    await self._sweep()
            except* (OSError, RuntimeError):  # the folder has gone, a name is not UTF-8, or no watch is left
                await asyncio.sleep(_RESCAN_SECONDS)

    async def _sweep(self) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for file in sorted(self._claimed.glob("*")):
                self._hand_in(file)
            for file in self._dropped():
                with suppress(FileNotFoundError):  # its writer took it back
                    if self._is_complete(file):
                        self._hand_in(self._claim(file))
                await asyncio.sleep(0)
            self._problem = ""
        except (Refusal, OSError) as error:
            if self._problem != str(error):
                self._problem = str(error)
                log.warning("%r: files are left to wait: %s", self._name, error)

    def _dropped(self) -> list[Path]:
        """Oldest first."""
        found = []
        with os.scandir(self._folder) as entries:
            for entry in entries:
                is_event = entry.name.lower().endswith(".json") and not entry.name.startswith(".")
                with suppress(FileNotFoundError):
                    if is_event and entry.is_file(follow_symlinks=False):
                        found.append((entry.stat().st_mtime_ns, entry.path))
        return [Path(path) for _, path in sorted(found)]

    def _is_complete(self, file: Path) -> bool:
        """No part of a JSON object is valid, so one that does not parse may still be being written."""
        try:
            self._read(file)
        except Refusal:
            return abs(time.time() - file.stat().st_ctime) > SETTLE_SECONDS
        return True

    def _read(self, file: Path) -> Values:
        limit = self._desk.limits.max_body
        try:
            with file.open("rb") as stream:
                body = stream.read(limit + 1)
        except PermissionError:
            raise Refusal(400, "the listener may not read it") from None
        if len(body) > limit:
            raise too_large(limit)
        return parse_object(body)

    def _claim(self, file: Path) -> Path:
        self._claimed.mkdir(exist_ok=True)
        return file.rename(self._claimed / f"{os.urandom(8).hex()}-{file.name[-50:]}")

    def _hand_in(self, file: Path) -> None:
        """Raises `Refusal` if the file has to wait."""
        try:
            receipt = self._desk.accept(self._name, self._read(file), file.name)
        except Refusal as refusal:
            if refusal.is_passing:
                raise
            place = self._place("rejected", file.name)
            Path(f"{place}.error").write_text(f"{refusal}\n", encoding="utf-8", errors="backslashreplace")
            log.warning("%r: rejected %s: %s", self._name, place, refusal)
        else:
            place = self._place("accepted", f"{receipt['runId']}-{file.name.partition('-')[2]}")
        file.replace(place)

    def _place(self, outcome: str, name: str) -> Path:
        (self._folder / outcome).mkdir(exist_ok=True)
        return self._folder / outcome / name
