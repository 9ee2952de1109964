"""Before a run, find a live worker with its version of the workflow, and have it check what it needs."""

from __future__ import annotations

import asyncio
import os
from datetime import timedelta
from typing import Any

from temporalio.client import Client, WorkflowFailureError

from ..runtime.errors import WorkflowExecutionError
from ..runtime.plan import Plan
from ..runtime.terminal import tell
from .messages import CHECK, Check, Verdict, edition_of, name_queue, work_queue
from .server import Server

_WORKER_SECONDS = 10  # enough for one that is starting, or reconnecting to the server
_OTHER_VERSION_SECONDS = 5
_CHECK_SECONDS = 90


def require_worker(server: Server, queue: str, plan: Plan, settings: dict[str, Any]) -> Verdict:
    check: Check = {"edition": edition_of(plan), "settings": settings}
    for task_queue, seconds in (
        (work_queue(queue, plan), _WORKER_SECONDS),
        (name_queue(queue, plan), _OTHER_VERSION_SECONDS),
    ):
        if verdict := server.call(_ask(server.client, task_queue, check, seconds), _CHECK_SECONDS + 10):
            if "refusal" in verdict:
                tell(f"The worker {verdict['worker']} refuses the run.")
                raise WorkflowExecutionError(verdict["refusal"])
            return verdict
    raise WorkflowExecutionError(
        f"no worker serves {plan.name!r} on the queue {queue!r} at {server.address}; "
        "start one with `flow worker`"
    )


async def _ask(client: Client, task_queue: str, check: Check, seconds: float) -> Verdict | None:
    """None if no worker takes the question within `seconds`. One that does may take longer to answer."""
    handle = await client.start_workflow(
        CHECK,
        check,
        id=f"{CHECK}-{os.urandom(8).hex()}",
        task_queue=task_queue,
        execution_timeout=timedelta(seconds=_CHECK_SECONDS),
        task_timeout=timedelta(seconds=5),  # a worker that has just died may still seem to take it
    )
    answer: asyncio.Future[Verdict] = asyncio.ensure_future(handle.result())
    while not (await asyncio.wait([answer], timeout=seconds))[0]:
        description = (await handle.describe()).raw_description
        task = description.pending_workflow_task
        if description.HasField("pending_workflow_task") and not task.HasField("started_time"):
            answer.cancel()
            await handle.terminate(reason="no worker answered")
            return None
    try:
        return answer.result()
    except WorkflowFailureError as error:
        raise WorkflowExecutionError(f"a worker could not check the run: {error.cause}") from None
