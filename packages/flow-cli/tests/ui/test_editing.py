"""Listing and editing the folder's workflows from the page."""

import json

import pytest

from support.documents import agent, alone, document, human, save, subflow
from support.ui import RefusedError

TOML = '# Keep me.\n[[nodes]]\nid = "ask"  # and me\ntype = "human"\nsignal = "go"\n'


def version(ui, file):
    return ui.call("editor/status", file=file)["version"]


def edit(ui, file, action, place=(), text=""):
    return ui.call("editor/edit", file=file, version=version(ui, file), action=action, place=place, text=text)


def write(ui, file, **options):
    return ui.call("editor/save", file=file, version=version(ui, file), **options)["saved"]


def test_only_workflows_are_listed(ui, folder):
    content = alone(human("ask"))
    for name in ("a/flow.JSON", "flow.test.json", ".hidden/flow.json", "node_modules/flow.json"):
        save(folder, content, name)
    save(folder, {"name": "package"}, "package.json")
    (folder / "wide.json").write_text(json.dumps(content), "utf-16")
    (folder / "broken.json").write_text('{"nodes": [],}')
    found = {each["file"]: each.get("problem") for each in ui.call("workflows/list")["workflows"]}
    assert found.keys() == {"a/flow.JSON", "wide.json", "broken.json"} and "comma" in found["broken.json"]
    assert found["broken.json"].startswith("Line 1: ")


def test_an_edit_is_checked_undone_and_saved_with_the_comments_kept(ui, folder):
    (path := folder / "f.toml").write_text(TOML)
    (problem,) = ui.call("editor/preview", file="f.toml", place=["nodes", 0, "prompt"], text="{{ x }}")[
        "listed"
    ]
    assert (problem["code"], problem["owner"]) == ("invalid-template", ["nodes", 0])
    edit(ui, "f.toml", "enter", ["nodes", 0, "signal"], "ship")
    assert edit(ui, "f.toml", "add-node", text="script") == ["nodes", 1]
    edit(ui, "f.toml", "undo")
    with pytest.raises(RefusedError, match="write a number"):
        edit(ui, "f.toml", "enter", ["nodes", 0, "timeout"], "soon")
    assert path.read_text() == TOML and ui.call("editor/unsaved") == ["f.toml"]
    assert write(ui, "f.toml") and path.read_text() == TOML.replace('"go"', '"ship"')


def test_no_ones_change_is_lost_silently(ui, folder):
    (path := folder / "f.toml").write_text(TOML)
    stale = version(ui, "f.toml")
    path.write_text(TOML.replace("ask", "first"))
    assert not ui.call("editor/status", file="f.toml")["changed_on_disk"]  # it has simply followed
    with pytest.raises(RefusedError, match="changed elsewhere"):
        ui.call("editor/edit", file="f.toml", version=stale, action="remove", place=["nodes", 0])
    edit(ui, "f.toml", "enter", ["name"], "mine")
    path.write_text(theirs := TOML.replace("ask", "second"))
    assert not write(ui, "f.toml") and path.read_text() == theirs
    assert write(ui, "f.toml", overwrite=True) and '"first"' in path.read_text()
    edit(ui, "f.toml", "enter", ["name"], "unsaved")
    assert "The edits to f.toml were not saved." in ui.stop()


def test_problems_of_an_inline_subflow_lead_into_it(ui, folder):
    save(folder, document([subflow("child", alone(human("ask", prompt="{{ x }}")))]))
    within = ui.call("editor/form", file="flow.json", place=["nodes", 0])["within"]
    shown = ui.call("editor/show", file="flow.json", within=within)
    assert shown["trail"] == ["child"] and shown["picture"]["boxes"][0]["id"] == "ask"
    assert shown["problems"]["listed"][0]["owner"] == [*within, "nodes", 0]


def test_a_malformed_workflow_can_be_opened_and_nothing_is_overwritten_by_creating(ui, folder):
    save(folder, {"nodes": [7, {"id": 1, "inputs": [None], "retry": 3}], "edges": [{"from": []}, None]})
    problems = ui.call("editor/show", file="flow.json", within=[])["problems"]["listed"]
    forms = {
        tuple(each["owner"]): ui.call("editor/form", file="flow.json", place=each["owner"])
        for each in problems
    }
    has_fields = {owner: bool(form["fields"]) for owner, form in forms.items()}
    assert has_fields == {("nodes", 0): False, ("nodes", 1): True, ("edges", 0): True, ("edges", 1): False}
    with pytest.raises(RefusedError, match="already exists"):
        ui.call("editor/create", file="flow.json")


def test_a_subflow_file_is_checked_with_the_provider_that_a_parent_lends_it(ui, folder):
    def codes():
        return [
            each["code"]
            for each in ui.call("editor/show", file="parts/leaf.json", within=[])["problems"]["listed"]
        ]

    save(folder, alone(agent("a", model="m")), "parts/leaf.json")
    save(
        folder, document([subflow("leaf", "leaf.json"), subflow("again", "middle.json")]), "parts/middle.json"
    )
    save(folder, document([human("ask")], provider="openai"), "unrelated.json")
    assert codes() == ["provider-required"]
    save(
        folder,
        document([subflow("inline", document([subflow("m", "parts/middle.json")]))], provider="openai"),
    )
    assert codes() == []
