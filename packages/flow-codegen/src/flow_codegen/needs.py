"""What a workflow and its subflows need: parts of the runtime, local code, packages and skills."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from flow_engine.runtime.errors import NodeError
from flow_engine.runtime.modules import FolderModules, imported_names
from flow_engine.runtime.ports import is_plain_schema
from flow_schema import Node, Workflow
from flow_schema.conditions import comparisons_in, parse_condition
from flow_schema.expressions import parse_path, parse_template, paths_in
from flow_schema.fields import BUILT_IN_TOOLS

from .errors import BundleError


class Needs:
    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        family = {workflow: None}
        pending = [workflow]
        for member in pending:
            for node in member.nodes.values():
                if node.subflow and node.subflow not in family:
                    family[node.subflow] = None
                    pending.append(node.subflow)
        self.family = pending
        self.nodes = [node for member in pending for node in member.nodes.values()]
        self.agents = [node for node in self.nodes if node.type == "agent"]
        self.skills = {member: _skills_of(member) for member in pending}

    @cached_property
    def unused_parts(self) -> list[str]:
        """Modules of the runtime that no option of a run can make this workflow reach."""
        backends = {node.settings.get("backend") for node in self.agents}
        is_used = {
            "agents": bool(self.agents),
            "agents.sdk": None in backends,
            "agents.claude": "claude-cli" in backends,
            "agents.codex": "codex-cli" in backends,
            "agents.mcp_clients": any(node.settings.get("mcp_servers") for node in self.agents),
            "validators": self._has_rich_schemas,
        }
        return [part for part, used in is_used.items() if not used]

    @cached_property
    def libraries(self) -> list[str]:
        """The outside modules that the runtime imports for any run of this workflow, a dry run too."""
        return ["fastjsonschema", "jsonschema"] * self._has_rich_schemas + ["jsonpath_ng"] * self._has_queries

    @cached_property
    def installed_tools(self) -> list[str]:
        """The tools that agents take from installed packages."""
        names = {
            name
            for member in self.family
            for node in member.nodes.values()
            for name in node.settings.get("tools", ())
            if name not in member.tools
        }
        return sorted(names.difference(BUILT_IN_TOOLS))

    @cached_property
    def _has_rich_schemas(self) -> bool:
        sides: list[Any] = [side for member in self.family for side in member.signature]
        sides += [side for node in self.nodes for side in (node.inputs, node.outputs)]
        return not all(is_plain_schema(port.schema) for side in sides for port in side.values())

    @cached_property
    def _has_queries(self) -> bool:
        """Whether any path has more than names and indexes in it."""
        return any(path.query for member in self.family for path in _paths_of(member))

    @cached_property
    def imports(self) -> dict[Path, list[str]]:
        """By folder, the modules that are named in references, in inline code and as MCP servers."""
        found: dict[Path, dict[str, None]] = {}
        for member in self.family:
            settings = [node.settings for node in member.nodes.values()]
            names = _referenced_modules(member)
            for code in (each["code"] for each in settings if "import" in each.get("code", "")):
                names += imported_names(code, "")
            found.setdefault(member.folder, {}).update(dict.fromkeys(names))
            for server in _stdio_servers(member):
                for folder, name in _modules_started_by(server, member.folder):
                    found.setdefault(folder, {})[name] = None
        return {folder: list(names) for folder, names in found.items()}

    @cached_property
    def folders_in_use(self) -> set[Path]:
        """Those that a run reads from: they have code to import, or a path that an MCP server is given."""
        return {folder for folder, files in self.local_files.items() if files} | {
            member.folder
            for member in self.family
            for server in _stdio_servers(member)
            if any(_paths_given_to(server, member.folder))
        }

    @cached_property
    def local_files(self) -> dict[Path, list[Path]]:
        """By folder, the files that those imports can run."""
        return {folder: FolderModules(folder).local_files(names) for folder, names in self.imports.items()}

    def check_syntax(self) -> tuple[str, ...]:
        """Raises `BundleError` for a module that a reference names, and gives warnings for other local files.

        Those may be imported only under a condition, such as a newer Python.
        """
        problems = {file: _syntax_problem(file) for files in self.local_files.values() for file in files}
        for member in self.family:
            for name in _referenced_modules(member):
                for file in _files_on_the_way_to(name, member.folder):
                    if problem := problems.get(file):
                        raise BundleError(problem)
        return tuple(filter(None, problems.values()))

    @cached_property
    def outside_modules(self) -> set[str]:
        """The top-level modules that the workflow's code imports from outside its folder."""
        found = set()
        for folder, names in self.imports.items():
            imported = list(names)
            for file in self.local_files[folder]:
                imported += imported_names(file.read_bytes(), ".".join(file.relative_to(folder).parts[:-1]))
            local = {
                file.relative_to(folder).parts[0].removesuffix(".py") for file in self.local_files[folder]
            }
            found |= {name.partition(".")[0] for name in imported} - local
        return {name for name in found if name.isidentifier() and name != "__main__"}

    @property
    def third_party(self) -> list[str]:
        return sorted(self.outside_modules - sys.stdlib_module_names)


def _referenced_modules(workflow: Workflow) -> list[str]:
    runs = [node.settings["run"] for node in workflow.nodes.values() if "run" in node.settings]
    return [reference.partition(":")[0] for reference in (*workflow.tools.values(), *runs)]


def _files_on_the_way_to(module: str, folder: Path) -> Iterator[Path]:
    for part in module.split("."):
        folder /= part
        yield package if (package := folder / "__init__.py").is_file() else folder.with_name(f"{part}.py")


def _syntax_problem(file: Path) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(file.read_bytes(), file, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{file}{f':{error.lineno}' if error.lineno else ''}: syntax error: {error.msg}"
    except ValueError as error:
        return f"{file}: syntax error: {error}"
    return None


def _stdio_servers(workflow: Workflow) -> Iterator[Mapping[str, Any]]:
    for node in workflow.nodes.values():
        yield from (server for server in node.settings.get("mcp_servers", {}).values() if "command" in server)


def _paths_given_to(server: Mapping[str, Any], folder: Path) -> Iterator[Path]:
    """The files and folders that its command line names by a relative path."""
    start = server.get("cwd", "")
    words = [os.path.join(start, word) for word in (server["command"], *server.get("args", ()))]  # noqa: PTH118
    for word in filter(None, [start, *words]):
        if not Path(word).is_absolute() and os.path.exists(folder / word):  # noqa: PTH110 (Path's can raise)
            yield Path(os.path.normpath(folder / word))


def _modules_started_by(server: Mapping[str, Any], folder: Path) -> Iterator[tuple[Path, str]]:
    """Each with the folder that its imports start from: a script's own, or for `-m` the server's."""
    for path in _paths_given_to(server, folder):
        if path.suffix == ".py" and "." not in path.stem:
            yield path.parent, path.stem
    if not Path(start := server.get("cwd", "")).is_absolute():
        home = Path(os.path.normpath(folder / start))
        for flag, name in pairwise(server.get("args", ())):
            is_module = flag == "-m" and all(part.isidentifier() for part in name.split("."))
            if is_module and FolderModules(home).local_files([f"{name}.__main__"]):
                yield home, f"{name}.__main__"


def _paths_of(workflow: Workflow) -> Iterator[Any]:
    for node in workflow.nodes.values():
        for field in ("prompt", "system_prompt"):
            if field in node.settings:
                yield from paths_in(parse_template(node.settings[field], node.inputs))
    for edge in workflow.edges:
        source: Node | None = workflow.nodes.get(edge.source)
        ports = source.outputs if source else workflow.signature.inputs
        yield from (parse_path(key, ports) for key in edge.map)
        if isinstance(edge.when, dict):
            for comparison in comparisons_in(parse_condition(edge.when, ports)):
                yield from paths_in(comparison.value) + paths_in(comparison.text)


def _skills_of(workflow: Workflow) -> dict[str, str]:
    names = [name for node in workflow.nodes.values() for name in node.settings.get("skills", ())]
    if not names:
        return {}
    from flow_engine.runtime.agents.skills import read_skill

    try:
        return {name: read_skill(name, workflow.folder) for name in dict.fromkeys(names)}
    except NodeError as error:
        raise BundleError(str(error)) from None
