"""Add up a run's events."""

from __future__ import annotations

import time
from typing import Any

from .runtime.events import Event, NodeCancelled, NodeFailed, NodeFinished, NodeRetrying


class MetricsCollector:
    """Pass it as `on_event`. Failed attempts count towards duration and tokens."""

    def __init__(self) -> None:
        self._nodes: dict[str, dict[str, float]] = {}
        self._first: float | None = None
        self._last = 0.0

    def __call__(self, event: Event) -> None:
        self._last = time.monotonic()
        if self._first is None:
            self._first = self._last
        if isinstance(event, NodeFinished | NodeFailed | NodeRetrying | NodeCancelled):
            node = self._nodes.setdefault(event.node_id, dict.fromkeys(_MEASURES, 0))
            node["runs"] += isinstance(event, NodeFinished | NodeFailed)
            node["failures"] += isinstance(event, NodeFailed)
            node["retries"] += isinstance(event, NodeRetrying)
            node["duration_s"] += event.duration_s
            node["tokens"] += event.tokens

    def snapshot(self) -> dict[str, Any]:
        """`{"nodes": {path: measures}, "run": measures}`. A run lasts from its first event to its last."""
        nodes = {path: dict(measures) for path, measures in self._nodes.items()}
        run = {name: sum(measures[name] for measures in nodes.values()) for name in _MEASURES}
        run["duration_s"] = 0 if self._first is None else self._last - self._first
        return {"nodes": nodes, "run": run}


_MEASURES = ("runs", "duration_s", "tokens", "failures", "retries")
