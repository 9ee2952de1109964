"""Run a workflow from Python."""

from __future__ import annotations

from typing import Unpack

from flow_schema import Workflow

from .lowering import lower
from .runtime.execution import Execution, require_success
from .runtime.options import RunOptions
from .runtime.outcome import ExecResult


async def execute(workflow: Workflow, **options: Unpack[RunOptions]) -> ExecResult:
    """Run a workflow; it is recorded only if a `checkpoint` store is given.

    Raises `WorkflowExecutionError`, `WorkflowPaused` or `WorkflowBudgetExceeded`.
    """
    return require_success(await Execution(lower(workflow), options).run_async())


def execute_sync(workflow: Workflow, **options: Unpack[RunOptions]) -> ExecResult:
    """`execute` for plain code. It starts an event loop only if a node needs one."""
    return require_success(Execution(lower(workflow), options).run_sync())
