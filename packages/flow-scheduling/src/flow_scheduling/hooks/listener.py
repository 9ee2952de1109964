"""The one process that serves every hook. It follows the registry, so no change needs a restart."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, closing, suppress
from pathlib import Path
from typing import Any

from ..errors import SchedulingError
from ..launcher.schedule import Schedule
from ..places import registry_file
from ..registry import read_registry
from .addresses import address_of
from .desk import Desk, log
from .dispatcher import Dispatcher
from .drops import serve_folder
from .http import serve_http
from .intake import Intake
from .limits import Limits, limits_from
from .presence import STARTING, ListenerStatus, only_listener, publish
from .queue import Queue, queue_file
from .sockets import serve_socket

_TICK_SECONDS = 0.2
_REOPEN_SECONDS = 5
_TIDY_SECONDS = 3600
_SERVERS: dict[str, Callable[..., AbstractAsyncContextManager[None]]] = {
    "http": serve_http,
    "file": serve_folder,
    "socket": serve_socket,
}
Source = tuple[Any, ...]
"""A kind of server, followed by its arguments."""


def listen(limits: Limits | None = None) -> None:
    """Serve until SIGINT, SIGTERM or SIGHUP, logging to standard error unless logging is already set up."""
    limits = limits or limits_from()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)
    if not read_registry().hooks:
        log.info("No hook is installed yet; `flow scheduling install --no-systemd FILE` adds one.")
    with only_listener(), closing(Queue(queue_file())) as queue:
        asyncio.run(_Listener(Desk(queue, limits)).serve())


def _source_of(hook: Schedule) -> Source:
    kind = hook.listen["type"]
    return (kind, hook.listen["port"]) if kind == "http" else (kind, hook.name, Path(address_of(hook)))


class _Listener:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._dispatcher = desk, Dispatcher(desk)
        self._started = time.time()
        self._sources: dict[Source, AsyncExitStack] = {}
        self._status = STARTING
        self._stamp: object = ()
        self._reopen_at = self._tidy_at = 0.0

    async def serve(self) -> None:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup stays in force
                loop.add_signal_handler(number, stopping.set)
        self._desk.on_job = lambda: loop.call_soon(self._dispatcher.fill)
        try:
            while not stopping.is_set():
                try:
                    await self._tick()
                except (SchedulingError, OSError) as error:
                    log.error("%s", error)
                with suppress(TimeoutError):
                    await asyncio.wait_for(stopping.wait(), _TICK_SECONDS)
        finally:
            await asyncio.gather(
                self._dispatcher.close(), *(each.aclose() for each in self._sources.values())
            )

    async def _tick(self) -> None:
        now, stamp = time.monotonic(), None
        with suppress(FileNotFoundError):
            facts = registry_file().stat()
            stamp = facts.st_ino, facts.st_mtime_ns
        if stamp != self._stamp or (self._status.problems and now > self._reopen_at):
            if stamp != self._stamp:
                self._dispatcher.retry_now()
            self._stamp, self._reopen_at = stamp, now + _REOPEN_SECONDS
            await self._follow_registry()
        if now > self._tidy_at:
            self._tidy_at = now + _TIDY_SECONDS
            self._desk.queue.forget_old()
        self._dispatcher.fill()

    async def _follow_registry(self) -> None:
        registry, earlier = read_registry(), self._desk.intakes
        hooks = [
            hook
            for hook in registry.hooks
            if hook.state == "armed" or (hook.state == "enabled" and hook.installed < self._started)
        ]
        self._desk.hooks = registry.hooks
        self._desk.intakes = {hook.name: Intake(hook) for hook in hooks}
        for source in self._sources.keys() - set(map(_source_of, hooks)):
            await self._sources.pop(source).aclose()
        problems = {hook.name: problem for hook in hooks if (problem := await self._open(hook))}
        serving = [hook.name for hook in hooks if hook.name not in problems]
        for hook in hooks:
            if hook.name in problems and hook.name not in self._status.problems:
                log.error("%r: %s", hook.name, problems[hook.name])
            elif hook.name in serving and not (
                hook.name in self._status.serving and earlier[hook.name].hook == hook
            ):
                log.info("%r: listening at %s", hook.name, address_of(hook))
        self._status = ListenerStatus(registry.revision, serving, problems)
        publish(self._status)

    async def _open(self, hook: Schedule) -> str | None:
        """Gives the reason, if the hook's address cannot be had. The other hooks go on all the same."""
        kind, *arguments = source = _source_of(hook)
        if source not in self._sources:
            stack = AsyncExitStack()
            try:
                await stack.enter_async_context(_SERVERS[kind](self._desk, *arguments))
            except OSError as error:
                reason = os.strerror(error.errno) if error.errno else error
                return f"cannot listen at {address_of(hook)}: {reason}"
            self._sources[source] = stack
        return None
