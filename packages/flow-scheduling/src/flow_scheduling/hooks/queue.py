"""Accepted events, and answers to their runs, kept in SQLite until they have run."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from flow_engine.runtime.values import Values, digest_of

from ..errors import SchedulingError
from ..places import listener_folder

_VERSION = 1
REMEMBERED_DAYS = 30
_TABLES = f"""
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, hook TEXT NOT NULL, run_id TEXT NOT NULL, kind TEXT NOT NULL,
    delivery TEXT, digest TEXT NOT NULL, finished REAL, message TEXT, body TEXT, UNIQUE (hook, delivery)
);
CREATE INDEX jobs_by_run ON jobs (run_id);
CREATE INDEX jobs_by_finish ON jobs (finished, hook);
PRAGMA user_version = {_VERSION};
PRAGMA journal_mode = WAL;
"""
_COLUMNS = "number, hook, run_id, kind, digest, finished, message"


class Job(NamedTuple):
    """`kind` is `event` or `answers`. `message` says what went wrong, if the run's record cannot."""

    number: int
    hook: str
    run_id: str
    kind: str
    digest: str
    finished: float | None
    message: str | None


class Queue:
    """Every change is one synced commit."""

    def __init__(self, file: Path) -> None:
        self._file = file
        if not file.exists():
            _create(file)
        self._connection = sqlite3.connect(file, timeout=10, isolation_level=None)
        ((version,),) = self._rows("PRAGMA user_version")
        if version > _VERSION:
            raise SchedulingError(f"{file} was written by a newer Flow (format {version}): upgrade")
        self._rows("PRAGMA synchronous = FULL")

    def close(self) -> None:
        self._connection.close()

    def add(self, hook: str, run_id: str, kind: str, body: Values, delivery: str | None = None) -> None:
        row = (_text(hook), run_id, kind, delivery and digest_of(delivery), digest_of(body), json.dumps(body))
        self._rows("INSERT INTO jobs (hook, run_id, kind, delivery, digest, body) VALUES (?,?,?,?,?,?)", *row)

    def delivered(self, hook: str, delivery: str) -> Job | None:
        return self._job("hook = ? AND delivery = ?", _text(hook), digest_of(delivery))

    def latest_of(self, run_id: str) -> Job | None:
        return self._job("run_id = ? ORDER BY number DESC", run_id) if run_id.isascii() else None

    def next_of(self, hook: str, taken: Collection[int]) -> Job | None:
        others = f"number NOT IN ({', '.join('?' * len(taken))})"
        return self._job(f"finished IS NULL AND hook = ? AND {others} ORDER BY number", _text(hook), *taken)

    def body_of(self, job: Job) -> Values:
        for (body,) in self._rows("SELECT body FROM jobs WHERE number = ? AND finished IS NULL", job.number):
            return dict(json.loads(body))
        raise SchedulingError("it is no longer in the queue")

    def counts(self) -> dict[str, int]:
        """The number of unfinished jobs, by hook."""
        rows = self._rows("SELECT hook, count(*) FROM jobs WHERE finished IS NULL GROUP BY hook")
        return {json.loads(hook): count for hook, count in rows}

    def first_held_up(self, hook: str) -> Job | None:
        return self._job("finished IS NULL AND hook = ? AND message != 'null' ORDER BY number", _text(hook))

    def note(self, job: Job, message: str | None) -> None:
        self._rows("UPDATE jobs SET message = ? WHERE number = ?", _text(message), job.number)

    def finish(self, job: Job, message: str | None) -> None:
        change = "UPDATE jobs SET finished = ?, message = ?, body = NULL WHERE number = ?"
        self._rows(change, time.time(), _text(message), job.number)

    def drop_unfinished(self, hook: str) -> list[str]:
        """Gives their run ids. Their delivery ids are forgotten, so they can be sent again."""
        where = "FROM jobs WHERE finished IS NULL AND hook = ?"
        rows = self._rows(f"SELECT run_id {where}", _text(hook))
        self._rows(f"DELETE {where}", _text(hook))
        return [run_id for (run_id,) in rows]

    def forget_old(self) -> None:
        self._rows("DELETE FROM jobs WHERE finished < ?", time.time() - REMEMBERED_DAYS * 86400)

    def _job(self, where: str, *values: Any) -> Job | None:
        for row in self._rows(f"SELECT {_COLUMNS} FROM jobs WHERE {where} LIMIT 1", *values):
            job = Job(*row)
            return job._replace(hook=json.loads(job.hook), message=json.loads(job.message or "null"))
        return None

    def _rows(self, query: str, *values: Any) -> list[Any]:
        try:
            return self._connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise SchedulingError(f"cannot use the event queue {self._file}: {error}") from None


def _create(file: Path) -> None:
    """It appears complete, since SQLite does not wait for a reader when it changes the journal mode."""
    draft = file.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.executescript(_TABLES)
    except sqlite3.Error as error:
        raise SchedulingError(f"cannot make the event queue {file}: {error}") from None
    draft.replace(file)


_text = json.dumps
"""Names and messages are stored as JSON, since SQLite takes no lone surrogate."""


def queue_file() -> Path:
    return listener_folder() / "events.sqlite"


@contextmanager
def open_queue() -> Iterator[Queue | None]:
    """None if no listener has ever run."""
    if not queue_file().exists():
        yield None
        return
    with closing(Queue(queue_file())) as queue:
        yield queue
