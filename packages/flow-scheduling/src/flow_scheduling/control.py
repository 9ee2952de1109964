"""Install, start, stop and uninstall schedules. Each either happens completely or changes nothing."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from flow_engine import SQLiteCheckpointStore
from flow_schema import load_workflow

from .arming import put_in_place
from .builds import make_build, remove_unused_builds
from .changes import all_or_nothing, one_at_a_time
from .errors import SchedulingError
from .hooks.credentials import with_credentials
from .hooks.presence import listener_status
from .hooks.queue import open_queue
from .launcher.env_files import EnvFileError, read_env_file
from .launcher.schedule import Schedule
from .preparing import InstallOptions, prepare_schedule, require_room
from .registry import Registry, read_registry
from .systemd import is_lingering, require_systemd

_NO_SYSTEMD_ADVICE = {
    "timer": "A timer needs one; from cron, run a bundle made by `flow generate --portable`.",
    "hook": "Install the hook with --no-systemd, and run `flow scheduling listen`.",
}


@dataclass
class Report:
    """`actions` were done or, in a dry run, would be. A new bearer `token` is kept nowhere else."""

    schedule: Schedule
    actions: list[str]
    notes: list[str] = field(default_factory=list)
    token: str | None = None


def install(
    file: str | os.PathLike[str], options: InstallOptions | None = None, *, dry_run: bool = False
) -> Report:
    """Raises `SchedulingError`, or `WorkflowValidationError` for an invalid workflow."""
    options = options or InstallOptions()
    try:
        variables = read_env_file(options.env_file)
    except EnvFileError as error:
        raise SchedulingError(str(error)) from None
    workflow = load_workflow(file, provider=variables.get("FLOW_PROVIDER"))
    schedule = prepare_schedule(workflow, options)
    with one_at_a_time(dry_run=dry_run):
        registry = read_registry()
        require_room(schedule, registry, is_named=options.name is not None)
        earlier = registry.schedules.get(schedule.name)
        schedule, token = with_credentials(schedule, earlier, needed=options.secret, renew=options.new_token)
        if options.systemd and not dry_run:
            require_systemd(_NO_SYSTEMD_ADVICE["timer" if schedule.timer else "hook"])
        with all_or_nothing(dry_run=dry_run) as changes:
            changes.make_folder(Path(schedule.workspace))
            if "dir" in schedule.listen:
                changes.make_folder(Path(schedule.listen["dir"]))
            notes = make_build(changes, schedule, workflow, options)
            registry = put_in_place(changes, registry, schedule.name, schedule)
        report = Report(schedule, changes.actions, [*map(str, workflow.warnings), *notes])
        if not dry_run:
            report.token = token
            if earlier and earlier.listen and not schedule.listen:
                report.notes += _drop_events(earlier)
            report.notes += _clear_builds(registry, schedule.name) + _reminders(schedule)
    return report


def start(name: str, *, dry_run: bool = False) -> Report:
    report = _set_state(name, "armed", dry_run=dry_run)
    report.notes += [] if dry_run else _reminders(report.schedule)
    return report


def stop(name: str, *, dry_run: bool = False) -> Report:
    """Also ends running firings. The schedule stays stopped after a reboot."""
    return _set_state(name, "stopped", dry_run=dry_run)


def _set_state(name: str, state: str, *, dry_run: bool) -> Report:
    with one_at_a_time(dry_run=dry_run), all_or_nothing(dry_run=dry_run) as changes:
        registry = read_registry()
        schedule = registry.find(name)._replace(state=state)
        put_in_place(changes, registry, name, schedule)
    return Report(schedule, changes.actions)


def uninstall(name: str, *, dry_run: bool = False) -> Report:
    """Recorded runs and the workspace stay."""
    with one_at_a_time(dry_run=dry_run):
        registry = read_registry()
        schedule = registry.find(name)
        with all_or_nothing(dry_run=dry_run) as changes:
            registry = put_in_place(changes, registry, name, None)
        report = Report(schedule, [*changes.actions, f"remove {schedule.build}, unless a run still needs it"])
        if not dry_run:
            report.notes += _drop_events(schedule) + _clear_builds(registry, name)
            shutil.rmtree(schedule.state_folder, ignore_errors=True)
    return report


def _drop_events(schedule: Schedule) -> list[str]:
    with open_queue() as queue, SQLiteCheckpointStore(schedule.store) as store:
        count = sum(not store.get(run_id) for run_id in queue.drop_unfinished(schedule.name)) if queue else 0
    return [f"Events that were still waiting, and will not run: {count}."] if count else []


def _clear_builds(registry: Registry, name: str) -> list[str]:
    return [
        f"Kept {kept.build}, which `flow resume` needs for its unfinished runs."
        for kept in remove_unused_builds(registry)
        if kept.name == name
    ]


def _reminders(schedule: Schedule) -> list[str]:
    notes = []
    if (
        schedule.env_file
        and os.access(schedule.env_file, os.F_OK)
        and Path(schedule.env_file).stat().st_mode & 0o044
    ):
        notes.append(f"Other users can read {schedule.env_file}; `chmod 600` it.")
    if schedule.uses_systemd and not is_lingering():
        notes.append(
            "Lingering is off, so nothing fires once you log out. Turn it on: loginctl enable-linger"
        )
    if not schedule.uses_systemd and not listener_status():
        notes.append("No listener is running. Start one: flow scheduling listen")
    return notes
