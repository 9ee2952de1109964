"""No answer, and no reason for refusing one, gets lost on the page."""

import pytest

from support.command import flow
from support.documents import ANY, alone, document, edge, human, save, script
from support.processes import wait_until
from support.ui import held_until

pytestmark = pytest.mark.slow


def test_a_node_without_ports_is_approved_and_one_with_an_untyped_port_is_answered(
    page, expect, ui, tmp_path
):
    nodes = [human("gate", outputs={}), human("free", outputs={"x": ANY})]
    flow("run", save(tmp_path, document(nodes, [edge("gate", "free")])), "--run-id=r")
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("article", name="gate")).to_contain_text("To decline")
    expect(page.get_by_role("textbox")).to_have_count(0)
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_role("alert")).to_contain_text("it needs a value")
    page.get_by_role("textbox").fill("fine")
    page.keyboard.press("Control+Enter")
    ui.wait_for("r", "succeeded")


def test_an_answer_that_the_run_refuses_stays_in_its_form_with_the_reason(page, expect, tmp_path):
    flow("run", save(tmp_path, alone(human("ask"))))
    save(tmp_path, alone(human("ask", prompt="Changed")))
    page.get_by_role("link", name="Inbox").click()
    page.get_by_role("textbox").fill("A long answer")
    with page.expect_response("**/inbox/answer"):
        page.keyboard.press("Control+Enter")
        for number in range(5):  # the page looks at the inbox while the answer is on its way
            page.evaluate(f"location.hash = '#/inbox?look={number}'")
    expect(page.get_by_role("alert")).to_contain_text("flow rerun")
    expect(page.get_by_role("textbox")).to_have_value("A long answer")


def test_a_draft_survives_a_look_at_another_node(page, expect, tmp_path):
    flow("run", save(tmp_path, document([script("a", "pass"), human("ask")], [edge("a", "ask")])))
    page.get_by_role("link", name="case").click()
    page.get_by_role("textbox").fill("Half an answer")
    page.locator('.node[data-id="a"]').click()
    expect(page.get_by_role("textbox")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("textbox")).to_have_value("Half an answer")


def test_a_held_answer_that_is_refused_later_comes_back_on_the_runs_page(page, expect, ui, tmp_path):
    busy = script("busy", held_until(tmp_path / "go"))
    save(tmp_path, document([human("ask"), busy]))
    run = ui.call("runs/start", file="flow.json", inputs={}, uploads={})["run"]
    try:
        wait_until(lambda: ui.call("inbox/count"))
        page.goto(f"{ui.url}#/run?id={run}")
        page.get_by_role("textbox").fill("Held")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("article")).to_contain_text("will be given")
        save(tmp_path, document([human("ask", prompt="Changed"), busy]))
    finally:
        (tmp_path / "go").touch()
    expect(page.get_by_role("article")).to_contain_text("was not accepted")
    expect(page.get_by_role("textbox")).to_have_value("Held")
