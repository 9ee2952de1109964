"""Editing workflows in a real browser."""

import json

import pytest

from support.command import flow
from support.documents import alone, document, edge, human, increment, save, subflow

pytestmark = pytest.mark.slow


def node(page, name):
    return page.locator(f'.node[data-id="{name}"]')


def field(page, label):
    return page.get_by_role("region", name="Form").get_by_label(label, exact=True).filter(visible=True)


def problems(page):
    return page.get_by_role("region", name="Problems")


def press(page, label):
    page.get_by_role("button", name=label, exact=True).last.click()


def connect(page, expect, source, target):
    press(page, "Connect")
    page.get_by_role("dialog").get_by_role("combobox").first.select_option(source)
    page.get_by_role("dialog").get_by_role("combobox").last.select_option(target)
    press(page, "Connect")
    expect(page.get_by_role("heading", name=f"{source} → {target}")).to_be_visible()


def open_file(page, ui, path):
    page.goto(f"{ui.url}#/edit?file={path.name}")


def saved(page, expect, path):
    page.keyboard.press("Control+s")
    expect(page.locator(".bar").get_by_role("status")).to_have_text("Saved")
    return json.loads(path.read_text())


@pytest.mark.parametrize("file", ["shout.toml", "new/shout.json", "shout.svg"])
def test_a_workflow_is_built_saved_and_run(page, expect, tmp_path, file):
    page.get_by_role("link", name="Workflows").click()
    press(page, "New workflow")
    page.keyboard.type(f"{file}\n")
    press(page, "script")
    expect(field(page, "id")).to_be_focused()
    page.keyboard.type("shout\n")
    for side, port in (("inputs", "word"), ("outputs", "loud")):
        field(page, f"New item in {side}").fill(port)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name=f"Remove {port}")).to_be_visible()
    field(page, "code").fill("def main(ctx, wrod):\n    return word.upper()\n")
    expect(problems(page)).to_contain_text("wrod")  # while it is still being typed
    field(page, "code").fill("def main(ctx, word):\n    return word.upper()\n")
    connect(page, expect, "$in", "shout")
    connect(page, expect, "shout", "$output")
    expect(problems(page)).to_have_text("Valid")
    assert not (tmp_path / file).exists()
    press(page, "Save and run")
    page.get_by_role("dialog").get_by_role("textbox", name="word").fill("hello")
    press(page, "Start")
    expect(page.get_by_role("region", name="Details")).to_contain_text("HELLO")
    assert flow("run", tmp_path / file, "--input=word=again").output == {"loud": "AGAIN"}


def test_dragging_connects_and_deleting_is_undone(page, expect, ui, tmp_path):
    content = document([increment("a"), increment("b")], [edge("$in", "a", "x")], state={"x": 0})
    open_file(page, ui, path := save(tmp_path, content))
    expect(problems(page)).to_contain_text("1 error")
    node(page, "a").locator(".handle").drag_to(node(page, "b"))
    expect(field(page, "map")).to_have_value("x")
    field(page, "when").fill("x > 0")
    node(page, "b").click()
    expect(field(page, "id")).to_have_value("b")
    page.keyboard.press("Delete")
    expect(node(page, "b")).to_have_count(0)
    page.reload()  # neither the edits nor their history is lost
    press(page, "Undo")
    page.get_by_role("button", name="b script", exact=True).wait_for()
    added = saved(page, expect, path)["edges"][1]
    assert (added["from"], added["to"], added["map"], list(added["when"])) == ("a", "b", {"x": "x"}, ["gt"])
    node(page, "b").click()
    press(page, "Edge from a to b")
    press(page, "Delete edge")
    expect(problems(page)).to_contain_text("1 error")
    assert saved(page, expect, path) == content


def test_text_that_is_refused_stays_in_its_field_and_blocks_saving(page, expect, ui, tmp_path):
    open_file(page, ui, path := save(tmp_path, document([human("a"), human("b")])))
    before = path.read_text()
    node(page, "a").click()
    field(page, "prompt").fill("Go?")
    field(page, "id").fill("b")
    page.keyboard.press("Control+s")
    expect(page.locator("#toasts")).to_contain_text("Not saved")
    expect(field(page, "id")).to_have_value("b")
    assert path.read_text() == before
    page.keyboard.press("Escape")
    expect(field(page, "id")).to_have_value("a")
    field(page, "signal").fill("still typing")
    assert saved(page, expect, path)["nodes"][0] == human("a", "still typing", prompt="Go?")


def test_a_problem_leads_to_its_field_inside_a_subflow(page, expect, ui, tmp_path):
    content = document([subflow("child", alone(human("ask", timeout=-1)))])
    open_file(page, ui, path := save(tmp_path, content))
    problems(page).get_by_role("button").click()
    expect(field(page, "timeout")).to_be_focused()
    expect(node(page, "ask")).to_be_visible()
    field(page, "timeout").fill("5")
    expect(problems(page)).to_have_text("Valid")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Unsaved edits")).to_be_visible()
    assert saved(page, expect, path)["nodes"][0]["subflow"]["nodes"][0]["timeout"] == 5


def test_another_programs_change_is_followed_or_else_asked_about(page, expect, ui, tmp_path):
    open_file(page, ui, path := save(tmp_path, document([human("first")])))
    expect(node(page, "first")).to_be_visible()
    save(tmp_path, document([human("second")]))
    expect(node(page, "second")).to_be_visible()
    press(page, "human")
    expect(node(page, "human1")).to_be_visible()
    save(tmp_path, document([human("third")]))
    expect(page.get_by_text("Another program has changed this file")).to_be_visible()  # it moves the buttons
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("changed on disk")
    assert "third" in path.read_text()
    press(page, "Close")
    press(page, "Load its version")
    expect(node(page, "third")).to_be_visible()


def test_text_that_is_being_typed_is_not_lost_by_leaving(page, expect, ui, tmp_path):
    open_file(page, ui, save(tmp_path, document([human("a")])))
    node(page, "a").click()
    field(page, "prompt").fill("A long question")
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    expect(field(page, "prompt")).to_have_value("A long question")
    page.go_back()
    expect(page.get_by_text("No runs yet")).to_be_visible()
    page.go_forward()
    node(page, "a").click()
    expect(field(page, "prompt")).to_have_value("A long question")
