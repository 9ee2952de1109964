"""Watching, inspecting and answering runs in a real browser."""

import json
import re
import subprocess
import threading
from os import environ

import pytest

from support.command import FLOW, flow
from support.documents import (
    BOOL,
    INT,
    TEXT,
    agent,
    alone,
    array,
    document,
    edge,
    fan,
    human,
    increment,
    save,
    script,
    subflow,
    when,
)
from support.model_server import ModelServer, Reply, ToolCall
from support.ui import Ui, held_until

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def node(page, label):
    """`label` is the node's id and state, without the caption that stands between them."""
    name, _, state = map(re.escape, label.partition(", "))
    return page.get_by_role("group", name="Graph").get_by_role(
        "button", name=re.compile(f"^{name} .*{state}")
    )


def details(page):
    return page.get_by_role("region", name="Details")


def status(page):
    return page.locator(".bar").get_by_role("status")


def output_of(run):
    return flow("runs", "show", run, "--json").json["envelope"]["output"]


def test_a_run_from_the_command_line_is_watched_live(page, expect, tmp_path):
    may_finish = threading.Event()

    def model(request):
        if request.last.role != "tool":
            return Reply("Let me check.", calls=(ToolCall("echo", {"text": "ping"}),))
        may_finish.wait(100)
        return f"Done: {MARKUP}"

    nodes = [
        script("first", held_until(tmp_path / "go") + "return 'otters'", outputs={"topic": TEXT}),
        agent("write", "Write about {{ topic }}.", {"topic": TEXT}, tools=["echo"], model="m"),
    ]
    path = save(tmp_path, document(nodes, [edge("first", "write", "topic")], name="live", provider="openai"))
    expect(page.get_by_text("No runs yet")).to_be_visible()
    with ModelServer(model) as server, subprocess.Popen([FLOW, "run", path], env=environ | server.env) as run:
        try:
            page.get_by_role("link", name="live").click()
            expect(node(page, "first, running")).to_be_visible()
            node(page, "write, not reached").click()
            (tmp_path / "go").touch()
            expect(node(page, "write, running")).to_be_visible()
            expect(details(page)).to_contain_text(
                re.compile("Write about otters.*Let me check.*Calls echo.*ping", re.S)
            )
            may_finish.set()
            expect(status(page)).to_have_text("succeeded")
        finally:
            may_finish.set()
            run.terminate()
    expect(details(page)).to_contain_text(f"Done: {MARKUP}")
    expect(page.get_by_role("region", name="Timeline")).to_contain_text("Critical path: first → write")
    expect(page.locator(".bar")).to_contain_text("Tokens30")


def test_a_request_is_answered_with_a_form_made_from_its_schema(page, expect, tmp_path):
    ports = {"ship": BOOL, "channel": {"enum": ["beta", "stable"]}, "count": {**INT, "minimum": 1}}
    path = save(
        tmp_path, alone(human("ask", outputs=ports | {"tags": array(TEXT), "note?": TEXT}, prompt="Ship?"))
    )
    flow("run", path, "--run-id=r")
    page.get_by_role("link", name="Inbox 1").click()
    request = page.get_by_role("article", name="ask")
    request.get_by_role("button", name="Send answer").click()
    expect(request.get_by_role("alert")).to_have_text("ship: it needs a value")
    request.get_by_label("ship").select_option("No")
    request.get_by_label("channel").select_option("stable")
    request.get_by_label("count").fill("0")
    request.get_by_label("tags").fill('["a"]')
    request.get_by_role("button", name="Send answer").click()
    expect(request.get_by_role("alert")).to_contain_text("count")

    flow("run", save(tmp_path, alone(human("other")), "other.json"))
    expect(page.get_by_role("article")).to_have_count(2)  # and what was typed is still there
    request.get_by_label("count").fill(str(2**64 + 1))
    page.keyboard.press("Enter")
    expect(request).to_have_count(0)
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("row", name="succeeded")).to_be_visible()
    assert output_of("r") == {"ship": False, "channel": "stable", "count": 2**64 + 1, "tags": ["a"]}


def test_the_cause_of_a_failed_fan_item_is_found(page, expect, tmp_path):
    parse = script("parse", "return int(x)", {"x": TEXT}, {"x": INT}, retry={"max": 1})
    child = document(
        [parse], [edge("$in", "parse", "x"), edge("parse", "$output", "x")], in_schema={"x": TEXT}
    )
    items = [*map(str, range(700)), "seven", "8"]
    flow("run", save(tmp_path, fan(subflow("each", child, on_error="drop_item"), items)))
    expect(page.get_by_role("row", name="case")).to_contain_text("1 failed")
    page.get_by_role("link", name="case").click()
    node(page, "each, done, 702 items, 701 done, 1 failed").click()
    page.get_by_role("button", name="Next failed").click()
    expect(details(page).get_by_role("heading", name="each[700]")).to_be_visible()
    details(page).get_by_role("link", name="each[700]/parse").click()
    expect(node(page, "parse, failed")).to_be_visible()
    expect(details(page)).to_contain_text(re.compile("ValueError.*'seven'.*Attempt 2", re.S))
    page.get_by_role("button", name="Next subflow item").click()
    expect(details(page)).to_contain_text("Outputx8")
    page.go_back()
    page.reload()
    expect(node(page, "parse, failed")).to_have_attribute("aria-pressed", "true")


def test_a_run_is_started_cancelled_resumed_rerun_and_saved_as_a_case(page, expect, tmp_path):
    inputs = {"rows": array(INT), "factor": INT, "label": TEXT}
    total = script(
        "total", held_until(tmp_path / "go") + "return f'{label}{sum(rows) * factor}'", inputs, {"x": TEXT}
    )
    edges = [edge("$in", "total", " ".join(inputs)), edge("total", "$output", "x")]
    save(tmp_path, document([total], edges, in_schema=inputs, state={"label": "=", "factor": 1}))
    (tmp_path / "rows.jsonl").write_text("1\n2\n")
    page.get_by_role("link", name="Workflows").click()
    page.get_by_role("button", name="Run").click()
    page.get_by_label("File for rows").set_input_files(tmp_path / "rows.jsonl")
    page.get_by_label("factor").fill("10")
    page.get_by_role("button", name="Start").dblclick()
    page.get_by_role("button", name="Cancel run").click()
    expect(status(page)).to_have_text("cancelled")
    (tmp_path / "go").touch()
    page.get_by_role("button", name="Resume").click()
    expect(details(page)).to_contain_text("Outputx=30")
    node(page, "total").click()
    page.get_by_role("button", name="Rerun from here").click()
    expect(page.locator(".bar")).to_contain_text("rerun of")
    page.get_by_role("button", name="Save as test").click()
    expect(page.get_by_role("radio", name="Replay")).to_be_checked()
    page.get_by_label("Name").fill("thirty")
    page.keyboard.press("Enter")
    expect(page.locator("#toasts")).to_contain_text("flow.test.json")
    page.get_by_role("button", name="Save as test").click()
    page.get_by_role("radio", name="Run them").check()
    page.get_by_role("button", name="Save case").click()
    expect(page.locator("#toasts")).to_contain_text("runs the scripts for real")
    replayed, real = json.loads((tmp_path / "flow.test.json").read_text())["cases"]
    assert replayed["expect"]["output"] == real["expect"]["output"] == {"x": "=30"}
    assert replayed["run_scripts"] is False and "scripts" not in real
    assert len(flow("runs", "list", "--json").json) == 2


def test_a_run_over_its_budget_resumes_with_a_new_ceiling(page, expect, tmp_path):
    content = document([agent("a", model="m"), agent("b", model="m")], [edge("a", "b")], provider="openai")
    with ModelServer(["one", "two"]) as server, Ui(tmp_path, env=server.env) as other:
        flow("run", save(tmp_path, content), "--run-id=r", "--max-tokens=5", env=server.env)
        page = page.context.new_page()
        page.goto(f"{other.url}#/run?id=r")
        page.get_by_role("button", name="Resume").click()
        page.get_by_label("New token ceiling").fill("100")
        page.keyboard.press("Enter")
        expect(status(page)).to_have_text("succeeded")
    assert len(server.requests) == 2


def test_long_text_scrolls_by_keyboard_and_names_hold_what_is_shown(page, expect, tmp_path):
    flow("run", save(tmp_path, fan(script("s", "return 'line\\n' * 99", {"x": INT}, {"x": TEXT}), [1, 2])))
    page.get_by_role("link", name="case").click()
    expect(node(page, "s, done")).to_have_accessible_name("s script 2, done, 2 items, 2 done")
    expect(page.get_by_role("link", name=re.compile("^s ×2, .*done"))).to_be_visible()
    node(page, "s, done").click()
    page.get_by_role("button", name="Next item").click()
    expect(details(page).get_by_role("heading", name="s[0]")).to_be_visible()
    tab_to(page, text := details(page).locator("pre[tabindex='0']"))
    page.keyboard.press("End")
    expect(text).not_to_have_js_property("scrollTop", 0)


def tab_to(page, target):
    target.wait_for()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"Tab never reaches {target}")


def test_a_run_is_explored_and_answered_by_keyboard_alone(page, expect, tmp_path):
    edges = [
        edge("$in", "count", "x"),
        edge("count", "count", "x", when=when("x", "lt", "3"), loop={"max": 5}),
        edge("count", "ask"),
        edge("ask", "never", when=when("answer", "equals", "no")),
        edge("ask", "$output", "answer"),
    ]
    nodes = [increment("count"), human("ask"), script("never", "pass")]
    flow("run", save(tmp_path, document(nodes, edges, state={"x": 0})), "--run-id=r")
    tab_to(page, page.get_by_role("link", name="case"))
    page.keyboard.press("Enter")
    tab_to(page, node(page, "$in"))
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("button", name="Previous round"))
    for round_number in (2, 1):
        page.keyboard.press("Enter")
        expect(details(page)).to_contain_text(re.compile(f"Round {round_number} of 3.*Outputx{round_number}"))
    page.keyboard.press("Escape")
    tab_to(page, details(page).get_by_role("textbox"))
    page.keyboard.type("yes")
    page.keyboard.press("Control+Enter")
    expect(status(page)).to_have_text("succeeded")
    tab_to(page, page.get_by_role("link", name="never, skipped"))
    page.keyboard.press("Enter")
    expect(details(page)).to_contain_text("Why it was skipped")
    assert output_of("r") == {"answer": "yes"}


@pytest.mark.parametrize("name", [MARKUP, "a/b#2[0]@%41 &?=+ 名", "__proto__"])
def test_ids_and_prompts_stay_text(page, expect, tmp_path, name):
    content = document([subflow(name, document([human(name, prompt=MARKUP)]))], name=name)
    flow("run", save(tmp_path, content), f"--run-id={name}")
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("article")).to_contain_text(MARKUP)
    page.get_by_role("article").get_by_role("link").click()
    expect(details(page).get_by_role("heading", level=2)).to_have_text(name)
    details(page).get_by_role("button", name="Send answer").click()
    expect(status(page)).to_have_text("succeeded")
    assert page.locator("main img, main script").count() == 0 and "Flow" in page.title()


def test_losing_the_server_is_said_and_the_page_stays(page, expect, ui):
    expect(page.get_by_text("No runs yet")).to_be_visible()
    ui.stop()
    expect(page.get_by_text("Not connected")).to_be_visible()
    expect(page.get_by_text("No runs yet")).to_be_visible()
