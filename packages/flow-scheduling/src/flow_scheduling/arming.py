"""Bring the units, the registry and systemd from one state of a schedule to the next."""

from __future__ import annotations

import json
import time
from functools import partial

from .calendars import ticks_between_firings
from .changes import Changes
from .errors import SchedulingError
from .hooks.presence import await_listener
from .launcher.locks import is_held
from .launcher.schedule import FORMAT, Schedule
from .launcher.supervisor import GRACE_SECONDS
from .places import registry_file, stamp_file, unit_file
from .registry import Registry
from .systemd import systemctl, unit_is
from .units import LISTENER, service_unit, timer_unit, units_of


def put_in_place(changes: Changes, registry: Registry, name: str, new: Schedule | None) -> Registry:
    """Install, start or stop a schedule or, with None, take it away. Gives the new registry."""
    old, after = registry.schedules.get(name), registry.with_schedule(name, new)
    had, has = _unit_names(old), _unit_names(new)
    _restore_systemd_on_failure(changes, had + has)
    if had and had != has and had != [LISTENER]:
        _disarm_timer(changes, name)
        for unit in had:
            changes.remove(unit_file(unit))
    is_changed = new is not None and _write_units(changes, new, is_new=not old or old.build != new.build)
    if new:
        _forget_missed_firings(changes, old, new)
    changes.write(registry_file(), after.text())
    if old and old.listen and (not new or new.state == "stopped"):
        changes.do("end the hook's running firings", partial(_await_firings, old))
    serving = [hook for hook in after.hooks if hook.uses_systemd]
    if had == [LISTENER] and all(hook.state == "stopped" for hook in serving):
        _disarm(changes, LISTENER)
        if not serving:
            changes.remove(unit_file(LISTENER))
    if is_changed or (had and had != has):
        changes.systemctl("daemon-reload")
    if new and has:
        _arm(changes, new, has[0], is_changed=is_changed)
    if not changes.dry_run and any(each and each.listen for each in (old, new)):
        problem = await_listener(after.revision).get(name)
        if problem and new and new.state == "armed":
            raise SchedulingError(f"the listener cannot serve {name!r}: {problem}")
    return after


def _unit_names(schedule: Schedule | None) -> list[str]:
    if not schedule or not schedule.uses_systemd:
        return []
    return [LISTENER] if schedule.listen else [timer_unit(schedule.name), service_unit(schedule.name)]


def _restore_systemd_on_failure(changes: Changes, units: list[str]) -> None:
    """This is undone last, once the files are as they were."""
    if changes.dry_run or not units:
        return
    for unit in {*units}:
        if (unit == LISTENER or unit.endswith(".timer")) and unit_file(unit).exists():
            changes.on_failure(partial(systemctl, "start" if unit_is("active", unit) else "stop", unit))
            changes.on_failure(partial(systemctl, "enable" if unit_is("enabled", unit) else "disable", unit))
    changes.on_failure(partial(systemctl, "daemon-reload"))


def _write_units(changes: Changes, schedule: Schedule, *, is_new: bool) -> bool:
    """Gives whether any changed. Starting a schedule also puts back units that have gone missing."""
    is_changed = False
    for position, (unit, text) in enumerate(units_of(schedule).items()):
        file = unit_file(unit)
        existed = file.exists()
        if is_new or not existed:
            is_changed |= not existed or file.read_bytes() != text.encode()
            changes.write(file, text, show=True)
        if position == 0 and not existed:
            changes.on_failure(partial(systemctl, "disable", unit))
            changes.on_failure(partial(systemctl, "stop", unit))
    return is_changed


def _forget_missed_firings(changes: Changes, old: Schedule | None, new: Schedule) -> None:
    """Times from before a timer was armed, or before it had these times, are not to be caught up."""
    if old and old.timer != new.timer:
        changes.remove(stamp_file(timer_unit(new.name)))
    goes_on = old and old.state == "armed" and old.timer == new.timer
    if ticks_between_firings(new.timer) and not goes_on:
        changes.write(new.armed_file, json.dumps({"format": FORMAT, "time": time.time()}))


def _arm(changes: Changes, schedule: Schedule, unit: str, *, is_changed: bool) -> None:
    if schedule.state == "stopped":
        if schedule.timer:
            _disarm_timer(changes, schedule.name)
        return
    changes.systemctl("enable", unit)
    if schedule.state == "armed":
        changes.systemctl("restart" if is_changed else "start", unit)
    elif schedule.timer:
        changes.systemctl("stop", unit)


def _disarm_timer(changes: Changes, name: str) -> None:
    _disarm(changes, timer_unit(name))
    _disarm(changes, service_unit(name), is_enabled=False)
    changes.remove(stamp_file(timer_unit(name)))  # what falls in a deliberate stop is not to be caught up


def _disarm(changes: Changes, unit: str, *, is_enabled: bool = True) -> None:
    if unit_file(unit).exists():  # systemctl fails for a unit that was deleted by hand
        changes.systemctl("stop", unit)
        if is_enabled:
            changes.systemctl("disable", unit)


def _await_firings(hook: Schedule) -> None:
    """They see the change in the registry, and end by themselves."""
    if is_held(hook.firing_lock, patience=3 * GRACE_SECONDS):
        raise SchedulingError(f"a firing of {hook.name!r} does not end; `flow runs list` shows it")
