"""How the listener tells commands that it is running, and what it serves."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from flow_schema import write_atomically

from ..errors import SchedulingError
from ..launcher.locks import is_held, locked
from ..launcher.schedule import FORMAT
from ..places import listener_folder

_PATIENCE_SECONDS = 30


class ListenerStatus(NamedTuple):
    revision: int  # of the registry
    serving: list[str]
    problems: dict[str, str]


STARTING = ListenerStatus(-1, [], {})


@contextmanager
def only_listener() -> Iterator[None]:
    listener_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(listener_folder() / "listener.lock", patience=1) as lock:
        if lock is None:
            raise SchedulingError("a listener is already running, and it serves every hook")
        publish(STARTING)
        # Taken only now, so that what a dead listener last said is never believed.
        with locked(listener_folder() / "status.lock", patience=_PATIENCE_SECONDS):
            yield


def publish(status: ListenerStatus) -> None:
    text = json.dumps({"format": FORMAT, "status": status._asdict()})
    write_atomically(listener_folder() / "status.json", text.encode())


def listener_status() -> ListenerStatus | None:
    """None if no listener is running."""
    if not is_held(listener_folder() / "status.lock", alone=True):
        return None
    return ListenerStatus(**json.loads((listener_folder() / "status.json").read_bytes())["status"])


def await_listener(revision: int) -> dict[str, str]:
    """Wait for a running listener to take up a change. Gives its problems, by hook."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (status := listener_status()) and status.revision != revision:
        if time.monotonic() > deadline:
            raise SchedulingError(f"the listener did not take up the change within {_PATIENCE_SECONDS} s")
        time.sleep(0.02)
    return status.problems if status else {}
