"""File locks, which tell what is running: they end with the last process that holds them."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, *, shared: bool = False, patience: float = 0) -> Iterator[int | None]:
    """Lock a file or folder. Gives the descriptor, or None if it is still taken after `patience` seconds."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + patience
        while not (is_ours := try_lock(descriptor, shared=shared)) and time.monotonic() < deadline:
            time.sleep(0.02)
        yield descriptor if is_ours else None
    finally:
        os.close(descriptor)


def is_held(path: Path, *, alone: bool = False, patience: float = 0) -> bool:
    """With `alone`, a shared hold does not count. Looking takes the lock for a moment."""
    if not path.exists():
        return False
    with locked(path, shared=alone, patience=patience) as descriptor:
        return descriptor is None
