"""`flow graph` through the command."""

import itertools
import json
import os
import shlex
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_cli.diagrams.outline import shorten
from flow_cli.diagrams.svg import workflow_svg
from flow_cli.editing import Editor
from flow_cli.editing.catalogue import offers_for
from flow_schema import load_workflow, parse_source, read_source
from support.awkward import AWKWARD, awkward_workflow
from support.command import FLOW, REPOSITORY, flow, run_program
from support.documents import INT, TEXT, agent, alone, document, edge, increment, save, script, subflow, when
from support.random_graphs import random_workflow

RELEASE_CHECK = REPOSITORY / "examples/release_check/workflow.toml"
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
ENGINES = [pytest.param([], marks=needs_graphviz, id="graphviz"), pytest.param(["--no-graphviz"], id="own")]
COUNTER_DIAGRAM = """\
          ╭───────╮
          │  $in  │
          │   x   │
          ╰───┬───╯
              ▼
         ┌─────────┐
         │   add   │
         │ script  │
         └──┬───┬──┘
            │ ▲ │
        ╭───╯ │ │
        │ ╭───╯ │
        │ │   ╭─╯
when $.x < 3  │
 loop, max 5  │
              ▼
         ╭─────────╮
         │ $output │
         │  total  │
         ╰─────────╯
"""


def counter():
    edges = [
        edge("$in", "add", "x"),
        edge("add", "add", "x", when=when("x", "lt", "3"), loop={"max": 5}),
        edge("add", "$output", "x:total"),
    ]
    return document([increment("add")], edges, state={"x": 0})


def texts_in(svg):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_the_default_is_a_layered_diagram(tmp_path):
    assert flow("graph", save(tmp_path, counter())).stdout == COUNTER_DIAGRAM


def test_the_listing_has_every_edge_with_its_guard_and_map(tmp_path):
    assert flow("graph", save(tmp_path, counter()), "--list").stdout.splitlines() == [
        "$in  x",
        "  -> add  (x)",
        "add  script",
        "  -> add  [when $.x < 3; loop, max 5]  (x)",
        "  -> $output  (x → total)",
        "$output  total",
    ]


@pytest.mark.parametrize("options", [[], ["--list"], ["--mermaid"], ["--svg"], ["--svg", "--no-graphviz"]])
def test_guards_and_fans_can_be_read_in_every_format_and_locale(options):
    result = flow("graph", RELEASE_CHECK, *options, env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    shown = "\n".join(texts_in(result.stdout)) if "--svg" in options else result.stdout.replace("#62;", ">")
    for words in ("when blockers > 0", "else", "for each of paths", "gather concat", "join any"):
        assert words in shown


def test_mermaid_is_the_same_on_every_run_and_starts_with_its_front_matter():
    first, second = (flow("graph", RELEASE_CHECK, "--mermaid", env={"PYTHONHASHSEED": seed}) for seed in "12")
    assert first.stdout == second.stdout
    assert first.stdout.startswith('---\ntitle: "release_check"\n---\nflowchart TB\n')


@pytest.mark.parametrize("options", [[], ["--list"], ["--mermaid"]])
def test_ids_cannot_drive_the_terminal(tmp_path, options):
    result = flow("graph", save(tmp_path, awkward_workflow()), *options)
    assert result.exit_code == 0, str(result)
    assert "日本語" in result.stdout and not set("\x00\x1b\u202e") & set(result.stdout)


@pytest.mark.parametrize("options", ENGINES)
def test_ids_stay_text_in_the_picture(tmp_path, options):
    svg = flow("graph", save(tmp_path, awkward_workflow()), "--svg", *options).stdout
    assert ('id="graph0"' in svg) == (not options)
    assert {shorten(name) for name in AWKWARD if name != " "} <= set(texts_in(svg))
    assert not ElementTree.fromstring(svg).findall(".//{*}script")
    assert parse_source(svg.encode(), "svg").document == awkward_workflow()


ANY_TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=12) | st.sampled_from(AWKWARD)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize("graphviz", [pytest.param(True, marks=needs_graphviz), False])
@settings(max_examples=50)
@given(st.integers(0, 10_000), ANY_TEXT, JSON_VALUES)
def test_json_to_svg_to_json_is_the_identity(graphviz, seed, text, value):
    original = random_workflow(seed) | {"description": text, "x-anything": value}
    original["nodes"].append(script(f"~{text}", "pass", description=text))
    svg = workflow_svg(original, graphviz=graphviz)
    assert json.dumps(parse_source(svg.encode(), "svg").document) == json.dumps(original)


@pytest.mark.parametrize("options", ENGINES)
def test_commands_take_the_picture_back(tmp_path, options):
    source, picture = save(tmp_path, counter()), tmp_path / "picture.SVG"
    assert flow("graph", source, "-o", picture, *options).stdout == ""
    assert flow("validate", picture).stdout == "OK: case\n"
    assert flow("run", picture).output == {"total": 3}
    drawn = picture.read_bytes()
    assert flow("graph", picture, "-o", picture, *options).exit_code == 0 and picture.read_bytes() == drawn


@pytest.fixture
def parent(tmp_path):
    """Its path subflow is inside an inline one, and has a module of its own."""
    child = {"id": "c", "type": "script", "run": "steps:answer", "outputs": [{"name": "x", "schema": INT}]}
    save(tmp_path, alone(child), "home/parts/child.json")
    (tmp_path / "home/parts/steps.py").write_text("def answer(ctx):\n    return 42\n")
    middle = document([subflow("inner", "parts/child.json")], [edge("inner", "$output", "x")])
    return save(tmp_path, document([subflow("m", middle)], [edge("m", "$output", "x")]), "home/flow.json")


def test_a_picture_beside_its_workflow_holds_it_unchanged(parent):
    assert flow("graph", parent, "-o", parent.with_suffix(".svg")).stderr == ""
    assert read_source(parent.with_suffix(".svg")).document == read_source(parent).document


@pytest.mark.parametrize("how", ["-o", "--svg >"])
def test_subflows_resolve_from_another_folder_even_after_the_project_moves(parent, tmp_path, how):
    if how != "-o" and not os.path.islink("/proc/self"):  # noqa: PTH114
        pytest.skip("this system does not tell where standard output goes")
    (parent.parent / "docs").mkdir()
    run_program("sh", "-c", f"{shlex.quote(FLOW)} graph flow.json {how} docs/p.svg", cwd=parent.parent)
    moved = parent.parent.rename(tmp_path / "moved")
    assert flow("run", moved / "docs/p.svg").output == {"x": 42}


def test_subflows_resolve_from_anywhere_after_a_pipe(parent, tmp_path):
    result = flow("graph", parent, "--svg")
    (tmp_path / "p.svg").write_text(result.stdout)
    assert "absolute paths" in result.stderr
    assert flow("run", tmp_path / "p.svg").output == {"x": 42}


USES_ITS_FOLDER = {
    "run": alone({"id": "c", "type": "script", "run": "steps:answer", "outputs": [{"name": "r"}]}),
    "import": alone(script("c", "import steps\nreturn steps.answer(ctx)", outputs={"r": TEXT})),
    "tool": alone(agent("a", tools=["t"]), provider="openai", tools={"t": "steps:answer"}),
    "skill": alone(agent("a", skills=["mine"]), provider="openai"),
    "server": alone(agent("a", mcp_servers={"s": {"command": "./serve"}}), provider="openai"),
}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "project/src/skills/mine").mkdir(parents=True)
    (tmp_path / "project/src/skills/mine/SKILL.md").write_text("Be brief.")
    (tmp_path / "project/src/steps.py").write_text("def answer(ctx):\n    return 'right'\n")
    return tmp_path / "project/src"


@pytest.mark.parametrize("use", USES_ITS_FOLDER)
def test_a_picture_saved_elsewhere_keeps_the_workflows_folder(home, use):
    source = save(home, document([subflow("s", USES_ITS_FOLDER[use])]))
    docs, further, back = home.parent / "docs/p.svg", home.parent / "a/b/p.svg", home / "p.svg"
    for file, picture in itertools.pairwise([source, docs, further, back]):
        assert flow("graph", file, "--no-graphviz", "-o", picture).stderr == ""
        assert load_workflow(picture).nodes["s"].subflow.folder == home
    assert read_source(back).document == read_source(source).document


def test_a_picture_runs_its_workflows_module_and_not_one_beside_itself(home, tmp_path):
    flow("graph", save(home, USES_ITS_FOLDER["run"]), "-o", home.parent / "p.svg")
    (home.parent / "steps.py").write_text("def answer(ctx):\n    return 'wrong'\n")
    picture = home.parent.rename(tmp_path / "moved") / "p.svg"
    assert flow("run", picture).output == {"r": "right"}
    editor = Editor(picture)
    assert "steps:answer" in [offer.name for offer in offers_for(picture, editor.document)]
    assert "src.steps:answer" not in [offer.name for offer in offers_for(picture, editor.document)]


def test_a_picture_that_needs_no_other_file_holds_the_workflow_unchanged(home):
    flow("graph", save(home, counter()), "-o", home.parent / "p.svg")
    assert read_source(home.parent / "p.svg").document == counter()


@pytest.mark.parametrize("options", [["-o", "flow.json"], ["--list", "-o", "p.svg"], ["--list", "--svg"]])
def test_a_diagram_never_replaces_a_workflow(tmp_path, options):
    source = save(tmp_path, counter())
    assert flow("graph", source, *options, cwd=tmp_path).exit_code == 2
    assert list(tmp_path.iterdir()) == [source] and json.loads(source.read_text()) == counter()


def test_an_invalid_workflow_gets_its_diagnostics_but_a_provider_is_not_needed(tmp_path):
    result = flow("graph", save(tmp_path, document([increment("a")], [edge("a", "b")])))
    assert (result.exit_code, result.stdout) == (1, "") and "unknown-reference" in result.stderr
    assert "│ agent" in flow("graph", save(tmp_path, document([{"id": "ask"}]))).stdout


def test_a_diagram_too_wide_to_read_becomes_the_listing(tmp_path):
    result = flow("graph", save(tmp_path, document(script(f"n{i}", "pass") for i in range(300))))
    assert "columns wide" in result.stderr and result.stdout.splitlines()[-1] == "n299  script"


def test_flow_draws_the_picture_itself_if_graphviz_fails(tmp_path):
    (tmp_path / "dot").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "dot").chmod(0o755)
    svg = flow("graph", save(tmp_path, counter()), "--svg", env={"PATH": str(tmp_path)}).stdout
    assert svg == workflow_svg(counter(), graphviz=False)


def test_the_picture_in_the_docs_is_current(tmp_path):
    copy = shutil.copytree(RELEASE_CHECK.parent, tmp_path / "examples/release_check") / "workflow.toml"
    flow("graph", copy, "--no-graphviz", "-o", picture := tmp_path / "docs/images/release_check.svg")
    expected = picture.read_text("utf-8")
    advice = "flow graph examples/release_check/workflow.toml --no-graphviz -o docs/images/release_check.svg"
    assert (REPOSITORY / "docs/images/release_check.svg").read_text("utf-8") == expected, f"run: {advice}"


@pytest.mark.parametrize("name", ["out.png", "out.PDF", "out.dot", "steps.py"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    result = flow("graph", save(tmp_path, counter()), "-o", tmp_path / name)
    assert result.exit_code == 2 and ".svg" in result.stderr and not (tmp_path / name).exists()


def test_a_picture_is_redrawn_after_its_source_changes_and_the_project_moves(tmp_path):
    save(tmp_path, counter(), "old/flow.json")
    flow("graph", "flow.json", "-o", "docs/p.svg", cwd=tmp_path / "old")
    project = (tmp_path / "old").rename(tmp_path / "new")
    picture = project / "docs/p.svg"
    assert flow("graph", picture, "-o", picture, "--no-graphviz").exit_code == 0
    picture.write_bytes(picture.read_bytes().replace(b"\n", b"\r\n"))
    for name in ("second", "third"):
        assert flow("graph", save(project, counter() | {"name": name}), "-o", picture).exit_code == 0
        assert load_workflow(picture).name == name


def edit_in_the_builder(picture):
    editor = Editor(picture)
    editor.replace(editor.document | {"description": "mine"})
    editor.save()


def replacing(old, new):
    return lambda picture: picture.write_text(picture.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.parametrize(
    "change",
    [
        edit_in_the_builder,
        replacing('"max": 5', '"max": 6'),
        replacing('"max": 5', '"max": 6,'),
        lambda picture: picture.write_text('<svg xmlns="http://www.w3.org/2000/svg"/>'),
    ],
    ids=["builder", "by hand", "broken", "not a workflow"],
)
def test_a_picture_that_was_changed_is_not_replaced(tmp_path, change):
    source, picture = save(tmp_path, counter()), tmp_path / "p.svg"
    flow("graph", source, "-o", picture)
    change(picture)
    before = picture.read_bytes()
    for output in (picture, tmp_path / "absent/../p.svg"):
        result = flow("graph", source, "-o", output)
        assert result.exit_code == 1 and "delete it" in result.stderr and picture.read_bytes() == before


def test_redrawing_an_edited_picture_in_place_keeps_it_safe(tmp_path):
    source, picture = save(tmp_path, counter()), tmp_path / "p.svg"
    flow("graph", source, "-o", picture)
    edit_in_the_builder(picture)
    assert [flow("graph", file, "-o", picture).exit_code for file in (picture, source)] == [0, 1]
    assert read_source(picture).document["description"] == "mine"


def test_the_picture_of_another_workflow_is_not_replaced(tmp_path):
    one, other = (
        save(tmp_path, counter(), "a/flow.json"),
        save(tmp_path, counter() | {"x-": 1}, "b/flow.json"),
    )
    assert [flow("graph", file, "-o", tmp_path / "p.svg").exit_code for file in (one, other)] == [0, 1]
    assert read_source(tmp_path / "p.svg").document == counter()


@pytest.mark.parametrize("link", ["out.txt", "out.svg"])
@pytest.mark.parametrize("name", ["flow.json", "other.json"])
def test_a_workflow_is_not_replaced_through_a_link(tmp_path, link, name):
    source, file = save(tmp_path, counter()), save(tmp_path, counter(), name)
    (tmp_path / link).symlink_to(name)
    assert flow("graph", source, "-o", tmp_path / link).exit_code == 2
    assert json.loads(file.read_text()) == counter()


def test_the_file_behind_a_linked_source_is_not_replaced(tmp_path):
    file = save(tmp_path, counter()).rename(tmp_path / "notes.txt")
    (tmp_path / "flow.json").symlink_to(file)
    assert flow("graph", tmp_path / "flow.json", "-o", file).exit_code == 2
    assert json.loads(file.read_text()) == counter()
