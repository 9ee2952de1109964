"""Whatever text a workflow holds, its module compiles and does what the interpreter does."""

import keyword
from functools import partial

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flow_codegen import write_module
from flow_engine import MemoryCheckpointStore, WorkflowError, execute_sync
from support.conformance import canonical
from support.documents import ANY, TEXT, agent, document, edge, human, load, ports, subflow

AWKWARD = [
    *("'", '"', '"""', "'''", "\\", "\\n", "\\N{", "\n", "\r", "\r\n", "\t", " ", " \n", "\0", "\f", "\x85"),
    *(
        "\u2028",
        "\u202e",
        "\ufeff",
        "é",
        "😀",
        "ﬁ",
        "{",
        "}",
        "%s",
        "#",
        "\n# /// script\n",
        "\n# ///\n",
        "/",
    ),
    *("ctx", "self", "flow", "build", "run", "HERE", "Builder", "script_a", "__class__", "word " * 30),
    *keyword.kwlist,
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), min_size=1, max_size=5).map("".join)
names = texts.filter(lambda text: text and text not in ("$in", "$output"))
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def outcome(run, failure, folder, **options):
    store = MemoryCheckpointStore()
    try:
        envelope = run(checkpoint=store, run_id="r", workspace=folder, dry_run=True, **options).envelope
    except failure as error:
        envelope = error.envelope
    kept = ("address", "status", "inputs", "outputs", "prompt", "system_prompt", "error", "version")
    records = sorted(canonical([record.get(key) for key in kept]) for record in store.records("r"))
    fingerprint = store.get("r")["fingerprint"]
    return envelope["output"], envelope["message"], envelope["context"]["workflow"], fingerprint, records


@pytest.fixture(scope="module")
def agreed(tmp_path_factory, import_file):
    """Runs a document on both engines, which must agree, and gives the output and the message."""
    folder = tmp_path_factory.mktemp("any")

    def agreed(content, **options):
        workflow = load(folder, content)
        text = write_module(workflow, folder / "wf.py").text
        assert [line for line in text.split("\n") if line.startswith("# ///")] == ["# /// script", "# ///"]
        module = import_file(folder / "wf.py")
        actual = outcome(module.run_sync, module.WorkflowError, folder, **options)
        assert actual == outcome(partial(execute_sync, workflow), WorkflowError, folder, **options)
        return actual[:2]

    return agreed


def inline(id, code, inputs=None, outputs=None, **fields):
    outputs = ports(outputs or {"r": ANY})
    return {"id": id, "type": "script", "code": code, "inputs": ports(inputs), "outputs": outputs, **fields}


unchecked = settings(suppress_health_check=list(HealthCheck))


@settings(unchecked, max_examples=50)
@given(ids=st.lists(names, min_size=4, max_size=4, unique=True), port=names, text=texts, value=values)
def test_any_names_and_prompts(agreed, ids, port, text, value):
    ask, approve, child, echo = ids
    prompt = text.replace("{{", "\\{{")
    listed = [{"name": port, "schema": {"description": text}, "description": text}]
    code = "def echo(ctx, /, **inputs):\n    return [ctx.node_id, ctx.workflow_name, inputs]\n"
    inner = document(
        [inline(echo, code, description=text) | {"inputs": listed}],
        [edge("$in", echo, {port: port}), edge(echo, "$output", {"r": port})],
        name=echo,
        state={port: 0},
    )
    nodes = [
        agent(ask, prompt, system_prompt=prompt + ".", model=port, description=text),
        human(approve, port, prompt=prompt),
        subflow(child, inner),
    ]
    edges = [
        edge(ask, approve, description=text),
        edge(approve, child, when={"not": {"equals": {"value": "{{ answer }}", "text": prompt + " no"}}}),
        edge("$in", child, {port: port}),
        edge(child, "$output", {port: port}),
    ]
    content = document(nodes, edges, name=port, description=text, state={port: [value]}, provider="openai")
    assert agreed(content, signals={port: "yes"})[0] == {port: [echo, echo, {port: [value]}]}


@settings(unchecked, max_examples=40)
@given(
    text=texts,
    before=st.sampled_from(["", "\n\n", "# top\n"]),
    after=st.sampled_from(["", "\n", "\n\n# end\n "]),
)
def test_any_text_in_a_script(agreed, text, before, after):
    body = "".join(char for char in text if char not in '"\\\r\0')
    code = f'{before}TEXT = """{body}"""\ndef go(ctx):\n    return [TEXT, {text!r}]{after}'
    assert agreed(document([inline("a", code)], [edge("a", "$output", "r")]))[0] == {"r": [body, text]}


SCRIPTS = {
    "import datetime": ("import datetime\ndef go(ctx):\n    return datetime.date(2020, 1, 2).day\n", 2),
    "from time import time": ("from time import time\ndef go(ctx):\n    return time() > 0\n", True),
    "future import": (
        (
            "from __future__ import annotations\n"
            "def go(ctx) -> Missing:\n    return go.__annotations__['return']\n"
        ),
        "Missing",
    ),
    "no future import": ("def go(ctx) -> int:\n    return go.__annotations__['return'] is int\n", True),
    "recursion": ("def go(ctx, n=5):\n    return n * go(ctx, n - 1) if n else 1\n", 120),
    "star import": ("from math import *\ndef go(ctx):\n    return floor(pi)\n", 3),
    "global": ("n = 1\ndef go(ctx):\n    global n\n    n += 1\n    return n\n", 2),
    "the runtime's names": ("json = Plan = 4\ndef build(ctx):\n    return json + Plan\n", 8),
    "no sight of the runtime": ("def go(ctx):\n    return 'Builder' in globals()\n", False),
    "dataclass": (
        (
            "from dataclasses import dataclass\n"
            "@dataclass\nclass P:\n    x: 'int'\ndef go(ctx):\n    return repr(P(1))\n"
        ),
        "P(x=1)",
    ),
    "tabs": ("def go(ctx):\n\tif ctx:\n\t\treturn 1\n", 1),
    "CRLF": ("def go(ctx):\r\n    return 1\r\n", 1),
    "continued line": ("def go(ctx):\n    return 'a\\\nb'\n", "ab"),
    "only a string at the end": ("def go(ctx):\n    return 1\n'''one\n\ntwo'''\npass\n", 1),
    "async": ("import asyncio\nasync def go(ctx):\n    return await asyncio.sleep(0, 7)\n", 7),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_scripts(agreed, name):
    code, expected = SCRIPTS[name]
    assert agreed(document([inline("a", code)], [edge("a", "$output", "r")]))[0] == {"r": expected}


def test_each_script_has_its_own_globals(agreed):
    constant = "LIMIT = {}\ndef go(ctx):\n    return LIMIT\n".format
    counter = "SEEN = []\ndef go(ctx):\n    SEEN.append(1)\n    return len(SEEN)\n"
    codes = {"a b": constant(1), "a-b": constant(2), "c": counter, "d": counter}
    edges = [edge(id, "$output", {"r": id}) for id in codes]
    content = document([inline(id, code) for id, code in codes.items()], edges)
    assert agreed(content)[0] == {"a b": 1, "a-b": 2, "c": 1, "d": 1}


def test_an_error_names_the_line_of_the_script(agreed):
    _, message = agreed(document([inline("a", "\n\ndef go(ctx):\n    return 1 / 0\n")]))
    assert message.endswith("division by zero (line 4)")


def test_deep_and_long_values(agreed):
    deep = "end"
    for _ in range(90):
        deep = [deep]
    state = {"deep": deep, "long": "line\n" * 20_000 + "\\", "huge": 10**400, "lone": "x" * 200_000}
    content = document(
        [inline("a", "def go(ctx): return 1")], [edge("$in", "$output", " ".join(state))], state=state
    )
    assert agreed(content)[0] == state


def test_ports_named_like_the_builders_arguments(agreed):
    code = "def go(ctx, /, **inputs):\n    return inputs\n"
    state = dict.fromkeys(["self", "node_id", "map", "ctx", "from"], "v")
    edges = [edge("$in", "a", " ".join(state)), edge("a", "$output", "r")]
    assert agreed(document([inline("a", code, dict.fromkeys(state, TEXT))], edges, state=state))[0] == {
        "r": state
    }
