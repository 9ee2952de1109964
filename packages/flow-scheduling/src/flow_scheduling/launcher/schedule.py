"""What is known about an installed schedule."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = 1
SETTINGS_FILE = "schedule.json"


class Schedule(NamedTuple):
    """`state` is `armed`, `enabled` (armed when systemd or the listener next starts) or `stopped`."""

    name: str
    state: str
    installed: float
    workflow: str
    source: str
    build: str  # holds the bundle and its environment, and never changes
    python: str
    registry: str
    store: str
    state_folder: str
    workspace: str
    confined: bool
    allow_paths: list[str]
    env_file: str | None
    variables: dict[str, str]  # where programs are; never a secret
    inputs: dict[str, Any]
    timeout: int
    uses_systemd: bool
    timer: dict[str, Any]  # `every` in seconds, or `cron` and `timezone`; and `jitter` in seconds
    listen: dict[str, Any]  # as the workflow has it, with absolute paths; and how senders prove themselves
    intake: dict[str, Any]  # what an event must hold

    @property
    def bundle(self) -> Path:
        return Path(self.build, "bundle")

    @property
    def firing_lock(self) -> Path:
        """Held by each running firing: alone by a timer's, shared by a hook's."""
        return Path(self.state_folder, "firing.lock")

    @property
    def armed_file(self) -> Path:
        """Says since when a timer's firings count as missed. A reinstall with the same times keeps it."""
        return Path(self.state_folder, "armed.json")

    def all_installed(self) -> dict[str, dict[str, Any]]:
        """The fields of every schedule that is installed now, by name."""
        return dict(json.loads(Path(self.registry).read_bytes())["schedules"])

    def armed_at(self) -> float:
        try:
            return float(json.loads(self.armed_file.read_bytes())["time"])
        except (OSError, ValueError):
            return self.installed

    def last_firing(self) -> dict[str, Any] | None:
        try:
            return dict(json.loads(Path(self.state_folder, "last.json").read_bytes()))
        except (OSError, ValueError):
            return None

    def note_firing(self, run_id: str, started: float, status: str, message: str = "") -> None:
        """A firing that is refused leaves no recorded run, so this may be its only trace."""
        note = {"format": FORMAT, "run": run_id, "started": started, "status": status, "message": message}
        draft = Path(self.state_folder, f".last-{os.getpid()}")
        draft.write_text(json.dumps(note))
        draft.replace(draft.with_name("last.json"))


def schedule_of(bundle: Path) -> Schedule:
    """The schedule as it was when this bundle was installed."""
    return Schedule(**json.loads((bundle / SETTINGS_FILE).read_bytes())["schedule"])
