"""Threads for blocking work, shared by all runs. They are daemons: a stuck script never holds the process."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context

_IDLE_SECONDS = 5
_idle_threads: list[_PooledThread] = []
os.register_at_fork(after_in_child=_idle_threads.clear)


def run_on_thread(job: Callable[[], object]) -> None:
    try:
        thread = _idle_threads.pop()
    except IndexError:
        Context().run(_PooledThread(job).start)  # the thread must not take over its starter's confinement
    else:
        thread.job = job
        thread.called.release()


class _PooledThread(threading.Thread):
    def __init__(self, job: Callable[[], object]) -> None:
        super().__init__(name="flow", daemon=True)
        self.job = job
        self.called = threading.Lock()
        self.called.acquire()

    def run(self) -> None:
        while True:
            self.job()
            del self.job
            _idle_threads.append(self)
            if not self.called.acquire(timeout=_IDLE_SECONDS):
                with suppress(ValueError):  # someone has just taken this thread, and is about to call it
                    _idle_threads.remove(self)
                    return
                self.called.acquire()
