"""Read runs from Temporal. Only the records of one that is running, or was terminated, need a worker."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import (
    WorkflowExecution,
    WorkflowExecutionStatus,
    WorkflowHandle,
    WorkflowHistoryEventFilterType,
    WorkflowQueryFailedError,
)
from temporalio.converter import PayloadConverter
from temporalio.service import RPCError, RPCStatusCode

from ..runtime.errors import StoreError
from ..runtime.records import Record, RunInfo
from .messages import FORMAT, MEMO, PAUSED, RUN, Kept, Memo, load_journal
from .opening import KnownRuns
from .server import Server, ServerError
from .shelf import Shelf, Storage

Handle = WorkflowHandle[Any, Any]
_QUERY_SECONDS = 15
_RUNS = f"WorkflowType IN ('{RUN}', '{PAUSED}') AND ExecutionStatus != 'ContinuedAsNew'"


class NoAnswer(StoreError):
    """No worker has answered a question about a run."""


def client_shelf(workers_storage: str, run_id: str) -> Shelf:
    return Shelf(Storage(os.environ.get("FLOW_STORAGE") or workers_storage), run_id)


class RemoteRun:
    """A run as its latest Temporal workflow has it."""

    def __init__(self, server: Server, execution: WorkflowExecution) -> None:
        self.handle: Handle = server.client.get_workflow_handle(execution.id, run_id=execution.run_id)
        self.memo = server.call(_memo_of(execution))
        self._is_open = execution.status == WorkflowExecutionStatus.RUNNING
        self.shelf = client_shelf(self.memo["storage"], execution.id)
        self._server = server
        has_result = execution.status in (WorkflowExecutionStatus.COMPLETED, WorkflowExecutionStatus.FAILED)
        event = server.call(closing_event(self.handle) if has_result else _first_event(self.handle))
        self._message = message_in(event)
        self.info: RunInfo = self.shelf.unpack(self._message["info"]) | self.memo["summary"]
        if "journal" in self._message and not (has_result or self._is_open):
            self.info["envelope"] = None  # it tells of a pause that has been ended from outside

    @cached_property
    def records(self) -> list[Record]:
        if "journal" in self._message:
            return load_journal(self.shelf.unpack(self._message["journal"]))
        return load_journal(self.shelf.unpack(ask(self._server, self.handle, "journal")))

    async def make_way(self) -> bool:
        """End the workflow that holds a pause. Returns False if the run has been resumed meanwhile."""
        latest = await self._server.client.get_workflow_handle(self.handle.id).describe()
        try:
            if self._is_open:
                await self.handle.terminate(reason="resumed")
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
            raise
        return latest.run_id == self.handle.run_id


def find_run(server: Server, run_id: str) -> RemoteRun | None:
    if not (run_id and run_id.isprintable() and len(run_id) <= 200):
        return None
    try:
        execution = server.call(server.client.get_workflow_handle(run_id).describe())
    except ServerError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise
    if execution.workflow_type not in (RUN, PAUSED):
        raise StoreError(f"the id {run_id!r} belongs to a Temporal workflow that is not one of Flow's runs")
    return RemoteRun(server, execution)


def list_runs(
    server: Server, *, limit: int | None = None, status: str | None = None, workflow: str | None = None
) -> list[dict[str, Any]]:
    """Summaries, newest first. With a `limit`, they are of the runs that were active last."""

    async def collect() -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        seen = set()
        async for execution in server.client.list_workflows(_RUNS):
            if execution.id not in seen:  # a run has a workflow for each resume, and the latest comes first
                seen.add(execution.id)
                run = (await _memo_of(execution))["summary"]
                if status in (None, run["status"]) and workflow in (None, run["workflow"]):
                    found.append(run)
                if len(found) == limit:
                    break
        return found

    return sorted(server.call(collect(), None), key=lambda run: -run["started"])


class RemoteRuns(KnownRuns):
    """The store that a client opens a run on. It fetches what is asked for, and keeps changes to itself."""

    def __init__(self, server: Server) -> None:
        super().__init__()
        self.server = server
        self.fetched: dict[str, RemoteRun | None] = {}

    def get(self, run_id: str) -> RunInfo | None:
        if run_id not in self.fetched:
            run = self.fetched[run_id] = find_run(self.server, run_id)
            if run:
                self.add(run.info, () if run.info["status"] == "running" else run.records)
        return super().get(run_id)


def ask(server: Server, handle: Handle, query: str, *arguments: Any) -> Any:
    try:
        return server.call(handle.query(query, args=arguments), _QUERY_SECONDS)
    except (ServerError, WorkflowQueryFailedError):
        raise NoAnswer(server.call(_why_stalled(handle))) from None


async def _why_stalled(handle: Handle) -> str:
    reason = f"no worker with its version of the workflow is answering for run {handle.id!r}"
    failure = None
    async for event in handle.fetch_history_events():
        if event.HasField("workflow_task_failed_event_attributes"):
            failure = event.workflow_task_failed_event_attributes.failure.message
        elif event.HasField("workflow_task_completed_event_attributes"):
            failure = None
    return f"the workers cannot go on with run {handle.id!r}: {failure}" if failure else reason


async def _memo_of(execution: WorkflowExecution) -> Memo:
    memo: Memo = await execution.memo_value(MEMO)
    if memo["format"] != FORMAT:
        raise StoreError(f"run {execution.id!r} was recorded by a version of Flow that this one cannot read")
    summary, status = memo["summary"], execution.status
    if summary["status"] in ("running", "paused") and status != WorkflowExecutionStatus.RUNNING:
        summary["status"] = "cancelled" if status == WorkflowExecutionStatus.CANCELED else "interrupted"
    return memo


async def _first_event(handle: Handle) -> HistoryEvent:
    return await anext(handle.fetch_history_events(page_size=1))


async def closing_event(handle: Handle) -> HistoryEvent:
    """Waits for it."""
    only_close = WorkflowHistoryEventFilterType.CLOSE_EVENT
    return await anext(handle.fetch_history_events(wait_new_event=True, event_filter_type=only_close))


def message_in(event: HistoryEvent) -> Kept | dict[str, Any]:
    """The `Start` or `Kept` that a workflow began or ended with; empty if it was ended from outside."""
    payloads: Sequence[Payload] = (
        event.workflow_execution_started_event_attributes.input.payloads
        or event.workflow_execution_continued_as_new_event_attributes.input.payloads
        or event.workflow_execution_completed_event_attributes.result.payloads
        or event.workflow_execution_failed_event_attributes.failure.application_failure_info.details.payloads
    )
    return PayloadConverter.default.from_payloads(payloads)[0] if payloads else {}
