"""The ways a run, or a part of one, ends badly."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple


class WorkflowError(Exception):
    """A run did not complete. `envelope` is what the command would print; `runtime` is what had happened."""

    envelope: dict[str, Any]
    runtime: dict[str, Any]


class WorkflowExecutionError(WorkflowError):
    """A run failed, or was refused before its first node."""


class WorkflowBudgetExceeded(WorkflowError):
    """A run passed its token ceiling."""


class WorkflowPaused(WorkflowError):
    """Only questions to people are left. `requests` lists them."""

    @property
    def requests(self) -> list[dict[str, Any]]:
        return list(self.envelope["context"]["waiting"])


class StoreError(WorkflowExecutionError):
    """The record of runs cannot be read or written, or another process has the run."""


class NodeError(Exception):
    """An attempt failed, and the message already says all that its reader needs."""

    def __init__(self, message: str, trace: str | None = None) -> None:
        super().__init__(message)
        self.trace = trace


class StopRun(BaseException):
    """Raised by work or a stand-in to fail the whole run, whatever `retry` and `on_error` say."""


class Interrupted(BaseException):
    """An attempt was cut short through no fault of its own: it is neither failed nor finished."""


class Failure(NamedTuple):
    """Why a run, a subflow or a fan-out is stopping. `reason` and `node` are those of `stoppedBy`."""

    reason: str
    message: str
    node: str | None = None


def describe_error(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(dict.fromkeys(map(describe_error, error.exceptions)))
    if isinstance(error, NodeError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def timed_out(seconds: float | None) -> str:
    return f"timed out after {seconds:g} s"


def name_hint(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    import difflib

    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"; did you mean {close[0]!r}?"
    return f" (there are: {', '.join(map(repr, names[:12])) or 'none'})"
