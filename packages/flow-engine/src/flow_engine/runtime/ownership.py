"""Tell whether the process that claimed a run is alive. It holds a file lock, which dies with it."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path

_held_locks: set[int] = set()


def _forget_locks() -> None:
    """A forked child must not keep its parent's runs looking alive."""
    while _held_locks:
        os.close(_held_locks.pop())


os.register_at_fork(after_in_child=_forget_locks)


class Ownership:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self.name = f"{os.getpid()}-{os.urandom(6).hex()}"
        self._file = folder / self.name
        self._descriptor = os.open(self._file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        _held_locks.add(self._descriptor)

    def end(self) -> None:
        _held_locks.discard(self._descriptor)
        os.close(self._descriptor)
        self._file.unlink(missing_ok=True)


def is_owner_alive(folder: Path, name: str) -> bool:
    try:
        with (folder / name).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
