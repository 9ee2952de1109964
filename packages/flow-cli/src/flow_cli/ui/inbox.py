"""The requests that wait for a person, and their answers on the way to the runs."""

from __future__ import annotations

import shlex
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from flow_engine import SQLiteCheckpointStore, WorkflowError
from flow_engine.inspection import Entry
from flow_engine.runtime.records import already_running
from flow_engine.runtime.results import APPROVAL
from flow_engine.runtime.values import parse_json_text

from ..mcp_server.runs import answer_text
from .held import Answer, HeldAnswers, Question
from .journals import Journals, addresses_around
from .launcher import Launcher
from .refusal import Refusal

_REQUESTS_PER_PAGE = 25
_POLL_SECONDS = 0.3
_ANSWERABLE = ("paused", "interrupted")
# One query, since a run that is resumed between two would be missed by both.
_OPEN_RUNS = (
    "SELECT id, workflow, started, ended, status, owner FROM runs "
    "WHERE status IN ('running', 'paused', 'interrupted') ORDER BY started"
)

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
            seen = run["started"], run["ended"]
            if self._seen != seen and (info := store.get(run["id"])) and info["envelope"]:
                self._seen, self._in_envelope = seen, info["envelope"]["context"].get("waiting", [])
            if self._seen == seen:  # or it has just been resumed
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
        self._held = HeldAnswers(self._store.folder)
        self._awaited: set[Question] = set()  # being given, while the page waits for the outcome
        self._served: set[str] = set()  # the runs that a thread is giving answers to

    def take_over(self) -> None:
        """Go on with the answers that an earlier `flow ui` held."""
        with self._lock:
            for answer in self._held:
                with suppress(WorkflowError):
                    if not self._status_for(answer):
                        self._held.drop(answer.question)
            for run in {answer.question.run for answer in self._held}:
                self._serve(run)

    def _open_requests(self) -> list[tuple[Entry, Request]]:
        with self._lock:
            runs = [
                {"id": id, "workflow": workflow, "started": started, "ended": ended, "status": status}
                for id, workflow, started, ended, stored, owner in self._store.rows(_OPEN_RUNS)
                if (status := self._store.true_status(id, stored, owner)) in ("running", *_ANSWERABLE)
            ]
            self._watched = {run["id"]: self._watched.get(run["id"]) or _Requests() for run in runs}
            return [(run, each) for run in runs for each in self._watched[run["id"]].read(self._store, run)]

    def _is_answered(self, question: Question) -> bool:
        answer = self._held.get(question)
        return question in self._awaited or bool(answer and not answer.problem)

    def count(self) -> int:
        with self._lock:
            return sum(not self._is_answered(_question(*pair)) for pair in self._open_requests())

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
        answer = self._held.get(_question(run, request))
        return request | {
            "run": run["id"],
            "workflow": run["workflow"],
            "started": run["started"],
            "dry_run": self._journals.is_dry(run),
            "is_approval": request["schema"] == APPROVAL,
            "held": bool(answer and not answer.problem),
            "problem": answer.problem if answer else None,
        }

    def answer(self, run: str, request: str, value: str) -> dict[str, bool]:
        """`value` is JSON text."""
        with self._lock:
            found = [
                pair for pair in self._open_requests() if (pair[0]["id"], pair[1]["id"]) == (run, request)
            ]
            if not found or self._is_answered(question := _question(*found[0])):
                raise Refusal(f"the request {request!r} of run {run!r} is no longer waiting", 409)
            answer = Answer(question, _answer_argument(value, found[0][1]))
            if run in self._served or found[0][0]["status"] not in _ANSWERABLE:
                self._held.keep(answer)
                self._serve(run)
                return {"held": True}
            self._held.drop(question)  # one that was refused
            self._awaited.add(question)
            self._served.add(run)
        try:
            self._launcher.launch(run, self._command(run, [answer]))
        finally:
            with self._lock:
                self._awaited.remove(question)
                self._served.remove(run)
                self._serve(run)
        return {"held": False}

    def _command(self, run: str, answers: list[Answer]) -> list[str]:
        flags = [f"--answer={answer.question.request}={answer.text}" for answer in answers]
        return self._launcher.command("resume", run, flags)

    def _held_for(self, run: str) -> list[Answer]:
        return [answer for answer in self._held if answer.question.run == run and not answer.problem]

    def _serve(self, run: str) -> None:
        if run not in self._served and self._held_for(run):
            self._served.add(run)
            threading.Thread(target=self._give_held, args=(run,), daemon=True).start()

    def _give_held(self, run: str) -> None:
        """One at a time, so that an answer that is refused does not take the others with it."""
        while True:
            with self._lock:
                if not (answers := self._held_for(run)):
                    self._served.remove(run)
                    return
            if not self._settle(answers[0]):
                time.sleep(_POLL_SECONDS)

    def _settle(self, answer: Answer) -> bool:
        """Returns False if the run cannot take it yet."""
        run = answer.question.run
        try:
            if (status := self._status_for(answer)) in _ANSWERABLE:
                self._launcher.launch(run, self._command(run, [answer]))
            elif status:
                return False
        except (Refusal, WorkflowError, OSError) as error:
            if str(error) == str(already_running(run)):  # someone else was quicker to resume it
                return False
            with self._lock:
                self._held.refuse(answer, f"The answer {answer.text} was not accepted: {error}")
        else:
            with self._lock:
                self._held.drop(answer.question)
        return True

    def _status_for(self, answer: Answer) -> str | None:
        """That of its run; None if the run has succeeded or been deleted, and so needs no answer."""
        info = self._store.get(answer.question.run)
        if info and info["started"] == answer.question.started and info["status"] != "succeeded":
            return info["status"]
        return None

    def undelivered(self) -> list[str]:
        """The commands that would give the answers that are still held."""
        with self._lock:
            held = {run: self._held_for(run) for run in sorted(self._served)}
        return [
            shlex.join(["flow", *self._command(run, answers)]) for run, answers in held.items() if answers
        ]


def _question(run: Entry, request: Request) -> Question:
    return Question(run["id"], run["started"], request["id"])


def _answer_argument(json_text: str, request: Request) -> str:
    try:
        return answer_text(parse_json_text(json_text), request)
    except ValueError as error:
        raise Refusal(f"the answer is refused: {error}") from None
