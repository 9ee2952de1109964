"""HTTP hooks, against the real listener on loopback."""

import hmac
import json
import subprocess
from pathlib import Path

import pytest

from flow_scheduling import list_schedules, start, stop, uninstall
from flow_scheduling.places import registry_file
from support.command import flow
from support.documents import BOOL, INT, TEXT, human
from support.hooks import HttpHook, await_serving, request
from support.processes import is_alive, wait_until
from support.schedules import GATED, asking, hook, one_step, open_gate, recorded_runs, started_in, timer
from support.systemd import run_unit, start_unit, unit_files


def test_the_listeners_unit_fires_a_hook_in_the_bundles_interpreter(install, listener):
    body = "import sys\nreturn [text, sys.prefix, sys.orig_argv[2:]]"
    report = install(one_step(hook(inputs={"text": "scheduled"}), body), venv=True)
    sender, venv = HttpHook(report), f"{report.schedule.build}/venv"
    listener.process = start_unit(unit_files()[0], stdout=None, stderr=subprocess.DEVNULL)
    await_serving(listener.process)
    large = "é\0\n" * 70_000  # more than an argument or a variable could hold
    receipts = [sender.accepted(event) for event in (b"", {"text": large, "other": 1})]
    outputs = [sender.output(receipt)["result"] for receipt in receipts]
    assert outputs == [["scheduled", venv, ["--fired"]], [large, venv, ["--fired"]]]
    assert {run["id"] for run in flow("runs", "list", "--json").json} == {each["runId"] for each in receipts}
    assert list_schedules()[0]["state"] == "listening"
    assert listener.stop() == 0


def test_wrong_or_missing_tokens_start_nothing(install, listener):
    first = hook()
    sender = HttpHook(install(one_step(first)))
    other = HttpHook(
        install(one_step(hook({"port": first["listen"]["port"], "path": "/other"})), name="other")
    )
    listener.start()
    for token in (None, "wrong", "é", sender.token[:-1], other.token):
        assert request(sender.url, {}, token)[0] == 401
    assert request(sender.url, {}, headers={"Authorization": f"Basic {sender.token}"})[0] == 401
    assert request(sender.url + "x", {}, sender.token)[0] == 404
    assert request(sender.url, token=sender.token)[0] == 405
    receipt = sender.accepted({})
    sender.output(receipt)
    assert [run["id"] for run in recorded_runs()] == [receipt["runId"]]
    for body in (None, {"signal": "go"}):
        assert request(receipt["statusUrl"], body, other.token)[0] == 401


def test_a_token_lasts_until_a_new_one_is_asked_for(install, listener):
    schedule = hook()
    sender = HttpHook(install(one_step(schedule)))
    listener.start()
    assert install(one_step(schedule, "return 'second'")).token is None
    assert sender.output(sender.accepted({})) == {"result": "second"}
    renewed = HttpHook(install(one_step(schedule), new_token=True))
    assert (sender.send({})[0], renewed.send({})[0]) == (401, 202)
    install(one_step(schedule), secret=False)
    assert request(sender.url, {})[0] == 202
    assert request(sender.url, {}, headers={"Origin": "https://example.org"})[0] == 403


def test_signatures_are_checked_as_github_makes_them(install, listener, tmp_path):
    secret = "It's a Secret to Everybody"
    (keys := tmp_path / "keys").write_text(f'HOOK_SECRET="{secret}"\nKEY=mine')
    body = "import os\nreturn [text, os.environ.get('HOOK_SECRET'), os.environ['KEY']]"
    sender = HttpHook(install(one_step(hook({"secret_env": "HOOK_SECRET"}), body), env_file=str(keys)))
    listener.start()
    event = b'{"text": "pushed"}'
    signature = "sha256=" + hmac.new(secret.encode(), event, "sha256").hexdigest()
    for wrong in ("", "sha256=", "é", signature[:-1], signature.removeprefix("sha256=")):
        assert sender.send(event, X_Hub_Signature_256=wrong)[0] == 401
    assert sender.send(event + b" ", X_Hub_Signature_256=signature)[0] == 401
    assert sender.send(event, X_Hub_Signature_256=signature, X_GitHub_Event="ping")[0] == 200
    receipt = sender.accepted(event, X_Hub_Signature_256=signature)
    sender.token = secret
    assert sender.output(receipt) == {"result": ["pushed", None, "mine"]} and len(recorded_runs()) == 1
    keys.write_text("HOOK_SECRET=")
    assert request(sender.url, event, headers={"Authorization": "Bearer "})[0] == 503


def test_no_firing_sees_the_secret_of_a_hook_with_the_same_env_file(install, listener, tmp_path):
    (keys := tmp_path / "keys").write_text("A=a\nB=b\nC=mine")
    (link := tmp_path / "link").symlink_to(keys)
    (unrelated := tmp_path / "unrelated").write_text("C=c")
    body, expected = "import os\nreturn list(map(os.getenv, 'ABC'))", {"result": [None, None, "mine"]}
    install(asking(timer(), "go", {"answer": TEXT}, body), name="paused", env_file=str(keys))
    install(one_step(timer(), body), name="timer", env_file=str(keys))
    senders = {
        name: HttpHook(install(one_step(hook({"secret_env": name}), body), name=name, env_file=str(file)))
        for name, file in (("A", keys), ("B", link), ("C", unrelated))
    }
    listener.start()
    for name in "AB":
        senders[name].token = name.lower()
        assert senders[name].output(senders[name].accepted({})) == expected
    paused, fired = map(run_unit, unit_files("flow-timer-*.service"))
    assert fired.output == expected
    assert flow("resume", paused.context["runId"], "--signal", "go", env={"B": "b"}).output == expected
    registry_file().write_text("[")
    assert "secrets of hooks" in run_unit(unit_files("*-timer.service")[0]).envelope["message"]


def test_bad_events_are_refused_with_their_cause(install, listener):
    sender = HttpHook(install(one_step(hook(), state={}, in_schema={"text": TEXT, "n": INT})))
    listener.start("--max-body", "5000")
    for body, status, cause in [
        (b'{"n": 1,}', 400, "line 1 column"),
        (b"\xff\xff\xff", 400, "not valid JSON"),
        (b'{"n": 1, "n": 2}', 400, "'n' is repeated"),
        (b'{"n": NaN}', 400, "NaN"),
        (b"[" * 2000 + b"]" * 2000, 400, "nest"),
        (b"[1]", 400, "expected a JSON object"),
        ({"text": "x"}, 400, "missing input 'n'"),
        ({"text": "x", "n": "\ud800"}, 400, "input 'n': expected integer"),
        ({"text": "x" * 5000, "n": 1}, 413, "5,000 bytes"),
        (iter([b" " * 3000] * 2), 413, "5,000 bytes"),
    ]:
        found, reply = sender.send(body)
        assert found == status and cause in reply["error"]
    saved_on_windows = json.dumps({"text": "é", "n": 1}, ensure_ascii=False).encode("utf-16")
    assert sender.output(sender.accepted(saved_on_windows)) == {"result": "é"} and len(recorded_runs()) == 1


def test_a_repeated_delivery_runs_once(install, listener):
    sender = HttpHook(install(one_step(hook())))
    listener.start()
    first = sender.accepted({"text": "a"}, X_GitHub_Delivery="1")
    sender.output(first)
    listener.stop()
    listener.start()
    assert sender.accepted({"text": "a"}, Idempotency_Key="1") == first | {"duplicate": True}
    assert sender.send({"text": "b"}, Idempotency_Key="1")[0] == 409
    assert len(recorded_runs()) == 1


def test_firings_and_the_queue_are_bounded(install, listener):
    report = install(one_step(hook(), GATED))
    sender = HttpHook(report)
    listener.start("--max-firings", "2", "--max-queue", "4")
    receipts = [sender.accepted({"text": str(number)}) for number in range(4)]
    assert sender.send({})[0] == 429
    wait_until(lambda: len(started_in(report.schedule)) == 2)
    assert [sender.status(each)["status"] for each in receipts] == ["running", "running", "queued", "queued"]
    assert list_schedules()[0]["waiting"] == 4
    open_gate(report.schedule)
    assert [sender.output(each)["result"] for each in receipts] == list("0123")
    assert sender.send({})[0] == 202


@pytest.mark.parametrize(
    ("outputs", "event", "answer"),
    [
        ({"answer": {"type": "object"}}, {"a": [1], "b": None}, {"a": [1], "b": None}),
        ({"answer": TEXT}, {"a": 1}, "approved"),
        ({"answer": BOOL}, {"answer": False, "a": 1}, False),
        ({"answer": INT, "note?": TEXT}, {"answer": 7, "a": 1}, 7),
    ],
)
def test_an_event_answers_its_signal(install, listener, outputs, event, answer):
    sender = HttpHook(install(asking(hook(), "go", outputs, "return answer")))
    listener.start()
    assert sender.output(sender.accepted(event)) == {"result": answer}
    assert sender.send({})[0] == (400 if "answer" in event else 202)


@pytest.mark.parametrize("schema", [TEXT, {"enum": ["approved", "rejected"]}])
def test_a_rejection_is_not_taken_for_approval(install, listener, schema):
    sender = HttpHook(install(asking(hook(), "go", {"answer": schema})))
    listener.start()
    assert sender.output(sender.accepted({"answer": "rejected"})) == {"result": "rejected"}
    assert sender.output(sender.accepted({"other": "rejected"})) == {"result": "approved"}


def test_a_node_without_outputs_is_only_approved(install, listener):
    content = asking(hook(), "go", {"answer": TEXT})
    content["nodes"].append(human("gate", outputs={}))
    sender = HttpHook(install(content))
    listener.start()
    status, reply = sender.send({"answer": "rejected"})
    assert status == 400 and "'ask' and 'gate'" in reply["error"]
    assert sender.output(sender.accepted({"other": 1})) == {"result": "approved"}


def test_a_paused_firing_is_answered_by_post_or_by_resume(install, listener):
    schedule = hook()
    sender = HttpHook(install(asking(schedule, "approve", {"answer": INT})))
    listener.start()
    receipts = [sender.accepted({}) for _ in range(3)]
    assert [sender.settled(each)["result"]["context"]["waiting"][0]["id"] for each in receipts] == ["ask"] * 3
    install(one_step(schedule))  # they go on with the bundle that began them

    def answer(receipt, body):
        return request(receipt["statusUrl"], body, sender.token)

    for body, cause in [
        ({"signal": "approve", "value": "many"}, "expected integer"),
        ({"signal": "aprove"}, "did you mean 'approve'"),
        ({"answers": {"tell": 1}}, "no request 'tell'"),
        ({"value": 1}, "expected {"),
    ]:
        status, reply = answer(receipts[0], body)
        assert status == 400 and cause in reply["error"]
    assert answer(receipts[0], {"signal": "approve", "value": 1})[0] == 202
    assert answer(receipts[0], {"signal": "approve", "value": 9})[0] == 409
    assert answer(receipts[1], {"answers": {"ask": 2}})[0] == 202
    assert flow("resume", receipts[2]["runId"], "--signal", "approve=3").exit_code == 0
    assert [sender.output(each)["result"] for each in receipts] == ["1", "2", "3"]
    assert sender.status(receipts[2])["message"] == "Workflow completed"


def test_stop_ends_the_running_firing_and_start_takes_up_the_queue(install, listener):
    report = install(one_step(hook(), GATED))
    sender = HttpHook(report)
    listener.start("--max-firings", "1")
    running, queued = sender.accepted({}), sender.accepted({})
    (process,) = wait_until(lambda: started_in(report.schedule))
    stop("case")
    assert not is_alive(process)
    with pytest.raises(ConnectionRefusedError):
        sender.send({})
    open_gate(report.schedule)
    start("case")
    assert sender.output(queued) == {"result": "default"}
    ended = sender.settled(running)
    assert (ended["status"], ended["message"]) == ("cancelled", "the schedule was stopped")


def test_uninstall_says_how_many_events_will_not_run(install, listener):
    report = install(one_step(hook(), GATED))
    listener.start("--max-firings", "1")
    for _ in range(3):
        HttpHook(report).accepted({})
    wait_until(lambda: started_in(report.schedule))
    assert "will not run: 2" in uninstall("case").notes[0]
    assert [run["status"] for run in recorded_runs()] == ["cancelled"]
    assert Path(report.schedule.workspace, "started").exists()
