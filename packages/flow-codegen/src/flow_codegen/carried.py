"""What only generated modules need."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from flow_engine.runtime.errors import WorkflowExecutionError
from flow_engine.runtime.modules import FolderModules

# Read on import, while it still matches the code: a later edit must not change what a script is taken to be.
_OWN_LINES = Path(__file__).read_text(encoding="utf-8").split("\n") if Path(__file__).is_file() else []


def source_of(holder: Callable[[], None], end: str = "\n") -> str:
    """The body of a function of this file, as text: a script runs as a module of its own."""
    if not _OWN_LINES:
        raise WorkflowExecutionError("this module reads its scripts from its own file; save it and run that")
    code = holder.__code__
    last_line = max(line or 0 for _, line, _, _ in code.co_positions())
    return body_text(_OWN_LINES, code.co_firstlineno, last_line) + end


def body_text(lines: list[str], first: int, known_end: int) -> str:
    """The indented block that starts at `lines[first]`, with any comments that end it."""
    end = max(first, known_end)
    for number in range(end, len(lines)):
        if lines[number][:1] not in ("", " ", "#"):
            break
        if lines[number].startswith(" ") and lines[number].strip():
            end = number + 1
    return "\n".join(line.removeprefix("    ") for line in lines[first:end])


def require_installed(*modules: str) -> None:
    """These are imported on first use, which could be after paid work."""
    if missing := [name for name in modules if not find_spec(name)]:
        raise WorkflowExecutionError(
            f"this workflow needs {', '.join(missing)}; start it with `uv run`, "
            "or install what its header or requirements.txt lists"
        )


def left_out(part: str) -> Any:
    raise WorkflowExecutionError(
        f"this module was generated without the runtime's {part!r} part, which its workflow did not use; "
        "make the change in the workflow file and generate it again"
    )


@cache
def modules_in(folder: Path) -> FolderModules:
    """Where workflows find the code that `run` and `tools` name. Those in one folder share its modules."""
    return FolderModules(folder.resolve())
