"""What `--temporal` makes of `flow run`, `resume`, `rerun` and `runs`."""

from __future__ import annotations

import argparse
import os
import signal
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

from flow_engine import RunInfo, RunOptions, WorkflowExecutionError
from flow_engine.inspection import Timeline
from flow_engine.runtime.events import Listener
from flow_engine.runtime.execution import Execution
from flow_engine.runtime.flags import RunParser, UsageError
from flow_engine.runtime.outcome import ExecResult
from flow_engine.runtime.plan import Plan
from flow_engine.runtime.process import LoadPlan, RunProcess, ShowProgress
from flow_engine.runtime.terminal import tell

if TYPE_CHECKING:
    from flow_engine.temporal.server import Server


def require_extra() -> None:
    if missing := [name for name in ("temporalio", "fsspec") if not find_spec(name)]:
        raise WorkflowExecutionError(
            f"--temporal needs the `temporal` extra of flow-engine, and {missing[0]} is not installed"
        )


def _connect(address: str) -> Server:
    require_extra()
    from flow_engine.temporal.server import Server

    return Server(address)


class RemoteProcess(RunProcess):
    """The same process boundary, with Temporal as the store and its workers doing the run."""

    def __init__(self, parser: RunParser, load: LoadPlan, show_progress: ShowProgress, command: str) -> None:
        super().__init__(parser, self._load_remotely, show_progress, ["flow", "resume"])
        self._load_plan, self._command = load, command

    def _load_remotely(self, arguments: argparse.Namespace, options: RunOptions) -> Plan:
        if arguments.temporal is None:
            raise UsageError("--queue and --detach go with --temporal HOST:PORT")
        if arguments.no_record:
            raise UsageError("Temporal records every run, so --no-record cannot go with --temporal")
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, signal.SIG_DFL)  # a terminal that closes must not cancel the run
        self._arguments, self._server = arguments, _connect(arguments.temporal)
        from flow_engine.temporal.records import RemoteRuns

        options["checkpoint"] = self._runs = RemoteRuns(self._server)
        # Waiting for a run changes nothing about it, so whatever would change it must be refused.
        given = {name for name, value in options.items() if value is not None and value != {}}
        self._may_attach = self._command == "resume" and given <= {"checkpoint", "run_id", "answer_all"}
        return self._load_plan(arguments, options)

    def _execute(
        self, plan: Plan, options: RunOptions, listeners: list[Listener], verbose: bool
    ) -> ExecResult:
        from flow_engine.temporal.execution import RemoteExecution
        from flow_engine.temporal.records import RemoteRuns

        arguments = self._arguments
        runs, self._runs = self._runs, RemoteRuns(self._server)  # what it has read is stale after this
        with ExitStack() as display:
            if self._show_progress and os.isatty(2) and not verbose and not arguments.detach:
                listeners = [*listeners, display.enter_context(self._show_progress(plan))]
            execution = RemoteExecution(runs, arguments.queue, plan, options, listeners)
            self._execution = cast(Execution, execution)
            attach = self._may_attach and not options.get("answers")
            return cast(ExecResult, execution.run_sync(detach=arguments.detach, attach=attach))

    def _command_to_resume(self, arguments: argparse.Namespace, run_id: str) -> list[str]:
        return ["flow", "resume", run_id, "--temporal", arguments.temporal]


def list_remote_runs(address: str, **filters: Any) -> list[dict[str, Any]]:
    server = _connect(address)
    from flow_engine.temporal.records import list_runs

    return list_runs(server, **filters)


def read_remote_run(address: str, run_id: str) -> tuple[RunInfo, Timeline]:
    server = _connect(address)
    from flow_engine.temporal.records import NoAnswer, find_run

    if not (run := find_run(server, run_id)):
        raise WorkflowExecutionError(f"there is no run {run_id!r} at {address}")
    try:
        return run.info, Timeline(run.records)
    except NoAnswer as error:
        tell(f"Its nodes cannot be shown: {error}")
        return run.info, Timeline()
