"""Keep a workflow's paths right when its picture is saved in another folder."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from flow_schema import Workflow


def relocated(workflow: Workflow, origin: Path, destination: Path | None) -> dict[str, Any]:
    """The document, with paths that start from `destination`, or absolute ones if that is unknown."""

    def path_to(place: Path) -> str:
        return Path(os.path.relpath(place, destination) if destination else place).as_posix()

    def moved(part: Workflow) -> dict[str, Any]:
        document = part.document.copy()
        document["nodes"] = [moved_node(part, node) for node in document["nodes"]]
        if "home" in document and not Path(document["home"]).is_absolute():
            document["home"] = path_to(part.folder)
        return document

    def moved_node(part: Workflow, node: dict[str, Any]) -> dict[str, Any]:
        child = node.get("subflow")
        if isinstance(child, dict) and (inline := part.nodes[node["id"]].subflow):
            return node | {"subflow": moved(inline)}
        if not isinstance(child, str) or Path(child).is_absolute():
            return node
        return node | {"subflow": path_to((origin / child).parent.resolve() / Path(child).name)}

    if origin == destination:
        return workflow.document
    document = moved(workflow)
    if "home" not in document and _uses_its_folder(workflow):
        document["home"] = path_to(workflow.folder)
    elif document.get("home") == ".":
        del document["home"]
    return document


def _uses_its_folder(workflow: Workflow) -> bool:
    """If not, its picture needs no `home`, and works wherever it is sent."""
    from flow_engine.runtime.modules import FolderModules, imported_names

    references = list(workflow.tools.values())
    for node in workflow.nodes.values():
        settings = node.settings
        if (
            (node.subflow and not node.subflow.path and _uses_its_folder(node.subflow))
            or any("command" in server for server in settings.get("mcp_servers", {}).values())
            or any((workflow.folder / "skills" / name).is_dir() for name in settings.get("skills", ()))
        ):
            return True
        references += [settings["run"]] if "run" in settings else []
        if "import" in (code := settings.get("code", "")):
            references += imported_names(code, "")
    modules = list({reference.partition(":")[0] for reference in references})
    listens_here = (workflow.schedule or {}).get("listen", {}).get("type") in ("file", "socket")
    return listens_here or bool(FolderModules(workflow.folder).local_files(modules))
