"""Run a child process from async code. Nothing that it starts outlives it."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .children import descendants_of, send_signal

_MAX_OUTPUT_BYTES = 64 * 1024 * 1024
_DRAIN_SECONDS = 1


class ChildResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


class ChildTimeoutError(Exception):
    """`result` holds what the process had printed."""

    def __init__(self, result: ChildResult) -> None:
        self.result = result


class _Capture:
    """The start and the end of a stream."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._data = bytearray()
        self._left_out = 0

    def add(self, data: bytes) -> None:
        self._data += data
        if (excess := len(self._data) - 2 * self._half) > 0:
            del self._data[self._half : self._half + excess]
            self._left_out += excess

    def text(self) -> str:
        gap = f"\n[... {self._left_out:,} bytes left out ...]\n".encode() if self._left_out else b""
        return (self._data[: self._half] + gap + self._data[self._half :]).decode(errors="replace")


class _ChildProtocol(asyncio.SubprocessProtocol):
    def __init__(self, limit: int, on_line: Callable[[bytes], None] | None) -> None:
        self.streams = {1: _Capture(limit), 2: _Capture(limit)}
        self.exited, self.drained, self.over = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.error: BaseException | None = None
        self._on_line, self._line = on_line, bytearray()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.streams[fd].add(data)
        if fd == 1 and self._on_line:
            *ends, rest = data.split(b"\n")
            for end in ends:
                self._line += end
                self.end_line()
            self._line += rest

    def end_line(self) -> None:
        line, self._line = bytes(self._line), bytearray()
        try:
            if line and self._on_line and not self.error:
                self._on_line(line)
        except BaseException as error:  # such as Interrupted
            self.error = error
            self.over.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_child(
    command: Sequence[str],
    *,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str],
    stdin: bytes = b"",
    limit: int | None = None,
    timeout: float | None = None,
    on_line: Callable[[bytes], None] | None = None,
) -> ChildResult:
    """`limit` bounds the bytes kept of each stream. Raises `ChildTimeoutError` after `timeout` seconds.

    `on_line` hears each line of standard output as it comes. If it raises, the process is ended.
    """
    child = _ChildProtocol(limit or _MAX_OUTPUT_BYTES, on_line)
    transport, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: child, *command, cwd=cwd, env=env, start_new_session=True
    )
    try:
        pipe: Any = transport.get_pipe_transport(0)
        pipe.write(stdin)
        pipe.close()
        in_time = await _happens(child.over, timeout)
    finally:
        process = transport.get_pid()
        tree = [] if child.exited.is_set() else descendants_of(process)
        send_signal([-process, *tree], signal.SIGKILL)
        try:
            await _happens(child.drained, _DRAIN_SECONDS)
        finally:
            transport.close()
    child.end_line()
    if child.error:
        raise child.error
    result = ChildResult(transport.get_returncode() or 0, child.streams[1].text(), child.streams[2].text())
    if not in_time:
        raise ChildTimeoutError(result)
    return result


async def _happens(event: asyncio.Event, seconds: float | None) -> bool:
    try:
        async with asyncio.timeout(seconds):
            return await event.wait()
    except TimeoutError:
        return False
