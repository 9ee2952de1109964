"""The builder as a program: saving, quitting, and following the file on disk."""

from __future__ import annotations

from contextlib import suppress

from rich.terminal_theme import TerminalTheme
from textual.color import Color

from flow_schema import WorkflowValidationError

from ..diagrams.outline import one_line, shorten
from ..editing import ChangedOnDiskError, EditError, Editor
from .dialogs import Question
from .entries import Entry
from .key_order import OrderedApp
from .workbench import Workbench

_WATCH_SECONDS = 1
# Black, red, green, yellow, blue, magenta, cyan and white. Textual's own magenta looks like an error's red.
_COLOURS = ("#1a1a1a", "#f87171", "#34d399", "#fbbf24", "#60a5fa", "#c084fc", "#22d3ee", "#e0e0e0")


class Builder(OrderedApp):
    CSS_PATH = "builder.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "flow build"

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.editor = editor
        self._workbench = Workbench(editor)
        self._name_shown = shorten(editor.path.name)

    def get_default_screen(self) -> Workbench:
        return self._workbench

    def on_mount(self) -> None:
        colours = [Color.parse(each).rgb for each in _COLOURS]
        self.ansi_theme_dark = TerminalTheme(colours[0], colours[-1], colours)
        self.set_interval(_WATCH_SECONDS, self._follow_disk)

    def _follow_disk(self) -> None:
        """With nothing here to lose, another program's change is taken at once."""
        if self._workbench.is_active and not self.editor.is_dirty:
            with suppress(OSError, WorkflowValidationError):  # it may be half written; saving will ask
                if self.editor.changed_on_disk():
                    self._reload()

    def _reload(self) -> None:
        self.editor.reload()
        self._workbench.show_changes()
        self.notify(f"Read {self._name_shown} again: it changed on disk.", markup=False)

    async def action_save(self, then_quit: bool = False, overwrite: bool = False) -> None:
        try:
            self.editor.save(overwrite=overwrite)
        except ChangedOnDiskError:
            await self._ask_about_conflict(then_quit)
        except (EditError, OSError) as error:
            self._report("Not saved", error)
        else:
            self._workbench.show_file_state()
            if then_quit:
                self.exit()

    async def _ask_about_conflict(self, then_quit: bool) -> None:
        async def answered(key: str | None) -> None:
            if key == "o":
                await self.action_save(then_quit, overwrite=True)
            elif key == "r":
                try:
                    self._reload()
                except (OSError, WorkflowValidationError) as error:
                    self._report("Not read", error)

        answers = {"o": "Overwrite it with this version", "r": "Read it again; undo brings this version back"}
        await self.push_screen(Question(f"{self._name_shown} has changed on disk.", answers), answered)

    def _report(self, outcome: str, error: Exception) -> None:
        reason = getattr(error, "strerror", None) or error
        self.notify(one_line(f"{outcome}: {reason}"), severity="error", timeout=15, markup=False)

    async def action_quit(self) -> None:
        async def answered(key: str | None) -> None:
            if key == "d":
                self.exit()
            elif key == "s" and all(entry.apply() for entry in typing):
                await self.action_save(then_quit=True)

        typing = [screen for screen in self.screen_stack if isinstance(screen, Entry) and screen.is_changed]
        if not (self.editor.is_dirty or typing):
            self.exit()
        elif not isinstance(self.screen, Question):
            answers = {"s": "Save and quit", "d": "Discard them and quit"}
            await self.push_screen(Question(f"{self._name_shown} has unsaved changes.", answers), answered)
