"""End processes together with everything that they started."""

from __future__ import annotations

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 1.0


def descendants_of(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for process, parent in _living_processes().items():
        children.setdefault(parent, []).append(process)
    found = [root]
    for process in found:
        found += children.get(process, [])
    return found[1:]


def _living_processes() -> dict[int, int]:
    """Each process's parent."""
    if sys.platform != "linux":
        import subprocess

        table = subprocess.run(
            ["ps", "-A", "-o", "pid=,ppid=,stat=,comm="], capture_output=True, text=True
        ).stdout
        rows = [line.split() for line in table.splitlines()]
        return {int(row[0]): int(row[1]) for row in rows if row[2][0] != "Z" and row[3:] != ["ps"]}
    parents = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            state, parent = Path("/proc", entry, "stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[int(entry)] = int(parent)
    return parents


def send_signal(processes: list[int], number: int) -> None:
    """A negative id names a process group."""
    for process in processes:
        with suppress(OSError):
            os.kill(process, number)


def end_own_descendants() -> None:
    """Ask every process that this one started to end, and after a moment insist."""
    asked = descendants_of(os.getpid())
    send_signal(asked, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while asked and time.monotonic() < deadline:
        time.sleep(0.02)
        living = _living_processes()
        asked = [process for process in asked if process in living]
    send_signal(asked + descendants_of(os.getpid()), signal.SIGKILL)
