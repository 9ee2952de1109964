"""The options of a run."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from .environment import Settings, StandIn
from .errors import WorkflowExecutionError
from .humans import BARE_ANSWER
from .plan import Plan
from .scripts import IS_COROUTINE, code_flags

if TYPE_CHECKING:
    from .events import Listener
    from .records import CheckpointStore


class RunOptions(TypedDict, total=False):
    """An option that is left out, or None, keeps its recorded value on a resume or rerun."""

    inputs: Mapping[str, Any] | None
    signals: Mapping[str, Any] | Iterable[str] | None
    answers: Mapping[str, Any] | None
    answer_all: bool | None
    run_id: str | None
    checkpoint: CheckpointStore | None
    rerun_of: str | None
    rerun_from: str | None
    on_event: Listener | None
    stand_in: StandIn | None
    workspace: str | os.PathLike[str] | None
    allow_paths: Iterable[str | os.PathLike[str]] | None
    confined: bool | None
    provider: str | None
    model: str | None
    timeout: float | None
    max_tokens: int | None
    max_concurrency: int | None
    dry_run: bool | None


_NEEDED_METHODS = {
    "inputs": ("items", "a mapping"),
    "answers": ("items", "a mapping"),
    "run_id": ("isprintable", "text"),
    "checkpoint": ("claim", "a store, such as SQLiteCheckpointStore(folder)"),
    "on_event": ("__call__", "a function"),
}


def check_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name not in RunOptions.__optional_keys__:
            raise TypeError(f"unknown option {name!r}")
        if value is not None and name in _NEEDED_METHODS and not hasattr(value, _NEEDED_METHODS[name][0]):
            raise TypeError(f"{name} must be {_NEEDED_METHODS[name][1]}, not {type(value).__name__}")
    if code_flags(options.get("on_event")) & IS_COROUTINE:
        raise TypeError("on_event must be a plain function; it can hand events to a queue or a task")
    if options.get("rerun_from") and not options.get("rerun_of"):
        raise TypeError("rerun_from needs rerun_of")


def settings_from(plan: Plan, options: RunOptions, recorded: Mapping[str, Any]) -> Settings:
    given: dict[str, Any] = {
        name: value for name, value in options.items() if value is not None and name in Settings._fields
    }
    if "workspace" in given:
        given["workspace"] = _usable_workspace(real_path(given["workspace"]))
    if isinstance(paths := given.get("allow_paths", ()), str | os.PathLike):
        paths = [paths]
    if "allow_paths" in given:
        given["allow_paths"] = [real_path(path) for path in paths]
    settings = Settings(**{"workspace": str(plan.workspace), **recorded, **given})
    if not 0 < settings.timeout <= 10**9:
        raise WorkflowExecutionError(f"timeout must be a number of seconds above 0, not {settings.timeout}")
    for name in ("max_tokens", "max_concurrency"):
        if given.get(name, 0) < 0:
            raise WorkflowExecutionError(f"{name} cannot be negative")
    return settings


def real_path(path: str | os.PathLike[str]) -> str:
    return os.path.realpath(Path(path).expanduser())


def _usable_workspace(path: str) -> str:
    nearest = next(each for each in (Path(path), *Path(path).parents) if os.access(each, os.F_OK))
    if not nearest.is_dir() or (nearest != Path(path) and not os.access(nearest, os.W_OK)):
        raise WorkflowExecutionError(f"cannot use the workspace {path}: {nearest} is not a writable folder")
    return path


def signals_from(options: RunOptions) -> dict[str, Any]:
    signals = options.get("signals") or {}
    if isinstance(signals, Mapping):
        return dict(signals)
    return dict.fromkeys([signals] if isinstance(signals, str) else signals, BARE_ANSWER)
