"""What is stored about a run, and what a store must do. Everything stored is plain JSON."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NotRequired, Protocol, TypedDict

from .errors import StoreError
from .values import Values, copy_value


class Record(TypedDict):
    """One line of a run's journal, about the activation at `address`. Times are seconds since the epoch.

    | `status`    | Meaning                                                                        |
    |-------------|--------------------------------------------------------------------------------|
    | `started`   | An attempt may start. Left out for script instances of a fan-out.              |
    | `progress`  | More of an agent's `transcript`, while it runs.                                |
    | `waiting`   | A human node made its `request`.                                               |
    | `retrying`  | An attempt failed and another is due.                                          |
    | `done`      | It gave its `outputs`. A whole fan-out has a `count` instead.                  |
    | `failed`    | Its last attempt failed. If that was `contained`, a resume leaves it failed.   |
    | `cancelled` | It was stopped from outside.                                                   |
    | `skipped`   | The node did not run, for this `reason`.                                       |
    | `looped`    | The loop `edge` into this node fired for the `count`-th time.                  |
    """

    address: str
    type: str  # the node's type, or `fan` for a whole fan-out
    status: str
    time: float
    started: NotRequired[float]
    attempt: NotRequired[int]  # left out for the first
    version: NotRequired[str]  # a digest of the node's definition
    after: NotRequired[str]  # a digest of what else the result depends on
    origin: NotRequired[str]  # the run and address at which a reused result was worked out
    inputs: NotRequired[Values]
    outputs: NotRequired[Values]
    prompt: NotRequired[list[str]]  # in pieces, to be joined
    system_prompt: NotRequired[list[str]]
    details: NotRequired[dict[str, Any]]  # an agent's `provider`, `model`, `transcript` and `conversation`
    tokens: NotRequired[int]  # this attempt's alone
    cost: NotRequired[float]
    error: NotRequired[str]
    traceback: NotRequired[str]
    contained: NotRequired[bool]
    reused: NotRequired[str]  # `memo` or `rerun`
    request: NotRequired[dict[str, Any]]
    reason: NotRequired[str]
    edge: NotRequired[str]
    count: NotRequired[int]


class RunInfo(TypedDict):
    """`status` is running, succeeded, failed, paused, cancelled or, if its process died, interrupted."""

    id: str
    workflow: str
    file: str | None  # a workflow file, or the generated module that ran
    python: str  # the interpreter that started it
    cwd: str | None  # the working folder of the command that started it
    pid: int | None  # the process that last held it, if that does nothing else: SIGTERM there cancels the run
    fingerprint: str
    status: str
    started: float
    ended: float | None
    seconds: float  # spent running, over all resumes
    tokens: int
    cost: float | None
    rerun_of: str | None
    rerun_from: str | None
    options: dict[str, Any]
    inputs: Values  # as given, without defaults
    signals: Values  # given at the start
    envelope: dict[str, Any] | None


class CheckpointStore(Protocol):
    """Keeps runs. Methods may be called from any thread, and raise `StoreError` with the cause."""

    def get(self, run_id: str) -> RunInfo | None: ...

    def claim(self, info: RunInfo, document: dict[str, Any], *, is_new: bool) -> None:
        """Save `info` and hold the run. Raises if it is held already, or if `is_new` and it exists."""

    def append(self, run_id: str, records: Sequence[Record]) -> None:
        """Add all the records or none, durably."""

    def records(self, run_id: str) -> Iterable[Record]:
        """The journal, in the order of appending."""

    def release(self, info: RunInfo) -> None:
        """Save `info` and let go of the run."""


class MemoryCheckpointStore:
    """Keeps runs for as long as the process lives."""

    def __init__(self) -> None:
        self._runs: dict[str, RunInfo] = {}
        self._journals: dict[str, list[Record]] = {}
        self._holders: dict[str, RunInfo] = {}

    def get(self, run_id: str) -> RunInfo | None:
        info: RunInfo | None = copy_value(self._runs.get(run_id))
        return info

    def claim(self, info: RunInfo, document: dict[str, Any], *, is_new: bool) -> None:
        token = info.copy()
        if (is_new and info["id"] in self._runs) or self._holders.setdefault(info["id"], token) is not token:
            raise already_running(info["id"])
        self._runs[info["id"]] = copy_value(info)

    def append(self, run_id: str, records: Sequence[Record]) -> None:
        self._journals.setdefault(run_id, []).extend(records)

    def records(self, run_id: str) -> Iterable[Record]:
        return list(self._journals.get(run_id, ()))

    def release(self, info: RunInfo) -> None:
        self._runs[info["id"]] = copy_value(info)
        del self._holders[info["id"]]


def already_running(run_id: str) -> StoreError:
    return StoreError(f"run {run_id!r} is already running; wait for it to end, or stop it first")
