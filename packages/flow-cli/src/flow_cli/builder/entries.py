"""Dialogs in which text is typed, with the problems that it would cause shown as it changes."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual import events, work
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList, Static, TextArea

from flow_schema import Diagnostic
from flow_schema.diagnostics import Place, json_pointer

from ..diagrams.outline import one_line
from ..editing import EditError, Editor
from .background import in_background
from .dialogs import MOST_OPTIONS, Dialog, Options, Question
from .external import edit_externally
from .findings import STYLES, problems_text

_PAUSE_SECONDS = 0.1


class Request(NamedTuple):
    """What to ask for. `change` gives the document that a text would lead to, or raises `EditError`."""

    title: str
    help: str
    text: str
    change: Callable[[str], dict[str, Any]]
    place: Place | None = None  # of the value; without one, the text is a new name and nothing is checked
    suggestions: Sequence[str] = ()
    kind: str = "line"


class Entry(Dialog[str]):
    """Makes its edit itself, so that refused text stays on the screen. The result is the text."""

    def __init__(self, editor: Editor, request: Request) -> None:
        super().__init__()
        self._editor, self._request = editor, request
        self._first_text = request.text
        self._known: dict[Diagnostic, None] | None = None

    @property
    def text(self) -> str:
        raise NotImplementedError

    @property
    def is_changed(self) -> bool:
        return self.text != self._first_text

    def apply(self) -> bool:
        if self.is_active and (self.is_changed or self._request.place is None):
            try:
                self._editor.replace(self._request.change(self.text))
            except EditError as error:
                self.workers.cancel_node(self)
                self._say(_refusal(error))
                return False
        self.close(self.text)
        return True

    async def action_save(self) -> None:
        if self.apply():
            await self.app.run_action("save")

    @work(exclusive=True)
    async def check(self) -> None:
        if self._request.place is not None:
            await asyncio.sleep(_PAUSE_SECONDS)
            text = self.text
            self._say(await in_background(lambda: self._verdict(text)))

    def _verdict(self, text: str) -> Text:
        """The problems that the text brings, then those that this field already had."""
        try:
            document = self._request.change(text)
        except EditError as error:
            return _refusal(error)
        if self._known is None:
            self._known = dict.fromkeys(self._editor.check().diagnostics)
        problems = (
            self._known if document is self._editor.document else self._editor.check(document).diagnostics
        )
        here = json_pointer(self._request.place or ()) + "/"
        shown = [each for each in problems if each not in self._known]
        shown += [each for each in problems if each in self._known and f"{each.pointer}/".startswith(here)]
        return problems_text(shown, 3) if shown else Text("No problem here.", "green")

    def _say(self, text: Text) -> None:
        for verdict in self.query("#verdict").results(Static):
            verdict.update(text)


def _refusal(error: EditError) -> Text:
    return Text(one_line(error), STYLES["error"])


class LineEntry(Entry):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "cancel"),
        ("ctrl+s", "save"),
        ("up", "suggest(-1)"),
        ("down", "suggest(1)"),
    ]

    def __init__(self, editor: Editor, request: Request) -> None:
        super().__init__(editor, request)
        self._input = Input(request.text, compact=True, select_on_focus=request.kind != "names")
        self._offered: list[str] = []

    @property
    def text(self) -> str:
        return self._input.value

    def compose(self) -> ComposeResult:
        keys = "↑↓ suggestions · " * bool(self._request.suggestions) + "enter apply · esc cancel"
        with self.frame(self._request.title, keys):
            yield Static(Text(self._request.help), classes="help")
            yield self._input
            if self._request.suggestions:
                yield Options(compact=True)
            yield Static(id="verdict")

    def on_mount(self) -> None:
        self.set_focus(self._input)
        self._offer()
        self.check()

    def on_input_changed(self) -> None:
        self._offer()
        self.check()

    def on_input_submitted(self) -> None:
        self.apply()

    def _offer(self) -> None:
        """In a list of names, the suggestions are for the last one, or for one more."""
        self._kept, typed = "", self.text if self.is_changed else ""
        if self._request.kind == "names":
            names = [name.strip() for name in self.text.split(",")] + [""] * (not self.is_changed)
            self._kept, typed = "".join(f"{name}, " for name in names[:-1] if name), names[-1]
        self._offered = [each for each in self._request.suggestions if typed.lower() in each.lower()]
        for options in self.query(Options):
            options.set_options(Text(one_line(each)) for each in self._offered[:MOST_OPTIONS])

    def action_suggest(self, step: int) -> None:
        if self._offered:
            options = self.query_one(Options)
            start = min(0, -step) if options.highlighted is None else options.highlighted
            options.highlighted = (start + step) % options.option_count
            self._take(options.highlighted)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._take(event.option_index)

    def _take(self, index: int) -> None:
        with self._input.prevent(Input.Changed):
            self._input.value = self._kept + self._offered[index]
        self._input.action_end()
        self.check()


class TextEntry(Entry):
    """Escape keeps what was typed: it may be long, and undo takes it back."""

    BINDINGS: ClassVar[list[BindingType]] = [
        ("escape", "leave"),
        ("ctrl+s", "save"),
        Binding("ctrl+o", "external"),
    ]

    def __init__(self, editor: Editor, request: Request, *, external: bool = False) -> None:
        super().__init__(editor, request)
        is_prose = request.kind == "text"
        self._area = _Area(request.text, soft_wrap=is_prose, show_line_numbers=not is_prose, compact=True)
        self._first_text = self._area.text  # it evens out mixed line endings, which is no edit
        self._external = external

    @property
    def text(self) -> str:
        return self._area.text

    def compose(self) -> ComposeResult:
        with self.frame(self._request.title, "esc done · ctrl+s save · ctrl+o $EDITOR", "tall"):
            yield Static(Text(self._request.help), classes="help")
            yield self._area
            yield Static(id="verdict")

    def on_mount(self) -> None:
        self.set_focus(self._area)
        self.check()
        if self._external:
            self.call_after_refresh(lambda: self.action_external() and self.apply())

    def on_text_area_changed(self) -> None:
        self.check()

    def action_leave(self) -> None:
        if not self.apply():
            question = Question("This text cannot be used as it is.", {"d": "Discard it"})
            self.app.push_screen(question, lambda answer: self.close() if answer else None)

    def action_external(self) -> bool:
        suffix = {"code": ".py", "text": ".md", "json": ".json"}.get(self._request.kind, ".txt")
        try:
            text = edit_externally(self.app, self.text, suffix)
        except (OSError, ValueError, SuspendNotSupported) as error:
            message = one_line(f"The text is unchanged: {error}")
            self.notify(message, severity="error", timeout=60, markup=False)
            return False
        self._area.replace(text, (0, 0), self._area.document.end)
        return True


class _Area(TextArea):
    """Tab indents, and a new line of code starts under the last."""

    async def _on_key(self, event: events.Key) -> None:
        row, column = min(self.selection)
        before = self.document.get_line(row)[:column]
        indent = before[: len(before) - len(before.lstrip())] + "    " * before.endswith(":")
        typed = {"tab": "    ", "enter": "\n" + indent * self.show_line_numbers}.get(event.key)
        if typed:
            event.stop()
            event.prevent_default()
            self.replace(typed, *self.selection, maintain_selection_offset=False)
