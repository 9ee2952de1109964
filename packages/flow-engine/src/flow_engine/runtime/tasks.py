"""Run async work on an event loop: the caller's, or one that the run starts for itself."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import TYPE_CHECKING

from .activations import Activation
from .environment import Environment
from .errors import Interrupted
from .threads import run_on_thread

if TYPE_CHECKING:
    from .driver import Driver

_CLOSING_SECONDS = 3


class Tasks:
    def __init__(
        self,
        driver: Driver,
        environment: Environment,
        loop: asyncio.AbstractEventLoop | None,
        context: Context,
        max_processes: int,
        after_each: Callable[[], None],
    ) -> None:
        self._driver, self._environment, self._context, self._after_each = (
            driver,
            environment,
            context,
            after_each,
        )
        self._loop = loop or asyncio.new_event_loop()
        self._processes = asyncio.Semaphore(max_processes)
        self._submitted: deque[Activation] = deque()
        self._running: dict[Activation, asyncio.Task[None]] = {}
        self._is_called = False
        self._finished = asyncio.Event()
        self._closed = threading.Event()
        if loop is None:
            run_on_thread(self._run_own_loop)

    def submit(self, activation: Activation) -> None:
        self._submitted.append(activation)
        if not self._is_called:
            self._is_called = True
            on_loop = asyncio._get_running_loop() is self._loop
            (self._loop.call_soon if on_loop else self._loop.call_soon_threadsafe)(self._start_submitted)

    def cancel(self, activation: Activation) -> None:
        if task := self._running.get(activation):
            self._loop.call_soon_threadsafe(task.cancel)

    def _start_submitted(self) -> None:
        self._is_called = False
        while self._submitted:
            activation = self._submitted.popleft()
            give_up = partial(self._give_up, activation)
            task = self._loop.create_task(self._perform(activation, give_up), context=self._context.copy())
            task.add_done_callback(give_up)
            self._running[activation] = task

    def _give_up(self, activation: Activation, _: object) -> None:
        """Its task was cancelled before it began, as happens when the caller's loop shuts down."""
        del self._running[activation]
        if self._driver.begin(activation):
            self._driver.report(activation, None, Interrupted())
        self._after_each()

    async def _perform(self, activation: Activation, give_up: Callable[[object], None]) -> None:
        work = activation.step.work
        assert work
        if work.lane == "process":
            await self._processes.acquire()
        task = self._running[activation]
        task.remove_done_callback(give_up)
        if self._driver.begin(activation):
            try:
                outputs, error = await work.perform(activation, self._environment), None
            except BaseException as raised:
                outputs, error = None, raised
            self._driver.report(activation, outputs, error)
        if self._running.get(activation) is task:
            del self._running[activation]
        if work.lane == "process":
            self._processes.release()
        self._after_each()

    async def close(self) -> None:
        for close in self._environment.closers:
            with suppress(Exception):  # the results are in; a connection that will not close changes nothing
                await close()

    def close_own_loop(self) -> bool:
        """Returns False if a script is still holding the loop up."""
        self._loop.call_soon_threadsafe(self._finished.set)
        return self._closed.wait(0.1 if self._running else _CLOSING_SECONDS)

    def _run_own_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._finished.wait())
            runner.run(self.close())
        self._closed.set()
