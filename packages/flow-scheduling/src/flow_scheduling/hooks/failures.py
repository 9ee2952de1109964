"""Accepted events that could not start. They have no recorded run, so each is kept as a file."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from flow_engine.runtime.values import Values
from flow_schema import write_atomically

from ..launcher.schedule import Schedule


def keep_failed_event(hook: Schedule, run_id: str, event: Values, cause: str) -> None:
    folder = _folder_of(hook)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(folder / f"{run_id}.json", json.dumps(event).encode())
    write_atomically(folder / f"{run_id}.json.error", f"{cause}\n".encode(errors="backslashreplace"))


def failed_events(hook: Schedule) -> list[dict[str, str]]:
    """Oldest first. One is listed until the user removes its file."""
    found = []
    for file in sorted(_folder_of(hook).glob("*.json")):
        with suppress(FileNotFoundError):
            cause = Path(f"{file}.error").read_text(encoding="utf-8", errors="replace").strip()
            found.append({"run": file.stem, "message": cause, "file": str(file)})
    return found


def _folder_of(hook: Schedule) -> Path:
    return Path(hook.state_folder, "failed")
