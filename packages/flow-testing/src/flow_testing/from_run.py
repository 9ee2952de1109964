"""Turn a recorded run into a case of the workflow's suite."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from flow_engine import CheckpointStore, RunInfo
from flow_schema.reading import SYNTAXES

from . import SUITE_ENDINGS
from .appending import append_case, can_hold, require_room
from .discovery import is_suite_file, tests_workflow
from .drafting import Draft
from .errors import SuiteError
from .suites import load_plan, read_suite
from .trials import Trial

FilePath = str | os.PathLike[str]


class AddedCase(NamedTuple):
    suite: Path
    name: str
    notes: list[str]  # where the case checks less than the run showed; they are its description too
    runs_scripts: bool


def append_case_from_run(
    store: CheckpointStore,
    run_id: str,
    *,
    name: str | None = None,
    suite: FilePath | None = None,
    workflow_file: FilePath | None = None,
    replay_scripts: bool = False,
) -> Path:
    """Add a passing case to a suite, and give the suite's path. Raises `SuiteError` and then changes nothing.

    The case stubs agents and people. Its scripts run for real: once now, to see that it passes, and whenever
    it is tested. With `replay_scripts` it holds their recorded results instead, and runs none.
    """
    return add_case(
        store, run_id, name=name, suite=suite, workflow_file=workflow_file, replay_scripts=replay_scripts
    ).suite


def add_case(
    store: CheckpointStore,
    run_id: str,
    *,
    name: str | None = None,
    suite: FilePath | None = None,
    workflow_file: FilePath | None = None,
    replay_scripts: bool = False,
) -> AddedCase:
    run = _ended_run(store, run_id)
    name = name or f"run {run_id}"
    workflow = Path(workflow_file) if workflow_file else _workflow_of(run)
    plan = load_plan(workflow)
    candidates = [_checked_suite(Path(suite), workflow)] if suite else _default_suites(workflow)
    for path in filter(Path.exists, candidates):
        require_room(path, name)
    records = list(store.records(run_id))
    trial = Trial(plan, run, records)
    draft = Draft(plan, run, records, replay_scripts=replay_scripts)
    fields = trial.passing_fields(draft)
    notes = ["The answers are the samples of a dry run."] * run["options"]["dry_run"] + trial.notes
    case = {"name": name, **({"description": " ".join(notes)} if notes else {}), **fields}
    chosen = next((path for path in candidates if can_hold(path, case)), candidates[0])
    try:
        append_case(chosen, case, _heading(chosen, workflow))
    except OSError as error:
        raise SuiteError(f"cannot write {chosen}: {error.strerror}") from None
    return AddedCase(chosen, name, notes, not replay_scripts and any(plan.steps_of("script")))


def _ended_run(store: CheckpointStore, run_id: str) -> RunInfo:
    if not (run := store.get(run_id)):
        raise SuiteError(f"there is no run {run_id!r}; `flow runs list` shows those recorded")
    if run["status"] not in ("succeeded", "failed", "paused") or not run["envelope"]:
        remedy = "wait for it to end" if run["status"] == "running" else "finish it with `flow resume` first"
        raise SuiteError(f"run {run_id!r} is {run['status']}, so it has no outcome to expect; {remedy}")
    return run


def _workflow_of(run: RunInfo) -> Path:
    file = Path(run["file"] or "")
    if file.suffix.lower()[1:] not in SYNTAXES:
        problem = f"run {run['id']!r} did not come from a workflow file"
    elif not file.exists():
        problem = f"{file} is gone"
    else:
        return file
    raise SuiteError(f"{problem}; name the workflow: flow test --from-run RUN WORKFLOW")


def _checked_suite(suite: Path, workflow: Path) -> Path:
    if not is_suite_file(suite):
        raise SuiteError(f"the name of a suite ends in .test.json or .test.toml, and {suite.name!r} does not")
    if not _takes_cases_of(suite, workflow):
        raise SuiteError(f"{suite} is not a suite of {workflow}; name one that is, or a new one")
    return suite


def _default_suites(workflow: Path) -> list[Path]:
    """The suites of the workflow's name that can take the case, those that exist first."""
    namesakes = [workflow.with_name(workflow.stem + ending) for ending in SUITE_ENDINGS]
    usable = [path for path in namesakes if _takes_cases_of(path, workflow)]
    return sorted(usable, key=lambda path: not path.exists()) or [_checked_suite(namesakes[0], workflow)]


def _takes_cases_of(suite: Path, workflow: Path) -> bool:
    return not suite.exists() or tests_workflow(suite, read_suite(suite).document, workflow)


def _heading(suite: Path, workflow: Path) -> dict[str, Any]:
    if tests_workflow(suite, {}, workflow):
        return {}
    return {"workflow": os.path.relpath(workflow.parent.resolve() / workflow.name, suite.parent.resolve())}
