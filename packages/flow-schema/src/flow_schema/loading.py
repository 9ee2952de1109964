"""Load a workflow and its subflows: read, check, and either give a `Workflow` or say all that is wrong."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from .checks.branches import check_branches
from .checks.defaults import check_defaults
from .checks.edges import check_edges
from .checks.graph import check_graph
from .checks.nodes import check_nodes
from .diagnostics import Diagnostic, Place, Report, WorkflowValidationError
from .draft import Draft
from .fields import WORKFLOW
from .inference import signature_of
from .limits import MAX_NODES, MAX_SUBFLOW_LEVELS
from .model import Workflow
from .positions import locate
from .reading import Source, parse_source, read_source, require_plain
from .schedules import check_schedule
from .shapes import INVALID


def load_workflow(path: str | os.PathLike[str], *, provider: str | None = None) -> Workflow:
    """Read and check a file. `provider` says that the run will be given one.

    Raises `WorkflowValidationError` with every problem found. No user code runs.
    """
    return _Loader().load_root(read_source(path), Path(path).absolute(), None, provider)


def parse_workflow(
    document: Any,
    *,
    path: str | os.PathLike[str] | None = None,
    folder: str | os.PathLike[str] | None = None,
    provider: str | None = None,
) -> Workflow:
    """Check a document, or JSON text, as if it were saved at `path`, or in `folder`, or here."""
    file = None if path is None else os.fspath(path)
    if isinstance(document, str | bytes):
        source = parse_source(document, "json", file)
    else:
        source = require_plain(Source(document, file=file))
        source = source._replace(document=_copy(document))
    where = None if file is None else Path(file).absolute()
    return _Loader().load_root(source, where, None if folder is None else Path(folder).absolute(), provider)


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


class _Loader:
    def __init__(self) -> None:
        self._found: list[Diagnostic] = []
        self._open_files: list[str] = []
        self._files: dict[tuple[str, bool, int], Workflow | None] = {}
        self._node_count = 0

    def load_root(
        self, source: Source, path: Path | None, folder: Path | None, provider: str | None
    ) -> Workflow:
        folder = (folder or (path.parent if path else Path.cwd())).resolve()
        workflow = self._load_source(source, path, folder, bool(provider), 0)
        found = list(dict.fromkeys(self._found))
        errors = [each for each in found if each.severity == "error"]
        warnings = tuple(each for each in found if each.severity == "warning")
        if errors or workflow is None:
            raise WorkflowValidationError(errors, warnings, workflow.name if workflow else None)
        return replace(workflow, warnings=warnings)

    def _load_source(
        self, source: Source, path: Path | None, folder: Path, has_provider: bool, level: int
    ) -> Workflow | None:
        found: list[Diagnostic] = []
        report = Report(source.document, found, source.file)
        self._open_files.append(os.path.realpath(path) if path else "")
        name = path.stem if path else "workflow"
        workflow = self._load(source.document, name, folder, folder, report, has_provider, level)
        self._open_files.pop()
        if found:
            self._found += sorted(locate(found, source.text, source.syntax), key=lambda each: each.line or 0)
        return workflow and replace(workflow, path=path)

    def _load(
        self, document: Any, name: str, base: Path, home: Path, report: Report, has_provider: bool, level: int
    ) -> Workflow | None:
        """Paths to subflows start from `base`, the file's folder, and all others from `home`."""
        if isinstance(document, dict) and isinstance(nodes := document.get("nodes"), list):
            self._node_count += len(nodes)
            if self._node_count > MAX_NODES:
                report.error(
                    "invalid-value", ("nodes",), f"there are more nodes than the limit of {MAX_NODES:,} nodes"
                )
                return None
        fields = WORKFLOW.read(document, (), report)
        if fields is INVALID:
            return None
        has_provider |= "provider" in fields
        if fields.get("home", INVALID) is not INVALID:
            if not os.path.isdir(home := base / fields["home"]):  # noqa: PTH112 (Path.is_dir can raise)
                hint = "name the folder that has the workflow's modules and skills"
                report.error("invalid-value", ("home",), f"there is no folder {str(home)!r}", hint)
                return None
            home = home.resolve()

        def load_child(child: Any, place: Place) -> Workflow | None:
            if level >= MAX_SUBFLOW_LEVELS:
                report.error(
                    "invalid-subflow",
                    place,
                    f"this passes the limit of {MAX_SUBFLOW_LEVELS} levels of subflow",
                )
                return None
            if isinstance(child, str):
                return self._load_child_file(base / child, place, report, has_provider, level + 1)
            child_name, within = document["nodes"][place[1]]["id"], report.within(place, child)
            return self._load(child, child_name, base, home, within, has_provider, level + 1)

        draft = Draft(fields, home, report, load_child)
        check_defaults(draft)
        check_nodes(draft, has_provider)
        check_edges(draft)
        order = check_graph(draft)
        check_branches(draft, order)
        check_schedule(draft)
        return _assemble(draft, name, order, document)

    def _load_child_file(
        self, path: Path, place: Place, report: Report, has_provider: bool, level: int
    ) -> Workflow | None:
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            report.error("invalid-subflow", place, f"there is no file {str(path)!r}")
            return None
        real = os.path.realpath(path)
        if real in self._open_files:
            report.error("invalid-subflow", place, f"the subflows form a cycle: {path.name} contains itself")
            return None
        key = (real, has_provider, level)
        if key not in self._files:
            try:
                source = read_source(path)
            except WorkflowValidationError as error:
                report.error("invalid-subflow", place, f"the subflow {path.name} cannot be read")
                self._found += error.errors
                return None
            self._files[key] = self._load_source(source, path, path.parent.resolve(), has_provider, level)
        return self._files[key]


def _assemble(draft: Draft, name: str, order: list[str], document: dict[str, Any]) -> Workflow:
    fields = draft.fields
    return Workflow(
        name=fields.get("name", name),
        nodes=draft.nodes,
        edges=tuple(draft.edges),
        state=draft.state,
        in_schema=draft.in_schema,
        signature=signature_of(draft, order),
        provider=fields.get("provider"),
        model=fields.get("defaults", {}).get("model"),
        tools=fields.get("tools", {}),
        max_concurrency=fields.get("max_concurrency", 0),
        fan_max_concurrency=fields.get("fan_max_concurrency", 0),
        schedule=fields.get("schedule"),
        folder=draft.folder,
        path=None,
        document=document,
    )
