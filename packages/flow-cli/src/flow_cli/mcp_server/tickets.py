"""Let a call that is made again find the run of the one that its client gave up on.

A *ticket* is an empty file beside the run store that names a call and its run. It lasts until the client has
been given the outcome. Whoever works on the call holds a lock on it, which dies with the server.
"""

from __future__ import annotations

import asyncio
import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from flow_engine.runtime.sessions import new_run_id
from flow_engine.runtime.sqlite_store import SQLiteCheckpointStore

from .runs import recorded_run

_RETRY_SECONDS = 3600  # later than this, an equal call wants fresh results
_TRIES, _SECONDS_BETWEEN = 20, 0.05  # a retry may arrive before the cancelled call has been wound up


class Ticket:
    def __init__(self, file: Path, flags: int = 0) -> None:
        """Raises `BlockingIOError` if another call holds it, and `FileNotFoundError` if it has gone."""
        self._file = file
        self._descriptor = os.open(file, os.O_RDONLY | flags, 0o600)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.stat()  # its last holder may have renamed or deleted it since it was opened
        except OSError:
            os.close(self._descriptor)
            raise

    def __enter__(self) -> Ticket:
        return self

    def __exit__(self, *_: object) -> None:
        os.utime(self._descriptor)
        os.close(self._descriptor)

    @property
    def run_id(self) -> str:
        return _run_of(self._file)

    def reissue(self, call: str, run_id: str) -> str:
        """Gives its new name. Nobody who knew it by the old one can take it any more."""
        old, self._file = self._file, self._file.with_name(f"{call}.{run_id}.{os.urandom(4).hex()}")
        with suppress(FileNotFoundError):  # the run has been resumed by its id
            old.rename(self._file)
        return self._file.name

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)


class Tickets:
    def __init__(self) -> None:
        self._folder = SQLiteCheckpointStore().folder / "calls"

    def issue(self, call: str) -> Ticket:
        """A ticket for a new run."""
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._sweep()
        ticket = Ticket(self._folder / os.urandom(8).hex(), os.O_CREAT)  # unseen until it is locked
        ticket.reissue(call, new_run_id())
        return ticket

    async def take(self, call: str, name: str | None) -> Ticket | None:
        """The call's ticket of this name or, with no name, any recent one that nobody is working on."""
        files = sorted(self._folder.glob(f"{call}.*"), reverse=True)
        files = [file for file in files if (file.name == name if name else _is_recent(file))]
        for _ in range(_TRIES):
            is_held = False
            for file in files:
                try:
                    return Ticket(file)
                except BlockingIOError:
                    is_held = True
                except FileNotFoundError:
                    pass
            if not is_held:
                break
            await asyncio.sleep(_SECONDS_BETWEEN)
        return None

    def discard_for(self, run_id: str) -> None:
        for file in self._folder.glob("*.*"):
            if _run_of(file) == run_id:
                file.unlink(missing_ok=True)

    def _sweep(self) -> None:
        """Delete the old tickets of runs that were pruned, or never began."""
        with SQLiteCheckpointStore() as store:
            for file in self._folder.glob("*.*"):
                if not (_was_touched_lately(file) or store.get(_run_of(file))):
                    file.unlink(missing_ok=True)


def _run_of(file: Path) -> str:
    return file.name.split(".")[1]


def _was_touched_lately(file: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - file.stat().st_mtime < _RETRY_SECONDS
    return False


def _is_recent(file: Path) -> bool:
    """A run may go on long after its ticket was last touched."""
    run = recorded_run(_run_of(file))
    if run and (run["status"] == "running" or time.time() - (run["ended"] or 0) < _RETRY_SECONDS):
        return True
    return _was_touched_lately(file)
