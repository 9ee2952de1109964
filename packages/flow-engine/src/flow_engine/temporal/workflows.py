"""The Temporal workflows: one drives a run, one holds it while it is paused, and one asks a worker."""

from __future__ import annotations

import asyncio
from collections import deque
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, NoReturn

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError, CancelledError
from temporalio.exceptions import TimeoutError as ActivityTimeout

from ..runtime.plan import Plan
from ..runtime.values import digest_of
from .jobs import Job, Outcome, pack_attempt
from .messages import (
    CHECK,
    EVENTS_PER_PAGE,
    JOURNAL_ROOM,
    MEMO,
    PAUSED,
    PERFORM,
    PREPARE,
    RUN,
    TASK_SECONDS,
    Check,
    Kept,
    Memo,
    Start,
    Verdict,
    store_journal,
    summary_of,
)
from .shelf import Parcel, Shelf, Storage
from .stretch import Entry, Stretch

WINDOW = 500  # attempts that are out at once; Temporal allows 2,000
LOST_AFTER = timedelta(seconds=30)  # without a heartbeat
# A server that has been away takes every worker for lost. This lets them hand in what they have finished.
_REDELIVER_AFTER = timedelta(seconds=10)
MOST_DELIVERIES = 5  # or a script that kills its process would take down every worker, for ever
# Past these, nothing is sent until the workflow has continued as new. They leave room for a full window of
# results below Temporal's 51,200 events and 50 MB.
_MOST_EVENTS, _MOST_HISTORY_BYTES = 10_000, 8_000_000
# Escaping may double this, and the server commits it with up to 2 MB of results, in at most 4 MB.
_MOST_TASK_BYTES = 600_000
_HEARTBEATS_A_SECOND = 50  # for a whole run, since each takes the server's lock on it
_MEMO_SECONDS = 10
_TICK_SECONDS = 0.001


class Served(NamedTuple):
    plan: Plan
    storage: Storage


SERVED: dict[str, Served] = {}
"""By task queue. Temporal makes the workflow objects, so they cannot be handed their plan."""


@workflow.defn(name=RUN, sandboxed=False)
class RunWorkflow:
    @workflow.init
    def __init__(self, start: Start) -> None:
        plan, storage = SERVED[workflow.info().task_queue]
        self._shelf = Shelf(storage, workflow.info().workflow_id)
        self._stretch = Stretch(plan, start, self._shelf)
        self._memo: Memo = workflow.memo_value(MEMO)
        self._memo_time = 0.0
        self._log: list[Entry] = []
        self._inbox: deque[Entry] = deque()
        self._handles: dict[str, workflow.ActivityHandle[Parcel]] = {}  # those not yet asked to stop
        self._halts_seen = 0
        self._task, self._task_bytes = 0, 0

    @workflow.run
    async def run(self, start: Start) -> Kept:
        stretch = self._stretch
        if not start["log"]:
            self._note("began")
        while not stretch.run.is_idle:
            if not stretch.sent and self._log and self._is_long():
                self._continue_as_new(start)
            is_task_full = self._send()
            if not stretch.run.is_idle:
                self._publish_spending()
                await self._wait(is_task_full)
                self._withdraw_halted()
        return self._finish()

    @workflow.signal
    def spent(self, ticket: str, tokens: int, cost: float | None) -> None:
        self._inbox.append(["spent", ticket, tokens, cost])

    @workflow.query
    def tokens(self) -> int:
        return self._stretch.run.environment.tokens

    @workflow.query
    def must_stop(self, ticket: str) -> bool:
        activation = self._stretch.sent.get(ticket)
        return activation is None or activation.is_cancelled

    @workflow.query
    def events(self, after: int) -> Parcel:
        page = self._stretch.events[after : after + EVENTS_PER_PAGE]
        return self._shelf.pack([[type(event).__name__, *event] for event in page], JOURNAL_ROOM)

    @workflow.query
    def journal(self) -> Parcel:
        return self._shelf.pack(store_journal(self._stretch.records()), JOURNAL_ROOM)

    def _note(self, *what: Any) -> None:
        self._log.append(entry := [workflow.time(), *what])
        self._stretch.apply(entry)

    async def _wait(self, is_task_full: bool) -> None:
        """This always yields, since an activity cannot be cancelled before its handle's task has begun."""
        stretch = self._stretch
        due = stretch.next_timer
        is_due = due is not None and due <= workflow.time()
        timeout = None if due is None or is_due else due - workflow.time() + _TICK_SECONDS
        has_news = is_due or stretch.run.scheduler.halts != self._halts_seen
        try:
            await workflow.wait_condition(
                lambda: has_news or bool(self._inbox), timeout=_TICK_SECONDS if is_task_full else timeout
            )
        except TimeoutError:
            pass
        except asyncio.CancelledError:
            self._note("cancelled")
        while self._inbox:
            self._note(*self._inbox.popleft())
        while (due := stretch.next_timer) is not None and due <= workflow.time():
            self._note("fired")

    def _send(self) -> bool:
        """Start what the window has room for. Returns True if the rest must wait for the next task."""
        stretch = self._stretch
        if (task := workflow.info().get_current_history_length()) != self._task:
            self._task, self._task_bytes = task, 0
        while stretch.waiting and len(stretch.sent) < WINDOW and not (self._log and self._is_full()):
            if self._task_bytes > _MOST_TASK_BYTES:
                return True
            self._note("sent", ticket := next(iter(stretch.waiting)))
            if activation := stretch.sent.get(ticket):
                parcel = pack_attempt(activation, self._shelf)
                self._task_bytes += len(parcel)
                self._start_activity(ticket, parcel)
        return False

    def _start_activity(self, ticket: str, attempt: Parcel) -> None:
        stretch = self._stretch
        pulse = max(1, min(WINDOW, len(stretch.sent) + len(stretch.waiting)) / _HEARTBEATS_A_SECOND)
        job: Job = {
            "stretch": workflow.info().first_execution_run_id,
            "settings": stretch.info["options"],
            "attempt": attempt,
            "pulse": pulse,
        }
        handle = self._handles[ticket] = workflow.start_activity(
            PERFORM,
            job,
            activity_id=digest_of(ticket),  # which a replay checks, so no result can go to another attempt
            summary=ticket[:200],
            start_to_close_timeout=timedelta(days=3650),  # the worker keeps the node's own timeout
            heartbeat_timeout=LOST_AFTER,
            retry_policy=RetryPolicy(
                _REDELIVER_AFTER, backoff_coefficient=1, maximum_attempts=MOST_DELIVERIES
            ),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        handle.add_done_callback(partial(self._receive, ticket))

    def _receive(self, ticket: str, handle: asyncio.Future[Parcel]) -> None:
        self._handles.pop(ticket, None)
        if handle.cancelled():
            return  # the workflow is being evicted from this worker's cache
        error = handle.exception()
        parcel = self._shelf.pack(_outcome_of_failure(error.__cause__)) if error else handle.result()
        self._inbox.append(["ended", ticket, parcel])

    def _withdraw_halted(self) -> None:
        """Cancelling removes an attempt that no worker has begun. One that has begun asks `must_stop`."""
        stretch = self._stretch
        if (halts := stretch.run.scheduler.halts) != self._halts_seen:
            self._halts_seen = halts
            for ticket in [ticket for ticket in self._handles if stretch.sent[ticket].is_halted]:
                self._handles.pop(ticket).cancel()

    def _publish_spending(self) -> None:
        environment, summary = self._stretch.run.environment, self._memo["summary"]
        if environment.tokens != summary["tokens"] and workflow.time() > self._memo_time + _MEMO_SECONDS:
            self._memo_time = workflow.time()
            summary.update(tokens=environment.tokens, cost=environment.cost)
            workflow.upsert_memo({MEMO: self._memo})

    def _is_long(self) -> bool:
        return workflow.info().is_continue_as_new_suggested() or self._is_full()

    def _is_full(self) -> bool:
        info = workflow.info()
        return (
            info.get_current_history_length() > _MOST_EVENTS
            or info.get_current_history_size() > _MOST_HISTORY_BYTES
        )

    def _continue_as_new(self, start: Start) -> NoReturn:
        room = max(0, JOURNAL_ROOM - sum(map(len, start["log"])))
        log = [*start["log"], self._shelf.pack(self._log, room)]
        seconds = min(120, TASK_SECONDS + len(self._stretch.events) / 2000)  # it must apply the whole log
        workflow.continue_as_new(
            {**start, "log": log}, memo={MEMO: self._memo}, task_timeout=timedelta(seconds=seconds)
        )

    def _finish(self) -> Kept:
        info, records = self._stretch.close()
        kept: Kept = {
            "info": self._shelf.pack(info, JOURNAL_ROOM),
            "journal": self._shelf.pack(store_journal(records), JOURNAL_ROOM),
        }
        memo = {MEMO: {**self._memo, "summary": summary_of(info)}}
        if info["status"] == "paused":
            workflow.continue_as_new(kept, workflow=PausedWorkflow.run, memo=memo)
        workflow.upsert_memo(memo)
        if info["status"] == "succeeded":
            return kept
        message = (info["envelope"] or {})["message"][:1000].encode(errors="replace").decode()
        raise ApplicationError(message, kept, type=info["status"], non_retryable=True)


def _outcome_of_failure(cause: BaseException | None) -> Outcome:
    """A node's own failure is an activity's result, so this is about the worker."""
    if isinstance(cause, CancelledError):
        return {}
    if isinstance(cause, ActivityTimeout):
        return {"error": "the workers that took it died, or lost touch with the server"}
    return {"stop": getattr(cause, "message", str(cause))}


@workflow.defn(name=PAUSED, sandboxed=False)
class PausedWorkflow:
    """Temporal deletes closed workflows in time, so this keeps the record until a resume replaces it."""

    @workflow.run
    async def run(self, kept: Kept) -> None:
        await workflow.wait_condition(lambda: False)


@workflow.defn(name=CHECK, sandboxed=False)
class CheckWorkflow:
    @workflow.run
    async def run(self, check: Check) -> Verdict:
        # A local activity, since all the worker's places for others may be taken.
        verdict: Verdict = await workflow.execute_local_activity(
            PREPARE,
            check,
            start_to_close_timeout=timedelta(minutes=1),
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
        return verdict
