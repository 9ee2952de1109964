"""Values entering ports, and the templates and conditions that read them."""

import pytest

from flow_engine import WorkflowExecutionError, WorkflowPaused, execute_sync
from flow_schema import parse_workflow
from support.documents import ANY, BOOL, INT, TEXT, alone, array, document, edge, human, script

NUMBER = {"type": "number"}
OR_NULL = {"anyOf": [TEXT, {"type": "null"}]}


def by_reference(schema):
    return {"$ref": "#/$defs/the%20type", "$defs": {"the type": schema}}


def returned(expression, schema):
    return execute_sync(
        parse_workflow(alone(script("a", f"return {expression}", None, {"x": schema})))
    ).output["x"]


@pytest.mark.parametrize(
    ("expression", "schema", "expected"),
    [
        ("'41'", INT, 41),
        ("3.0", INT, 3),
        ("3", NUMBER, 3),
        ("[{'n': 1.0, 'x': 1.0}, {}]", array({"properties": {"n": INT}}), [{"n": 1, "x": 1.0}, {}]),
        ("19.99", {"type": "number", "multipleOf": 0.01}, 19.99),
        ("'yes'", BOOL, True),
        ("'0'", BOOL, False),
        ("'[1, 2]'", array(INT), [1, 2]),
        ("{'b': 1, 'a': True}", TEXT, '{"a": true, "b": 1}'),
        ("'41'", {"type": ["integer", "string"]}, "41"),
        ("'41'", by_reference(INT), 41),
        ("3.0", by_reference(INT), 3),
        ("'yes'", {"allOf": [{"description": "a flag"}, BOOL]}, True),
        ("41", OR_NULL, "41"),
        ("None", OR_NULL, None),
        ("1", {"enum": ["1", "2"]}, "1"),
        ("41", {"anyOf": [TEXT, {"minimum": 1}]}, 41),
        ("(1, {2: (3,)})", ANY, [1, {"2": [3]}]),
        ("None", {"type": ["integer", "null"]}, None),
        ("{}", {"type": "object", "properties": {"n": {"default": 1}}}, {}),
    ],
)
def test_conversions_lose_nothing(expression, schema, expected):
    assert repr(returned(expression, schema)) == repr(expected)


@pytest.mark.parametrize(
    ("expression", "schema"),
    [
        ("3.7", INT),
        ("True", INT),
        ("'3.7'", by_reference(INT)),
        ("19.995", {"type": "number", "multipleOf": 0.01}),
        ("10**5000", INT),
        ("[1, -(10**5000)]", ANY),
        ("'9007199254740993.0'", INT),
        ("None", TEXT),
        ("float('nan')", NUMBER),
        ("'NaN'", NUMBER),
        ("{1}", ANY),
        ("{1: 'a', '1': 'b'}", ANY),
        ("(cycle := []).append(cycle) or cycle", ANY),
        ("'maybe'", BOOL),
        ("[[1, 'b']]", array(array(INT))),
        ("0", {"type": "integer", "minimum": 1}),
        ("['a']", {"prefixItems": [INT]}),
        ("{'a': 1}", {"dependentRequired": {"a": ["b"]}}),
        ("{'a': 1}", {"unevaluatedProperties": False}),
        ("[1]", {"contains": INT, "minContains": 2}),
        ("'nobody'", {"type": "string", "format": "email"}),
    ],
)
def test_a_value_that_does_not_fit_names_node_and_port(expression, schema):
    with pytest.raises(WorkflowExecutionError, match=r"node 'a' failed: output 'x'"):
        returned(expression, schema)


def test_a_deeply_nested_schema_is_checked():
    schema, value = INT, 1
    for _ in range(35):
        schema, value = {"type": "object", "properties": {"inner": schema}}, {"inner": value}
    assert returned(repr(value), schema) == value


PLAN = {"tasks": [{"name": "é", "size": 2}, {"name": "{{ plan }}", "size": 9}], "none": None}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ $.plan.tasks[0] }}", '{"name": "é", "size": 2}'),
        ("{{plan.tasks[-1].name}}", "{{ plan }}"),
        ("<{{ $.plan.none }}{{ $.plan.absent }}{{ $.plan.tasks[7] }}>", "<>"),
        ("{{ $.plan.tasks[*].size }}", "[2, 9]"),
        ("{{ $.plan.tasks[?(@.size > 5)].size }}", "[9]"),
        ("{{ $.plan..nothing }}", "[]"),
        (r"\{{ plan }}", "{{ plan }}"),
    ],
)
def test_templates(template, text):
    content = document(
        [human("h", inputs={"plan": ANY}, prompt=template)], [edge("$in", "h", "plan")], state={"plan": PLAN}
    )
    with pytest.raises(WorkflowPaused) as pause:
        execute_sync(parse_workflow(content))
    assert pause.value.requests[0]["prompt"] == text


def holds(value, operator, operand):
    guard = {operator: {"value": "{{ $.x }}", "text": operand}}
    content = document(
        [script("a", f"return {value!r}", None, {"x": ANY})], [edge("a", "$output", "x", when=guard)]
    )
    return "x" in execute_sync(parse_workflow(content)).output


@pytest.mark.parametrize(
    ("value", "operator", "operand", "expected"),
    [
        (7.0, "equals", "7", True),
        ("7.0", "equals", "7", False),
        ("7.0", "equals", 7, True),
        (True, "equals", "true", True),
        (True, "equals", 1, False),
        (2**53 + 1, "equals", str(2**53), False),
        ("a red fox", "contains", "red", True),
        ("10", "gt", "9", True),
        (9, "gte", 9, True),
        ("", "lt", 9, False),
        (None, "lte", 9, False),
    ],
)
def test_conditions(value, operator, operand, expected):
    assert holds(value, operator, operand) is expected


def test_comparing_what_is_no_number_names_the_edge():
    with pytest.raises(WorkflowExecutionError, match=r"edge 'a'->'\$output'.*high"):
        holds("high", "gt", 5)
