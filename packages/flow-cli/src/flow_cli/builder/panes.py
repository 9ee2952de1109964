"""The two panes. Both draw only the lines in view, so a large workflow scrolls as fast as a small one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from flow_schema.diagnostics import Place

from ..diagrams.layout import Box
from ..diagrams.text import Drawing, Piece
from ..editing import ABSENT, Editor
from .rows import Level, Row, rows_at, title_of


class _Pane(ScrollView, can_focus=True):
    def strip_of(self, pieces: Iterable[Piece], base: Style) -> Strip:
        strip = Strip([Segment(text, base + Style.parse(style)) for text, style in pieces if text])
        left = self.scroll_offset.x
        return strip.crop_extend(left, left + self.size.width, base)


class Navigator(_Pane):
    """A list with a cursor, and the trail of lists that led to it."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"navigator--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", "move(-1_000_000)", show=False),
        Binding("end", "move(1_000_000)", show=False),
        Binding("escape,left", "back", show=False),
    ]

    class Moved(Message):
        """The cursor is on another row, or in another list."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self._trail = [Level((), is_outline=True)]
        self._entered: list[Row] = []  # the row that opened each level but the first
        self._marks: dict[Place, str] = {}
        self.rows: list[Row] = []
        self.cursor = 0

    @property
    def level(self) -> Level:
        return self._trail[-1]

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def within(self) -> Place:
        """The workflow being edited: the file's own, or an inline subflow."""
        return next(level.place for level in reversed(self._trail) if level.is_outline)

    @property
    def subject(self) -> Row:
        """The row of that workflow's outline which the cursor is on, or inside."""
        depth = self._trail.index(Level(self.within, is_outline=True))
        return self._entered[depth] if depth < len(self._entered) else self.rows[self.cursor]

    def reread(self) -> None:
        """Follow the trail again in today's document, for as far as it still leads."""
        opened, self._trail, self._entered = self._trail[1:], self._trail[:1], []
        for level in opened:
            rows = rows_at(self._editor, self.level)
            row = next((row for row in rows if row.opens == level), None)
            if row is None:
                break
            self._entered.append(row)
            self._trail.append(level)
        self._show(self.cursor)

    def descend(self, row: Row) -> None:
        assert row.opens
        self._entered.append(row)
        self._trail.append(row.opens)
        self._show(0)

    def action_back(self) -> None:
        if self._entered:
            self._trail.pop()
            self._show(0)
            self.point_at(self._entered.pop().place)

    def point_at(self, place: Place) -> None:
        """Put the cursor on the row of this list that holds the place most closely."""
        holding = [index for index, row in enumerate(self.rows) if place[: len(row.place)] == row.place]
        self._move_to(max(holding, key=lambda index: len(self.rows[index].place), default=self.cursor))

    def reveal(self, place: Place) -> None:
        """Open lists until the cursor is on the place."""
        self._trail, self._entered = self._trail[:1], []
        self._show(0)
        self.point_at(place)
        while (row := self.row) and row.opens and place[: len(row.place)] == row.place != place:
            if self._editor.get(row.place) is ABSENT:
                break
            self.descend(row)
            self.point_at(place)

    def mark(self, marks: dict[Place, str]) -> None:
        """Flag the rows at these places, each in its style."""
        self._marks = marks
        self.refresh()

    def action_move(self, rows: int) -> None:
        self._move_to(self.cursor + rows)

    async def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and (index := offset.y + self.scroll_offset.y) < len(
            self.rows
        ):
            self._move_to(index)
            if event.chain == 2:
                await self.run_action("screen.open")

    def on_resize(self) -> None:
        self._move_to(self.cursor)

    def _show(self, cursor: int) -> None:
        self.rows = rows_at(self._editor, self.level)
        self.virtual_size = Size(0, len(self.rows))
        titles = [title for level in self._trail if (title := title_of(self._editor, level))]
        self.border_title = Text(" › ".join(titles[-3:]) or "nodes and edges")
        self.border_subtitle = "esc back" if len(self._trail) > 1 else ""
        self._move_to(cursor)

    def _move_to(self, cursor: int) -> None:
        self.cursor = max(0, min(cursor, len(self.rows) - 1))
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, force=True)
        self.refresh()
        self.post_message(self.Moved())

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        if index >= len(self.rows):
            return self.strip_of([] if index else [(" Empty. Press a to add.", "dim")], self.rich_style)
        row = self.rows[index]
        mark = ("!", self._marks[row.place]) if row.place in self._marks else (" ", "")
        if index != self.cursor:
            return self.strip_of([mark, *row.pieces], self.rich_style)
        plain = [(text, "") for text, _ in [mark, *row.pieces]]
        return self.strip_of(plain, self.get_component_rich_style("navigator--cursor"))


class Diagram(_Pane):
    class Clicked(Message):
        def __init__(self, box: Box) -> None:
            super().__init__()
            self.box = box

    def __init__(self) -> None:
        super().__init__()
        self._drawing: Drawing | None = None
        self._boxes: dict[str, Box] = {}
        self._selected: str | None = None
        self._message = ""

    def show(self, boxes: list[Box], drawing: Drawing) -> None:
        self._drawing, self._boxes = drawing, {box.id: box for box in boxes}
        self.virtual_size = Size(drawing.width, drawing.height)
        self.call_after_refresh(lambda: self.select(self._selected))
        self.refresh()

    def say(self, message: str) -> None:
        self._drawing, self._boxes, self._message = None, {}, message
        self.virtual_size = Size(0, 0)
        self.refresh()

    def select(self, name: str | None) -> None:
        self._selected = name
        if box := self._boxes.get(name or "") or next(iter(self._boxes.values()), None):
            self.scroll_to_region(_region_of(box), animate=False, center=True, force=True)
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            x, y = offset + self.scroll_offset
            for box in self._boxes.values():
                if _region_of(box).contains(x - self._margin, y):
                    self.post_message(self.Clicked(box))

    @property
    def _margin(self) -> int:
        return max(0, self.scrollable_content_region.width - self.virtual_size.width) // 2

    def render_line(self, y: int) -> Strip:
        if not self._drawing:
            return self.strip_of([(f" {self._message}", "dim")] * (y == 0), self.rich_style)
        line = self._drawing.line(y + self.scroll_offset.y, self._boxes.get(self._selected or ""))
        return self.strip_of([(" " * self._margin, ""), *line], self.rich_style)


def _region_of(box: Box) -> Region:
    return Region(box.x, box.y, box.width + 1, box.height + 1)
