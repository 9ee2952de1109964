"""Start a run on Temporal and follow it to its end or pause. The run does not depend on this process."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, wait
from datetime import timedelta
from typing import Any, NamedTuple

from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from ..runtime.errors import Failure, WorkflowError
from ..runtime.events import Listener
from ..runtime.options import RunOptions
from ..runtime.outcome import make_envelope
from ..runtime.plan import Plan
from ..runtime.records import RunInfo, already_running
from ..runtime.sessions import RunSession
from .checking import require_worker
from .following import Follower
from .messages import (
    DEFAULT_QUEUE,
    FORMAT,
    JOURNAL_ROOM,
    MEMO,
    RUN,
    TASK_SECONDS,
    Memo,
    Start,
    store_journal,
    summary_of,
    work_queue,
)
from .opening import open_run, replies_in
from .records import RemoteRun, RemoteRuns, client_shelf
from .shelf import Shelf


class RemoteResult(NamedTuple):
    """As much of an `ExecResult` as the envelope tells."""

    status: str
    envelope: dict[str, Any]
    is_dry_run: bool = False

    @property
    def run_id(self) -> str:
        return str(self.envelope["context"]["runId"])

    @property
    def requests(self) -> list[dict[str, Any]]:
        return list(self.envelope["context"].get("waiting", ()))

    @property
    def failure(self) -> Failure | None:
        if self.status not in ("failed", "cancelled"):
            return None
        return Failure(self.envelope["context"]["stoppedBy"]["reason"], self.envelope["message"])


class RemoteExecution:
    """Like `Execution`, this gives a result however the run came out, and raises if it is refused or lost."""

    driver = None

    def __init__(
        self,
        runs: RemoteRuns,
        queue: str | None,
        plan: Plan,
        options: RunOptions,
        listeners: Sequence[Listener] = (),
    ) -> None:
        self.result: RemoteResult | None = None
        self._runs, self._server, self._queue, self._listeners = runs, runs.server, queue, listeners
        self._session = RunSession(plan, {**options, "checkpoint": runs})
        self._run_id = str(self._session.run_id)
        self._launching: Future[None] | None = None
        self._follower: Follower | None = None

    def run_sync(self, *, detach: bool = False, attach: bool = False) -> RemoteResult:
        """With `attach`, a run that is already running is followed. Ctrl-C cancels the run first."""
        try:
            try:
                self.result = self._run(detach, attach)
            except KeyboardInterrupt:
                self.result = self._cancel()
                raise
        except WorkflowError as error:
            run_id = self._run_id if self._follower else self._session.options.get("run_id")
            error.envelope = self._envelope(run_id, str(error))
            raise
        return self.result

    def _run(self, detach: bool, attach: bool) -> RemoteResult:
        self._runs.get(self._run_id)
        earlier = self._runs.fetched[self._run_id]
        if attach and earlier and earlier.info["status"] == "running":
            self._follower = Follower(self._server, earlier.handle, earlier.shelf, self._listeners)
        else:
            run = open_run(self._session)
            if not self._session.is_recording:  # it has succeeded before
                run.advance()
                return RemoteResult("succeeded", self._session.close(run).envelope)
            self._start(earlier)
        assert self._follower
        return self._detached() if detach else _result_of(self._follower.wait())

    def _cancel(self) -> RemoteResult | None:
        if self._launching:
            wait([self._launching])
        if not self._follower:
            return None
        if info := self._follower.cancel():
            return _result_of(info)
        envelope = self._envelope(self._run_id, "Workflow cancelled; its workers have yet to confirm it")
        envelope["context"]["stoppedBy"] = {"reason": "cancelled"}
        return RemoteResult("cancelled", envelope)

    def _envelope(self, run_id: str | None, message: str) -> dict[str, Any]:
        return make_envelope(self._session.plan.name, run_id, self._session.started, message)

    def _detached(self) -> RemoteResult:
        envelope = self._envelope(self._run_id, "Workflow started; it goes on without this command")
        return RemoteResult("succeeded", envelope | {"success": True})

    def _start(self, earlier: RemoteRun | None) -> None:
        session, server = self._session, self._server
        info = self._runs.get(self._run_id)
        assert info
        source = earlier or self._runs.fetched.get(info["rerun_of"] or "")
        queue = self._queue or (source.memo["queue"] if source else DEFAULT_QUEUE)
        if not (source or session.options.get("workspace")):
            info["options"]["workspace"] = ""  # each worker's own
        storage = require_worker(server, queue, session.plan, info["options"])["storage"]
        shelf = client_shelf(storage, self._run_id)
        known = [[each.info, store_journal(each.records)] for each in self._runs.fetched.values() if each]
        start: Start = {
            "info": shelf.pack(info, JOURNAL_ROOM),
            "earlier": shelf.pack(known, JOURNAL_ROOM),
            "replies": shelf.pack(replies_in(session.options)),
            "log": [],
        }
        memo: Memo = {"format": FORMAT, "queue": queue, "storage": storage, "summary": summary_of(info)}
        self._launching = server.begin(self._launch(earlier, start, memo, shelf))
        self._launching.result()

    async def _launch(self, earlier: RemoteRun | None, start: Start, memo: Memo, shelf: Shelf) -> None:
        client, policies = self._server.client, WorkflowIDReusePolicy
        if earlier and not await earlier.make_way():
            raise already_running(self._run_id)
        try:
            handle = await client.start_workflow(
                RUN,
                start,
                id=self._run_id,
                task_queue=work_queue(memo["queue"], self._session.plan),
                id_reuse_policy=policies.ALLOW_DUPLICATE_FAILED_ONLY
                if earlier
                else policies.REJECT_DUPLICATE,
                task_timeout=timedelta(seconds=TASK_SECONDS),
                memo={MEMO: memo},
            )
        except WorkflowAlreadyStartedError:
            raise already_running(self._run_id) from None
        first = client.get_workflow_handle(self._run_id, run_id=handle.result_run_id)
        self._follower = Follower(self._server, first, shelf, self._listeners)


def _result_of(info: RunInfo) -> RemoteResult:
    assert info["envelope"]
    return RemoteResult(info["status"], info["envelope"], info["options"]["dry_run"])
