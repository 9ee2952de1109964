"""Edits, forms and offers of the editing model."""

import contextlib

import pytest

from flow_cli.editing import ABSENT, EditError, Editor
from flow_cli.editing.catalogue import offers_for, with_offer
from flow_engine import execute_sync
from flow_schema import parse_workflow
from flow_schema.fields import EDGE, FIELDS_BY_TYPE, PORT
from support.documents import INT, TEXT, agent, alone, document, edge, increment, save, subflow, when
from support.random_graphs import random_workflow


@pytest.fixture
def editor(tmp_path):
    nodes = [
        agent("draft", "On {{ topic }}, not \\{{ topic }}", {"topic": TEXT}, {"score": INT}),
        agent("review", "{{ $.n }}", {"n": INT}, inherit={"from": "draft"}),
    ]
    edges = [
        edge("$in", "draft", "topic"),
        edge("draft", "review", "score:n", when=when("score", "lt", "8")),
        edge("review", "$output", "r"),
    ]
    workflow = document(nodes, edges, state={"topic": "x"}, provider="openai", entry="draft")
    return Editor(save(tmp_path, workflow))


def test_references_follow_a_renamed_node(editor):
    editor.rename_node("draft", "write")
    assert editor.check().diagnostics == () and "draft" not in str(editor.document)


def test_maps_guards_and_templates_follow_a_renamed_port(editor):
    editor.enter(("nodes", 0, "inputs", 0, "name"), "the subject")
    editor.enter(("nodes", 0, "outputs", 0, "name"), "mark")
    assert editor.get(("nodes", 0, "prompt")) == 'On {{ $["the subject"] }}, not \\{{ topic }}'
    assert editor.get(("edges", 1)) == edge("draft", "review", "mark:n", when=when("mark", "lt", "8"))
    assert editor.check().diagnostics == ()


@pytest.mark.parametrize(("side", "position"), [("inputs", 0), ("outputs", 1)])
def test_a_deleted_list_of_ports_takes_their_mappings(editor, side, position):
    editor.enter(("nodes", 0, side), "")
    assert editor.get(("nodes", 0, side)) is editor.get(("edges", position, "map")) is ABSENT


def test_an_input_that_has_only_a_default_can_be_removed_or_given_a_type(editor):
    (field,) = editor.form(("in_schema",))
    assert (field.label, field.text) == ("topic", "")
    editor.remove(field.place)
    assert editor.form(("in_schema",)) == [] and editor.undo()
    editor.enter(field.place, "string")
    assert editor.get(("in_schema",)) == {"topic": TEXT}


def test_a_deleted_node_takes_its_edges_in_one_step_of_undo(editor):
    before = editor.document
    editor.delete_node("draft")
    after = editor.document
    assert "draft" not in str(after) and len(after["edges"]) == 1
    assert editor.undo() and editor.document == before and not editor.undo()
    assert editor.redo() and editor.document == after and not editor.redo()


@pytest.mark.parametrize(
    ("place", "text", "message"),
    [
        (("nodes", 0, "id"), "review", "is taken"),
        (("nodes", 0, "id"), "$in", "is taken"),
        (("nodes", 0, "id"), "", "needs an id"),
        (("nodes", 0, "timeout"), "soon", "write a number"),
        (("nodes", 0, "timeout"), "NaN", "write a number"),
        (("nodes", 0, "inputs", 0, "schema"), "int", "one of: string"),
        (("edges", 1, "when"), "score <", "write a comparison"),
        (("edges", 1, "when"), "(score < 1", "never closed"),
        (("edges", 1, "when"), "(" * 2000, "nested"),
        (("edges", 1, "map"), "a -> b, a -> c", "given twice"),
        (("state",), '{"a": 1,}', "trailing comma"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_text_is_refused_with_its_cause(editor, place, text, message):
    with pytest.raises(EditError, match=message):
        editor.enter(place, text)
    assert not editor.is_dirty


def test_conditions_are_typed_as_people_write_them(editor):
    editor.enter(("edges", 1, "when"), 'score >= 8 or not (score == 1 and score != "a b")')

    def compare(operator, text):
        return {operator: {"value": "{{ score }}", "text": text}}

    inner = {"and": [compare("equals", "1"), {"not": compare("equals", "a b")}]}
    assert editor.get(("edges", 1, "when")) == {"or": [compare("gte", "8"), {"not": inner}]}


def test_forms_offer_every_field_of_the_format(editor):
    def keys(place):
        return {field.label.partition(".")[0] for field in editor.form(place)}

    for kind, fields in FIELDS_BY_TYPE.items():
        assert keys(editor.add_node(kind)) == set(fields)
    assert keys(("edges", 0)) == set(EDGE.fields) and keys(("nodes", 0, "inputs", 0)) == set(PORT.fields)


def leaves(editor, place):
    for field in editor.form(place):
        yield from leaves(editor, field.place) if field.kind in ("group", "items") else [field]


@pytest.mark.parametrize("seed", range(8))
def test_retyping_what_a_form_shows_keeps_the_result(tmp_path, seed):
    original = random_workflow(seed)
    editor = Editor(save(tmp_path, original))
    parts = [(key, index) for key in ("nodes", "edges") for index in range(len(original[key]))]
    for field in [field for place in [(), *parts] for field in leaves(editor, place)]:
        if field.text and field.kind not in ("line", "choice"):
            editor.enter(field.place, field.text + " ")
    results = [
        execute_sync(parse_workflow(each, folder=tmp_path)).output for each in (original, editor.document)
    ]
    assert editor.is_dirty and results[0] == results[1]


@pytest.mark.parametrize("syntax", ["json", "toml"])
def test_any_text_in_any_field_is_taken_or_refused_cleanly(editor, syntax):
    document, editor = editor.document, Editor(editor.path.with_suffix(f".{syntax}"))
    editor.replace(document)
    editor.enter(("edges", 2, "while", "cond"), "r == 1")
    parts = [
        (),
        ("edges", 1),
        ("edges", 2),
        ("nodes", 0),
        *map(editor.add_node, ["script", "human", "subflow"]),
    ]
    before, taken = editor.document, 0
    for field in [field for place in parts for field in leaves(editor, place)]:
        for text in (ABSENT, "", "x", "2", "[1]", '{"a": {}}', "a > 1"):
            with contextlib.suppress(EditError):
                editor.remove(field.place) if text is ABSENT else editor.enter(field.place, text)
            if editor.document is not before:
                taken += 1
                editor.check()
                assert editor.form(field.place[:2] if field.place[0] in ("nodes", "edges") else ())
                assert editor.undo() and editor.document is before
    assert taken > 300


def test_connecting_maps_ports_and_makes_inputs_and_loops(tmp_path):
    editor = Editor(save(tmp_path, document([increment("a"), increment("b")])))
    for source, target in [("$in", "a"), ("a", "b"), ("b", "$output")]:
        editor.connect(source, target)
    assert editor.get(editor.connect("b", "a")) == edge("b", "a", "x", loop={"max": 3})
    assert editor.document["in_schema"] == {"x": INT}
    assert execute_sync(parse_workflow(editor.document, folder=tmp_path), inputs={"x": 0}).output == {"x": 8}


def test_an_inline_subflow_is_edited_apart_from_its_parent(tmp_path):
    editor = Editor(
        save(tmp_path, document([subflow("a", alone(increment("a")))], [edge("a", "$output", "x")]))
    )
    editor.rename_node("a", "b", within=("nodes", 0, "subflow"))
    assert editor.get(("nodes", 0)) == subflow("a", alone(increment("b")))
    assert editor.get(("edges", 0, "from")) == "a"


STEPS = '''
raise SystemExit("browsing must not run this")

def count(ctx, words: list[str], text: str, least: int = 1) -> int:
    return len(words)

def lookup(term: str) -> str:
    """Find a term."""

def _hidden(ctx): ...
'''


def test_offers_come_from_the_folder_without_running_it(editor, tmp_path):
    (tmp_path / "steps.py").write_text(STEPS)
    (tmp_path / "broken.py").write_text("def (")
    (tmp_path / "skills/tone").mkdir(parents=True)
    (tmp_path / "skills/tone/SKILL.md").write_text("Be brief.")
    save(tmp_path, alone(increment("a")), "parts/child.json")
    offers = {offer.name: offer for offer in offers_for(editor.path, editor.document)}
    assert "bash" in offers and not {"steps:_hidden", "flow.json"} & set(offers)
    for name in ("lookup", "bash", "tone", "steps:count", "parts/child.json"):
        editor.replace(with_offer(editor.document, offers[name], (), ("nodes", 0)))
    draft, _, count, child = editor.document["nodes"]
    assert editor.document["tools"] == {"lookup": "steps:lookup"}
    assert (draft["tools"], draft["skills"]) == (["lookup", "bash"], ["tone"])
    assert child == subflow("child", "parts/child.json")
    assert count["inputs"] == [
        {"name": "words", "schema": {"type": "array", "items": TEXT}},
        "text",
        {"name": "least", "schema": INT, "required": False},
    ]
    assert (
        count["outputs"] == [{"name": "result", "schema": INT}] and editor.get(("nodes", 2, "code")) is ABSENT
    )
    with pytest.raises(EditError, match="select an agent"):
        with_offer(editor.document, offers["bash"], (), ("nodes", 2))
