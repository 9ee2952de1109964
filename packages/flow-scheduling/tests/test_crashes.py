"""Whatever dies, an accepted event runs, and as one run."""

import http.client
import json
import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from flow_engine.runtime.children import descendants_of, send_signal
from flow_scheduling import list_schedules, start
from support.command import flow
from support.documents import ANY, INT, TEXT, document, edge, script
from support.hooks import HttpHook, request
from support.processes import wait_until
from support.schedules import GATED, asking, hook, one_step, open_gate, recorded_runs, started_in

PAID = "with open(ctx.workspace / 'paid', 'a') as file:\n    file.write(text + '\\n')\nreturn text"


def paid_then_gated(schedule):
    nodes = [
        script("pay", PAID, {"text": TEXT}, {"text": TEXT}),
        script("wait", GATED, {"text": TEXT}, {"result": ANY}),
    ]
    edges = [edge("$in", "pay", "text"), edge("pay", "wait", "text"), edge("wait", "$output", "result")]
    return document(nodes, edges, in_schema={"text": TEXT}, schedule=schedule)


def kill_everything(listener):
    """As a power cut would. Each process is frozen first, so that none sees another die."""
    os.kill(listener.process.pid, signal.SIGSTOP)
    send_signal(descendants_of(listener.process.pid), signal.SIGSTOP)
    send_signal(descendants_of(listener.process.pid), signal.SIGKILL)
    listener.kill()


@pytest.mark.parametrize(
    ("end", "starts"),
    [(lambda listener: listener.kill(), 1), (lambda listener: listener.stop(), 2), (kill_everything, 2)],
    ids=["listener killed", "listener stopped", "everything killed"],
)
def test_a_firing_goes_on_without_repeating_finished_work(install, listener, end, starts):
    schedule = hook()
    report = install(paid_then_gated(schedule))
    sender = HttpHook(report)
    listener.start("--max-firings", "1")
    running, queued = sender.accepted({"text": "a"}), sender.accepted({"text": "b"})
    wait_until(lambda: started_in(report.schedule))
    end(listener)
    install(one_step(schedule, "return text * 2"))
    listener.start("--max-firings", "1")
    open_gate(report.schedule)
    assert [sender.output(running), sender.output(queued)] == [{"result": "a"}, {"result": "bb"}]
    assert Path(report.schedule.workspace, "paid").read_text() == "a\n"
    assert len(started_in(report.schedule)) == starts and len(recorded_runs()) == 2


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("raise ValueError('no')", "failed", "ValueError: no"),
        ("os._exit(7)", "interrupted", "exited with code 7"),
    ],
)
def test_a_firing_that_fails_is_not_fired_again(install, listener, body, status, message):
    report = install(one_step(hook(), PAID.replace("return text", f"import os\n{body}")))
    sender = HttpHook(report)
    listener.start()
    receipt = sender.accepted({})
    ended = sender.settled(receipt)
    assert ended["status"] == status and message in ended["message"]
    wait_until(lambda: not list_schedules()[0]["waiting"])
    assert Path(report.schedule.workspace, "paid").read_text() == "default\n"


def test_an_event_waits_while_its_firing_cannot_start(install, listener, tmp_path):
    (keys := tmp_path / "keys").touch()
    sender = HttpHook(install(one_step(hook()), env_file=str(keys)))
    keys.unlink()
    listener.start()
    receipt = sender.accepted({"text": "kept"})
    assert "cannot read the env file" in wait_until(lambda: sender.status(receipt)["message"])
    assert sender.status(receipt)["status"] == "queued"
    assert f"{receipt['runId']} stays queued: cannot read" in wait_until(
        lambda: list_schedules()[0]["problem"]
    )
    keys.touch()
    start("case")
    assert sender.output(receipt) == {"result": "kept"}


@pytest.mark.parametrize("setting", ["PYTHONHOME=/nowhere", "FLOW_MAX_TOKENS=many"])
def test_no_event_fails_for_what_would_keep_any_from_starting(install, listener, tmp_path, setting):
    (keys := tmp_path / "keys").touch()
    sender = HttpHook(install(one_step(hook()), env_file=str(keys)))
    keys.write_text(setting)
    listener.start("--max-firings", "1")
    receipts = [sender.accepted({"text": text}) for text in "ab"]
    wait_until(lambda: sender.status(receipts[0])["message"])
    keys.write_text("")
    start("case")
    assert [sender.output(each)["result"] for each in receipts] == ["a", "b"]


def test_an_event_waits_while_its_run_cannot_be_recorded(install, listener, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOW_CHECKPOINT_DIR", str(store := tmp_path / "store"))
    sender = HttpHook(install(one_step(hook())))
    store.touch()
    listener.start()
    receipt = sender.accepted({})
    assert "run store" in wait_until(lambda: sender.status(receipt)["message"])
    store.unlink()
    start("case")
    assert sender.output(receipt) == {"result": "default"}


def test_an_answer_waits_while_its_run_cannot_go_on(install, listener, tmp_path):
    (keys := tmp_path / "keys").touch()
    sender = HttpHook(install(asking(hook(), "approve", {"answer": TEXT}), env_file=str(keys)))
    listener.start()
    receipt = sender.accepted({})
    assert sender.settled(receipt)["status"] == "paused"
    keys.unlink()
    assert request(receipt["statusUrl"], {"signal": "approve"}, sender.token)[0] == 202
    assert "cannot read the env file" in wait_until(lambda: sender.status(receipt)["message"])
    keys.touch()
    start("case")
    assert sender.output(receipt) == {"result": "approved"}


def test_an_event_that_can_never_start_fails_and_holds_up_no_other(install, listener, tmp_path):
    (keys := tmp_path / "keys").write_text("PYTHONINTMAXSTRDIGITS=640")  # the listener's limit is higher
    sender = HttpHook(install(one_step(hook(), in_schema={"text": ANY}), env_file=str(keys)))
    listener.start("--max-firings", "1")
    bad, later = (sender.accepted({"text": text}) for text in (10**700, "later"))
    assert sender.output(later) == {"result": "later"}
    ended = sender.status(bad)
    assert ended["status"] == "failed" and "exited with code 1" in ended["message"]
    (failed,) = flow("scheduling", "list", "--json").json[0]["failed"]
    assert (failed["run"], failed["message"]) == (bad["runId"], ended["message"])
    assert f"{failed['file']} failed to start: {ended['message']}" in flow("scheduling", "list").stdout
    assert json.loads(Path(failed["file"]).read_bytes()) == {"text": 10**700}
    Path(failed["file"]).unlink()
    assert list_schedules()[0]["failed"] == []


def test_a_queued_event_that_a_new_workflow_refuses_is_kept(install, listener, tmp_path):
    (keys := tmp_path / "keys").touch()
    schedule = hook()
    sender = HttpHook(install(one_step(schedule), env_file=str(keys)))
    keys.unlink()
    listener.start()
    receipt = sender.accepted({"text": "words"})
    install(one_step(schedule, state={}, in_schema={"text": TEXT, "n": INT}))
    assert sender.settled(receipt)["status"] == "failed"
    (failed,) = list_schedules()[0]["failed"]
    assert failed["run"] == receipt["runId"] and "missing input 'n'" in failed["message"]


def test_a_firing_that_cannot_be_resumed_yet_waits_and_holds_up_no_other(install, listener, tmp_path):
    (keys := tmp_path / "keys").touch()
    schedule = hook()
    report = install(one_step(schedule, GATED), env_file=str(keys))
    sender = HttpHook(report)
    listener.start()
    receipt = sender.accepted({})
    wait_until(lambda: started_in(report.schedule))
    listener.stop()
    keys.unlink()
    install(one_step(schedule))
    listener.start("--max-firings", "1")
    assert sender.output(sender.accepted({"text": "later"})) == {"result": "later"}
    assert sender.status(receipt)["status"] == "queued"
    keys.touch()
    open_gate(report.schedule)
    start("case")
    assert sender.output(receipt) == {"result": "default"}


@pytest.mark.parametrize("count", [24, pytest.param(500, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
def test_three_kills_lose_no_event_and_double_none(install, listener, count):
    report = install(one_step(hook(), PAID))
    sender, receipts = HttpHook(report), {}

    def send(text):
        with suppress(OSError, http.client.HTTPException):
            assert request(sender.url, {"text": "forged"}, "wrong")[0] == 401
            return sender.accepted({"text": text}, X_Delivery_Id=text)

    def deliver(number):
        """Like a real sender, it tries until it is acknowledged. It keeps a little ahead of the runs."""
        wait_until(lambda: len(paid()) >= number - count // 4, 800)
        receipts[str(number)] = wait_until(lambda: send(str(number)))["runId"]

    def paid():
        file = Path(report.schedule.workspace, "paid")
        return file.read_text().split() if file.exists() else []

    listener.start()
    with ThreadPoolExecutor(4) as senders:
        sent = senders.map(deliver, range(count))
        for fifths in (1, 2, 3):
            wait_until(lambda fifths=fifths: len(paid()) >= count * fifths // 5, 800)
            listener.kill()
            listener.start()
        list(sent)
    wait_until(lambda: not list_schedules()[0]["waiting"], 800)
    runs = recorded_runs()
    assert {run["inputs"]["text"]: run["id"] for run in runs} == receipts
    assert Counter(run["status"] for run in runs) == {"succeeded": count}
    assert Counter(paid()) == Counter(map(str, range(count)))
