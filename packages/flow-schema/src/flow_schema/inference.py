"""Work out the schema that an edge carries, and from that a workflow's signature."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Any

from .draft import Draft
from .expressions import ExpressionError, ParsedPath, parse_path
from .model import IN, OUTPUT, Edge, Port, Schema, Signature

_ERROR_PORT = {"error": Port("error", {"type": "string"})}


class MismatchError(Exception):
    """The schemas show that a value can never fit."""


def types_of(schema: Any) -> set[str]:
    """The JSON types other than null that a schema names; none if it leaves them open."""
    declared = schema.get("type", ()) if isinstance(schema, dict) else ()
    return ({declared} if isinstance(declared, str) else set(declared)) - {"null"}


def require_fit(source: Any, target: Any, where: str = "") -> None:
    given, wanted = types_of(source), types_of(target)
    if given and wanted and not given & wanted and not ("integer" in given and "number" in wanted):
        raise MismatchError(f"{where}{_named(given)} does not fit {_named(wanted)}")
    if isinstance(source, dict) and isinstance(target, dict):
        if "items" in source and "items" in target and "prefixItems" not in source | target:
            require_fit(source["items"], target["items"], f"{where}in each item, ")
        for name, inner in source.get("properties", {}).items():
            require_fit(inner, target.get("properties", {}).get(name), f"{where}in {name!r}, ")


def _named(types: set[str]) -> str:
    return " or ".join(sorted(types))


def items_of(schema: Any, purpose: str) -> Schema:
    if (types := types_of(schema)) and "array" not in types:
        raise MismatchError(f"{purpose} needs an array, not {_named(types)}")
    return {} if "prefixItems" in schema else _standalone(schema.get("items"))


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item} if (item := _standalone(item)) else {"type": "array"}


def _standalone(schema: Any) -> Schema:
    """A part of a schema, less any references, which would dangle away from their root."""
    if not isinstance(schema, dict):
        return {}
    if len(schema) == 1 and "type" in schema:
        return schema
    if '"$ref"' in json.dumps(schema):
        return {"type": schema["type"]} if "type" in schema else {}
    return {key: value for key, value in schema.items() if key not in ("$schema", "$id")}


def schema_at(schema: Schema, path: ParsedPath) -> Schema:
    """The schema of what a path finds in a port with the given schema."""
    for step in path.steps:
        if isinstance(step, int):
            schema = items_of(schema, f"the index [{step}]")
        elif (types := types_of(schema)) and "object" not in types:
            raise MismatchError(f"the field {step!r} needs an object, not {_named(types)}")
        elif step in schema.get("properties", {}):
            schema = _standalone(schema["properties"][step])
        elif schema.get("additionalProperties") is False and "patternProperties" not in schema:
            raise MismatchError(f"the schema has no field {step!r}")
        else:
            schema = {}
    if path.query is None:
        return schema
    return list_of(_matched_item(schema, path)) if path.many else {}


def _matched_item(schema: Schema, path: ParsedPath) -> Schema:
    """Follow the common form `$.rows[*].field`; any other query leaves its matches untyped."""
    before, star, after = path.text.partition("[*]")
    if not star or types_of(schema) != {"array"} or parse_path(before, ()).query:
        return {}
    return schema_at(items_of(schema, "[*]"), parse_path("$.item" + after, ())) if "*" not in after else {}


def ports_seen_by(draft: Draft, edge: Edge) -> dict[str, Port]:
    """The ports that an edge's map and guard can read."""
    return _ERROR_PORT if edge.when == "failed" else draft.source_ports(edge)


def carried_schema(draft: Draft, edge: Edge, path: ParsedPath, *, gathered: bool = True) -> Schema:
    """The schema of what a path reads over an edge. A guard does not see the effect of `concat`."""
    port = ports_seen_by(draft, edge)[path.root]
    schema = port.schema
    if edge.source in draft.workers and edge.when != "failed":
        if gathered and edge.fan_in == "concat":
            schema = items_of(schema, "concat")
        elif not port.required:
            schema = {"type": [*sorted(types), "null"]} if (types := types_of(schema)) else {}
        schema = list_of(schema)
    return schema_at(schema, path)


def fanned_port(draft: Draft, node: str) -> str | None:
    if node not in draft.workers:
        return None
    return next((edge.map.get(edge.fan_out) for edge in draft.incoming[node] if edge.fan_out), None)


def signature_of(draft: Draft, order: list[str]) -> Signature:
    """Faulty mappings are passed over: the checks report them."""
    wanted: dict[str, list[Schema]] = defaultdict(list)
    for edge in draft.outgoing[IN]:
        for key, name in edge.map.items():
            path = _path(draft, edge, key)
            if path and path.is_whole_port and edge.target != OUTPUT:
                port = draft.nodes[edge.target].inputs.get(name)
                if port and name != fanned_port(draft, edge.target):
                    wanted[path.root].append(port.schema)
    inputs = {
        name: port if name in draft.in_schema else port._replace(schema=_agreed(wanted[name]))
        for name, port in draft.inputs.items()
    }
    given: dict[str, list[Schema]] = defaultdict(list)
    certain, always_done = set(), _always_done(draft, order)
    for edge in draft.incoming[OUTPUT]:
        for key, name in edge.map.items():
            path = _path(draft, edge, key)
            try:
                given[name].append(carried_schema(draft, edge, path) if path else {})
            except MismatchError:
                given[name].append({})
            whole = ports_seen_by(draft, edge)[path.root] if path and path.is_whole_port else None
            has_value = whole and (whole.required or edge.source in draft.workers)
            if has_value and edge.when is None and edge.source in always_done:
                certain.add(name)
    return Signature(
        inputs, {name: Port(name, _agreed(all_), name in certain) for name, all_ in given.items()}
    )


def _path(draft: Draft, edge: Edge, key: str) -> ParsedPath | None:
    ports = ports_seen_by(draft, edge)
    try:
        path = parse_path(key, ports)
    except ExpressionError:
        return None
    return path if path.root in ports else None


def _agreed(schemas: list[Schema]) -> Schema:
    if schemas and all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    if (
        schemas
        and "type" in schemas[0]
        and all(schema.get("type") == schemas[0]["type"] for schema in schemas)
    ):
        return {"type": schemas[0]["type"]}
    return {}


def _always_done(draft: Draft, order: list[str]) -> set[str]:
    done = {IN}
    for name in order:
        isolated = draft.nodes[name].settings.get("on_error") == "isolate"
        if isolated or any(edge.when == "failed" for edge in draft.outgoing[name]):
            continue
        if all(edge.is_loop or (edge.when is None and edge.source in done) for edge in draft.incoming[name]):
            done.add(name)
    return done
