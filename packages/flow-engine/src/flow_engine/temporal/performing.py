"""Do one attempt away from the worker's own event loop, which must stay free to send heartbeats."""

from __future__ import annotations

import asyncio
import ctypes
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context
from typing import Any

from ..runtime.activations import Activation
from ..runtime.children import descendants_of, send_signal
from ..runtime.environment import Environment
from ..runtime.errors import Interrupted, NodeError, timed_out
from .jobs import Outcome, outcome_from

_UNWIND_SECONDS = 3.0


async def perform_attempt(
    activation: Activation,
    environment: Environment,
    loop: asyncio.AbstractEventLoop,
    interrupted: asyncio.Future[Any],
) -> Outcome:
    """Async work runs on `loop`. The attempt is cut short once `interrupted` is done."""
    step, started = activation.step, time.monotonic()
    assert step.work
    timeout = step.timeout or environment.settings.timeout
    call = _Call(lambda: step.work.perform(activation, environment))  # type: ignore[union-attr]
    is_blocking = step.work.lane == "thread"
    stop = call.start_thread() if is_blocking else call.start_task(loop)
    ended = asyncio.wrap_future(call.ended)

    async def wait(seconds: float) -> None:
        await asyncio.wait([ended, interrupted], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    await wait(timeout)
    seconds = time.monotonic() - started
    if ended.done():
        return ended.result() | {"seconds": seconds}
    outcome = outcome_from(None, Interrupted() if interrupted.done() else NodeError(timed_out(timeout)))
    if not is_blocking:
        stop()
        await asyncio.wait([ended], timeout=_UNWIND_SECONDS)
        if interrupted.done() and ended.done() and "outputs" in ended.result():
            outcome = ended.result()
    if "error" in outcome and activation.attempt <= step.retries:
        # It must not be retried over itself, and the retry may go to a worker that cannot see it.
        await wait(step.backoff * activation.attempt + timeout)
        outcome["is_overdue"] = not ended.done()
    if is_blocking:
        stop()
    return outcome | {"seconds": seconds}


class _Call:
    """Both ways to start give the function that stops it."""

    def __init__(self, perform: Callable[[], Any]) -> None:
        self.ended: Future[Outcome] = Future()
        self._perform = perform

    def start_task(self, loop: asyncio.AbstractEventLoop) -> Callable[[], object]:
        return Context().run(asyncio.run_coroutine_threadsafe, self._await(), loop).cancel

    async def _await(self) -> None:
        try:
            outcome = outcome_from(await self._perform(), None)
        except BaseException as error:
            outcome = outcome_from(None, error)
        self.ended.set_result(outcome)

    def start_thread(self) -> Callable[[], object]:
        thread = threading.Thread(target=self._block, name="flow", daemon=True)
        Context().run(thread.start)
        return lambda: None if self.ended.done() else _stop_thread(thread)

    def _block(self) -> None:
        try:
            outcome = outcome_from(self._perform(), None)
        except BaseException as error:
            outcome = outcome_from(None, error)
        self.ended.set_result(outcome)


def _stop_thread(thread: threading.Thread) -> None:
    """A local run ends a script that it has given up by ending its process, but a worker lives on.

    So the script gets `SystemExit` at its next line, and any process that it is waiting for is killed.
    """
    if thread.ident is None or not (frame := sys._current_frames().get(thread.ident)):
        return
    awaited = [
        process.pid
        for each, _ in traceback.walk_stack(frame)
        if each.f_globals is vars(subprocess)
        and isinstance(process := each.f_locals.get("self"), subprocess.Popen)
        and getattr(process, "pid", None)
        and process.returncode is None
    ]
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit))
    for root in set(awaited):
        send_signal([root, *descendants_of(root)], signal.SIGKILL)
