"""The meaning and the checks of a workflow's `schedule`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .diagnostics import Place
from .draft import Draft

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_CRON_NAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MODE_FIELDS = {"timer": ("every", "cron", "timezone", "jitter"), "hook": ("signal", "listen")}
_LISTEN_FIELDS = {"http": ("path", "port", "secret_env"), "file": ("dir",), "socket": ("path",)}


def duration_seconds(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,9})([smhd])", text.strip())
    if not found:
        raise ValueError(f"{text!r} is not a duration such as 30s, 15m, 2h or 1d")
    return int(found[1]) * _UNIT_SECONDS[found[2]]


def cron_fields(text: str) -> str:
    """The five fields of a valid cron line; a name such as `@daily` is spelt out."""
    from datetime import UTC, datetime

    from cronsim import CronSim, CronSimError

    fields = _CRON_NAMES.get(text.strip().lower(), text).upper().split()
    if len(fields) != 5:
        raise ValueError(f"{text!r} is not five cron fields, or a name such as @daily")
    if re.search(r"#|(?<!JU)L|W(?!ED)", line := " ".join(fields)):
        raise ValueError(f"{text!r} uses L, W or #, which standard cron does not have")
    try:
        CronSim(line, datetime.now(UTC))
    except (CronSimError, ValueError) as error:
        raise ValueError(f"{text!r} is not a cron line: {error}") from None
    return line


def _require_interval(text: str) -> None:
    if not duration_seconds(text):
        raise ValueError("the duration must be more than zero")


def _require_zone(name: str) -> None:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None


_VALUE_CHECKS: dict[str, Callable[[str], object]] = {
    "every": _require_interval,
    "timeout": _require_interval,
    "jitter": duration_seconds,
    "cron": cron_fields,
    "timezone": _require_zone,
}


def check_schedule(draft: Draft) -> None:
    if schedule := draft.fields.get("schedule"):
        for place, message in _problems(schedule):
            draft.report.error("invalid-schedule", ("schedule", *place), message)
        for name in schedule.get("inputs", ()):
            if name not in draft.inputs:
                hint = draft.report.suggest(name, draft.inputs)
                draft.report.error(
                    "invalid-schedule", ("schedule", "inputs", name), f"there is no input {name!r}", hint
                )


def _problems(schedule: Mapping[str, Any]) -> Iterator[tuple[Place, str]]:
    mode = schedule["mode"]
    for field, value in schedule.items():
        if field not in ("mode", "inputs", "timeout", *_MODE_FIELDS[mode]):
            yield (field,), f"a {mode} has no field {field!r}"
        elif field in _VALUE_CHECKS:
            try:
                _VALUE_CHECKS[field](value)
            except ValueError as error:
                yield (field,), str(error)
    if mode == "timer":
        if ("every" in schedule) == ("cron" in schedule):
            yield (), "a timer needs exactly one of 'every' and 'cron'"
        return
    for field in _MODE_FIELDS["hook"]:
        if field not in schedule:
            yield (), f"a hook needs {field!r}"
    if listen := schedule.get("listen"):
        own = _LISTEN_FIELDS[listen["type"]]
        for field in listen.keys() - {"type", *own}:
            yield ("listen", field), f"a {listen['type']} listener has no field {field!r}"
        if own[0] not in listen:
            yield ("listen",), f"a {listen['type']} listener needs {own[0]!r}"
        elif listen["type"] == "http" and not listen["path"].startswith("/"):
            yield ("listen", "path"), "an HTTP path starts with /"
