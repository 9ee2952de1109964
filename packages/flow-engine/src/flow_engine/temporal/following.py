"""Wait for a run, passing on its events. If it cannot move, say why, and after a while stop waiting."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress

from temporalio.api.history.v1 import HistoryEvent
from temporalio.service import RPCStatusCode

from ..runtime import events
from ..runtime.errors import WorkflowExecutionError
from ..runtime.records import RunInfo
from ..runtime.terminal import tell
from .messages import EVENTS_PER_PAGE, RUN
from .records import Handle, NoAnswer, ask, closing_event, message_in
from .server import Server, ServerError
from .shelf import Shelf

_EVENTS_SECONDS, _PROBE_SECONDS = 0.25, 5.0
_PATIENCE_SECONDS, _CANCEL_SECONDS = 60, 20
_GOES_ON = "The run is kept, and goes on when that is put right; `flow resume` with --temporal waits for it"


class Follower:
    def __init__(
        self, server: Server, handle: Handle, shelf: Shelf, listeners: Sequence[events.Listener]
    ) -> None:
        self._server, self._handle, self._shelf, self._listeners = server, handle, shelf, listeners
        self._closing: Future[HistoryEvent] | None = None
        self._events_seen = 0

    def wait(self) -> RunInfo:
        last_moved, is_told = time.monotonic(), False
        while True:
            try:
                if info := self._look():
                    return info
                last_moved, is_told = time.monotonic(), False
            except (ServerError, NoAnswer) as error:
                if time.monotonic() > last_moved + _PATIENCE_SECONDS:
                    if self._closing:
                        self._closing.cancel()
                    raise WorkflowExecutionError(f"{error}. {_GOES_ON}") from None
                if not is_told:
                    tell(f"Waiting: {error}")
                is_told = True
                time.sleep(1)

    def cancel(self) -> RunInfo | None:
        """The run as it ended, unless it is slow to."""
        try:
            self._server.call(self._server.client.get_workflow_handle(self._handle.id).cancel())
        except ServerError as error:
            if error.status != RPCStatusCode.NOT_FOUND:  # which means that it has just ended
                raise WorkflowExecutionError(f"run {self._handle.id!r} was not cancelled: {error}") from None
        deadline = time.monotonic() + _CANCEL_SECONDS
        with suppress(ServerError, NoAnswer):
            while time.monotonic() < deadline:
                if info := self._look():
                    return info
        return None

    def _look(self) -> RunInfo | None:
        closing = self._closing = self._closing or self._server.begin(closing_event(self._handle), None)
        if not wait([closing], _EVENTS_SECONDS if self._listeners else _PROBE_SECONDS).done:
            if self._listeners:
                self._pass_on_events()
            else:
                ask(self._server, self._handle, "tokens")
            return None
        self._closing = None
        event = closing.result()
        successor = event.workflow_execution_continued_as_new_event_attributes
        if successor.workflow_type.name == RUN:
            self._handle = self._server.client.get_workflow_handle(
                self._handle.id, run_id=successor.new_execution_run_id
            )
            return None
        if not (kept := message_in(event)):
            raise WorkflowExecutionError(
                f"run {self._handle.id!r} was terminated; `flow resume` with --temporal continues it"
            )
        with suppress(ServerError, NoAnswer):  # the result matters more than its last events
            self._pass_on_events()
        info: RunInfo = self._shelf.unpack(kept["info"])
        return info

    def _pass_on_events(self) -> None:
        while self._listeners:
            page = self._shelf.unpack(ask(self._server, self._handle, "events", self._events_seen))
            for kind, *fields in page:
                self._events_seen += 1
                for listener in self._listeners:
                    listener(getattr(events, kind)(*fields))
            if len(page) < EVENTS_PER_PAGE:
                return
