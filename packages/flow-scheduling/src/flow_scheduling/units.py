"""The text of systemd units. Whatever a user named stays data in them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime

from .calendars import calendar_entries, ticks_between_firings
from .launcher.schedule import Schedule
from .places import slug_of, xdg_folder

LISTENER = "flow-listener.service"
_HEADER = "# Written by `flow scheduling`, which replaces it. Use `systemctl --user edit` to add settings."


def timer_unit(name: str) -> str:
    return f"flow-timer-{slug_of(name)}.timer"


def service_unit(name: str) -> str:
    return f"flow-timer-{slug_of(name)}.service"


def units_of(schedule: Schedule) -> dict[str, str]:
    """Each unit's text by its name. The one that gets armed is first."""
    if not schedule.uses_systemd:
        return {}
    if schedule.listen:
        return {LISTENER: _listener_text()}
    return {
        timer_unit(schedule.name): _timer_text(schedule),
        service_unit(schedule.name): _service_text(schedule),
    }


def _timer_text(schedule: Schedule) -> str:
    timer = schedule.timer
    entries = calendar_entries(timer, datetime.fromtimestamp(schedule.installed, UTC))
    return _unit_text(
        Unit=[_description(schedule)],
        Timer=[
            *(f"OnCalendar={entry}" for entry in entries),
            "Persistent=true",
            "AccuracySec=1s",
            *([f"RandomizedDelaySec={timer['jitter']}s"] if timer["jitter"] else []),
        ],
        Install=["WantedBy=timers.target"],
    )


def _service_text(schedule: Schedule) -> str:
    bundle = (schedule.python, str(schedule.bundle))
    condition = f"ExecCondition={_command(*bundle, '--due')}"
    return _unit_text(
        Unit=[_description(schedule), "StartLimitIntervalSec=0"],
        Service=[
            "Type=oneshot",
            *([condition] if ticks_between_firings(schedule.timer) else []),
            f"ExecStart={_command(*bundle, '--fire')}",
            *_environment(schedule.variables),
            "SuccessExitStatus=3",  # paused
            f"TimeoutStartSec={schedule.timeout + 60}s",  # the firing keeps to its limit by itself
            "KillMode=mixed",
        ],
    )


def _listener_text() -> str:
    return _unit_text(
        Unit=["Description=Flow hook listener", "StartLimitIntervalSec=0"],
        Service=[
            f"ExecStart={_command(sys.executable, '-P', '-m', 'flow_scheduling')}",
            *_environment({name: str(xdg_folder(name)) for name in ("XDG_DATA_HOME", "XDG_STATE_HOME")}),
            "Restart=always",
            "RestartSec=2s",
            "KillMode=process",  # so that a crash does not cost the model calls that are under way
            "OOMPolicy=continue",
        ],
        Install=["WantedBy=default.target"],
    )


def _unit_text(**sections: list[str]) -> str:
    blocks = ["\n".join([f"[{title}]", *lines]) for title, lines in sections.items()]
    return "\n\n".join([_HEADER, *blocks]) + "\n"


def _description(schedule: Schedule) -> str:
    return f"Description=Flow schedule {schedule.name!r}".replace("%", "%%")


def _environment(variables: Mapping[str, str]) -> list[str]:
    return [f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()]


def _command(*words: str) -> str:
    if re.search(r"[^ -~]|[\"'\\$*?\[]", words[0]):  # systemd takes such a name only as an argument
        words = ("/bin/sh", "-c", 'exec "$@"', "sh", *words)
    return " ".join(_quoted(word).replace("$", "$$") for word in words)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_/.:=+-]+", word):
        return word
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\x%02x" % found[0][0], os.fsencode(word))
    return f'"{escaped.decode()}"'.replace("%", "%%")
