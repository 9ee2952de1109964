"""Forms for every part of a workflow, derived from the format's own table of fields."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from flow_schema import IN, OUTPUT
from flow_schema.diagnostics import Place, json_pointer
from flow_schema.fields import EDGE, FIELDS_BY_TYPE, NODE, PORT, WORKFLOW
from flow_schema.shapes import Choice, Either, ListOf, MapOf, Number, Record, Shape

from .notation import HINTS, from_text, schema_words, to_text
from .operations import append, change, node_names, port_name
from .values import ABSENT, EditError, mapping_in, value_at, with_value

_WHILE: Record = EDGE.fields["while"][0]._BOUNDED  # type: ignore[attr-defined]
_ANY = Shape("a JSON value")
_KIND_BY_KEY = {
    "prompt": "text",
    "system_prompt": "text",
    "description": "text",
    "code": "code",
    "when": "condition",
    "cond": "condition",
    "schema": "schema",
    "subflow": "line",
}
_MOST_INLINE_FIELDS = 2
_FIRST_IN_A_NODE = ("id", "type", "inputs", "outputs", "prompt", "code", "run", "signal", "subflow", "model")


class Field(NamedTuple):
    """One row of a form. Show `text`; give what the user makes of it to `Editor.enter(place, text)`.

    `kind` says which control suits it:

    - "line", "number", "names", "mapping", "condition", "schema": one line. `choices` are suggestions.
    - "text", "code" (Python), "json": a text area.
    - "choice", "flag": one of `choices`, or empty.
    - "group": `text` is a summary, and `Editor.form(place)` has its fields.
    - "items": a group whose rows are added with `Editor.add_item` and removed with `Editor.remove`.
    """

    place: Place
    label: str
    kind: str
    text: str
    help: str
    choices: tuple[str, ...] = ()
    required: bool = False


def form_at(document: dict[str, Any], place: Place) -> list[Field]:
    """A workflow's nodes and edges are not in its form: each has its own, at `("nodes", 0)` and so on."""
    shape, value = _shape_at(document, place), _long_form(document, place)
    if isinstance(shape, Record):
        return list(_record_fields(document, place, shape, ""))
    if isinstance(shape, ListOf) and isinstance(value, list):
        labels = {index: port_name(item) or str(index) for index, item in enumerate(value)}
        return [_field(document, (*place, index), label, "") for index, label in labels.items()]
    keys = value if isinstance(shape, MapOf) and isinstance(value, dict) else {}
    if (
        isinstance(shape, MapOf) and place[-1] == "in_schema"
    ):  # an input that has only a default is listed too, with no schema
        keys = keys | mapping_in(value_at(document, place[:-1]), "state")
    return [_field(document, (*place, key), key, "") for key in keys]


def with_text(document: dict[str, Any], place: Place, text: str) -> Any:
    field = _field(document, place, "", "")
    if text == field.text:
        return document
    if field.kind in ("group", "items") and text:
        raise EditError(f"{json_pointer(place)} has a form of its own")
    is_json = field.kind == "line" and place[-1] == "subflow" and text.lstrip().startswith("{")
    document = change(document, place, from_text("json" if is_json else field.kind, text))
    if len(place) > 1 and not text.strip() and value_at(document, place[:-1]) == {}:
        return with_value(document, place[:-1], ABSENT)
    return document


def with_item(document: dict[str, Any], place: Place, name: str) -> Any:
    shape = _shape_at(document, place)
    if not name or _kind(shape, place, value_at(document, place)) != "items":
        raise EditError("give it a name" if not name else f"{json_pointer(place)} takes no items")
    if isinstance(shape, ListOf):
        return append(document, place, name)
    if value_at(document, (*place, name)) is not ABSENT:
        raise EditError(f"there is already one named {name!r}")
    return change(document, (*place, name), {"type": "string"} if place[-1] == "in_schema" else {})


def _record_fields(document: dict[str, Any], place: Place, record: Record, prefix: str) -> Iterator[Field]:
    """Fields that are set but unknown come last, so that they can be seen and removed."""
    value = _long_form(document, place)
    for key in {**record.fields, **(value if isinstance(value, dict) else {})}:
        inner, held = (*place, key), value_at(value, (key,))
        if record is WORKFLOW and key in ("nodes", "edges") and (held is ABSENT or isinstance(held, list)):
            continue
        shape = _shape_at(document, inner)
        is_small = isinstance(shape, Record) and len(shape.fields) <= _MOST_INLINE_FIELDS
        description = record.fields[key][1] if key in record.fields else "Not one of Flow's fields here."
        if isinstance(shape, Record) and is_small and (held is ABSENT or isinstance(held, dict)):
            for field in _record_fields(document, inner, shape, f"{key}."):
                yield field._replace(help=f"{description} {field.help}", required=False)
        else:
            yield _field(document, inner, prefix + key, description)._replace(required=key in record.required)


def _field(document: dict[str, Any], place: Place, label: str, description: str) -> Field:
    shape = _shape_at(document, place)
    value = value_at(_long_form(document, place[:-1]), place[-1:])
    kind = _kind(shape, place, value)
    text = _summary(shape, value) if kind in ("group", "items") else to_text(kind, value)
    explanation = f"{description} {HINTS.get(kind, '')}".strip()
    return Field(place, label, kind, text, explanation, _choices(document, place, shape))


def _long_form(document: dict[str, Any], place: Place) -> Any:
    shape, value = _shape_at(document, place), value_at(document, place)
    if shape is PORT and isinstance(value, str):
        return {"name": value}
    is_bare = shape is _WHILE and isinstance(value, dict) and not value.keys() & _WHILE.fields.keys()
    return {"cond": value} if is_bare else value


def _shape_at(document: dict[str, Any], place: Place) -> Shape:
    shape: Shape = WORKFLOW
    value: Any = document
    for step in place:
        value = value_at(value, (step,))
        if isinstance(shape, Record):
            shape = shape.fields.get(str(step), (_ANY,))[0]
        else:
            shape = shape.item if isinstance(shape, ListOf | MapOf) else _ANY
        if shape is NODE and isinstance(value, dict):
            fields = FIELDS_BY_TYPE.get(str(value.get("type", "agent")), NODE.fields)
            shape = Record(
                {key: fields[key] for key in _FIRST_IN_A_NODE if key in fields} | fields, NODE.required
            )
        elif shape is EDGE.fields["while"][0]:
            shape = _WHILE
        elif isinstance(shape, Either) and PORT in shape.options:
            shape = PORT
        elif isinstance(shape, Either) and step == "subflow" and isinstance(value, dict):
            shape = WORKFLOW
    return shape


def _kind(shape: Shape, place: Place, value: Any) -> str:
    if shape is _ANY:
        return "json"
    if place[-2:-1] == ("in_schema",):
        return "schema"
    if isinstance(shape, Record):
        is_open = value is ABSENT or isinstance(value, dict) or (shape is PORT and isinstance(value, str))
        return "group" if is_open else "json"
    if isinstance(shape, ListOf | MapOf):
        container, plain = (list, "names") if isinstance(shape, ListOf) else (dict, "mapping")
        if shape.item.kinds == ("string",):
            return plain
        return "items" if value is ABSENT or isinstance(value, container) else "json"
    if isinstance(shape, Choice | Number):
        return "choice" if isinstance(shape, Choice) else "number"
    by_type: dict[tuple[str, ...], str] = {("string",): "line", ("boolean",): "flag"}
    return _KIND_BY_KEY.get(str(place[-1])) or by_type.get(shape.kinds, "json")


def _summary(shape: Shape, value: Any) -> str:
    if value is ABSENT:
        return ""
    if shape is PORT:
        port = value if isinstance(value, dict) else {}
        words = schema_words(mapping_in(port, "schema")) if "schema" in port else "string"
        return words + ", optional" * (port.get("required") is False)
    return ", ".join(str(port_name(item)) for item in value) or "empty"


def _choices(document: dict[str, Any], place: Place, shape: Shape) -> tuple[str, ...]:
    if isinstance(shape, Choice):
        return shape.choices
    if shape.kinds == ("boolean",):
        return "true", "false"
    match place:
        case (*within, "edges", int(), "from" | "to" as end):
            return IN if end == "from" else OUTPUT, *node_names(value_at(document, tuple(within)))
        case (*within, "nodes", int(), "inherit", "from") | (*within, "entry"):
            return tuple(node_names(value_at(document, tuple(within))))
        case (*_, "edges", int(), "fan_out"):
            return tuple(mapping_in(value_at(document, place[:-1]), "map"))
        case (*_, "edges", int(), "when"):
            return "else", "failed"
    return ()
