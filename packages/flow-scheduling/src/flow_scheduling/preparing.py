"""Work out a schedule from a workflow and the options of an install. Nothing is changed here."""

from __future__ import annotations

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flow_engine import WorkflowError
from flow_engine.lowering import lower
from flow_engine.runtime.inputs import checked_inputs
from flow_engine.runtime.plan import Plan
from flow_engine.runtime.sqlite_store import default_store_folder
from flow_schema import Workflow
from flow_schema.schedules import cron_fields, duration_seconds

from .errors import SchedulingError
from .hooks.addresses import DEFAULT_PORT, RUNS_PATH, address_of
from .hooks.intake import describe_intake
from .launcher.schedule import Schedule
from .places import builds_folder, default_workspace, registry_file, slug_of, state_folder
from .registry import Registry

_PROGRAM_VARIABLES = ("FLOW_CLI_BIN", "FLOW_CLI_BIN_CLAUDE_CLI", "FLOW_CLI_BIN_CODEX_CLI")
_LONGEST_SOCKET_PATH = 107 if sys.platform == "linux" else 103


@dataclass(frozen=True, kw_only=True)
class InstallOptions:
    """The options of `flow scheduling install`. Without `venv`, `python` runs the bundle as it is."""

    name: str | None = None
    start: bool = True
    systemd: bool = True
    venv: bool = True
    python: str | None = None
    env_file: str | None = None
    workspace: str | None = None
    confined: bool = False
    allow_paths: Sequence[str] = ()
    include: Sequence[str] = ()
    secret: bool = True
    new_token: bool = False


def prepare_schedule(workflow: Workflow, options: InstallOptions) -> Schedule:
    if not (fields := workflow.schedule):
        raise SchedulingError(
            f'{workflow.path} has no \'schedule\'; add one such as {{"mode": "timer", "every": "1h"}}'
        )
    name, is_timer = workflow.name if options.name is None else options.name, fields["mode"] == "timer"
    if not name.strip():
        raise SchedulingError("a schedule's name cannot be empty")
    if is_timer and not options.systemd:
        raise SchedulingError("a timer needs systemd; --no-systemd is for hooks")
    plan = lower(workflow)
    build = builds_folder() / f"{slug_of(name)}-{os.urandom(4).hex()}"
    workspace = _absolute(options.workspace or default_workspace(name))
    if Path(workspace).resolve().is_relative_to(builds_folder()):
        raise SchedulingError(f"the workspace cannot be in {builds_folder()}, which reinstalling clears")
    return Schedule(
        name=name,
        state="armed" if options.start else "enabled",
        installed=time.time(),
        workflow=workflow.name,
        source=str(workflow.path and workflow.path.resolve()),
        build=str(build),
        python=str(build / "venv/bin/python") if options.venv else _interpreter(options.python),
        registry=str(registry_file()),
        store=_absolute(default_store_folder()),
        state_folder=str(state_folder(name)),
        workspace=workspace,
        confined=options.confined,
        allow_paths=[_absolute(path) for path in options.allow_paths],
        env_file=options.env_file and _absolute(options.env_file),
        variables=_program_variables(),
        inputs=_inputs(plan, fields.get("inputs", {}), are_all=is_timer),
        timeout=duration_seconds(fields.get("timeout", "1h")),
        uses_systemd=options.systemd,
        timer=_timer(fields) if is_timer else {},
        listen={} if is_timer else _listen(fields["listen"], workflow.folder),
        intake={} if is_timer else describe_intake(plan, fields["signal"]),
    )


def _absolute(path: str | Path, start: Path | None = None) -> str:
    """Links stay, since an interpreter or an env file may be reached through one on purpose."""
    if "\0" in str(path):
        raise SchedulingError(f"{str(path)!r} is not a path")
    return os.path.normpath((start or Path.cwd()) / os.path.expanduser(path))  # noqa: PTH111


def _interpreter(given: str | None) -> str:
    if not (found := shutil.which(given or sys.executable)):
        raise SchedulingError(f"--python {given}: there is no such program")
    try:
        said = subprocess.run([found, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SchedulingError(f"--python {found}: it cannot be run: {error}") from None
    version = re.search(rb"^Python (\d+)\.(\d+)", said.stdout, re.MULTILINE)
    if not version or (int(version[1]), int(version[2])) < (3, 11):
        raise SchedulingError(f"--python {found}: it is not Python 3.11 or newer")
    return _absolute(found)


def _program_variables() -> dict[str, str]:
    """The whole search path goes along: a CLI backend also needs its `node`, `git` and the like."""
    folders = dict.fromkeys(_absolute(folder) for folder in os.get_exec_path() if folder)
    chosen = {name: program for name in _PROGRAM_VARIABLES if (program := os.environ.get(name))}
    programs = {name: _absolute(each) if os.sep in each else each for name, each in chosen.items()}
    return {"PATH": os.pathsep.join(folders), **programs}


def _inputs(plan: Plan, given: Mapping[str, Any], *, are_all: bool) -> dict[str, Any]:
    try:
        inputs = checked_inputs(plan, given)
    except WorkflowError as error:
        raise SchedulingError(f"in the schedule's 'inputs', {error}") from None
    for name, port in plan.inputs.items():
        if are_all and port.required and name not in inputs:
            raise SchedulingError(f"the input {name!r} has no default; add it to the schedule's 'inputs'")
    return inputs


def _timer(fields: Mapping[str, Any]) -> dict[str, Any]:
    jitter = duration_seconds(fields.get("jitter", "0s"))
    if "every" in fields:
        return {"every": duration_seconds(fields["every"]), "jitter": jitter}
    return {"cron": cron_fields(fields["cron"]), "timezone": fields.get("timezone"), "jitter": jitter}


def _listen(fields: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    if fields["type"] == "http":
        if fields["path"].startswith(RUNS_PATH):
            raise SchedulingError(f"a hook's path cannot start with {RUNS_PATH}, which status URLs use")
        return {**fields, "port": int(fields.get("port", DEFAULT_PORT))}
    if fields["type"] == "file":
        watched = _absolute(fields["dir"], folder)
        if Path(watched).resolve() == folder:
            raise SchedulingError(
                "a hook takes every .json file from its 'dir', so give it a folder of its own"
            )
        return {"type": "file", "dir": watched}
    path = _absolute(fields["path"], folder)
    if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
        raise SchedulingError(f"the socket's path {path} is longer than {_LONGEST_SOCKET_PATH} bytes")
    return {"type": "socket", "path": path}


def require_room(schedule: Schedule, registry: Registry, *, is_named: bool) -> None:
    """Refuse a schedule that would take another's name or address, or that of another program."""
    earlier = registry.schedules.get(schedule.name)
    if earlier and not is_named and earlier.source != schedule.source and Path(earlier.source).exists():
        raise SchedulingError(
            f"{schedule.name!r} is the schedule of {earlier.source}; "
            "give --name, with this name to replace it or with another to keep both"
        )
    if not (listen := schedule.listen):
        return
    for other in registry.hooks:
        if other is not earlier and address_of(other) == address_of(schedule):
            raise SchedulingError(f"the hook {other.name!r} already listens at {address_of(other)}")
    if listen["type"] == "socket" and (path := Path(listen["path"])).exists() and not path.is_socket():
        raise SchedulingError(f"{path} exists and is not a socket")
    if (port := listen.get("port")) and all(other.listen.get("port") != port for other in registry.hooks):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise SchedulingError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
