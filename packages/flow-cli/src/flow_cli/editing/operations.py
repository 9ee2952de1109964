"""Edits that keep a workflow's parts consistent. Each takes a document and gives a changed copy."""

from __future__ import annotations

import keyword
from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import Any

from flow_schema import IN, OUTPUT, WorkflowValidationError, read_source
from flow_schema.diagnostics import Place
from flow_schema.fields import FIELDS_BY_TYPE, NODE

from .references import with_node_renamed, with_port_renamed
from .values import ABSENT, EditError, mapping_in, objects_in, value_at, with_value

Document = dict[str, Any]

_FIRST_LOOP_MAX = 3


def change(document: Document, place: Place, value: Any) -> Any:
    """Set a value, or remove it with `ABSENT`, and bring along what depends on it."""
    match place:
        case ("nodes", int(), "subflow", _, *_):
            child = change(value_at(document, place[:3]), place[3:], value)
            return with_value(document, place[:3], child)
        case ("nodes", int(), *inner) if isinstance(node := value_at(document, place[:2]), dict):
            return _change_node(document, place[:2], node, tuple(inner), value)
        case ("edges", int(), "while", "cond" | "max"):
            return with_value(
                document, place[:3], _changed_while(value_at(document, place[:3]), place, value)
            )
    return with_value(document, place, value)


def _change_node(document: Document, place: Place, node: Document, inner: Place, value: Any) -> Any:
    name = node.get("id")
    is_only = sum(other.get("id") == name for _, other in objects_in(document, "nodes")) == 1
    if not inner and value is ABSENT and is_only:
        document = with_node_renamed(document, name, ABSENT)
    elif inner == ("id",) and value != name:
        _require_free(document, value)
        document = with_node_renamed(document, name, value) if is_only else document
    elif inner == ("type",):
        return with_value(document, place, _retyped(node, value))
    elif inner in (("inputs",), ("outputs",)) and value is ABSENT:
        for port in port_names(node, str(inner[0])):
            document = with_port_renamed(document, (*place, *inner), port, None)
        return _with_fresh_stub(with_value(document, (*place, *inner), ABSENT), place, node)
    elif len(inner) > 1 and inner[0] in ("inputs", "outputs"):
        document = _change_port(document, (*place, *inner[:2]), inner[2:], value)
        return _with_fresh_stub(document, place, node)
    elif inner == ("run",) and value is not ABSENT and node.get("code") == _stub(node):
        document = with_value(document, (*place, "code"), ABSENT)
    return with_value(document, (*place, *inner), value)


def _change_port(document: Document, place: Place, inner: Place, value: Any) -> Any:
    """A port keeps its short form for as long as it has only a name."""
    before = value_at(document, place)
    after = with_value({"name": before} if isinstance(before, str) else before, inner, value)
    if isinstance(before, str) and isinstance(after, dict) and after.keys() == {"name"}:
        after = after["name"]
    old, new = port_name(before), port_name(after)
    if new != old:
        taken = port_names(value_at(document, place[:2]), str(place[2]))
        if new in taken or (not new and after is not ABSENT):
            raise EditError(f"there is already a port {new!r}" if new else "a port needs a name")
        if old and taken.count(old) == 1:
            document = with_port_renamed(document, place[:3], old, new)
    return with_value(document, place, after)


def _changed_while(before: Any, place: Place, value: Any) -> Any:
    is_bare = isinstance(before, dict) and not {"cond", "max"} & before.keys()
    after = with_value({"cond": before} if is_bare else before, place[3:], value)
    if after is ABSENT or (value is ABSENT and place[3] == "cond"):
        return ABSENT
    return after["cond"] if (is_bare or before is ABSENT) and after.keys() == {"cond"} else after


def port_name(port: Any) -> str | None:
    name = port.get("name") if isinstance(port, dict) else port
    return name if isinstance(name, str) else None


def port_names(node: Any, side: str) -> list[str]:
    ports = value_at(node, (side,))
    return list(filter(None, map(port_name, ports))) if isinstance(ports, list) else []


def node_place(document: Document, within: Place, name: str) -> Place:
    for position, node in objects_in(value_at(document, within), "nodes"):
        if node.get("id") == name:
            return (*within, "nodes", position)
    raise EditError(f"there is no node {name!r}")


def node_names(workflow: Any) -> list[str]:
    return [node["id"] for _, node in objects_in(workflow, "nodes") if isinstance(node.get("id"), str)]


def free_name(workflow: Any, stem: str) -> str:
    taken = set(node_names(workflow))
    return next(name for number in count(1) if (name := f"{stem}{number}") not in taken)


def _require_free(workflow: Any, name: Any) -> None:
    if not isinstance(name, str) or not name:
        raise EditError("a node needs an id")
    if name in (IN, OUTPUT, *node_names(workflow)):
        raise EditError(f"the id {name!r} is taken")


def add_node(
    document: Document, within: Place, kind: str, name: str | None, fields: Document | None = None
) -> Any:
    workflow = value_at(document, within)
    name = free_name(workflow, kind) if name is None else name
    _require_free(workflow, name)
    return append(document, (*within, "nodes"), _retyped({"id": name, "type": kind, **(fields or {})}, kind))


def append(document: Document, place: Place, item: Any) -> Any:
    items = value_at(document, place)
    return change(document, (*place, len(items) if isinstance(items, list) else 0), item)


def _retyped(node: Document, kind: Any) -> Document:
    """Without the fields of other types, and with what this type cannot do without."""
    own = FIELDS_BY_TYPE.get("agent" if kind is ABSENT else str(kind))
    if own is None:
        raise EditError(f"the type must be {NODE.fields['type'][0].expected}")
    node = {key: value for key, value in node.items() if key in own or key not in NODE.fields}
    node = with_value(node, ("type",), kind)
    if kind == "script" and "run" not in node:
        return {**node, "code": node.get("code", _stub(node))}
    return {**node, "signal": node.get("signal", node.get("id", ""))} if kind == "human" else node


def _stub(node: Document) -> str:
    names = port_names(node, "inputs")
    are_plain = all(name.isidentifier() and not keyword.iskeyword(name) and name != "ctx" for name in names)
    parameters = ", ".join(["ctx", *names]) if are_plain else "ctx, /, **inputs"
    return f"def main({parameters}):\n    raise NotImplementedError\n"


def _with_fresh_stub(document: Document, place: Place, before: Document) -> Any:
    """Code that nobody has written yet follows the node's inputs."""
    if before.get("code") != _stub(before):
        return document
    return with_value(document, (*place, "code"), _stub(value_at(document, place)))


def connect(document: Document, within: Place, source: str, target: str, folder: Path) -> Any:
    if source == OUTPUT or target == IN:
        raise EditError(f"{IN} is only a source, and {OUTPUT} only a destination")
    workflow = value_at(document, within)
    edges = [edge for _, edge in objects_in(workflow, "edges")]
    is_loop = _leads_to(edges, target, source)
    offered = _ports_of(workflow, source, "outputs", folder)
    wanted = offered if target == OUTPUT else _ports_of(workflow, target, "inputs", folder)
    if not is_loop and target != OUTPUT:
        always = [edge for edge in edges if edge.get("to") == target and not {"when", "while"} & edge.keys()]
        fed = [port for edge in always for port in mapping_in(edge, "map").values()]
        wanted = [name for name in wanted if name not in fed]
    mapping = {name: name for name in offered if name in wanted}
    if source == IN and wanted and not offered:
        # The first inputs of a workflow are made from what its node needs.
        mapping = {name: name for name in wanted}
        for name, schema in _schemas(value_at(workflow, node_place(workflow, (), target)), wanted):
            document = with_value(document, (*within, "in_schema", name), schema)
    elif not mapping and len(offered) == len(wanted) == 1:
        mapping = {offered[0]: wanted[0]}
    edge: Document = {"from": source, "to": target}
    edge |= {"map": mapping} if mapping else {}
    edge |= {"loop": {"max": _FIRST_LOOP_MAX}} if is_loop else {}
    return append(document, (*within, "edges"), edge)


def _schemas(node: Any, names: list[str]) -> list[tuple[str, Any]]:
    declared = {port_name(port): port.get("schema") for _, port in objects_in(node, "inputs")}
    usual = {} if node.get("type") == "subflow" else {"type": "string"}
    return [(name, usual if declared.get(name) is None else declared[name]) for name in names]


def _ports_of(workflow: Any, name: str, side: str, folder: Path) -> list[str]:
    if name == IN:
        return boundary_ports(workflow, "inputs")
    node = value_at(workflow, node_place(workflow, (), name))
    child = node.get("subflow")
    if isinstance(child, str):
        try:
            child = read_source(folder / child).document
        except WorkflowValidationError:
            return []  # the diagnostics say why
    return boundary_ports(child, side) if isinstance(child, dict) else port_names(node, side)


def boundary_ports(workflow: Document, side: str) -> list[str]:
    if side == "inputs":
        return list(mapping_in(workflow, "state") | mapping_in(workflow, "in_schema"))
    edges = [edge for _, edge in objects_in(workflow, "edges") if edge.get("to") == OUTPUT]
    return list(dict.fromkeys(str(key) for edge in edges for key in mapping_in(edge, "map").values()))


def _leads_to(edges: list[Document], start: str, end: str) -> bool:
    successors = defaultdict(list)
    for edge in edges:
        if not {"loop", "while"} & edge.keys():
            successors[str(edge.get("from"))].append(str(edge.get("to")))
    frontier, seen = [start], {start}
    for name in frontier:
        frontier += [other for other in dict.fromkeys(successors[name]) if other not in seen]
        seen.update(successors[name])
    return end in seen
