"""Serve workflows to a Temporal server."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from ..runtime.driver import MAX_THREADS
from ..runtime.environment import Environment, Settings
from ..runtime.errors import WorkflowError
from ..runtime.options import RunOptions, settings_from
from ..runtime.plan import Plan
from ..runtime.preflight import prepare_run
from ..runtime.terminal import tell
from .activities import Activities
from .messages import name_queue, work_queue
from .server import ServerError, connect
from .shelf import Storage
from .workflows import SERVED, CheckWorkflow, PausedWorkflow, RunWorkflow, Served

_POLLERS = 32  # with the default of 5, some of a queue's partitions go without, and drain slowly
# Each heartbeat waits its turn behind every script that computes. At Python's 5 ms, a few dozen of those
# make a live worker seem lost, and their work is done again.
_THREAD_TURN_SECONDS = 0.0005
_SECRET_SETTINGS = (
    "TEMPORAL_API_KEY",
    "TEMPORAL_TLS_CLIENT_KEY",
    "TEMPORAL_GRPC_META_",
    "TEMPORAL_CODEC_AUTH",
)


class WorkerOptions(NamedTuple):
    address: str
    queue: str
    storage: str
    concurrency: int | None  # attempts at once, for each workflow
    defaults: RunOptions  # `workspace` and `confined`


async def serve(plans: Sequence[Plan], options: WorkerOptions, stopping: asyncio.Event) -> None:
    """Serve until `stopping` is set, and then until the attempts that have begun are over."""
    client, storage = await connect(options.address), Storage(options.storage)
    for name in [name for name in os.environ if name.startswith(_SECRET_SETTINGS)]:
        del os.environ[name]  # or an agent's shell could read it
    sys.setswitchinterval(_THREAD_TURN_SECONDS)
    await _require_namespace(client, options.address)
    await asyncio.to_thread(storage.create)
    workers = []
    checkers: dict[str, Activities] = {}  # files may share a name, but a process polls a queue only once
    for task_queue, plan in {work_queue(options.queue, plan): plan for plan in plans}.items():
        settings = settings_from(plan, options.defaults, {})
        await asyncio.to_thread(_load_code, plan, settings)
        SERVED[task_queue] = Served(plan, storage)
        activities = Activities(client, plan, storage, settings)
        slots = options.concurrency or max(MAX_THREADS, plan.highest_limit)
        workers.append(_run_worker(client, task_queue, activities, slots))
        checkers[name_queue(options.queue, plan)] = activities
        tell(
            f"Serving {plan.name} ({plan.fingerprint[:8]}) on the queue {options.queue} at {options.address}"
        )
    workers += [_check_worker(client, *each) for each in checkers.items()]
    tell(f"Ready as {client.identity}, with large values in {storage.url}")
    running = asyncio.gather(*(worker.run() for worker in workers))
    running.add_done_callback(lambda _: stopping.set())  # one of them has failed
    await stopping.wait()
    try:
        await asyncio.gather(running, *(worker.shutdown() for worker in workers))
    except RuntimeError as error:
        raise ServerError(f"the worker has stopped: {error}: {error.__cause__}") from None


async def _require_namespace(client: Client, address: str) -> None:
    try:
        await client.count_workflows("WorkflowId = ''", rpc_timeout=timedelta(seconds=20))
    except RPCError as error:
        raise ServerError(f"the Temporal server at {address}: {error.message}") from None


def _load_code(plan: Plan, settings: Settings) -> None:
    """Import it now, while it is still the code that was fingerprinted."""
    try:
        prepare_run(Environment(plan, settings))
    except WorkflowError as error:
        tell(f"warning: runs of {plan.name} may be refused: {error}")


def _run_worker(client: Client, task_queue: str, activities: Activities, slots: int) -> Worker:
    worker = Worker(
        client,
        task_queue=task_queue,
        workflows=[RunWorkflow, PausedWorkflow, CheckWorkflow],
        activities=[activities.prepare, activities.perform],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=slots,
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(min(slots, _POLLERS)),
        max_cached_workflows=200,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        graceful_shutdown_timeout=timedelta(days=365),
        disable_eager_activity_execution=True,
    )
    # The library takes a workflow that computes for 2 s to be deadlocked, which a long log or a large value
    # can need. Its one public switch, debug mode, also moves workflows onto the loop that sends heartbeats.
    assert worker._workflow_worker
    worker._workflow_worker._deadlock_timeout_seconds = None
    return worker


def _check_worker(client: Client, task_queue: str, activities: Activities) -> Worker:
    return Worker(
        client,
        task_queue=task_queue,
        workflows=[CheckWorkflow],
        activities=[activities.prepare],
        workflow_runner=UnsandboxedWorkflowRunner(),
        no_remote_activities=True,
    )
