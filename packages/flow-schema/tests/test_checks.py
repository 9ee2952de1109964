"""What loading refuses, and what it works out."""

import json

import pytest

from flow_schema import WorkflowValidationError, load_workflow, parse_workflow
from support.documents import (
    ANY,
    BOOL,
    INT,
    TEXT,
    agent,
    alone,
    array,
    document,
    edge,
    fan,
    increment,
    save,
    script,
    subflow,
    when,
)

NUMBER = {"type": "number"}
PERSON = {"type": "object", "properties": {"age": INT, "tags": array(TEXT)}}
HIGH = when("x", "gt", 5)


def source(id="a", schema=INT, **fields):
    return script(id, "return 1", None, {"x": schema}, **fields)


def sink(id="b", schema=INT, **fields):
    return script(id, "pass", {"x": schema}, **fields)


def pair(given, wanted, key="x"):
    return document([source(schema=given), sink(schema=wanted)], [edge("a", "b", {key: "x"})])


def asking(**fields):
    return alone(agent("a", **fields), provider="openai")


def merge_of(left, right, **fields):
    nodes = [source(), sink("l"), sink("r"), script("m", "pass", **fields)]
    return document(
        nodes,
        [edge("a", "l", "x", when=left), edge("a", "r", "x", when=right), edge("l", "m"), edge("r", "m")],
    )


def problems_of(content):
    with pytest.raises(WorkflowValidationError) as refusal:
        parse_workflow(content)
    return refusal.value.errors


REFUSED = {
    "unknown-field": [alone(source(), edgs=[]), alone(source(retry={"max": 1, "backof": 2}))],
    "missing-required": [{"edges": []}, document([{"id": "h", "type": "human"}])],
    "wrong-shape": [
        [],
        {"nodes": {}},
        alone(source(timeout="3")),
        alone(source(), state=[]),
        asking(mcp_servers={"s": {"command": "c", "cwd": 3}}),
    ],
    "invalid-value": [alone(source(join="some")), alone(source(), max_concurrency=-1)],
    "unknown-reference": [
        document([source()], [edge("a", "c")]),
        pair(INT, INT, "y"),
        alone(source(), entry="c"),
        asking(inherit={"from": "c"}),
    ],
    "duplicate-or-reserved-id": [
        document([source(), source()]),
        document([source("$in")]),
        document([source()], [edge("a", "$in")]),
        document([source() | {"outputs": ["x", "x"]}]),
    ],
    "type-mismatch": [
        pair(NUMBER, INT),
        pair(INT, TEXT),
        pair(array(TEXT), array(INT)),
        pair(PERSON, {"type": "object", "properties": {"age": BOOL}}),
        pair(PERSON, INT, "$.x.tags[0]"),
        pair(PERSON, TEXT, "$.x.tags[*]"),
        fan(increment("w"), []) | {"in_schema": {"items": array(TEXT)}},
    ],
    "invalid-schema": [
        alone(source(schema={"type": "int"})),
        alone(source(schema={"type": "integer", "minimun": 0})),
        alone(source(schema={"$ref": "other.json"})),
    ],
    "graph-incomplete": [
        document([sink()]),
        document([source(), source("b")], entry="a"),
        merge_of(HIGH, {"not": HIGH}),
        merge_of(HIGH, "else"),
        merge_of(when("x", "equals", 1), when("x", "equals", 2)),
    ],
    "ambiguous-input": [
        document([source(), source("c"), sink()], [edge("a", "b", "x"), edge("c", "b", "x")])
    ],
    "invalid-loop": [
        document([source(), source("b")], [edge("a", "b"), edge("b", "a")]),
        document([source(), source("b")], [edge("a", "b", when=HIGH, loop={"max": 1})]),
    ],
    "invalid-fanout": [
        document([source(), sink()], [edge("a", "b", "x", fan_in="list")]),
        alone(source(on_error="drop_item")),
    ],
    "invalid-subflow": [document([subflow("s", "nowhere.json")])],
    "node-kind-conflict": [alone(source(prompt="Hi")), asking(code="def f(ctx): pass")],
    "invalid-script": [
        document([source() | {"code": "def f(ctx:"}]),
        document([source() | {"code": "def f(ctx, y): pass"}]),
        document([source() | {"code": "def f(ctx): pass\ndef g(ctx): pass"}]),
    ],
    "invalid-template": [asking(prompt="{{ topic }}"), asking(prompt="{{ $.[ }}")],
    "provider-required": [alone(agent("a"))],
    "invalid-schedule": [
        alone(source(), schedule={"mode": "timer"}),
        alone(source(), schedule={"mode": "timer", "cron": "61 * * * *"}),
    ],
}


@pytest.mark.parametrize(
    ("code", "content"), [(code, each) for code, cases in REFUSED.items() for each in cases]
)
def test_a_fault_is_reported_once_with_its_code(code, content):
    assert [problem.code for problem in problems_of(content)] == [code]


@pytest.mark.parametrize(
    "content",
    [
        pair(INT, NUMBER),
        pair(ANY, INT),
        pair(PERSON, ANY),
        pair(PERSON, array(TEXT), "$.x.tags[*]"),
        pair(PERSON, BOOL, "$.x.undescribed"),
        merge_of(HIGH, "else", join="any"),
        merge_of(HIGH, when("x", "lt", 9)),
        asking(prompt=r"a literal \{{ brace }}"),
        alone(agent("a", backend="claude-cli")),
    ],
)
def test_what_may_work_is_accepted(content):
    assert parse_workflow(content).warnings == ()


def test_all_problems_come_at_once_with_their_places(tmp_path):
    content = document([source(retrys={"max": 1}), sink(schema=TEXT)], [edge("a", "b", "x"), edge("a", "bb")])
    path = save(tmp_path, content)
    with pytest.raises(WorkflowValidationError) as refusal:
        load_workflow(path)
    typo, mismatch, unknown = (problem.to_json() for problem in refusal.value.errors)
    assert (typo["node"], typo["pointer"], "'retry'" in typo["hint"]) == ("a", "/nodes/0/retrys", True)
    assert path.read_text().splitlines()[typo["line"] - 1][typo["column"] - 1 :].startswith('"retrys"')
    assert (mismatch["code"], mismatch["edge"]) == ("type-mismatch", {"from": "a", "to": "b"})
    assert (unknown["code"], unknown["file"]) == ("unknown-reference", str(path))


def guarded(schema, guard):
    return document([source(schema=schema)], [edge("a", "$output", "x", when=guard)])


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (document([source()], [edge("a", "a", loop={"max": 2})]), "always fires"),
        (guarded(BOOL, when("x", "equals", "True")), "is never 'True'"),
        (guarded({"enum": ["approve", "reject"]}, when("x", "equals", "approved")), "is never 'approved'"),
        (guarded(BOOL, HIGH), "compares numbers"),
        (guarded(PERSON, when("x.aeg", "gt", 5)), "does not list"),
        (alone(source(), state={"n": "abc"}, in_schema={"n": INT}), "declared type"),
    ],
)
def test_a_likely_slip_is_a_warning(content, warning):
    (found,) = parse_workflow(content).warnings
    assert warning in found.message


def test_an_inputs_schema_may_give_its_default():
    assert parse_workflow(alone(source(), in_schema={"n": INT | {"default": 3}})).state == {"n": 3}


def test_loading_runs_no_user_code(tmp_path):
    effect = f"open({json.dumps(str(tmp_path / 'ran'))}, 'w')\ndef step(ctx): pass\n"
    (tmp_path / "steps.py").write_text(effect)
    nodes = [
        {"id": "a", "type": "script", "code": effect},
        {"id": "b", "type": "script", "run": "steps:step"},
    ]
    load_workflow(save(tmp_path, document(nodes, tools={"t": "steps:step"})))
    assert not (tmp_path / "ran").exists()


def test_the_signature_takes_types_from_consumers_and_producers():
    nodes = [increment("a"), sink(schema=TEXT), increment("w")]
    edges = [
        edge("$in", "a", "agreed:x"),
        edge("$in", "b", "text:x"),
        edge("$in", "w", "items:x", fan_out="items"),
        edge("a", "$output", "x:one"),
        edge("w", "$output", "x:many"),
    ]
    content = document(nodes, edges, state={"agreed": 1, "text": "t"}, in_schema={"items": array(INT)})
    inputs, outputs = parse_workflow(content).signature
    assert {name: port[1:] for name, port in inputs.items()} == {
        "agreed": (INT, False),
        "text": (TEXT, False),
        "items": (array(INT), True),
    }
    assert {name: port.schema for name, port in outputs.items()} == {"one": INT, "many": array(INT)}
