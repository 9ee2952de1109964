"""How each installed schedule is doing."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from flow_engine import SQLiteCheckpointStore

from .calendars import next_firing
from .hooks.addresses import address_of
from .hooks.failures import failed_events
from .hooks.presence import ListenerStatus, listener_status
from .hooks.queue import Job, open_queue
from .launcher.locks import is_held
from .launcher.schedule import Schedule
from .registry import read_registry
from .systemd import unit_is
from .units import timer_unit


def list_schedules() -> list[dict[str, Any]]:
    """For each: name, mode, trigger, state, problem, next, waiting, last, failed, file, bundle, workspace."""
    listener = listener_status()
    with open_queue() as queue:
        waiting = queue.counts() if queue else {}
        return [
            _describe(schedule, listener, waiting.get(name, 0), queue.first_held_up(name) if queue else None)
            for name, schedule in read_registry().schedules.items()
        ]


def trigger_of(schedule: Schedule) -> str:
    if not (timer := schedule.timer):
        return address_of(schedule)
    if "cron" in timer:
        return f"{timer['cron']} {timer['timezone'] or ''}".strip()
    units = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
    return next(f"every {timer['every'] // size}{unit}" for unit, size in units if not timer["every"] % size)


def _describe(
    schedule: Schedule, listener: ListenerStatus | None, waiting: int, held_up: Job | None
) -> dict[str, Any]:
    state, problem = _state_of(schedule, listener)
    if held_up and not problem:
        problem = f"{held_up.run_id} stays queued: {held_up.message}"
    upcoming = next_firing(schedule.timer, datetime.now(UTC)) if schedule.timer and state == "armed" else None
    return {
        "name": schedule.name,
        "mode": "timer" if schedule.timer else "hook",
        "trigger": trigger_of(schedule),
        "state": state,
        "problem": problem,
        "next": upcoming and upcoming.isoformat(),
        "waiting": waiting,
        "last": _last_result(schedule),
        "failed": failed_events(schedule),
        "file": schedule.source,
        "bundle": str(schedule.bundle),
        "workspace": schedule.workspace,
    }


def _state_of(schedule: Schedule, listener: ListenerStatus | None) -> tuple[str, str | None]:
    """What is really so, and why, if that is not what was asked for."""
    if schedule.timer:
        is_live, problem = unit_is("active", timer_unit(schedule.name)), "systemd is not running its timer"
    else:
        is_live = bool(listener and schedule.name in listener.serving)
        problem = listener.problems.get(schedule.name, "") if listener else "no listener is running"
    if schedule.state == "stopped":
        return "stopped", None
    if is_live:
        return "armed" if schedule.timer else "listening", None
    return ("inactive", problem or None) if schedule.state == "armed" else ("not started", None)


def _last_result(schedule: Schedule) -> dict[str, Any] | None:
    if not (last := schedule.last_firing()):
        return None
    with SQLiteCheckpointStore(schedule.store) as store:
        run = store.get(last["run"])
    status, message = last["status"], last["message"]
    if run:  # it may have been resumed since
        status = run["status"]
        if run["envelope"] and not (status == "cancelled" and message):
            message = run["envelope"]["message"]
    elif status == "running" and not is_held(schedule.firing_lock):
        status = "interrupted"
    started = datetime.fromtimestamp(last["started"], UTC).isoformat(timespec="seconds")
    return {"run": run and run["id"], "started": started, "status": status, "message": message}
