"""Live progress of a run on a terminal."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from flow_engine import (
    AgentToolCall,
    Event,
    FanStarted,
    NodeCancelled,
    NodeFailed,
    NodeFinished,
    NodeRetrying,
    NodeReused,
    NodeSkipped,
    NodeStarted,
    NodeWaiting,
)
from flow_engine.runtime.events import Listener
from flow_engine.runtime.terminal import printable

_MOST_ROWS = 16


@dataclass
class _Row:
    running: set[str] = field(default_factory=set)
    done: int = 0
    failed: int = 0
    items: int = 0
    tokens: int = 0
    note: str = ""
    first: float = field(default_factory=time.monotonic)
    last: float = 0

    def cells(self, name: str, spinner: Spinner) -> list[RenderableType]:
        mark = Text("✗", "red") if self.failed else Text("✓", "green") if self.done else Text("·", "dim")
        count = (
            f"{self.done + self.failed}/{self.items}"
            if self.items
            else f"×{self.done}"
            if self.done > 1
            else ""
        )
        seconds = (time.monotonic() if self.running else self.last) - self.first
        texts = (name, count, f"{seconds:.1f} s", f"{self.tokens:,} tokens" if self.tokens else "")
        note = Text(printable(self.note).replace("\n", " ")[:60], "dim")
        return [spinner if self.running else mark, *(Text(printable(text)) for text in texts), note]


class _Progress:
    def __init__(self, name: str) -> None:
        self._name = name
        self._rows: dict[str, _Row] = {}
        self._started = time.monotonic()
        self._spinner = Spinner("dots", style="cyan")

    def __call__(self, event: Event) -> None:
        row = self._rows.get(event.node_id) or self._rows.setdefault(event.node_id, _Row())
        row.last = time.monotonic()
        if isinstance(event, NodeFinished | NodeFailed | NodeRetrying | NodeCancelled):
            row.running.discard(event.address)
            row.tokens += event.tokens
        match event:
            case NodeStarted():
                row.running.add(event.address)
            case NodeFinished() | NodeReused():
                row.done += 1
                row.note = row.note if row.failed else "reused" if isinstance(event, NodeReused) else ""
            case NodeFailed(error=error):
                row.failed, row.note = row.failed + 1, error
            case NodeRetrying(error=error):
                row.note = f"retrying: {error}"
            case FanStarted(items=items):
                row.items += items
            case NodeSkipped() if not row.done:
                row.note = "skipped"
            case NodeWaiting():
                row.running.discard(event.address)
                row.note = "waiting for an answer"
            case AgentToolCall(tool=tool):
                row.note = f"calls {tool}"

    def __rich__(self) -> RenderableType:
        rows = list(self._rows.items())
        latest = sorted(rows, key=lambda item: (bool(item[1].running), item[1].last))[-_MOST_ROWS:]
        table = Table.grid(padding=(0, 2))
        for name, row in sorted(latest, key=lambda item: item[1].first):
            table.add_row(*row.cells(name, self._spinner))
        tokens = sum(row.tokens for _, row in rows)
        done, seconds = sum(row.done for _, row in rows), time.monotonic() - self._started
        summary = f"  {done:,} done, {tokens:,} tokens, {seconds:.1f} s"
        return Group(Text.assemble((printable(self._name), "bold"), (summary, "dim")), table)


@contextmanager
def live_progress(name: str) -> Iterator[Listener]:
    progress = _Progress(name)
    with Live(progress, console=Console(file=sys.stderr), refresh_per_second=10):
        yield progress
