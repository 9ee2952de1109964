"""The folder that the page was started on. Every path that the page names goes through here."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from flow_schema import Workflow, WorkflowValidationError, load_workflow, read_source
from flow_schema.fields import PROVIDERS
from flow_schema.reading import SVG_METADATA_ID, SYNTAXES

from .refusal import Refusal

_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages", "runtime")
_SNIFF_BYTES = 1 << 20


class _Summary(NamedTuple):
    card: dict[str, Any]  # what the list of workflows shows
    children: list[tuple[str, Any]]  # each subflow file, with the provider that this file gives it, if any


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def holds(self, path: str | Path) -> bool:
        """Whether the file, with symbolic links followed, lies under the folder."""
        try:
            return Path(os.path.realpath(self.root / path)).is_relative_to(self.root)
        except ValueError:
            return False

    def name_of(self, file: str | None) -> str | None:
        """What the page calls a workflow file, if it may use it."""
        if not file or not _has_workflow_name(file) or not self.holds(file) or not os.path.isfile(file):  # noqa: PTH113
            return None
        return str(Path(file).resolve().relative_to(self.root))

    def locate(self, name: str) -> Path:
        if not self.holds(os.path.normpath(name)):
            raise Refusal(f"{name!r} is outside {self.root}; start `flow ui` on a folder that holds it", 403)
        if not _has_workflow_name(name):
            raise Refusal(
                "a workflow's name must end in .json, .toml or .svg, and not in .test.json or the like"
            )
        return self.root / os.path.normpath(name)

    def load(self, name: str, provider: str | None = None) -> Workflow:
        path = self.locate(name)
        self.require_inside(read_source(path).document, path)
        return load_workflow(path, provider=provider)

    def require_inside(self, document: Any, path: Path) -> None:
        """Checking a workflow reads its subflows' files and its `home`, and quotes them in diagnostics."""
        pending, seen = [(document, path.parent)], set()
        for parent, base in pending:
            for home in _homes(parent):
                self._inside(base, home, "home")
            for child, _ in _subflow_files(parent):
                file = self._inside(base, child, "subflow")
                if os.path.isfile(file) and (key := (file.resolve(), file.parent.resolve())) not in seen:  # noqa: PTH113
                    seen.add(key)
                    with suppress(WorkflowValidationError):  # loading reports it
                        pending.append((read_source(file).document, key[1]))

    def _inside(self, base: Path, name: str, role: str) -> Path:
        if not self.holds(base / name):
            advice = "start `flow ui` on a folder that holds both"
            raise Refusal(f"the {role} {name!r} is outside {self.root}; {advice}", 403)
        return base / name

    def listing(self) -> dict[str, Any]:
        found = [{"file": str(path.relative_to(self.root)), **each.card} for path, each in self._summaries()]
        return {"folder": str(self.root), "workflows": found}

    def provider_lent_to(self, file: Path) -> str | None:
        """The provider that it gets as a subflow of one of the folder's workflows."""
        parents = defaultdict(list)
        for path, summary in self._summaries():
            for child, provider in summary.children:
                if self.holds(path.parent / child):
                    parents[os.path.realpath(path.parent / child)].append((os.path.realpath(path), provider))
        pending = [os.path.realpath(file)]
        for child in pending:
            for parent, provider in parents.pop(child, ()):
                if provider in PROVIDERS:
                    return str(provider)
                pending.append(parent)
        return None

    def _summaries(self) -> Iterator[tuple[Path, _Summary]]:
        for path in self._candidates():
            with suppress(OSError):
                status = path.stat()
                if summary := _summary(path, status.st_mtime_ns, status.st_size):
                    yield path, summary

    def _candidates(self) -> Iterator[Path]:
        for parent, folders, files in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in _SKIPPED_FOLDERS)
            paths = (Path(parent, name) for name in sorted(files) if _has_workflow_name(name))
            yield from (path for path in paths if self.holds(path) and path.is_file())

    def signature(self, file: str) -> dict[str, Any]:
        """What the form that starts a run asks for."""
        workflow = self.load(file, provider="openai")  # the form has a field for the provider
        inputs = [
            {"name": name, "schema": port.schema, "required": port.required}
            | ({"default": _json_text(workflow.state[name])} if name in workflow.state else {})
            for name, port in workflow.signature.inputs.items()
        ]
        description = workflow.document.get("description")
        return {"name": workflow.name, "description": description, "inputs": inputs, "providers": PROVIDERS}


def _json_text(value: Any) -> str:
    """Values travel as text, because a browser would round large integers."""
    return json.dumps(value, indent=2, ensure_ascii=False)


def _has_workflow_name(name: str) -> bool:
    path = Path(name.lower())
    return path.suffix[1:] in SYNTAXES and not path.stem.endswith(".test")


def _subflows_of(document: Any) -> list[Any]:
    nodes = document.get("nodes") if isinstance(document, dict) else None
    if not isinstance(nodes, list):
        return []
    return [node["subflow"] for node in nodes if isinstance(node, dict) and "subflow" in node]


def _homes(document: Any) -> Iterator[str]:
    """Those of its inline subflows too."""
    if isinstance(document, dict) and isinstance(home := document.get("home"), str):
        yield home
    for child in _subflows_of(document):
        yield from _homes(child)


def _subflow_files(document: Any, provider: Any = None) -> Iterator[tuple[str, Any]]:
    """Those of its inline subflows too, each with the provider that is in force there."""
    for child in _subflows_of(document):
        lent = document.get("provider", provider)
        yield from [(child, lent)] if isinstance(child, str) else _subflow_files(child, lent)


@lru_cache(maxsize=4096)
def _summary(path: Path, *_version: int) -> _Summary | None:
    """None for a file that is something else, such as a package.json."""
    with path.open("rb") as stream:
        start = stream.read(_SNIFF_BYTES).replace(b"\0", b"")  # so that UTF-16 is recognised too
    if path.suffix.lower() == ".svg":
        is_likely = SVG_METADATA_ID.encode() in start or len(start) == _SNIFF_BYTES
    else:
        is_likely = b"nodes" in start
    if not is_likely:
        return None
    try:
        document = read_source(path).document
    except WorkflowValidationError as error:
        first = error.errors[0]
        problem = f"Line {first.line}: {first.message}" if first.line else first.message
        return _Summary({"name": path.stem, "problem": problem}, [])
    if not isinstance(document, dict) or not isinstance(document.get("nodes"), list):
        return None
    texts = {key: document[key] for key in ("name", "description") if isinstance(document.get(key), str)}
    card = {"name": path.stem, "nodes": len(document["nodes"]), **texts}
    return _Summary(card, list(_subflow_files(document)))
