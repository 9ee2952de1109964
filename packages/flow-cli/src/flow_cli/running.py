"""`flow run`, `flow resume` and `flow rerun`: find the plan, and hand over to the runtime's process."""

from __future__ import annotations

import argparse
import os
import sys
import time
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from flow_engine import RunInfo, RunOptions, WorkflowExecutionError
from flow_engine.lowering import lower
from flow_engine.runtime.events import Listener
from flow_engine.runtime.flags import RunParser, UsageError
from flow_engine.runtime.outcome import make_envelope
from flow_engine.runtime.plan import Plan
from flow_engine.runtime.process import LoadPlan, RunProcess
from flow_schema import WorkflowValidationError, load_workflow

_DESCRIPTIONS = {
    "run": "Run a workflow, and print the result as JSON.",
    "resume": "Continue a run from where it stopped. It keeps its options unless they are given again.",
    "rerun": "Start a new run of today's file, reusing each result whose node and inputs are unchanged.",
}


def make_parser(command: str) -> RunParser:
    parser = RunParser(f"flow {command}", _DESCRIPTIONS[command])
    parser.add_argument("--temporal", metavar="HOST:PORT", help="run on the workers of this Temporal server")
    parser.add_argument("--queue", metavar="Q", help="with --temporal: the workers' queue (flow)")
    parser.add_argument("--detach", action="store_true", help="with --temporal: start it, and do not wait")
    if command == "run":
        parser.add_argument("file", metavar="FILE", help="a .json, .toml or .svg workflow")
        return parser
    parser.add_argument("run", metavar="RUN", help="the id of a recorded run")
    parser.add_argument("--file", metavar="FILE", help="the workflow, if it is no longer where it was")
    parser.add_argument("--json", action="store_true", help="print JSON, as is done anyway")
    if command == "rerun":
        parser.add_argument(
            "--from", dest="start", metavar="NODE", help="run this node and all after it afresh"
        )
    return parser


def run_command(command: str, argv: list[str]) -> int:
    load: LoadPlan = _plan_to_run if command == "run" else _plan_to_rerun
    if command == "resume":  # which may hand the process over as it found it
        load = partial(_plan_to_resume, argv, os.dup(1), dict(os.environ))
    if any(word.partition("=")[0] in ("--temporal", "--queue", "--detach") for word in argv):
        from .remote import RemoteProcess

        return RemoteProcess(make_parser(command), load, _show_progress, command).main(argv)
    return RunProcess(make_parser(command), load, _show_progress, ["flow", "resume"]).main(argv)


def _show_progress(plan: Plan) -> AbstractContextManager[Listener]:
    from .progress import live_progress

    return live_progress(plan.name)


def _plan_to_run(arguments: argparse.Namespace, options: RunOptions) -> Plan:
    store, run_id = options.get("checkpoint"), options.get("run_id")
    return _load(arguments.file, options, store.get(run_id) if store and run_id else None)


def _plan_to_resume(
    argv: list[str],
    stdout: int,
    environment: dict[str, str],
    arguments: argparse.Namespace,
    options: RunOptions,
) -> Plan:
    run = _recorded_run(arguments, options)
    options["run_id"] = run["id"]
    if options.get("dry_run") is None:
        options["dry_run"] = run["options"]["dry_run"]
    if not arguments.file and _is_generated(run):
        command = _generated_command(run, argv, bool(options["dry_run"]))
        os.dup2(stdout, 1)
        os.execve(command[0], command, environment)
    return _load(_file_of(run, arguments), options, run)


def _plan_to_rerun(arguments: argparse.Namespace, options: RunOptions) -> Plan:
    run = _recorded_run(arguments, options)
    options["rerun_of"], options["rerun_from"] = run["id"], arguments.start
    if options.get("run_id") == run["id"]:
        raise UsageError("a rerun is a new run, so it needs another --run-id")
    if not arguments.file and _is_generated(run):
        raise UsageError(f"run {run['id']!r} came from generated code; name the workflow with --file")
    return _load(_file_of(run, arguments), options, run)


def _recorded_run(arguments: argparse.Namespace, options: RunOptions) -> RunInfo:
    if not (store := options.get("checkpoint")):
        raise UsageError("--no-record leaves no way to find the run")
    if not (run := store.get(arguments.run)):
        hint = (
            f"`flow runs list --temporal {arguments.temporal}` shows those recorded"
            if arguments.temporal
            else "`flow runs list` shows those recorded here, and a run on Temporal needs --temporal"
        )
        raise WorkflowExecutionError(f"there is no run {arguments.run!r}; {hint}")
    return run


def _file_of(run: RunInfo, arguments: argparse.Namespace) -> str:
    if arguments.file:
        return str(arguments.file)
    if not run["file"] or not Path(run["file"]).exists():
        was = f"{run['file']} is gone" if run["file"] else f"run {run['id']!r} did not come from a file"
        raise WorkflowExecutionError(f"{was}; name the workflow with --file")
    return run["file"]


def _is_generated(run: RunInfo) -> bool:
    return bool(run["file"]) and Path(run["file"] or "").suffix.lower() not in (".json", ".toml", ".svg")


def _generated_command(run: RunInfo, argv: list[str], dry_run: bool) -> list[str]:
    """A run that generated code started is continued by that code, in its own environment."""
    if not Path(run["file"] or "").exists():
        raise WorkflowExecutionError(f"{run['file']} is gone; name the workflow with --file")
    rest = [word for word in argv if word not in ("--json", "--")]
    rest.remove(run["id"])
    python = run["python"] if Path(run["python"]).exists() else sys.executable
    return [python, run["file"] or "", f"--run-id={run['id']}", *rest, *(["--dry-run"] if dry_run else [])]


def _load(file: str, options: RunOptions, earlier: RunInfo | None) -> Plan:
    provider = options.get("provider") or (earlier["options"]["provider"] if earlier else None)
    try:
        workflow = load_workflow(file, provider=provider)
    except WorkflowValidationError as error:
        from .diagnostics import show_diagnostics

        show_diagnostics(error.errors)
        refusal = WorkflowExecutionError(f"invalid workflow: {'; '.join(map(str, error.errors[:20]))}")
        refusal.envelope = make_envelope(error.workflow_name, None, time.time(), str(refusal))
        raise refusal from None
    if workflow.warnings:
        from .diagnostics import show_diagnostics

        show_diagnostics(workflow.warnings)
    return lower(workflow)
