"""Make the references to a node or a port follow when it is renamed or removed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from flow_schema.diagnostics import Place

from .values import ABSENT, mapping_in, objects_in, value_at, with_value

Document = dict[str, Any]


def with_node_renamed(workflow: Document, old: Any, new: Any) -> Any:
    """With `ABSENT` as the new name, its edges go, and so does whatever else names it."""

    def follow_edge(edge: Document) -> Any:
        for end in ("from", "to"):
            if edge.get(end, ABSENT) == old:
                if new is ABSENT:
                    return ABSENT
                edge = {**edge, end: new}
        return edge

    def follow_node(node: Document) -> Any:
        if value_at(node, ("inherit", "from")) != old:
            return node
        return with_value(node, ("inherit",) if new is ABSENT else ("inherit", "from"), new)

    workflow = _each(_each(workflow, "edges", follow_edge), "nodes", follow_node)
    return with_value(workflow, ("entry",), new) if workflow.get("entry", ABSENT) == old else workflow


def with_port_renamed(workflow: Document, side: Place, old: str, new: str | None) -> Any:
    """`side` is the place of a node's inputs or outputs. Without a new name, the port's mappings go."""
    name = value_at(workflow, (*side[:2], "id"))

    def follow_input(edge: Document) -> Any:
        if edge.get("to") != name:
            return edge
        pairs = {key: (key, new if port == old else port) for key, port in mapping_in(edge, "map").items()}
        return _with_map(edge, pairs)

    def follow_output(edge: Document) -> Any:
        if edge.get("from") != name or edge.get("when") == "failed":
            return edge
        pairs = {key: (_rerooted(key, old, new), port) for key, port in mapping_in(edge, "map").items()}
        return _with_templates(_with_map(edge, pairs), ("when", "while"), old, new)

    if side[2] == "outputs":
        return _each(workflow, "edges", follow_output)
    node = _with_templates(value_at(workflow, side[:2]), ("prompt", "system_prompt"), old, new)
    return _each(with_value(workflow, side[:2], node), "edges", follow_input)


def _each(workflow: Document, key: str, follow: Callable[[Document], Any]) -> Document:
    followed = {position: follow(item) for position, item in objects_in(workflow, key)}
    if not followed:
        return workflow
    items = [followed.get(position, item) for position, item in enumerate(workflow[key])]
    return {**workflow, key: [item for item in items if item is not ABSENT]}


def _with_map(edge: Document, pairs: Mapping[str, tuple[str | None, Any]]) -> Any:
    """`pairs` gives each old key its new key and port. An entry that lacks either is dropped."""
    kept = {old: (key, port) for old, (key, port) in pairs.items() if key is not None and port is not None}
    if isinstance(fanned := edge.get("fan_out"), str) and fanned in pairs:
        edge = with_value(edge, ("fan_out",), kept[fanned][0] if fanned in kept else ABSENT)
    return with_value(edge, ("map",), dict(kept.values()) or ABSENT) if pairs else edge


def _rerooted(path: str, old: str, new: str | None, *, is_key: bool = True) -> str | None:
    name = re.escape(old)
    found = re.match(rf"""(?:(\$\.)?{name}(?=$|[.\[])|\$\[\s*(['"]){name}\2\s*\])""", path)
    if not found or new is None:
        return None if found else path
    if is_key and path == old:
        return new
    if re.fullmatch(r"\w[\w-]*", new):
        return ("$." if path.startswith("$") else "") + new + path[found.end() :]
    return f"$[{json.dumps(new, ensure_ascii=False)}]{path[found.end() :]}"


def _with_templates(owner: Document, keys: tuple[str, ...], old: str, new: str | None) -> Document:
    """A removed port's placeholders stay, for the diagnostics to point at."""

    def follow_placeholder(found: re.Match[str]) -> str:
        return f"{found[1]}{_rerooted(found[2], old, new, is_key=False)}{found[3]}"

    def follow(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key.startswith("x-") else follow(item) for key, item in value.items()}
        if isinstance(value, str):
            return re.sub(r"(?<!\\)(\{\{(?!\{)\s*)(.*?)(\s*\}\})", follow_placeholder, value)
        return list(map(follow, value)) if isinstance(value, list) else value

    return {key: follow(value) if new and key in keys else value for key, value in owner.items()}
