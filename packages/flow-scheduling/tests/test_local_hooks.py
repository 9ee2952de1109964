"""File drops and Unix sockets."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from flow_scheduling import SchedulingError, list_schedules, start
from support.command import flow
from support.processes import wait_until
from support.schedules import GATED, hook, one_step, open_gate, recorded_runs, started_in

DROP = hook({"type": "file", "dir": "inbox"})


def results(count):
    def finished():
        return [
            run["envelope"]["output"]["result"] for run in recorded_runs() if run["status"] == "succeeded"
        ]

    return sorted(wait_until(lambda: len(found := finished()) >= count and found))


def converse(path, data):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        with client.makefile() as replies:
            return list(map(json.loads, replies))


@pytest.fixture
def socket_path():
    return Path(os.environ["XDG_RUNTIME_DIR"], "in.sock")


def test_dropped_files_run_once_and_are_kept(install, listener):
    inbox = Path(install(one_step(DROP)).schedule.listen["dir"])
    (inbox / "early.json").write_text('{"text": "early"}')
    ignored = [inbox / name for name in (".hidden.json", "draft.json.tmp")]
    for file in ignored:
        file.write_text("{}")
    (inbox / "link.json").symlink_to(ignored[0])
    (inbox / "broken.json").write_text('{"text": ')
    listener.start()
    with (inbox / "slow.JSON").open("w") as slow:
        print('{"text": ', file=slow, flush=True)
        (inbox / "witness.json").write_text('{"text": "witness"}')
        # The half-written file keeps changing until the listener has looked at the folder.
        wait_until(lambda: os.utime(slow.fileno()) or not (inbox / "witness.json").exists())
        print('"slow"}', file=slow)
    assert results(3) == ["early", "slow", "witness"]
    (inbox / "early.json").write_bytes('{"text": "early"}\r\n'.encode("utf-8-sig"))
    assert results(4) == ["early", "early", "slow", "witness"]
    (broken,) = wait_until(lambda: list(inbox.glob("rejected/*broken.json")))
    assert "not valid JSON" in Path(f"{broken}.error").read_text()
    assert {file.name.rpartition("-")[0] for file in inbox.glob("accepted/*")} == {
        run["id"] for run in recorded_runs()
    }
    assert all(file.exists() for file in ignored) and len(recorded_runs()) == 4


def test_a_name_that_is_not_utf8_does_not_end_the_watch(install, listener):
    inbox = Path(install(one_step(DROP)).schedule.listen["dir"])
    listener.start()
    for count, name in enumerate([b"first.json", b"caf\xe9.json", b"last.json"], 1):
        (inbox / os.fsdecode(name)).write_text("{}")
        assert results(count) == ["default"] * count
    assert listener.stop() == 0


def test_files_wait_while_the_queue_is_full(install, listener):
    schedule = install(one_step(DROP, GATED)).schedule
    inbox = Path(schedule.listen["dir"])
    for text in "abc":
        (inbox / f"{text}.json").write_text(json.dumps({"text": text}))
    listener.start("--max-queue", "1")
    wait_until(lambda: started_in(schedule))
    assert (inbox / "c.json").exists()
    open_gate(schedule)
    assert results(3) == ["a", "b", "c"]


def test_a_file_that_was_queued_just_before_a_crash_runs_once(install, listener):
    inbox = Path(install(one_step(DROP)).schedule.listen["dir"])
    claimed = inbox / ".claimed/0123-event.json"
    claimed.parent.mkdir()
    listener.start()
    for _ in range(2):
        (inbox / "draft").write_text("{}")
        (inbox / "draft").rename(claimed)
        wait_until(lambda: not claimed.exists())
    shutil.rmtree(inbox)  # the listener makes it again
    wait_until(inbox.exists)
    (inbox / "last.json").write_text('{"text": "last"}')
    wait_until(lambda: not list_schedules()[0]["waiting"] and "last" in results(2))
    assert results(2) == ["default", "last"]


def test_a_socket_takes_a_line_for_each_event(install, listener, socket_path):
    install(one_step(hook({"type": "socket", "path": str(socket_path)})))
    listener.start("--max-body", "100")
    assert socket_path.stat().st_mode & 0o777 == 0o600
    once = b'{"text": "once", "$delivery": 7}\r\n'
    indented = json.dumps({"text": "indented", "more": {"a": {}}}, indent=2).encode()
    replies = converse(socket_path, once + b"\n" + once + indented + b'\n{"text": "last"}')
    assert [(each["status"], each["duplicate"]) for each in replies] == [(202, n == 1) for n in range(4)]
    assert [each["status"] for each in converse(socket_path, b"nonsense\n{}\n")] == [400]
    assert [each["status"] for each in converse(socket_path, b'{"text": "%s"}' % (b"x" * 200))] == [413]
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(socket_path))
        client.sendall(once.strip())
        assert json.loads(client.recv(1000))["duplicate"] is True
    listener.kill()
    listener.start()
    assert converse(socket_path, once)[0]["runId"] == replies[0]["runId"]
    assert results(3) == ["indented", "last", "once"]
    assert listener.stop() == 0 and not socket_path.exists()


def test_an_address_that_is_taken_fails_only_its_own_hook(install, listener, socket_path):
    install(one_step(DROP), name="drop")
    listener.start()
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(socket_path))
        other.listen()
        with pytest.raises(SchedulingError, match="Address already in use"):
            install(one_step(hook({"type": "socket", "path": str(socket_path)})))
    assert [(each["name"], each["state"]) for each in list_schedules()] == [("drop", "listening")]
    assert "already running" in flow("scheduling", "listen").stderr


def test_a_hook_that_is_not_started_is_not_served_yet(install, listener, socket_path):
    listener.start()
    install(one_step(hook({"type": "socket", "path": str(socket_path)})), start=False)
    assert not socket_path.exists() and list_schedules()[0]["state"] == "not started"
    start("case")
    assert converse(socket_path, b"{}")[0]["status"] == 202
