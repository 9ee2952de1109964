"""The builder's one screen, and the edits that its keys start."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from rich.console import RenderableType
from rich.syntax import Syntax
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Footer, Static

from flow_schema import OUTPUT, Diagnostic
from flow_schema.diagnostics import Place

from ..diagrams.layout import grid_layout
from ..diagrams.outline import one_line, shorten
from ..diagrams.text import WIDEST, Drawing
from ..editing import ABSENT, EditError, Editor, Field
from ..editing.catalogue import Offer, offers_for, with_offer
from ..editing.operations import node_names, node_place
from .background import in_background
from .dialogs import Choice, KeyHelp, Picker
from .entries import LineEntry, Request, TextEntry
from .findings import marks_of, place_of, problem_text, problems_text, signature_text, tally
from .panes import Diagram, Navigator
from .requests import MULTILINE, field_request, item_request, json_request, node_request

_NODE_TYPES = {
    "agent": "asks a model",
    "script": "runs Python",
    "human": "waits for a person",
    "subflow": "runs another workflow",
}
_LINES_FOR_CAPTIONS = 36


class Workbench(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add", "add"),
        Binding("c", "connect", "connect"),
        Binding("d,delete", "delete", "delete"),
        Binding("b", "browse", "browse"),
        Binding("u,ctrl+z", "undo", "undo"),
        Binding("s,ctrl+s", "app.save", "save"),
        Binding("q", "app.quit", "quit"),
        Binding("question_mark", "help", "keys"),
        Binding("enter,right", "open", show=False),
        Binding("r", "rename", show=False),
        Binding("e", "open(True)", show=False),
        Binding("J", "edit_json", show=False),
        Binding("slash", "find", show=False),
        Binding("p", "problems", show=False),
        Binding("U,ctrl+y", "redo", show=False),
    ]

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self._navigator, self._diagram = Navigator(editor), Diagram()
        # Kept, not looked up: a check may end while the screen is being taken down.
        self._file, self._tally = Static(id="file"), Static(id="tally")
        self._signature, self._first_problems = Static(id="signature"), Static(id="problems")
        self._problems: Sequence[Diagnostic] = ()
        self._drawn: tuple[Any, bool] = (None, False)

    def compose(self) -> ComposeResult:
        with Horizontal(id="top"):
            yield self._file
            yield self._tally
        with Horizontal(id="panes"):
            yield self._navigator
            yield self._diagram
        yield self._signature
        yield self._first_problems
        yield Footer()

    def on_mount(self) -> None:
        self.set_focus(self._navigator)
        self.show_changes()

    def show_changes(self) -> None:
        self._navigator.reread()
        self.show_file_state()
        self._check()

    def show_file_state(self) -> None:
        state = (" · unsaved", "yellow") if self._editor.is_dirty else (" · saved", "dim")
        self._file.update(Text.assemble((shorten(self._editor.path.name), "bold"), state))

    @work(exclusive=True, group="check")
    async def _check(self) -> None:
        self._problems, signature = await in_background(partial(self._editor.check, self._editor.document))
        self._navigator.mark(marks_of(self._problems, self._editor))
        self._tally.update(tally(self._problems))
        self._first_problems.update(problems_text(self._problems, 2))
        self._signature.update(signature_text(signature, self._editor.document))

    def on_navigator_moved(self) -> None:
        self._diagram.select(self._navigator.subject.vertex)
        workflow, captions = (
            self._editor.get(self._navigator.within),
            self.app.size.height >= _LINES_FOR_CAPTIONS,
        )
        if workflow is not self._drawn[0] or captions != self._drawn[1]:
            self._drawn = workflow, captions
            self._draw(workflow, captions)

    @work(exclusive=True, group="draw")
    async def _draw(self, workflow: Any, captions: bool) -> None:
        picture = await in_background(lambda: grid_layout(workflow, captions=captions))
        if picture.boxes and picture.width < WIDEST:
            self._diagram.show(picture.boxes, await in_background(lambda: Drawing(picture)))
        else:
            self._diagram.say("Too wide to draw." if picture.boxes else "Press a to add a node.")

    def on_diagram_clicked(self, event: Diagram.Clicked) -> None:
        if event.box.position is not None:
            self._navigator.reveal((*self._navigator.within, "nodes", event.box.position))
            self.set_focus(self._navigator)

    def _tell(self, message: str) -> None:
        self.notify(one_line(message), severity="warning", markup=False)

    def _edit(self, edit: Callable[[], Place | None]) -> None:
        """Make an edit, and go to the place that it returns."""
        try:
            place = edit()
        except EditError as error:
            self._tell(str(error))
            return
        self.show_changes()
        if place:
            self._navigator.reveal(place)

    async def _ask(self, request: Request, then: Callable[[], object] = bool, external: bool = False) -> None:
        def closed(text: str | None) -> None:
            if text is not None:
                self.show_changes()
                then()

        if request.kind in MULTILINE or external:
            await self.app.push_screen(TextEntry(self._editor, request, external=external), closed)
        else:
            await self.app.push_screen(LineEntry(self._editor, request), closed)

    async def _pick(self, title: str, choices: Sequence[Choice], start: int = 0) -> None:
        await self.app.push_screen(
            Picker(one_line(title), choices, start), lambda taken: taken and taken.take()
        )

    async def action_open(self, external: bool = False) -> None:
        row = self._navigator.row
        if row and row.opens and not external:
            self._navigator.descend(row)
        elif row and row.field and not row.opens:
            await self._edit_field(row.field, external)
        else:
            await self.action_edit_json(external)

    async def _edit_field(self, field: Field, external: bool = False) -> None:
        if field.kind not in ("choice", "flag"):
            await self._ask(field_request(self._editor, field, self._navigator.within), external=external)
            return
        texts = [*field.choices, ""]
        choices = [
            Choice(Text(text or "(not set)"), partial(self._edit, partial(self._enter, field.place, text)))
            for text in texts
        ]
        await self._pick(
            f"{field.label}: {field.help}", choices, texts.index(field.text) if field.text in texts else 0
        )

    def _enter(self, place: Place, text: str) -> None:
        """A node's new type takes the old one's fields away, a long prompt or script among them."""
        before = self._editor.get(place[:-1])
        self._editor.enter(place, text)
        if place[-1] == "type" and place[-3:-2] == ("nodes",):
            after = self._editor.get(place[:-1])
            if removed := [
                key for key in before if key != "type" and after is not ABSENT and key not in after
            ]:
                self._tell(f"Removed {', '.join(removed)}. Press u to undo.")

    async def action_edit_json(self, external: bool = False) -> None:
        if row := self._navigator.row:
            title = row.pieces[0][0].strip()
            await self._ask(json_request(self._editor, row.place, title), external=external)

    async def action_add(self) -> None:
        navigator = self._navigator
        if navigator.row and navigator.row.field and navigator.row.field.kind == "items":
            navigator.descend(navigator.row)
        if navigator.level.has_items:
            request = item_request(self._editor, navigator.level.place)
            await self._ask(request, lambda: navigator.action_move(len(navigator.rows)))
            return
        choices = [
            Choice(
                Text.assemble(kind.ljust(9), (purpose, "dim")),
                partial(self._ask, node_request(self._editor, kind, navigator.within), self._go_to_new_node),
            )
            for kind, purpose in _NODE_TYPES.items()
        ]
        await self._pick("Add a node", choices)

    def _go_to_new_node(self) -> None:
        nodes = (*self._navigator.within, "nodes")
        self._navigator.reveal((*nodes, len(self._editor.get(nodes)) - 1))

    async def action_connect(self) -> None:
        source, within = self._navigator.subject.vertex, self._navigator.within
        if source is None:
            self._tell("Select the node that the edge starts from, or $in.")
            return
        names = sorted([*node_names(self._editor.get(within)), OUTPUT], key=lambda name: name == source)
        choices = [
            Choice(
                Text(one_line(name)), partial(self._edit, partial(self._editor.connect, source, name, within))
            )
            for name in names
        ]
        await self._pick(f"Connect {shorten(source)} to", choices)

    async def action_rename(self) -> None:
        row, level = self._navigator.row, self._navigator.level
        for place in (row.place if row else (), level.place):
            if place[-2:-1] in (("nodes",), ("inputs",), ("outputs",)) and isinstance(place[-1], int):
                for field in self._editor.form(place):
                    if field.label in ("id", "name"):
                        await self._edit_field(field)
                        return
        self._tell("Select a node or a port to rename.")

    def action_delete(self) -> None:
        row = self._navigator.row
        if row and row.field and row.field.text:
            self._edit(partial(self._enter, row.place, ""))  # this also drops a parent left empty
        elif row and (row.field or (row.place and isinstance(row.place[-1], int))):
            self._edit(partial(self._editor.remove, row.place))

    def action_undo(self) -> None:
        self._edit(lambda: None if self._editor.undo() else self._tell("Nothing to undo."))

    def action_redo(self) -> None:
        self._edit(lambda: None if self._editor.redo() else self._tell("Nothing to redo."))

    async def action_find(self) -> None:
        within = self._navigator.within

        def go_to(name: str) -> None:
            self._navigator.reveal(node_place(self._editor.document, within, name))

        names = node_names(self._editor.get(within))
        await self._pick(
            "Find a node", [Choice(Text(one_line(name)), partial(go_to, name)) for name in names]
        )

    async def action_problems(self) -> None:
        def go_to(problem: Diagnostic) -> None:
            if (place := place_of(problem, self._editor)) is None:
                self._tell(f"That is in {problem.location}.")
            else:
                self._navigator.reveal(place)

        choices = [
            Choice(problem_text(each), partial(go_to, each), partial(problem_text, each))
            for each in self._problems
        ]
        if choices:
            await self._pick("Problems", choices)
        else:
            self.notify("There are no problems.")

    async def action_browse(self) -> None:
        choices = [
            Choice(
                Text.assemble(
                    one_line(offer.name), (f"  {offer.kind}  ", "cyan"), (one_line(offer.summary), "dim")
                ),
                partial(self._take_offer, offer),
                partial(_detail_of, offer),
            )
            for offer in offers_for(self._editor.path, self._editor.document, self._navigator.within)
        ]
        await self._pick("Add a script or a subflow, or give the agent a tool or a skill", choices)

    def _take_offer(self, offer: Offer) -> None:
        within, subject = self._navigator.within, self._navigator.subject.place
        node = subject if subject[len(within) :][:1] == ("nodes",) else None

        def take() -> Place:
            self._editor.replace(with_offer(self._editor.document, offer, within, node))
            if node and offer.kind in ("tool", "skill"):
                return (*node, f"{offer.kind}s")
            return (*within, "nodes", len(self._editor.get((*within, "nodes"))) - 1)

        self._edit(take)

    async def action_help(self) -> None:
        await self.app.push_screen(KeyHelp())


def _detail_of(offer: Offer) -> RenderableType:
    if not offer.source:
        return Text(one_line(offer.summary))
    code = "\n".join(map(one_line, offer.source.split("\n")))
    return Syntax(code, "python", theme="ansi_dark", word_wrap=True)
