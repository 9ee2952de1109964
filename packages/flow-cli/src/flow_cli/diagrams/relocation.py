"""Keep a workflow's paths right when its picture is saved in another folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flow_schema import Workflow


def relocated(document: dict[str, Any], origin: Path, destination: Path | None) -> dict[str, Any]:
    """Subflow paths that start from `destination`, or absolute ones if that is unknown."""

    def moved(node: dict[str, Any]) -> dict[str, Any]:
        child = node.get("subflow")
        if isinstance(child, dict):
            return {**node, "subflow": relocated(child, origin, destination)}
        if child is None or Path(child).is_absolute():
            return node
        file = (origin / child).parent.resolve() / Path(child).name
        return {
            **node,
            "subflow": Path(os.path.relpath(file, destination) if destination else file).as_posix(),
        }

    return document if origin == destination else {**document, "nodes": list(map(moved, document["nodes"]))}


def files_beside(workflow: Workflow) -> list[Path]:
    """The modules and skills that are found only from the workflow's own folder."""
    from flow_engine.runtime.modules import FolderModules, imported_names

    modules: dict[str, None] = {}
    skills: dict[Path, None] = {}
    for part in _with_inline_subflows(workflow):
        references = list(part.tools.values())
        for node in part.nodes.values():
            references += [node.settings["run"]] if "run" in node.settings else []
            if "import" in (code := node.settings.get("code", "")):
                references += imported_names(code, "")
            for name in node.settings.get("skills", ()):
                skills[workflow.folder / "skills" / name / "SKILL.md"] = None
        modules |= dict.fromkeys(reference.partition(":")[0] for reference in references)
    return [*FolderModules(workflow.folder).local_files(list(modules)), *filter(Path.is_file, skills)]


def _with_inline_subflows(workflow: Workflow) -> Iterator[Workflow]:
    yield workflow
    for node in workflow.nodes.values():
        if node.subflow and not node.subflow.path:
            yield from _with_inline_subflows(node.subflow)
