"""What is wrong with a workflow, and where."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

Place = tuple[str | int, ...]
"""The keys and indexes that lead from a document's root to a value."""


class Diagnostic(NamedTuple):
    code: str
    message: str
    hint: str | None = None
    node: str | None = None
    edge: tuple[str | None, str | None] | None = None
    file: str | None = None
    pointer: str = ""
    line: int | None = None
    column: int | None = None
    source_line: str | None = None
    severity: str = "error"

    def to_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in self._asdict().items() if value is not None}
        fields.pop("source_line", None)
        del fields["severity"]
        if self.edge:
            fields["edge"] = {"from": self.edge[0], "to": self.edge[1]}
        return fields

    @property
    def location(self) -> str:
        file = self.file or "<workflow>"
        return f"{file}:{self.line}:{self.column}" if self.line else f"{file}#{self.pointer}".rstrip("#")

    def __str__(self) -> str:
        hint = f" ({self.hint})" if self.hint else ""
        return f"{self.location}: {self.code}: {self.message}{hint}"


class WorkflowValidationError(ValueError):
    """A workflow cannot be used. `errors` holds every reason."""

    def __init__(
        self, errors: Sequence[Diagnostic], warnings: Sequence[Diagnostic] = (), name: str | None = None
    ) -> None:
        super().__init__(errors)
        self.errors = tuple(errors)
        self.warnings = tuple(warnings)
        self.workflow_name = name

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class Report:
    """Collects the findings about one workflow, which may be inline in a larger document."""

    _MOST_SUGGESTIONS = 50  # each one compares against every known name

    def __init__(self, document: Any, found: list[Diagnostic], file: str | None, base: Place = ()) -> None:
        self._document = document
        self._found = found
        self._file = file
        self._base = base

    def within(self, place: Place, document: Any) -> Report:
        return Report(document, self._found, self._file, self._base + place)

    def error(self, code: str, place: Place, message: str, hint: str | None = None) -> None:
        self._found.append(self._describe(code, place, message, hint))

    def warn(self, code: str, place: Place, message: str, hint: str | None = None) -> None:
        self._found.append(self._describe(code, place, message, hint)._replace(severity="warning"))

    def suggest(self, name: str, known: Iterable[str]) -> str | None:
        return suggest(name, known) if len(self._found) < self._MOST_SUGGESTIONS else None

    def _describe(self, code: str, place: Place, message: str, hint: str | None) -> Diagnostic:
        node = edge = None
        if place[:1] == ("schedule",) and code != "unknown-field":
            code = "invalid-schedule"
        if len(place) > 1 and place[0] in ("nodes", "edges"):
            owner = self._document[place[0]][place[1]]
            texts = {k: v for k, v in owner.items() if isinstance(v, str)} if isinstance(owner, dict) else {}
            if place[0] == "nodes":
                node = texts.get("id")
            else:
                edge = (texts.get("from"), texts.get("to"))
        return Diagnostic(code, message, hint, node, edge, self._file, json_pointer(self._base + place))


def json_pointer(place: Place) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in place)


def suggest(name: str, known: Iterable[str]) -> str | None:
    """A hint for a name that is not among the known ones."""
    import difflib

    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1) or difflib.get_close_matches(
        name.lower(), names, n=1
    ):
        return f"did you mean {close[0]!r}?"
    return "choose from " + ", ".join(map(repr, names)) if 0 < len(names) <= 12 else None
