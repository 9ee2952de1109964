"""A worker's activities for one workflow: say whether a run could go ahead, and do an attempt."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client, WorkflowHandle, WorkflowQueryFailedError, WorkflowQueryRejectedError
from temporalio.common import QueryRejectCondition
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError, RPCStatusCode

from ..runtime.driver import MAX_PROCESSES
from ..runtime.environment import Environment, Settings
from ..runtime.errors import StoreError, WorkflowError
from ..runtime.plan import Plan
from ..runtime.preflight import prepare_run
from .jobs import Job, Outcome, ticket_of, unpack_attempt
from .messages import PERFORM, PREPARE, Check, Verdict, edition_of
from .performing import perform_attempt
from .shelf import Parcel, Shelf, Storage
from .sites import ASK_TIMEOUT, SharedBudget, Site
from .witness import Witness

_IDLE_SECONDS = 30
_STORING_WAITS = (1, 2, 4, 8, 15)
_SERVER_IS_AWAY = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.CANCELLED,  # this and the next are how a connection that breaks during a call shows
    RPCStatusCode.UNKNOWN,
)


class Activities:
    def __init__(self, client: Client, plan: Plan, storage: Storage, own: Settings) -> None:
        """Of the worker's `own` settings, the workspace is a default and confinement binds every run."""
        self._client, self._plan, self._storage, self._own = client, plan, storage, own
        self._edition = edition_of(plan)
        self._sites: dict[str, Site] = {}  # by stretch
        self._witness: Witness | None = None
        self._processes = asyncio.Semaphore(max(MAX_PROCESSES, plan.highest_limit))

    @activity.defn(name=PREPARE)
    async def prepare(self, check: Check) -> Verdict:
        verdict: Verdict = {"worker": self._client.identity, "storage": self._storage.url}
        if check["edition"] != self._edition:
            is_same_file = check["edition"].startswith(self._plan.fingerprint)
            what = "Flow" if is_same_file else f"{self._plan.name!r} or its code"
            verdict["refusal"] = f"the worker has another version of {what}; start one with this version"
            return verdict
        try:
            await asyncio.to_thread(prepare_run, Environment(self._plan, self._settings(check["settings"])))
        except WorkflowError as error:
            verdict["refusal"] = str(error)
        return verdict

    @activity.defn(name=PERFORM)
    async def perform(self, job: Job) -> Parcel:
        info = activity.info()
        handle = self._client.get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
        delivery = _Delivery(self._client, handle, job["pulse"])
        with self._site(handle.id, job) as site:
            try:
                return await delivery.see_through(self._perform(job, site, delivery))
            except WorkflowError as error:  # Temporal delivers it again, perhaps to a worker that can do it
                message = f"the worker {self._client.identity} cannot go on: {error}"
                activity.logger.error(message)
                delay, benign = timedelta(seconds=2 ** (info.attempt - 1)), ApplicationErrorCategory.BENIGN
                raise ApplicationError(message, next_retry_delay=delay, category=benign) from None

    async def _perform(self, job: Job, site: Site, delivery: _Delivery) -> Parcel:
        info = activity.info()
        # A server that has crashed may deliver it again early, while another worker is handing in its result.
        await asyncio.sleep((info.current_attempt_scheduled_time - info.started_time).total_seconds())
        await site.prepared
        activation = await asyncio.to_thread(unpack_attempt, job["attempt"], self._plan, site.shelf)
        delivery.ticket, work = ticket_of(activation), activation.step.work
        async with self._processes if work and work.lane == "process" else nullcontext():
            if delivery.is_withdrawn:
                return site.shelf.pack({})
            witness = self._living_witness() if activation.step.kind == "script" else None
            outcome = await perform_attempt(activation, site.environment, site.loop, delivery.interrupted)
        if witness and not delivery.interrupted.done() and not witness.is_alive():
            raise WorkflowError(f"a signal may have cut short the processes of node {activation.address!r}")
        spent = site.environment.settle(activation)
        try:
            return await _store(outcome | spent | {"details": activation.details}, site.shelf)
        except StoreError as error:
            return site.shelf.pack(spent | {"stop": f"node {activation.address!r}: {error}"})

    def _living_witness(self) -> Witness:
        if not (self._witness and self._witness.is_alive()):
            self._witness = Witness()
        return self._witness

    def _settings(self, given: dict[str, Any]) -> Settings:
        settings = Settings(**given)
        return settings._replace(
            workspace=settings.workspace or self._own.workspace,
            confined=settings.confined or self._own.confined,
        )

    @contextmanager
    def _site(self, run_id: str, job: Job) -> Iterator[Site]:
        """A worker is not told when a run ends, so a site is closed once it has been idle for a while."""
        key, settings = job["stretch"], self._settings(job["settings"])
        if not (site := self._sites.get(key)):
            environment = SharedBudget(self._plan, settings, self._client.get_workflow_handle(run_id))
            site = self._sites[key] = Site(environment, Shelf(self._storage, run_id))
        if site.expiry:
            site.expiry.cancel()
        site.users += 1
        try:
            yield site
        finally:
            site.users -= 1
            if not site.users:
                site.expiry = asyncio.get_running_loop().call_later(
                    _IDLE_SECONDS, lambda: self._sites.pop(key).close()
                )


async def _store(outcome: Outcome, shelf: Shelf) -> Parcel:
    """The work has been paid for, so a fault of the storage gets time to pass."""
    for seconds in _STORING_WAITS:
        with suppress(StoreError):
            return await asyncio.to_thread(shelf.pack, outcome)
        await asyncio.sleep(seconds)
    return await asyncio.to_thread(shelf.pack, outcome)


class _Delivery:
    """Keeps one activity alive until the server has its result, and finds out what a cancellation means.

    A run that is failing withdraws its attempts, but lets those that have begun finish.
    """

    def __init__(self, client: Client, handle: WorkflowHandle[Any, Any], pulse: float) -> None:
        self.ticket: str | None = None
        self.is_withdrawn = False
        self.interrupted: asyncio.Future[None] = asyncio.Future()
        self._client, self._handle, self._pulse = client, handle, pulse

    async def see_through(self, attempt: Awaitable[Parcel]) -> Parcel:
        work, watcher = asyncio.ensure_future(self._finish(attempt)), None
        try:
            while not work.done():
                try:
                    if not (await asyncio.wait([work], timeout=self._pulse))[0]:
                        activity.heartbeat()
                except asyncio.CancelledError:
                    self.is_withdrawn = True
                    watcher = watcher or asyncio.ensure_future(self._watch())
        finally:
            if watcher:
                watcher.cancel()
        result, is_handed_in = work.result()
        if is_handed_in:
            activity.raise_complete_async()
        return result

    async def _finish(self, attempt: Awaitable[Parcel]) -> tuple[Parcel, bool]:
        result = await attempt
        if self.is_withdrawn and not self._is_by_the_run():
            raise WorkflowError(f"the server no longer waits for the attempt {self.ticket!r}")
        return result, await self._hand_in(result)

    async def _hand_in(self, result: Parcel) -> bool:
        """The library drops a result if the server is away for long, and the work is then paid for again.

        Under the activity's id, the server takes it even after it has given this delivery up for lost.
        """
        by_id = self._client.get_async_activity_handle(
            workflow_id=self._handle.id, run_id=self._handle.run_id, activity_id=activity.info().activity_id
        )
        while True:
            try:
                await by_id.complete(result, rpc_timeout=ASK_TIMEOUT)
                return True
            except RPCError as error:
                if error.status not in _SERVER_IS_AWAY:
                    return False
            await asyncio.sleep(1)

    @staticmethod
    def _is_by_the_run() -> bool:
        details = activity.cancellation_details()
        return bool(details and details.cancel_requested)

    async def _watch(self) -> None:
        while self._is_by_the_run() and not await self._must_stop():
            await asyncio.sleep(self._pulse)
        self.interrupted.set_result(None)

    async def _must_stop(self) -> bool:
        try:
            return self.ticket is not None and await self._handle.query(
                "must_stop",
                self.ticket,
                reject_condition=QueryRejectCondition.NOT_OPEN,
                rpc_timeout=ASK_TIMEOUT,
            )
        except WorkflowQueryRejectedError:
            return True
        except (RPCError, WorkflowQueryFailedError):
            return False
