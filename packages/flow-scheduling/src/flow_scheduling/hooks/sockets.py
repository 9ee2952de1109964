"""Events over a Unix socket: a JSON object on each line, and a line in reply to each."""

from __future__ import annotations

import asyncio
import errno
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from .desk import Desk
from .intake import parse_object
from .refusal import Refusal, reply_text, too_large


@asynccontextmanager
async def serve_socket(desk: Desk, name: str, path: Path) -> AsyncIterator[None]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listening:
        _remove_if_stale(path)
        listening.bind(str(path))
        try:
            path.chmod(0o600)  # nobody can connect before it listens
            talk = partial(_talk, desk, name)
            with closing(await asyncio.start_unix_server(talk, sock=listening, limit=desk.limits.max_body)):
                yield
        finally:
            path.unlink(missing_ok=True)


def _remove_if_stale(path: Path) -> None:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(os.fspath(path)) == errno.ECONNREFUSED:
                path.unlink()


async def _talk(desk: Desk, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """A refusal ends the conversation, since what follows it may be the rest of the refused event."""
    with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
        try:
            while body := await _read_event(reader, desk.limits.max_body):
                if body.strip():
                    writer.write(reply_text({"status": 202} | desk.accept(name, parse_object(body))))
                    await writer.drain()
                await asyncio.sleep(0)  # a sender with many lines must not keep the others waiting
        except Refusal as refusal:
            writer.write(reply_text({"status": refusal.status} | refusal.reply))
            await writer.drain()


async def _read_event(reader: asyncio.StreamReader, limit: int) -> bytes:
    """An indented object runs from a line that is only a brace to a line that starts with one."""
    try:
        body = bytearray(await reader.readline())
        if body.strip() == b"{":
            while len(body) <= limit and (line := await reader.readline()):
                body += line
                if line.startswith(b"}"):
                    break
    except ValueError:
        raise too_large(limit) from None
    if len(body.rstrip()) > limit:
        raise too_large(limit)
    return bytes(body)
