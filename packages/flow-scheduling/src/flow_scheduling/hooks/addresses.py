"""Where a hook's events arrive."""

from __future__ import annotations

from ..launcher.schedule import Schedule

DEFAULT_PORT = 8787
RUNS_PATH = "/runs/"


def address_of(hook: Schedule) -> str:
    listen = hook.listen
    if listen["type"] == "http":
        return f"http://127.0.0.1:{listen['port']}{route_of(listen['path'])}"
    return str(listen.get("dir") or listen["path"])


def route_of(path: str) -> str:
    """A slash at the end makes no difference."""
    return path.rstrip("/") or "/"
