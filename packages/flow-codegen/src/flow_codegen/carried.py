"""What only generated modules need."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from flow_engine.runtime.errors import WorkflowExecutionError
from flow_engine.runtime.modules import FolderModules
from flow_engine.runtime.records import CheckpointStore


def source_of(holder: Callable[[], None], end: str = "\n") -> str:
    """The body of a function of this file, as text: a script runs as a module of its own."""
    code = holder.__code__
    return body_text(_lines_of(code.co_filename), code.co_firstlineno, _last_line(holder)) + end


def _last_line(function: Callable[[], None]) -> int:
    return max(end or 0 for _, end, _, _ in function.__code__.co_positions())


@cache
def _lines_of(file: str) -> list[str]:
    try:
        return Path(file).read_text(encoding="utf-8").split("\n")
    except OSError:
        raise WorkflowExecutionError(
            f"this module reads its scripts from its own file, and cannot read {file}; save it and run that"
        ) from None


def body_text(lines: list[str], first: int, known_end: int) -> str:
    """The indented block that starts at `lines[first]`, with any comments that end it."""
    end = max(first, known_end)
    for number in range(end, len(lines)):
        if lines[number][:1] not in ("", " ", "#"):
            break
        if lines[number].startswith(" ") and lines[number].strip():
            end = number + 1
    return "\n".join(line.removeprefix("    ") for line in lines[first:end])


def open_store(folder: str | os.PathLike[str] | None = None) -> CheckpointStore:
    """Where `flow run` records runs, or another folder. Pass it to `run` as `checkpoint`."""
    from flow_engine.runtime.sqlite_store import SQLiteCheckpointStore

    return SQLiteCheckpointStore(folder)


def on_first_use(load: Callable[[], None]) -> Callable[[], None]:
    """A part of the runtime is defined when it is first needed, so that other runs skip its imports."""
    lock, load_once = threading.Lock(), cache(load)

    def ensure_loaded() -> None:
        with lock:
            load_once()

    return ensure_loaded


def left_out(part: str) -> Any:
    raise WorkflowExecutionError(
        f"this module was generated without the runtime's {part!r} part, which its workflow did not use; "
        "make the change in the workflow file and generate it again"
    )


@cache
def modules_in(folder: Path) -> FolderModules:
    """Where workflows find the code that `run` and `tools` name. Those in one folder share its modules."""
    return FolderModules(folder.resolve())
