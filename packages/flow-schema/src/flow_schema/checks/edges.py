"""Checks of what edges carry, and of how each node is fed."""

from __future__ import annotations

from ..draft import Draft
from ..expressions import ExpressionError, parse_path
from ..inference import (
    MismatchError,
    carried_schema,
    fanned_port,
    items_of,
    ports_seen_by,
    require_fit,
    types_of,
)
from ..model import IN, OUTPUT, Edge, Node
from .expressions import check_guard


def check_edges(draft: Draft) -> None:
    for edge in draft.edges:
        _check_fan(draft, edge)
        place = ("edges", edge.position)
        if edge.when == "failed" and edge.source == IN:
            draft.report.error("invalid-value", (*place, "when"), "$in cannot fail")
        if len(set(edge.map.values())) < len(edge.map):
            draft.report.error("ambiguous-input", (*place, "map"), f"{edge} maps two values to one name")
        if edge.source not in draft.unknown_ports:
            check_guard(draft, edge)
        for key in edge.map:
            _check_mapping(draft, edge, key)
    for node in draft.nodes.values():
        _check_feeds(draft, node)


def _check_mapping(draft: Draft, edge: Edge, key: str) -> None:
    report, place, name = draft.report, ("edges", edge.position, "map", key), edge.map[key]
    port = None
    if edge.target != OUTPUT and edge.target not in draft.unknown_ports:
        inputs = draft.nodes[edge.target].inputs
        if (port := inputs.get(name)) is None:
            message = f"{edge.target!r} has no input {name!r}"
            report.error("unknown-reference", place, message, report.suggest(name, inputs))
            draft.missing_edges_into.add(edge.target)
    if edge.source in draft.unknown_ports:
        return
    ports = ports_seen_by(draft, edge)
    try:
        path = parse_path(key, ports)
    except ExpressionError as error:
        code = "invalid-template" if key.startswith("$") else "unknown-reference"
        report.error(code, place, str(error), report.suggest(key, ports))
        return
    if path.root not in ports:
        owner = "the workflow has no input" if edge.source == IN else f"{edge.source!r} has no output"
        owner = "a 'failed' edge carries only 'error', not" if edge.when == "failed" else owner
        fallback = "declare it in 'state' or 'in_schema'" if edge.source == IN else None
        hint = report.suggest(path.root, ports) or fallback
        report.error("unknown-reference", place, f"{owner} {path.root!r}", hint)
        return
    if key == edge.fan_out and edge.source == IN and not types_of(ports[path.root].schema):
        message = f"fanning out over the input {path.root!r} needs its type"
        report.error("invalid-fanout", place, message, "declare it as an array in 'in_schema'")
    code = "type-mismatch"
    try:
        schema = carried_schema(draft, edge, path)
        if name == fanned_port(draft, edge.target):
            code = "invalid-fanout"
            schema = items_of(schema, "a fan-out")
            code = "type-mismatch"
        require_fit(schema, port.schema if port else {})
    except MismatchError as error:
        is_list = edge.source in draft.workers and "array does not fit" in str(error)
        hint = f"{edge.source!r} is a fan worker, so each of its outputs is a list" if is_list else None
        report.error(code, place, f"{edge} cannot map {key!r} to {name!r}: {error}", hint)


def _check_fan(draft: Draft, edge: Edge) -> None:
    place = ("edges", edge.position)
    if edge.fan_in and edge.source not in draft.workers and draft.has_all_edges:
        message = f"there is nothing to gather: no edge fans out to {edge.source!r}"
        draft.report.error("invalid-fanout", (*place, "fan_in"), message)
    if edge.fan_out is None:
        return
    if edge.target == OUTPUT:
        problem = "$output cannot be a fan worker"
    elif edge.is_loop:
        problem = "a loop edge cannot fan out; put 'fan_out' on the forward edge"
    elif edge.fan_out not in edge.map:
        problem = f"'fan_out' names {edge.fan_out!r}, which is not a key of 'map'"
    elif next(other for other in draft.incoming[edge.target] if other.fan_out) is not edge:
        problem = f"an earlier edge already fans out to {edge.target!r}"
    else:
        return
    draft.report.error("invalid-fanout", (*place, "fan_out"), problem)


def _check_feeds(draft: Draft, node: Node) -> None:
    fed: set[str] = set()
    always: dict[str, Edge] = {}
    for edge in draft.incoming[node.id]:
        if edge.is_loop:
            continue
        fed.update(edge.map.values())
        for name in edge.map.values() if edge.when is None and not node.joins_any else ():
            if (first := always.setdefault(name, edge)) is not edge:
                message = f"both {first.source!r} and {edge.source!r} always feed {name!r} of {node.id!r}"
                hint = 'guard one of the edges, or set "join": "any" on the node'
                draft.report.error("ambiguous-input", ("edges", edge.position), message, hint)
    if not draft.has_all_edges or node.id in draft.missing_edges_into:
        return
    for index, port in enumerate(node.inputs.values()):
        if port.required and port.name not in fed:
            place = ("nodes", node.position) if node.subflow else ("nodes", node.position, "inputs", index)
            message = f"no forward edge feeds the required input {port.name!r} of {node.id!r}"
            draft.report.error("graph-incomplete", place, message, "map a value to it, or make it optional")
