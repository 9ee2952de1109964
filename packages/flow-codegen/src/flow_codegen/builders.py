"""Write the builder calls that `flow_engine.lowering` makes, so that both engines run the same plan."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from flow_engine.lowering import edge_arguments, node_arguments, workflow_arguments
from flow_schema import Node, Workflow

from .literals import INDENT, Code, Names, block_text, call, comment, quoted
from .needs import Needs
from .scripts import script_definition


class WorkflowWriter:
    """`places` says where each folder of the workflow lies, from the module's own folder."""

    def __init__(self, needs: Needs, places: Mapping[Path, PurePath], names: Names, program: Code) -> None:
        self._needs, self._places, self._names, self._program = needs, places, names, program
        self._texts: list[str] = []
        self._held: dict[tuple[str, str], Code] = {}
        self._functions: list[str] = []
        self._plans: dict[Workflow, Code] = {}

    def definitions(self) -> list[str]:
        """Prompts and scripts, then a function for each subflow, then `build`."""
        self._functions.append(self._function("build", self._needs.workflow))
        return self._texts + self._functions

    def _function(self, name: str, workflow: Workflow) -> str:
        arguments = workflow_arguments(workflow)
        if workflow is self._needs.workflow:
            is_elsewhere = self._places[workflow.folder] != PurePath()
            workspace = {"workspace": Code('HERE / "runtime"')} if is_elsewhere else {}
            arguments = {"path": self._program, **workspace, **arguments}
        if skills := self._needs.skills[workflow]:
            arguments["skills"] = {key: self._text("SKILL", key, text) for key, text in skills.items()}
        lines = ["@cache", f"def {name}() -> Plan:"]
        if workflow is self._needs.workflow and self._needs.libraries:
            lines.append(call("require_installed", self._needs.libraries, {}))
        lines.append(call("flow = Builder", [workflow.name, self._importer(workflow.folder)], arguments))
        lines.append("")
        for node in workflow.nodes.values():
            lines += _described(workflow.document["nodes"][node.position])
            child = [self._child(node.subflow)] if node.subflow else []
            lines.append(call(f"flow.{node.type}", [node.id, *child], self._node_arguments(node)))
        lines.append("")
        for edge in workflow.edges:
            lines += _described(workflow.document["edges"][edge.position])
            ends = [edge.source, edge.target, *([edge.map] if edge.map else [])]
            lines.append(call("flow.edge", ends, edge_arguments(edge)))
        return "\n".join([*lines, f"{INDENT}return flow.build()"])

    def _child(self, workflow: Workflow) -> Code:
        if workflow not in self._plans:
            name = self._names.new("build", workflow.name)
            self._plans[workflow] = Code(f"{name}()")
            self._functions.append(self._function(name, workflow))
        return self._plans[workflow]

    def _importer(self, folder: Path) -> Code:
        place = self._places[folder].as_posix()
        path = "HERE" if place == "." else f"HERE / {quoted(place)}"
        return Code(f"modules_in({path})")

    def _node_arguments(self, node: Node) -> dict[str, Any]:
        arguments = node_arguments(node)
        for field in ("system_prompt", "prompt"):
            if arguments.get(field):
                arguments[field] = self._text(field.upper(), node.id, arguments[field])
        if code := arguments.get("code"):
            if ("code", code) not in self._held:
                definition, self._held["code", code] = script_definition(node.id, code, self._names)
                self._texts.append(definition)
            arguments["code"] = self._held["code", code]
        return arguments

    def _text(self, kind: str, owner: str, text: str) -> Code:
        if (kind, text) not in self._held:
            name = self._names.new(kind, owner)
            self._held[kind, text] = Code(name)
            self._texts.append(f"{name} = {block_text(text)}")
        return self._held[kind, text]


def _described(part: Mapping[str, Any]) -> list[str]:
    return comment(part["description"], INDENT) if "description" in part else []
