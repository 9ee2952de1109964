"""The workflows that are open for editing. Their edits are kept here, so reloading the page loses nothing."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ..editing import ChangedOnDiskError, EditError, Editor
from .editor_views import describe_diagram, describe_form, describe_problems
from .folder import Folder
from .refusal import Refusal


class Editors:
    """An edit names its place by position, so it must come from a page with the latest `version`."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._open: dict[Path, Editor] = {}
        self._versions: dict[Editor, tuple[dict[str, Any], int]] = {}
        self._numbers = count(1)
        self._lock = threading.Lock()

    def unsaved(self) -> list[str]:
        with self._lock:
            dirty = [path for path, editor in self._open.items() if editor.is_dirty]
        return [str(path.relative_to(self._folder.root)) for path in dirty]

    def create(self, file: str) -> None:
        """Nothing is written until it is saved."""
        path = self._folder.locate(file)
        with self._lock:
            if path.exists():
                raise Refusal(f"{file} already exists", 409)
            self._open.setdefault(path, Editor(path))

    def status(self, file: str) -> dict[str, Any]:
        """A file that has no unsaved edits follows what is on disk."""
        with self._editing(file) as editor:
            if not editor.is_dirty and editor.changed_on_disk():
                editor.reload()
            return self._status(editor)

    def show(self, file: str, within: list[Any]) -> dict[str, Any]:
        with self._editing(file) as editor:
            problems = describe_problems(editor, editor.document, self._folder)
            return describe_diagram(editor, _place(within)) | self._status(editor) | {"problems": problems}

    def form(self, file: str, place: list[Any]) -> dict[str, Any] | None:
        with self._editing(file) as editor:
            return describe_form(editor, _place(place), self._folder)

    def preview(self, file: str, place: list[Any], text: str) -> dict[str, Any]:
        """The problems that there would be, were this text entered."""
        with self._editing(file) as editor:
            return describe_problems(editor, editor.preview(_place(place), text), self._folder)

    def edit(
        self, file: str, version: int, action: str, place: list[Any], text: str = "", target: str = ""
    ) -> list[Any] | None:
        """Gives the place of what was added, if it is a node or an edge."""
        with self._editing(file, version) as editor:
            at = _place(place)
            match action:
                case "add-node":
                    return list(editor.add_node(text, within=at))
                case "connect":
                    self._folder.require_inside(editor.document, editor.path)
                    return list(editor.connect(text, target, at))
                case "enter" if at:
                    editor.enter(at, text)
                case "add-item" if at:
                    editor.add_item(at, text)
                case "remove" if at:
                    editor.remove(at)
                case "undo" | "redo" | "reload":
                    getattr(editor, action)()
                case _:
                    raise Refusal(f"the request is malformed: {action!r} is no edit of this place")
        return None

    def save(self, file: str, version: int, overwrite: bool = False) -> dict[str, bool]:
        with self._editing(file, version) as editor:
            try:
                editor.save(overwrite=overwrite)
            except ChangedOnDiskError:
                return {"saved": False}
        return {"saved": True}

    @contextmanager
    def _editing(self, file: str, version: int | None = None) -> Iterator[Editor]:
        path = self._folder.locate(file)
        with self._lock:
            if path not in self._open:
                if not path.is_file():
                    raise Refusal(f"there is no file {file!r} in {self._folder.root}", 404)
                self._open[path] = Editor(path)
            editor = self._open[path]
            if version not in (None, self._version(editor)):
                raise Refusal(f"{file} has just changed elsewhere; look at it again first", 409)
            try:
                yield editor
            except EditError as error:
                raise Refusal(str(error)) from None

    def _version(self, editor: Editor) -> int:
        if editor not in self._versions or self._versions[editor][0] is not editor.document:
            self._versions[editor] = editor.document, next(self._numbers)
        return self._versions[editor][1]

    def _status(self, editor: Editor) -> dict[str, Any]:
        return {
            "version": self._version(editor),
            "unsaved": editor.is_dirty or not editor.path.exists(),
            "changed_on_disk": editor.changed_on_disk(),
            "can_undo": editor.can_undo,
            "can_redo": editor.can_redo,
        }


def _place(steps: list[Any]) -> tuple[str | int, ...]:
    if not all(type(step) in (str, int) for step in steps):
        raise Refusal("the request is malformed: a place is a list of keys and indexes")
    return tuple(steps)
