"""Answers that their runs have not taken yet. Each is a file in the run store, and so outlives `flow ui`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from flow_engine.runtime.values import digest_of
from flow_schema import write_atomically

_FORMAT = 1


class Question(NamedTuple):
    run: str
    started: float  # a deleted run's id may be used again
    request: str


class Answer(NamedTuple):
    question: Question
    text: str  # as `--answer` takes it
    problem: str | None = None  # why the run refused it


class HeldAnswers:
    def __init__(self, store_folder: Path) -> None:
        self._folder = store_folder / "answers"
        self._answers: dict[Question, Answer] = {}
        for file in self._folder.glob("*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):  # its request then shows as open
                stored = json.loads(file.read_bytes())
                if stored["format"] == _FORMAT:
                    question = Question(*stored["question"])
                    self._answers[question] = Answer(question, stored["text"], stored["problem"])

    def __iter__(self) -> Iterator[Answer]:
        return iter(list(self._answers.values()))

    def get(self, question: Question) -> Answer | None:
        return self._answers.get(question)

    def keep(self, answer: Answer) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        stored = {"format": _FORMAT, **answer._asdict()}
        write_atomically(self._file(answer.question), json.dumps(stored).encode())
        self._answers[answer.question] = answer

    def refuse(self, answer: Answer, problem: str) -> None:
        self._answers[answer.question] = refused = answer._replace(problem=problem)
        with suppress(OSError):  # the next `flow ui` then tries it again
            self.keep(refused)

    def drop(self, question: Question) -> None:
        if self._answers.pop(question, None):
            with suppress(OSError):  # a run does not take an answer twice
                self._file(question).unlink()

    def _file(self, question: Question) -> Path:
        return self._folder / f"{digest_of(question)}.json"
