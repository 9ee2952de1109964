"""Tell a picture that can be redrawn from one that holds work of its own.

`flow graph -o` ends a picture with a mark: a digest of the workflow in it and of the path to its source.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import click

from flow_engine.runtime.values import digest_of
from flow_schema import WorkflowValidationError, read_source

_MARK = re.compile(rb"<!-- drawn from \w+ -->")


def mark_for(document: Any, source: Path, picture: Path) -> str:
    """What ends the new picture. Raises `ClickException` if writing it would lose anything."""
    source, real = source.resolve(), Path(os.path.realpath(picture))
    mark = _mark(document, source, real)
    if real.suffix.lower() != ".svg" or not (real.is_file() and real.stat().st_size):
        return mark
    try:
        held = read_source(real).document
    except WorkflowValidationError:
        problem = "is not a picture of this workflow"
    else:
        marks = [f"{found.decode()}\n" for found in _MARK.findall(real.read_bytes())]
        is_unchanged = digest_of(held) == digest_of(document)
        if is_unchanged and real == source:
            return "".join(marks)
        if is_unchanged or _mark(held, source, real) in marks:
            return mark
        problem = "holds a workflow that was edited there, or drawn from another file"
    raise click.ClickException(f"{picture} {problem}; delete it first, or choose another name")


def _mark(document: Any, source: Path, picture: Path) -> str:
    return f"<!-- drawn from {digest_of([os.path.relpath(source, picture.parent), document])} -->\n"
