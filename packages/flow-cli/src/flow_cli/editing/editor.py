"""One open workflow file: its edits, their history, and saving."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from flow_schema import (
    Diagnostic,
    Signature,
    WorkflowValidationError,
    dump_document,
    parse_source,
    parse_workflow,
    read_source,
    write_atomically,
)
from flow_schema.diagnostics import Place
from flow_schema.limits import MAX_FILE_BYTES
from flow_schema.reading import Source, require_plain, syntax_of

from . import operations
from .forms import Field, form_at, with_item, with_text
from .inline_text import patch_json
from .values import ABSENT, EditError, same, value_at


class ChangedOnDiskError(EditError):
    """Another program has written the file since it was opened or saved."""


class Findings(NamedTuple):
    """`diagnostics` has the errors, then the warnings. There is a `signature` only if there is no error."""

    diagnostics: tuple[Diagnostic, ...]
    signature: Signature | None


class _Version(NamedTuple):
    document: dict[str, Any]
    text: str


class Editor:
    """Every edit is one step of undo, and rewrites only the part of the file's text that it concerns.

    A *place* is the keys and indexes that lead to a value, such as `("nodes", 2, "prompt")`. `within` is
    the place of an inline subflow. Opening raises `WorkflowValidationError` if the file's syntax is broken;
    a workflow that is merely invalid can be opened, edited and saved.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.syntax = syntax_of(path)
        self._content: bytes | None = None  # on disk, when last read or saved
        self._past: list[_Version] = []
        self._future: list[_Version] = []
        self._now = self._saved = self._read()

    @property
    def document(self) -> dict[str, Any]:
        """Never changed in place, so another thread may hold it. Do not change it either."""
        return self._now.document

    @property
    def is_dirty(self) -> bool:
        return not same(self.document, self._saved.document)

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def get(self, place: Place) -> Any:
        """The value, or `ABSENT`."""
        return value_at(self.document, place)

    def form(self, place: Place = ()) -> list[Field]:
        """The fields of the workflow, a node, an edge, or any field whose kind is "group" or "items"."""
        return form_at(self.document, place)

    def check(self, document: dict[str, Any] | None = None) -> Findings:
        """Check the document, or a `preview`, as `flow validate` would. No user code runs."""
        provider = os.environ.get("FLOW_PROVIDER")
        try:
            document = self.document if document is None else document
            workflow = parse_workflow(document, path=self.path, provider=provider)
        except WorkflowValidationError as error:
            return Findings(error.errors + error.warnings, None)
        return Findings(workflow.warnings, workflow.signature)

    def preview(self, place: Place, text: str) -> dict[str, Any]:
        """The document that `enter` would give, for diagnostics while typing."""
        document: dict[str, Any] = with_text(self.document, place, text)
        return document

    def enter(self, place: Place, text: str) -> None:
        """Set a field of a form from what was typed. Empty text unsets it."""
        self.replace(self.preview(place, text))

    def set(self, place: Place, value: Any) -> None:
        """Set any JSON value. What refers to a node or a port follows when its name changes."""
        self.replace(operations.change(self.document, place, value))

    def remove(self, place: Place) -> None:
        """Remove a field, an edge, a port with its mappings, or a node with its edges."""
        match place:
            case (*within, "in_schema", name) if self.get(place) is ABSENT:
                place = (*within, "state", name)  # the form lists this input for its default alone
        self.set(place, ABSENT)

    def add_item(self, place: Place, name: str) -> None:
        """Add to a field of the kind "items": a port, an input's schema or an MCP server."""
        self.replace(with_item(self.document, place, name))

    def add_node(self, kind: str = "agent", name: str | None = None, within: Place = ()) -> Place:
        """Add a node of this type, with a free id if none is given."""
        self.replace(operations.add_node(self.document, within, kind, name))
        return (*within, "nodes", len(self.get((*within, "nodes"))) - 1)

    def rename_node(self, name: str, new_name: str, within: Place = ()) -> None:
        self.set((*operations.node_place(self.document, within, name), "id"), new_name)

    def delete_node(self, name: str, within: Place = ()) -> None:
        self.remove(operations.node_place(self.document, within, name))

    def connect(self, source: str, target: str, within: Place = ()) -> Place:
        """Add an edge that maps the ports which plainly belong together. One that leads back is a loop."""
        self.replace(operations.connect(self.document, within, source, target, self.path.parent))
        return (*within, "edges", len(self.get((*within, "edges"))) - 1)

    def replace(self, document: dict[str, Any]) -> None:
        """Make any change as one step."""
        if not isinstance(document, dict):
            raise EditError("a workflow is an object")
        if not same(document, self.document):
            self._advance(_Version(document, self._patched(document)))

    def undo(self) -> bool:
        return self._step(self._past, self._future)

    def redo(self) -> bool:
        return self._step(self._future, self._past)

    def changed_on_disk(self) -> bool:
        return self._disk_content() not in (self._content, None)

    def reload(self) -> None:
        """Take what is on disk now. Undo brings back what was here."""
        self._saved = self._read()
        self._advance(self._saved)

    def save(self, *, overwrite: bool = False) -> bool:
        """Write atomically, and say whether there was anything to write. May raise `OSError`.

        Raises `ChangedOnDiskError` rather than lose another program's change, unless told to `overwrite`.
        """
        on_disk = self._disk_content()
        if not self.is_dirty and on_disk and (on_disk == self._content or not overwrite):
            return False
        content = self._encoded()
        if not overwrite and self.changed_on_disk():
            raise ChangedOnDiskError(f"{self.path.name} has changed on disk since it was read")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path, content)
        self._content = content
        self._saved = self._now
        return True

    def _advance(self, version: _Version) -> None:
        self._past.append(self._now)
        self._future.clear()
        self._now = version

    def _step(self, origin: list[_Version], destination: list[_Version]) -> bool:
        if not origin:
            return False
        destination.append(self._now)
        self._now = origin.pop()
        return True

    def _disk_content(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None

    def _read(self) -> _Version:
        if self.path.exists() and self.path.stat().st_size > MAX_FILE_BYTES:
            read_source(self.path)  # refuses it, naming the limit
        content = self._disk_content()
        if content and content.strip():
            source = parse_source(content, self.syntax, str(self.path))
        else:
            blank = {"name": self.path.stem, "nodes": [], "edges": []}
            source = Source(blank, dump_document(blank, "toml" if self.syntax == "toml" else "json"))
        if not isinstance(source.document, dict):
            problem = Diagnostic("wrong-shape", "the document must be an object", file=str(self.path))
            raise WorkflowValidationError([problem])
        self._content = content
        return _Version(source.document, source.text)

    def _patched(self, document: dict[str, Any]) -> str:
        try:
            require_plain(Source(document))
            if self.syntax != "toml":
                return patch_json(self._now.text, self.document, document)
            from .toml_text import patch_toml

            return patch_toml(self._now.text, self.document, document)
        except WorkflowValidationError as error:
            raise EditError(error.errors[0].message) from None

    def _encoded(self) -> bytes:
        if self.syntax == "svg":
            from ..diagrams.svg import redraw

            content = redraw(self.document, self._content or b"").encode()
        else:
            content = self._now.text.encode(json.detect_encoding(self._content or b""), "backslashreplace")
        try:
            written = parse_source(content, self.syntax).document
        except WorkflowValidationError as error:
            raise EditError(f"{self.path.name} was not saved: {error.errors[0].message}") from None
        if not same(written, self.document):
            raise EditError(f"{self.path.name} was not saved: it would not read back as the same workflow")
        return content
