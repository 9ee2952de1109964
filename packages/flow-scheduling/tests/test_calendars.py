"""systemd's reading of our calendar entries is compared with cronsim's reading of the cron line."""

import os
import random
import re
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from flow_scheduling.calendars import calendar_entries, next_firing, ticks_between_firings
from flow_schema.schedules import cron_fields

ORDINARY = """
* * * * * | */5 * * * * | */7 * * * * | 0 * * * * | 30 * * * * | 0,30 * * * *
5-55/10 * * * * | 10/20 * * * * | 0 */2 * * * | 0 */5 * * * | 0 0 * * * | 30 2 * * *
59 23 * * * | 0 9,17 * * * | 0 9-17 * * * | */15 9-17 * * 1-5 | 0 9 * * 1-5 | 0 9 * * MON-FRI
0 9 * * mon,wed,fri | 0 0 * * 0 | 0 0 * * 7 | 0 0 * * 5-7 | 0 0 * * 6,0 | 0 0 * * 0-6
0 0 * * */2 | 0 0 1 * * | 0 0 1,15 * * | 0 0 31 * * | 0 0 28-31 * * | 0 0 */2 * *
0 0 */10 * * | 0 0 29 2 * | 0 0 1 */3 * | 0 0 1 JAN,JUL * | 0 12 * JUN-AUG * | 0 0 25 12 *
0 0 13 * 5 | 30 4 1,15 * 5 | 0 9 1-7 * MON | 0 0 */2 * 1 | 0 0 1-7 * */7 | 0 0 1-31 * 1
0 0 30 2 1 | 0 0 1 * 0-7 | 15 14 1 3 WED | 23 0-20/2 * * * | @hourly | @daily
@midnight | @weekly | @monthly | @yearly | @annually
"""
BASE = datetime(2031, 1, 17, 11, 22, 33, tzinfo=UTC)
COUNT = 25


def systemd_firings(analyze, timer, base, installed=None):
    entries = calendar_entries(timer, installed or base)
    options = [f"--iterations={COUNT}", f"--base-time=@{int(base.timestamp())}"]
    environment = os.environ | {"TZ": "UTC"}
    text = subprocess.check_output([analyze, "calendar", *options, *entries], env=environment, text=True)
    found = re.findall(r"(?:Next elapse|#\d+): \w+ (\S+ \S+) UTC", text)
    return sorted({datetime.fromisoformat(f"{moment}Z") for moment in found})[:COUNT]


def assert_like_cron(analyze, line, zone, base, installed=None):
    timer = {"cron": cron_fields(line), "timezone": zone}
    firings = (each.astimezone(UTC) for each in CronSim(timer["cron"], base.astimezone(ZoneInfo(zone))))
    expected = [each for each in islice(firings, COUNT) if each.year < 2040]
    found = systemd_firings(analyze, timer, base, installed)
    assert [each for each in found if each.year < 2040] == expected, (line, zone, base)
    assert next_firing(timer, base).astimezone(UTC) == found[0]


@pytest.mark.parametrize("line", re.split(r" \| |\n", ORDINARY.strip()))
def test_ordinary_lines_fire_when_cron_would(analyze, line):
    for zone in ("UTC", "America/New_York"):
        assert_like_cron(analyze, line, zone, BASE)


def random_field(chance, low, high):
    def term():
        first, last = sorted(chance.randint(low, high) for _ in range(2))
        step = chance.randint(1, high // 2)
        return chance.choice([f"{first}", f"{first}-{last}", f"{first}-{last}/{step}", f"*/{step}"])

    return "*" if chance.random() < 0.35 else ",".join(term() for _ in range(chance.randint(1, 3)))


@pytest.mark.parametrize("seed", range(4))
def test_random_lines_fire_when_cron_would(analyze, seed):
    chance = random.Random(seed)
    for _ in range(20):
        bounds = ((0, 59), (0, 23), (1, 29), (1, 12), (0, 7))
        line = " ".join(random_field(chance, *each) for each in bounds)
        zone = chance.choice(["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney"])
        assert_like_cron(analyze, line, zone, BASE + timedelta(minutes=chance.randrange(525600)))


@pytest.mark.parametrize("line", ["30 2 * * *", "0 0-4 * * *", "*/20 * * * *", "15 * * * *", "*/30 2 * * 0"])
@pytest.mark.parametrize(
    ("zone", "eve"),
    [
        ("Europe/Berlin", "2031-03-29T22:00Z"),
        ("Europe/Berlin", "2031-10-25T22:00Z"),
        ("America/New_York", "2035-03-11T04:00Z"),
        ("America/New_York", "2035-11-04T03:00Z"),
        ("Australia/Sydney", "2031-04-05T13:00Z"),
        ("Australia/Sydney", "2031-10-04T13:00Z"),
    ],
)
def test_clock_changes_are_as_in_cron(analyze, line, zone, eve):
    assert_like_cron(analyze, line, zone, datetime.fromisoformat(eve), installed=BASE)


def test_a_skipped_time_fires_as_the_gap_ends(analyze):
    timer = {"cron": "30 2 * * *", "timezone": "Europe/Berlin"}
    first = systemd_firings(analyze, timer, datetime(2031, 3, 29, 12, tzinfo=UTC))[0]
    assert first.astimezone(ZoneInfo("Europe/Berlin")).isoformat() == "2031-03-30T03:00:00+02:00"


@pytest.mark.parametrize(
    ("interval", "tick"),
    [
        (1, 1),
        (30, 30),
        (60, 60),
        (900, 900),
        (7200, 7200),
        (86400, 86400),
        (420, 60),
        (5400, 1800),
        (259200, 86400),
    ],
)
def test_intervals_tick_evenly(analyze, interval, tick):
    timer = {"every": interval}
    firings = systemd_firings(analyze, timer, BASE)
    assert {(later - earlier).total_seconds() for earlier, later in pairwise(firings)} == {tick}
    assert next_firing(timer, BASE) in firings
    assert ticks_between_firings(timer) == (tick != interval)
