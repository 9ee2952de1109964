"""A run from its start or resume to its end or pause, as a function of what has happened to it.

Everything reaches the engine's `Run` as an entry of a log. A workflow that continues as new passes the log
on, and its successor applies it again. Unlike a resume from records, that restores backoffs and deadlines.
"""

from __future__ import annotations

import heapq
import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

from ..runtime.activations import Activation
from ..runtime.errors import Failure
from ..runtime.events import AgentText, AgentToolCall, AgentToolResult, Event
from ..runtime.plan import Plan
from ..runtime.records import Record, RunInfo
from ..runtime.sessions import RunSession
from .jobs import Outcome, error_in, ticket_of
from .messages import Start, load_journal
from .opening import KnownRuns, open_run, options_for
from .shelf import Shelf

Entry = list[Any]
"""The time, and then one of: `began`; `sent`, ticket; `spent`, ticket, tokens, cost; `ended`, ticket, the
outcome's parcel; `fired`; `cancelled`."""


class Stretch:
    """Attempts are `waiting` until they are `sent` to a worker. Both go by ticket."""

    def __init__(self, plan: Plan, start: Start, shelf: Shelf) -> None:
        self.info: RunInfo = shelf.unpack(start["info"])
        self.waiting: OrderedDict[str, Activation] = OrderedDict()
        self.sent: dict[str, Activation] = {}
        self.events: list[Event] = []
        self._shelf, self._now = shelf, 0.0
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._timer_order = itertools.count()
        self._store = KnownRuns()
        for info, journal in shelf.unpack(start["earlier"]):
            self._store.add(info, load_journal(journal))
        options = options_for(self.info, shelf.unpack(start["replies"]))
        self._session = RunSession(plan, {**options, "checkpoint": self._store})
        self.run = open_run(self._session, self.events.append)
        self.run.environment.clock, self.run.environment.epoch = lambda: self._now, 0
        for parcel in start["log"]:
            for entry in shelf.unpack(parcel):
                self.apply(entry)

    @property
    def next_timer(self) -> float | None:
        return self._timers[0][0] if self._timers else None

    def apply(self, entry: Entry) -> None:
        run, self._now = self.run, entry[0]
        match entry[1:]:
            case ["began"]:
                self._session.started = self._now
            case ["sent", ticket]:
                self._send(ticket)
            case ["spent", ticket, tokens, cost] if ticket in self.sent:
                run.environment.spend(self.sent[ticket], tokens, cost)
            case ["ended", ticket, parcel]:
                self._end(self.sent.pop(ticket), self._shelf.unpack(parcel))
            case ["fired"]:
                heapq.heappop(self._timers)[2]()
            case ["cancelled"]:
                run.stop(Failure("cancelled", "Workflow cancelled"), interrupt=True)
        run.advance()
        self.waiting.update((ticket_of(activation), activation) for activation in run.work)
        for seconds, action in run.timers:
            heapq.heappush(self._timers, (self._now + seconds, next(self._timer_order), action))
        run.work.clear()
        run.timers.clear()

    def _send(self, ticket: str) -> None:
        activation = self.waiting.pop(ticket)
        if activation.is_halted:
            self._end(activation, {})
        elif self.run.journal:
            self.sent[ticket] = activation
            self.run.journal.started(activation)

    def _end(self, activation: Activation, outcome: Outcome) -> None:
        run = self.run
        activation.outputs, activation.error = outcome.get("outputs"), error_in(outcome)
        activation.details, activation.is_overdue = outcome.get("details"), outcome.get("is_overdue", False)
        if "seconds" in outcome:
            activation.started = self._now - outcome["seconds"]
        run.environment.spend(activation, outcome.get("tokens", 0), outcome.get("cost"))
        self.events += _agent_events(activation)
        run.ended(activation)
        while activation.is_overdue and run.timers:  # its worker has already waited for it to end
            run.timers.pop()[1]()

    def records(self) -> list[Record]:
        return [
            *self._store.records(self.info["id"]),
            *(self.run.journal.pending if self.run.journal else ()),
        ]

    def close(self) -> tuple[RunInfo, list[Record]]:
        records, info = self.records(), self.info
        self._session.close(self.run)
        closed = self._store.get(info["id"])
        assert closed
        # These describe the client's machine, and the session here knows only the worker's.
        closed.update({"file": info["file"], "python": info["python"]})
        closed.update({"started": info["started"], "options": info["options"]})
        return closed, records


def _agent_events(activation: Activation) -> Iterator[Event]:
    where = activation.path, activation.address
    told = len((activation.unfinished or {}).get("transcript", ()))  # when an earlier attempt ended
    for item in (activation.details or {}).get("transcript", ())[told:]:
        if "text" in item:
            yield AgentText(*where, item["text"])
        elif "arguments" in item:
            yield AgentToolCall(*where, item["tool"], item["arguments"])
        elif "result" in item:
            yield AgentToolResult(*where, item["tool"], item["result"])
