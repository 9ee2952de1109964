"""Files as people save them, and the limits on them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flow_schema import WorkflowValidationError, dump_document, load_workflow, parse_source, write_document
from support.documents import agent, alone, document, increment, save, subflow

DOCUMENT = alone(
    agent("größe", "Grüße,\n{{ topic }} <&> ]]>", {"topic?": {"type": "string"}}), provider="openai"
)


def problems_of(path):
    with pytest.raises(WorkflowValidationError) as refusal:
        load_workflow(path)
    return refusal.value.errors


@pytest.mark.parametrize("syntax", ["json", "toml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings_and_line_ends_change_nothing(tmp_path, syntax, encoding, newline):
    path = tmp_path / f"flow.{syntax.upper()}"
    path.write_bytes(dump_document(DOCUMENT, syntax).replace("\n", newline).encode(encoding))
    assert load_workflow(path).document == DOCUMENT


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ('{"nodes": [],\n}', "trailing comma", {1, 2}),
        ('{\n// a note\n"nodes": []}', "comment", {2}),
        ("{'nodes': []}", "double quotes", {1}),
        ('{"nodes": [],\n "nodes": []}', "duplicate key 'nodes'", {2}),
        ('{"nodes": [],\n "state": {"x": NaN}}', "NaN", {2}),
        ('{"nodes": [],\n "state": {"x": 1e999}}', "Infinity", {2}),
        ("", "empty", {1}),
    ],
)
def test_bad_json_names_its_cause_and_line(tmp_path, text, cause, line):
    (tmp_path / "flow.json").write_text(text)
    (problem,) = problems_of(tmp_path / "flow.json")
    assert cause in problem.message and problem.line in line


@pytest.mark.parametrize("syntax", ["json", "toml"])
@pytest.mark.parametrize(("start", "cause"), [("```\n", "Markdown code fence"), ("\u00a0", "U+00A0")])
def test_what_pasting_brings_along_is_named(tmp_path, syntax, start, cause):
    (tmp_path / f"flow.{syntax}").write_text(start + dump_document(DOCUMENT, syntax))
    assert cause in problems_of(tmp_path / f"flow.{syntax}")[0].message


def test_text_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "flow.json").write_bytes(dump_document(DOCUMENT).encode("cp1252"))
    assert problems_of(tmp_path / "flow.json")[0].hint == "save the file as UTF-8"


def test_each_limit_is_refused_by_name(tmp_path):
    with (tmp_path / "large.json").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    (tmp_path / "deep.json").write_text("[" * 100_000 + "]" * 100_000)
    save(tmp_path, {"nodes": [{}] * 50_001}, "many.json")
    nested = alone(increment("a"))
    for _ in range(17):
        nested = document([subflow("s", nested)])
    save(tmp_path, nested, "nested.json")
    for name, limit in {"large": "64 MiB", "deep": "depth", "many": "50,000", "nested": "16 levels"}.items():
        assert limit in problems_of(tmp_path / f"{name}.json")[0].message


def test_subflow_paths_start_from_their_own_file_and_may_not_cycle(tmp_path):
    save(tmp_path, document([subflow("s", "parts/b.json")]), "a.json")
    save(tmp_path, document([subflow("s", "../a.json")]), "parts/b.json")
    (problem,) = problems_of(tmp_path / "a.json")
    assert (problem.code, problem.file.endswith("b.json")) == ("invalid-subflow", True)


def json_values(*more):
    leaves = st.one_of(
        st.text(), st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(-1e9, 1e9), *more
    )
    return st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12
    )


@pytest.mark.parametrize("syntax", ["json", "toml", "svg"])
@given(data=st.data())
def test_writing_loses_nothing(syntax, data):
    content = {"x-any": data.draw(json_values() if syntax == "toml" else json_values(st.none()))}
    read = parse_source(dump_document(content, syntax).encode(), syntax).document
    assert json.dumps(read, sort_keys=True) == json.dumps(content, sort_keys=True)


def test_notes_and_extension_keys_are_kept(tmp_path):
    content = DOCUMENT | {"$schema": "s.json", "x-owner": {"team": "docs"}, "description": "Greets"}
    write_document(content, tmp_path / "flow.svg")
    assert load_workflow(tmp_path / "flow.svg").document == content


def test_a_null_cannot_be_written_as_toml(tmp_path):
    with pytest.raises(ValueError, match="/state/x"):
        write_document({"state": {"x": None}}, tmp_path / "flow.toml")
    assert not list(tmp_path.iterdir())


def test_home_is_the_folder_for_all_but_subflow_paths(tmp_path):
    (tmp_path / "code").mkdir()
    child = {"nodes": [{"id": "ask", "type": "human", "signal": "go"}]}
    nodes = [
        {"id": name, "type": "subflow", "subflow": each} for name, each in [("a", child), ("b", "b.json")]
    ]
    write_document(child, tmp_path / "b.json")
    write_document({"home": "code", "nodes": nodes}, tmp_path / "flow.json")
    workflow = load_workflow(tmp_path / "flow.json")
    folders = [workflow.folder, *(node.subflow.folder for node in workflow.nodes.values())]
    assert folders == [tmp_path / "code", tmp_path / "code", tmp_path]


@pytest.mark.parametrize("home", ["absent", "flow.json", "a\0b", "x" * 5000, "", 7], ids=range(6))
def test_a_home_that_is_no_folder_is_refused(tmp_path, home):
    nodes = [{"id": "ask", "type": "human", "signal": "go"}]
    write_document({"home": home, "nodes": nodes}, tmp_path / "flow.json")
    assert [error.pointer for error in problems_of(tmp_path / "flow.json")] == ["/home"]
