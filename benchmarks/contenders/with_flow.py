"""Flow, through its public API with default settings."""

import tempfile
from pathlib import Path

from benchmarks.harness import workflows
from flow_engine import SQLiteCheckpointStore, execute, execute_sync
from flow_schema import parse_workflow


def _styles(case, **options):
    workflow = parse_workflow(case.document, folder=Path.cwd())

    async def run():
        return (await execute(workflow, inputs=case.inputs, **options)).output["result"]

    def run_sync():
        return execute_sync(workflow, inputs=case.inputs, **options).output["result"]

    return {"execute": run, "execute_sync": run_sync}


def chain(size):
    return _styles(workflows.chain(size))


def loop(size):
    return _styles(workflows.loop(size))


def fan_out(size):
    return _styles(workflows.fan_out(size))


def durable_loop(size):
    return _styles(workflows.loop(size), checkpoint=SQLiteCheckpointStore(tempfile.mkdtemp()))


durable_loop_with_wal = durable_loop  # which is Flow's default


def sleeps(naps, blocking):
    return _styles(workflows.sleeps(naps, blocking))
