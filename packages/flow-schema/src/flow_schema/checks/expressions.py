"""Checks of templates and guards."""

from __future__ import annotations

from typing import Any

from ..conditions import ParsedComparison, comparisons_in, parse_condition
from ..diagnostics import Place
from ..draft import Draft
from ..expressions import ExpressionError, ParsedPath, parse_template, paths_in
from ..inference import MismatchError, carried_schema, schema_at, types_of
from ..model import Edge, Node, Port, Schema

_LITERAL_HINT = "write a literal {{ as \\{{"


def check_template(draft: Draft, node: Node, field: str) -> None:
    place = ("nodes", node.position, field)
    try:
        template = parse_template(node.settings[field], node.inputs)
    except ExpressionError as error:
        draft.report.error("invalid-template", place, str(error), _LITERAL_HINT)
        return
    for path in dict.fromkeys(paths_in(template)):
        if _has_root(draft, path, node.inputs, place, f"an input of {node.id!r}"):
            try:
                schema_at(node.inputs[path.root].schema, path)
            except MismatchError as error:
                draft.report.error("invalid-template", place, f"{path.text} can never match: {error}")
            else:
                _check_spelling(draft, node.inputs[path.root].schema, path, place)


def check_guard(draft: Draft, edge: Edge) -> None:
    if not isinstance(edge.when, dict):
        return
    place = ("edges", edge.position, "while" if edge.strict else "when")
    ports = draft.source_ports(edge)
    try:
        condition = parse_condition(edge.when, ports)
    except ExpressionError as error:
        draft.report.error("invalid-template", place, str(error), _LITERAL_HINT)
        return
    for comparison in comparisons_in(condition):
        _check_constants(draft, comparison, place)
        for path in paths_in(comparison.value) + paths_in(comparison.text):
            if not _has_root(draft, path, ports, place, f"an output of {edge.source!r}"):
                continue
            if edge.source in draft.workers and path.is_whole_port and comparison.operator != "contains":
                message = f"{edge.source!r} is a fan worker, so {path.text} is a list of all its results"
                hint = "to route each item, make the worker a subflow and put the guard inside it"
                draft.report.error("type-mismatch", place, message, hint)
            try:
                schema = carried_schema(draft, edge, path, gathered=False)
            except MismatchError as error:
                draft.report.error("invalid-template", place, f"{path.text} can never match: {error}")
            else:
                _check_spelling(draft, ports[path.root].schema, path, place)
                _check_outcome(draft, comparison, path, schema, place)


def _has_root(draft: Draft, path: ParsedPath, ports: dict[str, Port], place: Place, role: str) -> bool:
    if path.root not in ports:
        message = f"{{{{ {path.text} }}}} reads {path.root!r}, which is not {role}"
        draft.report.error("invalid-template", place, message, draft.report.suggest(path.root, ports))
    return path.root in ports


def _check_spelling(draft: Draft, schema: Any, path: ParsedPath, place: Place) -> None:
    """A schema allows fields that it does not list, but reading one is probably a slip."""
    for step in path.steps:
        if not isinstance(schema, dict):
            return
        fields = schema.get("properties", {})
        if isinstance(step, str) and fields and step not in fields and "additionalProperties" not in schema:
            message = f"{path.text} reads the field {step!r}, which the schema does not list"
            draft.report.warn("unknown-reference", place, message, draft.report.suggest(step, fields))
        schema = fields.get(step) if isinstance(step, str) else schema.get("items")


def _check_outcome(
    draft: Draft, comparison: ParsedComparison, path: ParsedPath, schema: Schema, place: Place
) -> None:
    """Warn of a comparison that the port's schema rules out."""
    sides = comparison.value, comparison.text
    if (path,) not in sides or comparison.operator == "contains":
        return
    types, other = types_of(schema), sides[sides[0] == (path,)]
    if comparison.operator != "equals":
        if types and not types & {"integer", "number", "string"}:
            message = f"{comparison.operator!r} compares numbers, and {path.text} is never one"
            draft.report.warn("type-mismatch", place, message)
    elif isinstance(other, tuple) and other and not paths_in(other):
        choices = ["true", "false"] if types == {"boolean"} else schema.get("enum", [])
        if choices and all(isinstance(each, str) for each in choices) and other[0] not in choices:
            message = f"{path.text} is never {other[0]!r}"
            draft.report.warn("type-mismatch", place, message, draft.report.suggest(str(other[0]), choices))


def _check_constants(draft: Draft, comparison: ParsedComparison, place: Place) -> None:
    sides = (comparison.value, comparison.text)
    if not any(map(paths_in, sides)):
        message = "this comparison reads no port, so it always gives the same answer"
        draft.report.warn("invalid-template", place, message, "a port is read as {{ $.name }}")
    if comparison.operator in ("equals", "contains"):
        return
    for side in sides:
        if isinstance(side, tuple) and side and not paths_in(side):
            try:
                float(text := "".join(map(str, side)))
            except ValueError:
                message = f"{comparison.operator!r} compares numbers, and {text!r} is not one"
                draft.report.error("invalid-value", place, message)
