"""Dialogs that ask for a choice, and the key help."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, TypeVar

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

T = TypeVar("T")

MOST_OPTIONS = 200
"""Shown at once. Typing narrows the rest down."""

KEYS = {
    "↑ ↓  j k": "Move",
    "enter  →": "Open a node or an edge, or edit a field",
    "esc  ←": "Go back",
    "a": "Add a node; in a list of ports, inputs or servers, add to it",
    "c": "Connect the selected node, or $in, to another",
    "r": "Rename; edges and templates follow",
    "d  delete": "Delete a node, an edge or a port, or unset a field",
    "e": "Edit the selected field in $VISUAL or $EDITOR",
    "J": "Edit the selected row as JSON, x- keys included",
    "b": "Browse scripts, tools, skills and subflows",
    "/": "Find a node",
    "p": "List the problems, and go to one",
    "u  ctrl+z": "Undo",
    "U  ctrl+y": "Redo",
    "s  ctrl+s": "Save, finished or not",
    "tab": "Switch to the diagram, to scroll it, and back",
    "q  ctrl+q": "Quit",
}


class Dialog(ModalScreen[T]):
    def frame(self, title: str, keys: str, classes: str = "") -> Vertical:
        frame = Vertical(classes=f"dialog {classes}")
        frame.border_title, frame.border_subtitle = Text(title), keys
        return frame

    def close(self, result: T | None = None) -> None:
        """A second click may ask again after it has gone."""
        if self.is_active:
            self.dismiss(result)

    def action_cancel(self) -> None:
        self.close()


class Options(OptionList, can_focus=False):
    """A list that is steered from the input above it."""


class Choice(NamedTuple):
    label: Text
    take: Callable[[], object]
    detail: Callable[[], RenderableType] | None = None


class Picker(Dialog[Choice]):
    """Choose from a list that typing filters."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "cancel"), ("up", "move(-1)"), ("down", "move(1)")]

    def __init__(self, title: str, choices: Sequence[Choice], start: int = 0) -> None:
        super().__init__()
        self._title, self._choices, self._start = title, choices, start
        self._shown: list[Choice] = []
        self._filter: str | None = None

    def compose(self) -> ComposeResult:
        has_details = any(choice.detail for choice in self._choices)
        with self.frame(self._title, "↑↓ choose · enter take · esc cancel", "tall" * has_details):
            yield Input(placeholder="Type to filter", compact=True)
            yield Options(compact=True)
            if has_details:
                yield Static(id="detail")

    def on_mount(self) -> None:
        self.set_focus(self.query_one(Input))
        self._narrow("")
        self.action_move(self._start)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def _narrow(self, typed: str) -> None:
        """Labels that are the text come first, then those that start with it."""
        if (wanted := typed.lower()) == self._filter:
            return
        self._filter = wanted
        labels = [(choice.label.plain.lower(), choice) for choice in self._choices]
        found = [pair for pair in labels if wanted in pair[0]]
        found.sort(
            key=lambda pair: (not f"{pair[0]} ".startswith(f"{wanted} "), not pair[0].startswith(wanted))
        )
        self._shown = [choice for _, choice in found[:MOST_OPTIONS]]
        options = self.query_one(Options).set_options(choice.label for choice in self._shown)
        options.highlighted = 0 if self._shown else None

    def action_move(self, step: int) -> None:
        options = self.query_one(Options)
        if self._shown:
            options.highlighted = ((options.highlighted or 0) + step) % len(self._shown)

    def on_option_list_option_highlighted(self) -> None:
        if (choice := self._highlighted()) and choice.detail:
            self.query_one("#detail", Static).update(choice.detail())

    def on_input_submitted(self) -> None:
        if choice := self._highlighted():
            self.close(choice)

    def on_option_list_option_selected(self) -> None:
        self.on_input_submitted()

    def _highlighted(self) -> Choice | None:
        index = self.query_one(Options).highlighted
        return None if index is None else self._shown[index]


class Question(Dialog[str]):
    """Answered by one key, which is the result. Escape gives None."""

    def __init__(self, question: str, answers: dict[str, str]) -> None:
        super().__init__()
        self._question, self._answers = question, answers

    def compose(self) -> ComposeResult:
        with self.frame("", "esc cancel"):
            yield Static(Text(self._question + "\n"))
            for key, answer in self._answers.items():
                yield Static(Text.assemble((f" {key}  ", "bold"), answer))

    def on_key(self, event: events.Key) -> None:
        if event.key in (*self._answers, "escape"):
            event.stop()
            self.close(None if event.key == "escape" else event.key)


class KeyHelp(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,enter", "cancel")]

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        for keys, meaning in KEYS.items():
            table.add_row(Text(keys, "bold"), meaning)
        with self.frame("Keys", "esc close", "tall"), VerticalScroll():
            yield Static(table)
