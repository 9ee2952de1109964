"""Run a plan to its end or pause, from plain or async code."""

from __future__ import annotations

import os
import queue
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from .activations import Activation
from .attempts import Run
from .driver import Driver
from .errors import (
    Failure,
    WorkflowBudgetExceeded,
    WorkflowError,
    WorkflowExecutionError,
    WorkflowPaused,
    describe_error,
)
from .options import RunOptions
from .outcome import ExecResult, make_envelope
from .plan import Plan
from .sessions import RunSession

if TYPE_CHECKING:
    import asyncio

    from .events import Event, Listener

_LISTENING_SECONDS = 0.002
_LONGEST_WAIT = 0.2  # a signal that lands on another thread is handled only once the main one wakes


class Execution:
    """`run_sync` and `run_async` give the result however the run came out; only a refusal raises.

    Events reach the listener in order, on the caller's own thread or event loop.
    """

    def __init__(
        self, plan: Plan, options: RunOptions, listeners: Sequence[Listener] = (), pid: int | None = None
    ) -> None:
        self.session = RunSession(plan, options, pid)
        self.driver: Driver | None = None
        self.result: ExecResult | None = None
        self._listeners = [
            listener for listener in (options.get("on_event"), *listeners) if listener is not None
        ]
        self._events: deque[Event] = deque()
        self._wake: Callable[[], object] = lambda: None
        self._is_woken = False
        self._listener_failure: Failure | None = None
        self._spans: Any = None

    def run_sync(self) -> ExecResult:
        """After Ctrl-C the run is cancelled and recorded, and then the interrupt goes on."""
        wakes: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._wake = partial(wakes.put, None)
        run = self._open()
        driver = self._make_driver(run, None)

        def wait() -> None:
            while (seconds := self._tick(run, driver)) is not None:
                with suppress(queue.Empty):
                    wakes.get(timeout=min(seconds, _LONGEST_WAIT))

        try:
            driver.start()
            wait()
        except BaseException:
            driver.cancel()
            wait()
            raise
        finally:
            if driver.tasks and not driver.tasks.close_own_loop():
                driver.has_abandoned = True
            result = self._close(run, driver)
        return result

    async def run_async(self) -> ExecResult:
        """Cancelling the awaiting task cancels the run, which is recorded before the cancellation goes on."""
        import asyncio

        loop, woken, plan = asyncio.get_running_loop(), asyncio.Event(), self.session.plan
        self._wake = partial(loop.call_soon_threadsafe, woken.set)
        may_block = bool(self.session.store) or not plan.scripts_loaded or any(plan.steps_of("agent"))
        run, cancelled = await _off_loop(self._open) if may_block else (self._open(), None)
        driver = self._make_driver(run, loop)
        if cancelled:
            run.stop(Failure("cancelled", "Workflow cancelled"))
        driver.start()
        while (seconds := self._tick(run, driver)) is not None:
            alarm = loop.call_later(seconds, woken.set)
            try:
                await woken.wait()
            except asyncio.CancelledError as error:
                cancelled = error
                driver.cancel()
            alarm.cancel()
            woken.clear()
        close = partial(self._close, run, driver)
        result, late = await _off_loop(close) if self.session.is_recording or self._spans else (close(), None)
        if driver.tasks:
            await driver.tasks.close()
        if cancelled := cancelled or late:
            raise cancelled
        return result

    def _open(self) -> Run:
        session = self.session
        if _wants_spans():
            from .telemetry import open_spans

            if spans := open_spans(session.plan.name, session.run_id):
                self._spans = spans
                self._listeners.append(spans)
        try:
            return session.open(self._emit if self._listeners else None)
        except WorkflowError as error:
            error.envelope = make_envelope(
                session.plan.name, session.options.get("run_id"), session.started, str(error)
            )
            error.runtime = {}
            raise

    def _make_driver(self, run: Run, loop: asyncio.AbstractEventLoop | None) -> Driver:
        commit = self.session.commit if self.session.is_recording else None
        driver = self.driver = Driver(run, commit, self._wake_once, loop)
        if commit and (journal := run.journal):

            def report_progress(activation: Activation, transcript: list[dict[str, Any]]) -> None:
                driver.post(partial(journal.progressed, activation, transcript))

            run.environment.report_progress = report_progress
        return driver

    def _emit(self, event: Event) -> None:
        self._events.append(event)
        self._wake_once()

    def _wake_once(self) -> None:
        if not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):  # work that was left behind may outlive the caller's event loop
                self._wake()

    def _tick(self, run: Run, driver: Driver) -> float | None:
        """Deliver events and keep time. Returns the seconds until the next tick, or None once it is over."""
        self._is_woken = False
        is_over = driver.is_over
        until = monotonic() + _LISTENING_SECONDS
        while self._events:
            if monotonic() > until:  # a slow listener must not hold up commits, timeouts or an event loop
                driver.tick()
                return 0
            event = self._events.popleft()
            for listener in self._listeners:
                try:
                    listener(event)
                except Exception as error:
                    self._listeners = [other for other in self._listeners if other is not listener]
                    self._listener_failure = Failure(
                        "failed", f"the event listener failed: {describe_error(error)}"
                    )
                    driver.post(partial(run.stop, self._listener_failure))
        return None if is_over else driver.tick()

    def _close(self, run: Run, driver: Driver) -> ExecResult:
        if driver.crash:
            run.stop(Failure("failed", f"internal error: {describe_error(driver.crash)}"))
        if self._listener_failure:
            run.stop(self._listener_failure)
        self.result = self.session.close(run)
        if self._spans:
            self._spans.close(self.result.envelope)
        return self.result


def _wants_spans() -> bool:
    names = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_TRACES_EXPORTER")
    return any(map(os.environ.get, names))


async def _off_loop(function: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """Call a function on a thread and see it through. Also gives any cancellation that came meanwhile."""
    import asyncio

    call, cancelled = asyncio.get_running_loop().run_in_executor(None, copy_context().run, function), None
    while not call.done():
        try:
            await asyncio.wait([call])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled and call.exception():
        raise cancelled
    return call.result(), cancelled


def require_success(result: ExecResult) -> ExecResult:
    if result.status == "succeeded":
        return result
    kind: type[WorkflowError] = WorkflowPaused
    if result.failure:
        kind = WorkflowBudgetExceeded if result.failure.reason == "budget" else WorkflowExecutionError
    error = kind(result.envelope["message"])
    error.envelope, error.runtime = result.envelope, result.runtime
    raise error
