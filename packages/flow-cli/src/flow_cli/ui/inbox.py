"""The requests that wait for a person, and their answers on the way to the runs."""

from __future__ import annotations

import shlex
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from flow_engine import SQLiteCheckpointStore, WorkflowError
from flow_engine.inspection import Entry, list_runs
from flow_engine.runtime.results import APPROVAL
from flow_engine.runtime.values import parse_json_text

from ..mcp_server.runs import answer_text
from .journals import Journals, addresses_around
from .launcher import Launcher
from .refusal import Refusal

_REQUESTS_PER_PAGE = 25
_POLL_SECONDS = 0.3
_ANSWERABLE = ("paused", "interrupted")

Request = dict[str, Any]


class _Requests:
    """One run's open requests. A paused run's envelope has them; otherwise they are in its journal."""

    def __init__(self) -> None:
        self._position, self._seen = 0, (0.0, 0.0)
        self._in_journal: dict[str, Request] = {}
        self._inside: dict[str, list[str]] = defaultdict(list)  # by the fan-outs and subflows around them
        self._in_envelope: list[Request] = []

    def read(self, store: SQLiteCheckpointStore, run: Entry) -> list[Request]:
        if run["status"] == "paused":
            if self._seen != (seen := (run["started"], run["ended"])):
                info = store.get(run["id"])
                if not info or not info["envelope"]:  # it has just been resumed
                    return self._in_envelope
                self._seen, self._in_envelope = seen, info["envelope"]["context"].get("waiting", [])
            return self._in_envelope
        with suppress(WorkflowError):  # one damaged journal must not hide the other runs' requests
            self._read_journal(store, run["id"])
        return list(self._in_journal.values())

    def _read_journal(self, store: SQLiteCheckpointStore, run_id: str) -> None:
        for position, records in store.commits(run_id, self._position):
            self._position = position
            for record in records:
                if record["status"] == "waiting":
                    self._in_journal[record["address"]] = record["request"]
                    for around in addresses_around(record["address"]):
                        self._inside[around].append(record["address"])
                elif self._in_journal and record["status"] in ("done", "failed", "retrying"):
                    self._close(record["address"], is_given_up=record["status"] != "done")

    def _close(self, address: str, *, is_given_up: bool) -> None:
        self._in_journal.pop(address, None)
        for request in self._inside.pop(address, ()) if is_given_up else ():
            self._in_journal.pop(request, None)


class Inbox:
    """Only a run that has stopped can be resumed, so an answer to a busy one is held until then."""

    def __init__(self, journals: Journals, launcher: Launcher) -> None:
        self._journals, self._store, self._launcher = journals, journals.store, launcher
        self._lock = threading.RLock()
        self._watched: dict[str, _Requests] = {}
        self._held: dict[str, dict[str, str]] = {}  # by run and request, as `--answer` takes them
        self._awaited: set[tuple[str, str]] = set()  # those of them whose page still waits for the outcome
        self._problems: dict[str, dict[str, str]] = defaultdict(dict)  # why a held answer was refused

    def _open_requests(self) -> list[tuple[Entry, Request]]:
        runs = [run for status in ("running", *_ANSWERABLE) for run in list_runs(self._store, status=status)]
        runs = sorted({run["id"]: run for run in runs}.values(), key=lambda run: run["started"])
        with self._lock:
            self._watched = {run["id"]: self._watched.get(run["id"]) or _Requests() for run in runs}
            return [(run, each) for run in runs for each in self._watched[run["id"]].read(self._store, run)]

    def count(self) -> int:
        with self._lock:
            return sum(each["id"] not in self._held.get(run["id"], ()) for run, each in self._open_requests())

    def listing(self, page: int = 0, run: str | None = None, only: str | None = None) -> dict[str, Any]:
        """Oldest first: all requests, those of one `run`, or `only` the one with this id."""
        with self._lock:
            found = [
                (owner, request)
                for owner, request in self._open_requests()
                if run in (None, owner["id"]) and only in (None, request["id"])
            ]
            first = max(page, 0) * _REQUESTS_PER_PAGE
            requests = [self._describe(*pair) for pair in found[first : first + _REQUESTS_PER_PAGE]]
        return {"requests": requests, "more": len(found) > first + _REQUESTS_PER_PAGE}

    def _describe(self, run: Entry, request: Request) -> Request:
        run_id, address = run["id"], request["id"]
        return request | {
            "run": run_id,
            "workflow": run["workflow"],
            "started": run["started"],
            "dry_run": self._journals.is_dry(run),
            "is_approval": request["schema"] == APPROVAL,
            "held": address in self._held.get(run_id, ()) and (run_id, address) not in self._awaited,
            "problem": self._problems[run_id].get(address),
        }

    def answer(self, run: str, request: str, value: str) -> dict[str, bool]:
        """`value` is JSON text."""
        with self._lock:
            found = [
                pair for pair in self._open_requests() if (pair[0]["id"], pair[1]["id"]) == (run, request)
            ]
            if not found or request in self._held.get(run, ()):
                raise Refusal(f"the request {request!r} of run {run!r} is no longer waiting", 409)
            text = _answer_argument(value, found[0][1])
            self._problems[run].pop(request, None)
            is_first = run not in self._held  # else a thread is already delivering this run's answers
            self._held.setdefault(run, {})[request] = text
            if is_given_now := is_first and found[0][0]["status"] in _ANSWERABLE:
                self._awaited.add((run, request))
        try:
            if is_given_now:
                self._deliver(run, {request: text})
        finally:
            self._awaited.discard((run, request))
            if is_first:
                threading.Thread(target=self._deliver_held, args=(run,), daemon=True).start()
        return {"held": not is_given_now}

    def _command(self, run: str, answers: dict[str, str]) -> list[str]:
        return self._launcher.command(
            "resume", run, [f"--answer={id}={text}" for id, text in answers.items()]
        )

    def _deliver(self, run: str, answers: dict[str, str]) -> None:
        try:
            self._launcher.launch(run, self._command(run, answers))
        finally:
            with self._lock:
                for request in answers:
                    del self._held[run][request]

    def _deliver_held(self, run: str) -> None:
        while True:
            with self._lock:
                if not (answers := dict(self._held[run])):
                    del self._held[run]
                    return
            try:
                info = self._store.get(run)
                if info and info["status"] not in (*_ANSWERABLE, "succeeded"):
                    time.sleep(_POLL_SECONDS)
                    continue
                # One at a time, so that an answer that is refused does not take the others with it.
                answers = dict([next(iter(answers.items()))])
                self._deliver(run, answers)
            except (Refusal, WorkflowError, OSError) as error:
                with self._lock:
                    for request, text in answers.items():
                        self._held[run].pop(request, None)
                        self._problems[run][request] = f"The answer {text} was not accepted: {error}"

    def undelivered(self) -> list[str]:
        """The commands that would give the answers that are still held."""
        with self._lock:
            held = {run: answers for run, answers in self._held.items() if answers}
            return [shlex.join(["flow", *self._command(run, answers)]) for run, answers in held.items()]


def _answer_argument(json_text: str, request: Request) -> str:
    try:
        return answer_text(parse_json_text(json_text), request)
    except ValueError as error:
        raise Refusal(f"the answer is refused: {error}") from None
