"""A build is a bundle with its own environment. Each install makes a new one."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from flow_engine import SQLiteCheckpointStore, StoreError
from flow_engine.inspection import STATUSES, list_runs
from flow_schema import Workflow

from . import launcher
from .changes import Changes
from .errors import SchedulingError
from .launcher.entry import CHECK_PASSED
from .launcher.locks import locked
from .launcher.schedule import FORMAT, SETTINGS_FILE, Schedule, schedule_of
from .places import builds_folder
from .preparing import InstallOptions
from .registry import Registry

_MAIN = '''\
"""Runs the workflow in workflow.py as an installed schedule."""

import sys
from pathlib import Path

from flow_launcher.entry import main

sys.exit(main(Path(__file__).parent, sys.argv[1:]))
'''
_FROM_SYSTEMD = ("HOME", "USER", "LOGNAME", "SHELL", "LANG", "XDG_RUNTIME_DIR")
_COPY = partial(shutil.copytree, ignore=shutil.ignore_patterns("__pycache__"))


def make_build(
    changes: Changes, schedule: Schedule, workflow: Workflow, options: InstallOptions
) -> list[str]:
    """Gives what the user should be told."""
    build, notes = Path(schedule.build), list[str]()
    changes.make_folder(build)
    changes.on_failure(partial(shutil.rmtree, build))
    changes.do(
        f"build {schedule.bundle}",
        lambda: notes.extend(_write_bundle(schedule, workflow, options)),
    )
    if options.venv:
        base = options.python or sys.executable
        changes.do(f"make the environment {build / 'venv'} with uv", partial(_make_venv, schedule, base))
    changes.do("check that the bundle finds its imports, programs and keys", partial(_check, schedule))
    return notes


def _write_bundle(schedule: Schedule, workflow: Workflow, options: InstallOptions) -> list[str]:
    """Gives its warnings."""
    import dotenv

    from flow_codegen import BundleError, write_bundle

    private = filter(None, [schedule.env_file, schedule.workspace, schedule.listen.get("dir")])
    try:
        bundle = write_bundle(workflow, schedule.bundle, include=options.include, exclude=private)
    except BundleError as error:
        raise SchedulingError(str(error)) from None
    folder = bundle.folder
    _COPY(Path(launcher.__file__).parent, folder / "flow_launcher")
    if schedule.env_file:  # copied, as an interpreter that the user chose may not have it
        _COPY(Path(dotenv.__file__).parent, folder / "dotenv")
    (folder / "__main__.py").write_text(_MAIN)
    (folder / SETTINGS_FILE).write_text(json.dumps({"format": FORMAT, "schedule": schedule._asdict()}))
    return [*bundle.warnings] + [
        f"The bundle's environment lacks `{module}`: install its package beside Flow, then install again."
        for module in bundle.unresolved
        if options.venv
    ]


def _make_venv(schedule: Schedule, base: str) -> None:
    from uv import find_uv_bin

    uv, failure = (find_uv_bin(), "--quiet"), "cannot make the bundle's environment"
    _run([*uv, "venv", "--no-project", f"--python={base}", str(Path(schedule.build, "venv"))], failure)
    # uv splits the name of a requirements file at spaces, so it is named from within the bundle.
    _run([*uv, "pip", "install", "--python=../venv", "-r", "requirements.txt"], failure, schedule.bundle)


def _check(schedule: Schedule) -> None:
    """It is tried with the variables that it will have, which under systemd are not this shell's."""
    inherited = dict(os.environ)
    if schedule.uses_systemd:
        inherited = {name: value for name, value in inherited.items() if name in _FROM_SYSTEMD}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # what is compiled now, no firing has to compile
    said = _run(
        [schedule.python, str(schedule.bundle), "--check"],
        "every firing would fail (keys and other variables come from --env-file)",
        Path(schedule.workspace),
        inherited,
    )
    if CHECK_PASSED not in said:
        raise SchedulingError(f"every firing would fail: {schedule.python} ends without loading the workflow")


def _run(
    command: list[str], failure: str, folder: Path | None = None, variables: Mapping[str, str] | None = None
) -> str:
    done = subprocess.run(
        command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    if done.returncode:
        raise SchedulingError(f"{failure}: {done.stderr.strip()[-2000:] or f'exit code {done.returncode}'}")
    return done.stdout


def remove_unused_builds(registry: Registry) -> list[Schedule]:
    """Gives the schedules of those that are kept all the same, because only they can continue their runs."""
    installed = {Path(schedule.build) for schedule in registry.schedules.values()}
    kept = []
    for build in sorted({folder for folder in builds_folder().glob("*") if folder.is_dir()} - installed):
        with locked(build) as lock:
            try:
                schedule = schedule_of(build / "bundle")
            except (OSError, ValueError):  # an install was killed while making it
                schedule = None
            if schedule and (lock is None or _has_unfinished_runs(schedule)):
                kept.append(schedule)
            else:
                shutil.rmtree(build, ignore_errors=True)
    return kept


def _has_unfinished_runs(schedule: Schedule) -> bool:
    try:
        with SQLiteCheckpointStore(schedule.store) as store:
            runs = (
                store.get(run["id"])
                for status in STATUSES
                if status != "succeeded"
                for run in list_runs(store, status=status, workflow=schedule.workflow)
            )
            return any(run and run["file"] == str(schedule.bundle) for run in runs)
    except StoreError:
        return True
