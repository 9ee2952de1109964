"""A workflow under examination: the parts of a document that are sound enough to check further."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .diagnostics import Place, Report
from .fields import FIELDS_BY_TYPE
from .model import IN, OUTPUT, Edge, Node, Port, Schema, Workflow
from .port_schemas import checked_schema
from .shapes import INVALID

_DEFAULT_WHILE_MAX = 100
_STRUCTURAL = ("id", "type", "inputs", "outputs", "subflow", "description")


class Draft:
    """One fault gives one diagnostic, so the draft remembers what is already known to be faulty."""

    def __init__(
        self,
        fields: Mapping[str, Any],
        folder: Path,
        report: Report,
        load_child: Callable[[Any, Place], Workflow | None],
    ) -> None:
        self.fields = {key: value for key, value in fields.items() if value is not INVALID}
        self.folder = folder
        self.report = report
        self.in_schema: dict[str, Schema] = {
            name: checked_schema(schema, ("in_schema", name), report)
            for name, schema in self.fields.get("in_schema", {}).items()
        }
        defaults = {name: schema["default"] for name, schema in self.in_schema.items() if "default" in schema}
        self.state: dict[str, Any] = defaults | self.fields.get("state", {})
        self.inputs = {
            name: Port(name, self.in_schema.get(name, {}), name not in self.state)
            for name in {**self.state, **self.in_schema}
        }
        self.nodes: dict[str, Node] = {}
        self.edges: list[Edge] = []
        self.incoming: dict[str, list[Edge]] = defaultdict(list)
        self.outgoing: dict[str, list[Edge]] = defaultdict(list)
        self.workers: set[str] = set()
        self.unknown_ports = {IN} if INVALID in (fields.get("state"), fields.get("in_schema")) else set[str]()
        self.has_all_nodes = "nodes" in self.fields
        self.has_all_edges = fields.get("edges") is not INVALID
        self.missing_edges_into: set[str] = set()
        for position, node in enumerate(self.fields.get("nodes", ())):
            self._add_node(node, position, load_child)
        for position, edge in enumerate(self.fields.get("edges", ())):
            self._add_edge(edge, position)

    def source_ports(self, edge: Edge) -> dict[str, Port]:
        return self.inputs if edge.source == IN else self.nodes[edge.source].outputs

    def _add_node(
        self, fields: Any, position: int, load_child: Callable[[Any, Place], Workflow | None]
    ) -> None:
        if fields is INVALID or fields["id"] is INVALID:
            self.has_all_nodes = False
            return
        name, kind, place = fields["id"], fields.get("type", "agent"), ("nodes", position)
        if name in (IN, OUTPUT) or name in self.nodes:
            problem = "is used by an earlier node" if name in self.nodes else "is reserved"
            self.report.error("duplicate-or-reserved-id", (*place, "id"), f"the id {name!r} {problem}")
            return
        if kind is INVALID or not self._has_own_fields(fields, kind, place):
            kind = "unknown"
        inputs, outputs = self._ports(fields, place, "inputs"), self._ports(fields, place, "outputs")
        child = None
        if kind == "subflow":
            if "subflow" not in fields:
                self.report.error("missing-required", place, f"subflow node {name!r} has no 'subflow'")
            elif fields["subflow"] is not INVALID:
                child = load_child(fields["subflow"], (*place, "subflow"))
            inputs, outputs = child.signature if child else (None, None)
        if inputs is None or outputs is None:
            self.unknown_ports.add(name)
        if INVALID in fields.values():
            kind = "unknown"
        settings = {k: v for k, v in fields.items() if k not in _STRUCTURAL and v is not INVALID}
        self.nodes[name] = Node(name, kind, inputs or {}, outputs or {}, settings, position, child)

    def _has_own_fields(self, fields: Mapping[str, Any], kind: str, place: Place) -> bool:
        foreign = [key for key in fields if key not in FIELDS_BY_TYPE[kind]]
        for key in foreign:
            owner = next(other for other, own in FIELDS_BY_TYPE.items() if key in own)
            hint = f'remove it, or set "type": "{owner}"'
            if kind == "subflow" and key in ("inputs", "outputs"):
                hint = "a subflow's ports are its child's inputs and $output keys"
            message = f"node {fields['id']!r} is of type {kind!r}, which has no field {key!r}"
            self.report.error("node-kind-conflict", (*place, key), message, hint)
        if foreign and "subflow" in fields:
            self.unknown_ports.add(fields["id"])
        return not foreign

    def _ports(self, fields: Mapping[str, Any], node_place: Place, side: str) -> dict[str, Port] | None:
        if fields.get(side) is INVALID:
            return None
        ports: dict[str, Port] = {}
        for index, entry in enumerate(fields.get(side, ())):
            port: dict[str, Any] = {"name": entry} if isinstance(entry, str) else entry
            name, place = port["name"], (*node_place, side, index)
            if name in ports:
                self.report.error("duplicate-or-reserved-id", place, f"the port {name!r} is declared twice")
            schema = checked_schema(port.get("schema", {"type": "string"}), (*place, "schema"), self.report)
            ports[name] = Port(name, schema, port.get("required", True))
        return ports

    def _add_edge(self, fields: Any, position: int) -> None:
        place = ("edges", position)
        if fields is INVALID:
            self.has_all_edges = False
            return
        source_known = self._is_endpoint(fields["from"], (*place, "from"), IN)
        if not self._is_endpoint(fields["to"], (*place, "to"), OUTPUT):
            self.has_all_edges = False
            return
        if "fan_out" in fields:
            self.workers.add(fields["to"])
        if not source_known or INVALID in fields.values():
            self.missing_edges_into.add(fields["to"])
            return
        when, loop_max = fields.get("when"), fields.get("loop", {}).get("max")
        if strict := fields.get("while"):
            if when or loop_max:
                self.report.error("invalid-loop", (*place, "while"), "'while' excludes 'when' and 'loop'")
            when, loop_max = strict["cond"], strict.get("max", _DEFAULT_WHILE_MAX)
        ends = fields["from"], fields["to"]
        fan = fields.get("fan_out"), fields.get("fan_in")
        edge = Edge(*ends, fields.get("map", {}), position, when, loop_max, bool(strict), *fan)
        self.edges.append(edge)
        self.incoming[edge.target].append(edge)
        self.outgoing[edge.source].append(edge)

    def _is_endpoint(self, name: Any, place: Place, boundary: str) -> bool:
        if name == boundary or name in self.nodes:
            return True
        if name in (IN, OUTPUT):
            role = "source" if name == IN else "destination"
            self.report.error("duplicate-or-reserved-id", place, f"{name} can only be an edge's {role}")
        elif name is not INVALID and self.has_all_nodes:
            hint = self.report.suggest(name, {**self.nodes, boundary: None})
            self.report.error("unknown-reference", place, f"there is no node {name!r}", hint)
        return False
