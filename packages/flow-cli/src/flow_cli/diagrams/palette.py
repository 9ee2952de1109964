"""The colours of each kind of box and edge, the same in every picture."""

from __future__ import annotations

from typing import NamedTuple


class Colours(NamedTuple):
    line: str
    fill: str
    terminal: str


BOXES = {
    "agent": Colours("#7c3aed", "#ede9fe", "magenta"),
    "script": Colours("#2563eb", "#dbeafe", "blue"),
    "human": Colours("#d97706", "#fef3c7", "yellow"),
    "subflow": Colours("#059669", "#d1fae5", "green"),
    "boundary": Colours("#64748b", "#f1f5f9", "default"),
    "unknown": Colours("#dc2626", "#fee2e2", "red"),
}
EDGES = {
    "plain": Colours("#64748b", "#f1f5f9", "default"),
    "guard": Colours("#b45309", "#fffbeb", "yellow"),
    "failed": Colours("#dc2626", "#fef2f2", "red"),
    "loop": Colours("#be185d", "#fdf2f8", "magenta"),
    "fan": Colours("#0e7490", "#ecfeff", "cyan"),
}
DASHED = ("guard", "failed", "loop")
INK, FAINT_INK = "#0f172a", "#475569"
