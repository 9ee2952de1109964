"""Events over a Unix socket: a JSON object on each line, and a line in reply to each."""

from __future__ import annotations

import asyncio
import errno
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from .desk import Desk
from .intake import parse_object
from .refusal import Refusal, reply_text, too_large

# Either from a line that is only a brace to a line that starts with one, or else a single line.
_EVENT = re.compile(rb"\s*+(?:\{[ \t\r]*(?=\n).*?\n\}|(?!\{[ \t\r]*\n)[^\n]++(?=\n))", re.DOTALL)


@asynccontextmanager
async def serve_socket(desk: Desk, name: str, path: Path) -> AsyncIterator[None]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listening:
        _remove_if_stale(path)
        listening.bind(str(path))
        try:
            path.chmod(0o600)  # nobody can connect before it listens
            talk = partial(_talk, desk, name)
            with closing(await asyncio.start_unix_server(talk, sock=listening)):
                yield
        finally:
            path.unlink(missing_ok=True)


def _remove_if_stale(path: Path) -> None:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()


async def _talk(desk: Desk, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """A refusal ends the conversation, since what follows it may be the rest of the refused event."""
    with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
        try:
            async for body in _events_from(reader, desk.limits.max_body):
                writer.write(reply_text({"status": 202} | desk.accept(name, parse_object(body))))
                await writer.drain()
                await asyncio.sleep(0)  # a sender with many lines must not keep the others waiting
        except Refusal as refusal:
            writer.write(reply_text({"status": refusal.status} | refusal.reply))
            await writer.drain()


async def _events_from(reader: asyncio.StreamReader, limit: int) -> AsyncIterator[bytes]:
    pending = bytearray()
    while chunk := await reader.read(limit):
        pending += chunk
        while 0 < (length := _length_of_event(pending)) <= limit:
            yield bytes(pending[:length])
            del pending[:length]
        if len(pending) > limit:
            raise too_large(limit)
    if pending.strip():
        yield bytes(pending)


def _length_of_event(pending: bytearray) -> int:
    """0 if more is to come. A sender may also wait for its reply without ending the line."""
    if found := _EVENT.match(pending):
        return found.end()
    with suppress(Refusal):
        if pending.endswith(b"}"):
            parse_object(bytes(pending))
            return len(pending)
    return 0
