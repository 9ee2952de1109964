"""Accept events and answers, whichever way they came, and say how their runs are doing."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

from flow_engine import RunInfo, SQLiteCheckpointStore
from flow_engine.runtime.errors import name_hint
from flow_engine.runtime.humans import BARE_ANSWER
from flow_engine.runtime.ports import ValuePort
from flow_engine.runtime.values import BadValueError, Values, digest_of

from ..errors import SchedulingError
from ..launcher.entry import new_run_id
from ..launcher.schedule import Schedule
from .intake import Intake
from .limits import Limits
from .queue import Job, Queue
from .refusal import QUEUE_FULL, UNAVAILABLE, Refusal

DELIVERY_KEY = "$delivery"
log = logging.getLogger("flow_scheduling")


class Desk:
    """`hooks` are all that are installed; `intakes` has those that are being served, by name."""

    def __init__(self, queue: Queue, limits: Limits) -> None:
        self.queue, self.limits = queue, limits
        self.hooks: list[Schedule] = []
        self.intakes: dict[str, Intake] = {}
        self.on_job: Callable[[], object] = lambda: None
        self._stores: dict[str, SQLiteCheckpointStore] = {}

    def store_of(self, hook: Schedule) -> SQLiteCheckpointStore:
        if hook.store not in self._stores:
            self._stores[hook.store] = SQLiteCheckpointStore(hook.store)
        return self._stores[hook.store]

    def accept(self, name: str, event: Values, delivery: str | None = None) -> dict[str, Any]:
        """Once this returns, the event is on disk. Raises `Refusal`."""
        if not (intake := self.intakes.get(name)):
            raise Refusal(UNAVAILABLE, "this hook is stopped")
        own_id = event.pop(DELIVERY_KEY, None)
        delivery = delivery if own_id in (None, "") else str(own_id)
        try:
            if delivery and (earlier := self.queue.delivered(name, delivery)):
                if earlier.digest != digest_of(event):
                    raise Refusal(409, "another event has had this delivery id", runId=earlier.run_id)
                return {"runId": earlier.run_id, "duplicate": True}
            intake.options_for(event)
            if self.queue.counts().get(name, 0) >= self.limits.max_queue:
                raise Refusal(QUEUE_FULL, f"the queue is at its limit of {self.limits.max_queue:,} events")
            self.queue.add(name, run_id := new_run_id(), "event", event, delivery or None)
        except SchedulingError as error:
            log.error("%s", error)
            raise Refusal(UNAVAILABLE, "the event cannot be stored now") from None
        self.on_job()
        return {"runId": run_id, "duplicate": False}

    def status(self, hook: Schedule, job: Job) -> dict[str, Any]:
        """`job` is the run's latest."""
        run = self.store_of(hook).get(job.run_id)
        status = run["status"] if run else "failed" if job.message else "pruned"
        if not job.finished and status not in ("running", "succeeded"):
            status = "queued"
        envelope = run["envelope"] if run and status != "queued" else None
        was_resumed_by_hand = run and status != "queued" and (run["ended"] or 0) > (job.finished or 0)
        message = (not was_resumed_by_hand and job.message) or (envelope and envelope["message"]) or None
        return {"runId": job.run_id, "status": status, "message": message, "result": envelope}

    def answer(self, hook: Schedule, job: Job, body: Values) -> None:
        """Queue the answers to a paused run. Raises `Refusal`."""
        run = self.store_of(hook).get(job.run_id)
        if not run or run["status"] != "paused" or not job.finished:
            raise Refusal(409, f"the run is {self.status(hook, job)['status']}, and waits for no answer")
        self.queue.add(hook.name, job.run_id, "answers", _checked_answers(run, body))
        self.on_job()


def _checked_answers(run: RunInfo, body: Values) -> Values:
    assert run["envelope"]
    waiting = {request["id"]: request for request in run["envelope"]["context"]["waiting"]}
    match body:
        case {"answers": dict(answers), **rest} if answers and not rest:
            pass
        case {"signal": str(signal), **rest} if rest.keys() <= {"value", "all"}:
            found = [address for address, request in waiting.items() if request["signal"] == signal]
            if not found:
                signals = dict.fromkeys(request["signal"] for request in waiting.values())
                raise Refusal(400, f"nothing waits for the signal {signal!r}{name_hint(signal, signals)}")
            if len(found) > 1 and rest.get("all") is not True:
                raise Refusal(400, f'{len(found)} requests wait for it: use "answers", or add "all": true')
            answers = dict.fromkeys(found, rest.get("value", BARE_ANSWER))
        case _:
            raise Refusal(400, 'expected {"signal": NAME, "value": VALUE} or {"answers": {ID: VALUE}}')
    for address, value in answers.items():
        if address not in waiting:
            raise Refusal(400, f"no request {address!r} is waiting{name_hint(address, waiting)}")
        try:
            ValuePort(address, waiting[address]["schema"]).fit(value)
        except BadValueError as error:
            raise Refusal(400, f"the answer to {address!r} is refused: {error}") from None
    return dict(answers)
