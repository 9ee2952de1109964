"""When a timer fires, and how to say so to systemd."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim

YEARS_OF_CLOCK_CHANGES = 10
_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_TICKS = {
    **{n: f"*:*:00/{n}" for n in range(1, 60) if 60 % n == 0},
    **{60 * n: f"*:00/{n}:00" for n in range(1, 60) if 60 % n == 0},
    **{3600 * n: f"00/{n}:00:00" for n in range(1, 24) if 24 % n == 0},
    86400: "00:00:00",
}
"""The intervals that a calendar can express, in seconds."""


def calendar_entries(timer: Mapping[str, Any], now: datetime) -> list[str]:
    """The values of `OnCalendar`. The timer fires whenever any of them matches."""
    if "every" in timer:
        return [f"*-*-* {_TICKS[_tick_for(timer['every'])]} UTC"]
    zone = f" {timer['timezone']}" if timer.get("timezone") else ""
    regular = [entry + zone for entry in _cron_entries(CronSim(timer["cron"], now))]
    return regular + _clock_change_entries(timer["cron"], _zone_of(timer), now)


def ticks_between_firings(timer: Mapping[str, Any]) -> bool:
    """An interval such as 90m fits no calendar, so its timer ticks more often and asks whether it is due."""
    return "every" in timer and timer["every"] not in _TICKS


def next_firing(timer: Mapping[str, Any], now: datetime) -> datetime | None:
    if "every" in timer:
        seconds = (now.timestamp() // timer["every"] + 1) * timer["every"]
        return datetime.fromtimestamp(seconds, UTC) if seconds < 2**37 else None
    return next(CronSim(timer["cron"], now.astimezone(_zone_of(timer))), None)


def _tick_for(interval: int) -> int:
    """The longest that divides the interval. One such as 61s gets a tick that is short beside it, not 1s."""
    return max(tick for tick in _TICKS if interval % tick == 0 or tick * 30 <= interval < 3600)


def _zone_of(timer: Mapping[str, Any]) -> tzinfo:
    """Without a zone, systemd goes by the machine's, whatever `TZ` says in this process."""
    if timer.get("timezone"):
        return ZoneInfo(timer["timezone"])
    try:
        with Path("/etc/localtime").open("rb") as file:
            return ZoneInfo.from_file(file)
    except (OSError, ValueError):
        return UTC


def _cron_entries(cron: CronSim) -> list[str]:
    """Cron may mean "this day of the month or that weekday", where one entry can only mean "and"."""
    time = f"{_values(cron.hours, 24)}:{_values(cron.minutes, 60)}:00"
    months, days = _values(cron.months, 12), _values(cron.days, 31)
    chosen = [name for number, name in enumerate(_WEEKDAYS, 1) if {number, number % 7} & cron.weekdays]
    weekdays = "" if len(chosen) == 7 else ",".join(chosen) + " "
    if cron.day_and:
        return [f"{weekdays}*-{months}-{days} {time}"]
    return [f"*-{months}-{days} {time}", f"{weekdays}*-{months}-* {time}"]


def _values(numbers: Collection[int], possible: int) -> str:
    return "*" if len(numbers) == possible else ",".join(f"{number:02}" for number in sorted(numbers))


def _clock_change_entries(line: str, zone: tzinfo, now: datetime) -> list[str]:
    """The firings that cron has at clock changes and systemd lacks, by date.

    Cron makes up for a skipped time, and a line with a `*` hour or minute goes on in a repeated hour.
    """
    moments = []
    for start in _hours_of_clock_changes(zone, now):
        end = start + 3 * _HOUR
        for firing in takewhile(end.__ge__, CronSim(line, start.astimezone(zone))):
            on_clock = firing.replace(tzinfo=None)
            if firing.fold or next(CronSim(line, on_clock - timedelta(seconds=1))) != on_clock:
                moments.append(firing.astimezone(UTC))
    return [
        f"{hour}:{_values([moment.minute for moment in group], 60)}:00 UTC"
        for hour, group in groupby(sorted(set(moments)), lambda moment: f"{moment:%Y-%m-%d %H}")
    ]


def _hours_of_clock_changes(zone: tzinfo, now: datetime) -> Iterator[datetime]:
    """For each change, a moment at most an hour before it."""

    def changes_within(start: datetime, span: timedelta) -> bool:
        return start.astimezone(zone).utcoffset() != (start + span).astimezone(zone).utcoffset()

    for day in (now.astimezone(UTC) + number * _DAY for number in range(-1, 366 * YEARS_OF_CLOCK_CHANGES)):
        if changes_within(day, _DAY):
            yield from (hour for number in range(24) if changes_within(hour := day + number * _HOUR, _HOUR))
