import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flow_cli.mcp_server.forms import answer_from, form_for
from flow_cli.mcp_server.runs import answer_text
from flow_engine.runtime.ports import TypedText, ValuePort
from support.documents import INT, TEXT, array

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["null", "1", "true", '"a"']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize(
    ("schema", "field"),
    [
        ({"enum": ["a", "b", None]}, {"type": "string", "enum": ["a", "b"]}),
        ({"type": ["integer", "null"], "minimum": 1, "multipleOf": 2}, {"type": "integer", "minimum": 1}),
        (array(INT), {"type": "string", "description": f"JSON that fits {json.dumps(array(INT))}"}),
    ],
)
def test_a_form_has_only_fields_that_clients_can_show(schema, field):
    assert form_for(schema) == {"type": "object", "properties": {"answer": field}, "required": ["answer"]}


def test_a_port_of_any_type_takes_json_and_has_no_default():
    assert answer_from({}, {"answer": "[1]"}) == [1]
    with pytest.raises(ValueError, match="left empty"):
        answer_from({}, {})


def test_a_port_of_any_type_is_one_field_among_the_others():
    schema = {"type": "object", "properties": {"note": TEXT, "data": {}}, "required": ["note", "data"]}
    assert list(form_for(schema)["properties"]) == ["note", "data"]


def test_an_empty_optional_field_is_left_out_and_a_bad_one_is_named():
    schema = {"type": "object", "properties": {"note": TEXT, "tags": array(TEXT)}}
    assert answer_from(schema, {"note": "", "tags": " "}) == {"note": ""}
    with pytest.raises(ValueError, match="'tags' is not JSON"):
        answer_from(schema, {"tags": "a, b"})
    with pytest.raises(ValueError, match="left empty"):
        answer_from(TEXT, {})


@given(JSON, st.sampled_from([{}, TEXT, INT, {"type": ["string", "null"]}, {"type": ["string", "integer"]}]))
def test_an_answer_arrives_unchanged_or_is_refused(value, schema):
    port = ValuePort("answer", schema)
    try:
        text = answer_text(value, {"schema": schema})
    except ValueError:
        assert schema
        return
    assert json.dumps(port.accept(TypedText(text))) == json.dumps(port.accept(value))
