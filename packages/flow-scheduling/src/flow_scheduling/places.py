"""Where schedules keep their files."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

_DEFAULTS = {"XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state", "XDG_CONFIG_HOME": ".config"}


def xdg_folder(variable: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / _DEFAULTS[variable]).resolve()


def registry_file() -> Path:
    return xdg_folder("XDG_DATA_HOME") / "flow/schedules/registry.json"


def builds_folder() -> Path:
    return registry_file().with_name("builds")


def default_workspace(name: str) -> Path:
    return xdg_folder("XDG_DATA_HOME") / "flow/workspaces" / slug_of(name)


def state_folder(name: str) -> Path:
    return xdg_folder("XDG_STATE_HOME") / "flow/schedules" / slug_of(name)


def listener_folder() -> Path:
    return xdg_folder("XDG_STATE_HOME") / "flow/listener"


def unit_file(unit: str) -> Path:
    return xdg_folder("XDG_CONFIG_HOME") / "systemd/user" / unit


def stamp_file(timer: str) -> Path:
    """Where systemd remembers when a timer last fired."""
    return xdg_folder("XDG_DATA_HOME") / "systemd/timers" / f"stamp-{timer}"


def slug_of(name: str) -> str:
    """A name as files and units may have it. No two names share one."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        return name
    words = "-".join(re.findall(r"[A-Za-z0-9_]+", name))[:40] or "schedule"
    return f"{words}.{hashlib.sha256(name.encode(errors='backslashreplace')).hexdigest()[:12]}"
