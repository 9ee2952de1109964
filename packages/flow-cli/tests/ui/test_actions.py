"""Starting, stopping and answering runs from the page."""

import base64
import json
import os
import shlex
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from flow_engine import SQLiteCheckpointStore, execute_sync
from support.command import flow, run_program
from support.documents import (
    ANY,
    INT,
    TEXT,
    alone,
    document,
    edge,
    fan,
    human,
    increment,
    load,
    save,
    script,
    subflow,
)
from support.processes import wait_until
from support.schedules import asking, timer
from support.systemd import FakeSystemd, run_unit, unit_files
from support.ui import RefusedError, Ui, held_until


def start(ui, inputs=None, uploads=None):
    return ui.call("runs/start", file="flow.json", inputs=inputs or {}, uploads=uploads or {})["run"]


def output_of(ui, run):
    ui.wait_for(run, "succeeded")
    return flow("runs", "show", run, "--json").json["envelope"]["output"]


def test_inputs_arrive_exactly_as_given(ui, folder):
    names = {"big": INT, "text": TEXT, "rows": ANY, "kept": INT}
    edges = [edge("$in", "$output", " ".join(names))]
    save(folder, document([script("a", "pass")], edges, in_schema=names, state={"kept": 2**70}))
    signature = ui.call("workflows/signature", file="flow.json")
    assert {each["name"]: each.get("default") for each in signature["inputs"]}["kept"] == str(2**70)
    rows = ["My rows.JSONL", base64.b64encode('{"a": "é"}\r\n2\r\n'.encode("utf-16")).decode()]
    run = start(ui, {"big": str(2**64 + 1), "text": '"007"'}, {"rows": rows})
    assert output_of(ui, run) == {"big": 2**64 + 1, "text": "007", "rows": [{"a": "é"}, 2], "kept": 2**70}
    with pytest.raises(RefusedError, match="big"):
        start(ui, {"big": "1.5", "text": '""', "rows": "1"})
    assert len(ui.call("runs/list")["runs"]) == 1


def test_a_run_is_cancelled_and_resumed_and_outlives_the_page(ui, folder):
    save(folder, alone(script("slow", held_until(folder / "go") + "return 1", outputs={"x": INT})))
    run = start(ui)
    with pytest.raises(RefusedError, match="already running"):
        ui.call("runs/resume", run=run)
    ui.call("runs/cancel", run=run)
    assert ui.wait_for(run, "cancelled")["states"]["slow"]["status"] == "cancelled"
    ui.call("runs/resume", run=run)
    assert ui.call("runs/show", run=run)["states"]["slow"]["status"] == "running"
    ui.stop()
    (folder / "go").touch()
    wait_until(lambda: flow("runs", "show", run, "--json").json["status"] == "succeeded")


def test_a_run_inside_an_application_is_not_signalled(ui, folder):
    refusals = []

    def cancel(_):
        if not refusals:
            with pytest.raises(RefusedError, match="part of an application") as refusal:
                ui.call("runs/cancel", run="r")
            refusals.append(refusal)

    with SQLiteCheckpointStore() as store:
        workflow = load(folder, alone(script("a", "return 1", outputs={"x": INT})))
        assert execute_sync(workflow, checkpoint=store, run_id="r", on_event=cancel).output == {"x": 1}
    assert refusals


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has process namespaces")
def test_a_process_that_only_has_the_runs_number_is_not_signalled(ui, folder):
    """A run in a container that shares the store records a number which is another process's out here."""
    save(folder, alone(script("slow", held_until(folder / "go"))))
    run = start(ui)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander, SQLiteCheckpointStore() as store:
        ((details,),) = store.rows("SELECT json_set(details, '$.pid', ?) FROM runs", bystander.pid)
        store.rows("UPDATE runs SET details = ?, checksum = ?", details, zlib.crc32(details.encode()))
        try:
            with pytest.raises(RefusedError, match="container"):
                ui.call("runs/cancel", run=run)
        finally:
            (folder / "go").touch()
    assert bystander.returncode == 0
    ui.wait_for(run, "succeeded")


@pytest.mark.parametrize(("options", "effects"), [({}, 1), ({"replay_scripts": False}, 2)])
def test_saving_a_case_runs_scripts_only_when_told_to(ui, folder, options, effects):
    path = save(folder, alone(script("send", f"open({str(folder / 'log')!r}, 'a').write('sent')")))
    flow("run", path, "--run-id=r")
    ui.call("runs/save-case", run="r", **options)
    assert (folder / "log").read_text().count("sent") == effects


def test_a_request_without_ports_takes_only_approval(ui, folder):
    child = document([human("gate", outputs={}), human("free", outputs={"x": ANY})])
    flow("run", save(folder, document([subflow("child", child)])), "--run-id=r")
    kinds = {each["id"]: each["is_approval"] for each in ui.call("inbox/list")["requests"]}
    assert kinds == {"child/gate": True, "child/free": False}
    with pytest.raises(RefusedError, match="only be approved"):
        ui.call("inbox/answer", run="r", request="child/gate", value="false")
    ui.call("inbox/answer", run="r", request="child/gate", value="true")
    assert ui.call("inbox/count") == 1


def test_an_answer_is_taken_although_the_next_node_fails_at_once(ui, folder):
    content = document([human("ask"), script("bad", "1 / 0")], [edge("ask", "bad")])
    flow("run", save(folder, content), "--run-id=r")
    assert ui.call("inbox/answer", run="r", request="ask", value='"yes"') == {"held": False}
    assert ui.wait_for("r", "failed")["states"]["ask"]["status"] == "done"


def test_the_requests_of_a_subflow_that_was_given_up_leave_the_inbox(ui, folder):
    child = document([human("ask"), script("bad", held_until(folder / "fail") + "1 / 0")])
    nodes = [
        subflow("child", child, on_error="isolate"),
        human("child2"),
        script("busy", held_until(folder / "go")),
    ]
    save(folder, document(nodes))
    run = start(ui)
    try:
        wait_until(lambda: ui.call("inbox/count") == 2)
        (folder / "fail").touch()
        wait_until(lambda: [each["id"] for each in ui.call("inbox/list")["requests"]] == ["child2"])
    finally:
        (folder / "fail").touch()
        (folder / "go").touch()
    ui.wait_for(run, "paused")


def test_rerun_from_a_node_and_save_as_a_case(ui, folder):
    edges = [edge("$in", "a", "x"), edge("a", "b", "x"), edge("b", "$output", "x")]
    path = save(folder, document([increment("a"), increment("b")], edges, state={"x": 0}))
    flow("run", path, "--run-id=-r")
    again = ui.call("runs/rerun", run="-r", node="b")["run"]
    rows = ui.wait_for(again, "succeeded")["timeline"]["rows"]
    assert {row["node"]: row["reused"] for row in rows} == {"a": True, "b": False}
    assert "flow.test.json" in ui.call("runs/save-case", run=again, name="two")["message"]
    (case,) = json.loads((folder / "flow.test.json").read_text())["cases"]
    assert (case["name"], case["expect"]["output"]) == ("two", {"x": 2})
    with pytest.raises(RefusedError, match="two"):
        ui.call("runs/save-case", run=again, name="two")


def test_each_request_is_answered_alone_and_a_wrong_answer_leaves_it_open(ui, folder):
    ask = human("ask", inputs={"x": INT}, outputs={"x": {"type": "integer", "minimum": 0}}, prompt="{{ x }}?")
    flow("run", save(folder, fan(ask, [1, 2])), "--run-id=r")
    requests = ui.call("inbox/list")["requests"]
    assert [(each["id"], each["prompt"]) for each in requests] == [("ask[0]", "1?"), ("ask[1]", "2?")]
    with pytest.raises(RefusedError, match="refused"):
        ui.call("inbox/answer", run="r", request="ask[1]", value="-1")
    assert ui.call("inbox/count") == 2
    ui.call("inbox/answer", run="r", request="ask[1]", value="20")
    with pytest.raises(RefusedError, match="no longer waiting"):
        ui.call("inbox/answer", run="r", request="ask[1]", value="21")
    ui.call("inbox/answer", run="r", request="ask[0]", value="10")
    assert output_of(ui, "r") == {"results": [10, 20]} and ui.call("inbox/count") == 0


def test_answers_given_at_once_all_arrive(ui, folder):
    flow("run", save(folder, fan(human("ask", inputs={"x": INT}, outputs={"x": INT}), [0] * 3)), "--run-id=r")
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(lambda n: ui.call("inbox/answer", run="r", request=f"ask[{n}]", value=str(n)), range(3))
        )
    assert output_of(ui, "r") == {"results": [0, 1, 2]}


@pytest.fixture
def crashed(ui, folder):
    crash = "import os\nif not os.path.exists('crashed'):\n    open('crashed', 'w')\n    os._exit(9)"
    nodes = [human("ask"), script("crash", held_until(folder / "go") + crash)]
    save(folder, document(nodes, [edge("ask", "$output", "answer")]))
    run = start(ui)
    wait_until(lambda: ui.call("inbox/count"))
    (folder / "go").touch()
    assert ui.wait_for(run, "interrupted")["states"]["crash"]["status"] == "interrupted"
    return run


def test_the_request_of_a_run_that_crashed_can_be_answered(ui, crashed):
    ui.call("inbox/answer", run=crashed, request="ask", value='"yes"')
    assert output_of(ui, crashed) == {"answer": "yes"}


def test_a_run_that_crashed_can_be_taken_out_of_the_inbox_and_still_resumed(ui, folder, crashed):
    ui.call("runs/cancel", run=crashed)
    assert ui.call("inbox/count") == 0 and "cancelled" in flow("runs", "show", crashed).stdout
    assert flow("resume", crashed, "--signal=go=yes", cwd=folder).output == {"answer": "yes"}


def test_a_generated_modules_request_is_answered_by_that_module(ui, folder):
    path, module = save(folder, alone(human("ask"))), folder.parent / "module.py"
    flow("generate", path, "-o", module)
    path.unlink()
    assert run_program(sys.executable, module, "--run-id=r").exit_code == 3
    ui.call("inbox/answer", run="r", request="ask", value='"true"')
    assert output_of(ui, "r") == {"answer": "true"}


def test_a_timers_run_appears_and_is_answered(ui, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(FakeSystemd(tmp_path / "systemd").folder), prepend=os.pathsep)
    path = save(folder, asking(timer(), "go", {"answer": INT}))
    assert flow("scheduling", "install", path, "--no-venv", f"--python={sys.executable}").exit_code == 0
    run = run_unit(*unit_files("flow-timer-*.service")).context["runId"]
    assert ui.wait_for(run, "paused")["states"]["ask"]["status"] == "waiting"
    ui.call("inbox/answer", run=run, request="ask", value="7")
    assert output_of(ui, run) == {"result": "7"}


def test_an_answer_to_a_changed_workflow_is_refused_and_a_paused_run_can_be_cancelled(ui, folder):
    flow("run", save(folder, alone(human("ask"))), "--run-id=r")
    save(folder, alone(human("ask", prompt="Changed")))
    with pytest.raises(RefusedError, match="flow rerun"):
        ui.call("inbox/answer", run="r", request="ask", value='"yes"')
    assert ui.call("inbox/count") == 1
    ui.call("runs/cancel", run="r")
    assert ui.call("inbox/count") == 0 and ui.call("runs/show", run="r")["run"]["status"] == "cancelled"
    save(folder, alone(human("ask")))
    assert flow("resume", "r", "--signal=go=yes").output == {"answer": "yes"}


@pytest.fixture
def answered_while_busy(ui, folder):
    nodes = [human("ask"), script("busy", held_until(folder / "go"))]
    save(folder, document(nodes, [edge("ask", "$output", "answer")]))
    run = start(ui)
    wait_until(lambda: ui.call("inbox/count"))
    assert ui.call("inbox/answer", run=run, request="ask", value='"it\'s fine"') == {"held": True}
    yield run
    (folder / "go").touch()


def test_an_answer_to_a_busy_run_is_given_when_it_pauses(ui, folder, answered_while_busy):
    (folder / "go").touch()
    assert output_of(ui, answered_while_busy) == {"answer": "it's fine"}


def test_an_answer_that_is_still_held_is_printed_on_stopping(ui, folder, answered_while_busy):
    command = shlex.split(ui.stop().partition("To give it yourself: ")[2])
    (folder / "go").touch()
    wait_until(lambda: flow("runs", "show", answered_while_busy, "--json").json["status"] == "paused")
    assert flow(*command[1:]).output == {"answer": "it's fine"}


def test_a_held_answer_is_given_by_the_next_page(ui, folder, answered_while_busy):
    ui.process.kill()
    ui.process.wait()
    with Ui(folder) as later:
        assert [each["held"] for each in later.call("inbox/list")["requests"]] == [True]
        (folder / "go").touch()
        assert output_of(later, answered_while_busy) == {"answer": "it's fine"}


def test_a_held_answer_that_was_refused_is_still_shown_by_the_next_page(ui, folder, answered_while_busy):
    def problem(page):
        (request,) = page.call("inbox/list")["requests"]
        assert request["held"] != bool(request["problem"])
        return request["problem"]

    original = (folder / "flow.json").read_text()
    save(folder, alone(human("ask")))
    (folder / "go").touch()
    assert "it's fine" in wait_until(lambda: problem(ui))
    assert "To give it" not in ui.stop()
    (folder / "flow.json").write_text(original)
    with Ui(folder) as later:
        assert "it's fine" in problem(later)
        later.call("inbox/answer", run=answered_while_busy, request="ask", value='"again"')
        assert output_of(later, answered_while_busy) == {"answer": "again"}


def test_a_held_answer_does_not_go_to_a_new_run_with_the_same_id(ui, folder, answered_while_busy):
    ui.stop()
    (folder / "go").touch()
    wait_until(lambda: flow("runs", "show", answered_while_busy, "--json").json["status"] == "paused")
    assert flow("runs", "prune", "--include-paused", answered_while_busy).exit_code == 0
    assert flow("run", folder / "flow.json", f"--run-id={answered_while_busy}").exit_code == 3
    with Ui(folder) as later, SQLiteCheckpointStore() as store:
        wait_until(lambda: not any((store.folder / "answers").iterdir()))
        assert later.call("inbox/count") == 1


def test_a_crashed_run_stays_in_the_inbox_after_a_resume_that_was_refused(ui, crashed):
    assert "is waiting" in flow("resume", crashed, "--answer=other=1").envelope["message"]
    assert ui.call("inbox/count") == 1
