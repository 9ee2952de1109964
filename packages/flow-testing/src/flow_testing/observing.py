"""Run a case's workflow with its stubs, and keep what happened."""

from __future__ import annotations

import os
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import chdir
from typing import Any, NamedTuple

from flow_engine import MemoryCheckpointStore, Record, RunOptions, WorkflowError
from flow_engine.runtime.execution import Execution
from flow_engine.runtime.plan import Plan, path_of

from .cases import Case
from .stubs import Stubs


class Observation(NamedTuple):
    envelope: dict[str, Any]
    records: list[Record]  # the journal, which is empty if the run was refused before its first node
    stubs: Stubs
    has_abandoned: bool = False  # a script that timed out is still running


def observe(plan: Plan, case: Case, extra: RunOptions | None = None) -> Observation:
    """The workspace is empty at the start and gone at the end; the journal is kept only in memory."""
    stubs, store = Stubs(case.stubs, runs_scripts=case.runs_scripts), MemoryCheckpointStore()
    with (
        tempfile.TemporaryDirectory(prefix="flow-test-", ignore_cleanup_errors=True) as workspace,
        chdir(os.curdir),  # comes back here, should a script move into the workspace
    ):
        options: RunOptions = {
            "inputs": case.inputs,
            "signals": case.signals,
            "answers": case.answers,
            "max_tokens": case.max_tokens,
            "stand_in": stubs,
            "checkpoint": store,
            "workspace": workspace,
        }
        execution = Execution(plan, options | (extra or {}))
        try:
            result = execution.run_sync()
        except WorkflowError as refusal:
            return Observation(refusal.envelope, [], stubs)
    has_abandoned = bool(execution.driver and execution.driver.has_abandoned)
    return Observation(result.envelope, list(store.records(result.run_id or "")), stubs, has_abandoned)


def count_calls(records: Iterable[Record]) -> Counter[str]:
    """Finished activations by node, each instance of a fan-out singly."""
    return Counter(
        path_of(record["address"])
        for record in records
        if record["status"] == "done" and record["type"] != "fan"
    )
