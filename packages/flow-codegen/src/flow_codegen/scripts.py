"""Write an inline script as real code, from which the module can read back its exact text."""

from __future__ import annotations

import re
import warnings

from .carried import body_text
from .literals import INDENT, Code, Names, block_text, quoted

# Inside a function these are illegal, or would seem to mean something that they do not.
_NEEDS_TOP_LEVEL = re.compile(r"^\s*(global\s|from\s+__future__\s)", re.MULTILINE)


def script_definition(node_id: str, code: str, names: Names) -> tuple[str, Code]:
    """A top-level definition that holds the code, and the expression that gives the code's text."""
    body = code.lstrip("\n").rstrip()
    lines = [INDENT + line if line else "" for line in body.split("\n")]
    if not _can_be_nested(body, lines):
        name = names.new("SCRIPT", node_id)
        return f"{name} = {block_text(code)}", Code(name)
    name = names.new("script", node_id)
    start, _, end = code.partition(body)
    expression = f"source_of({name})" if end == "\n" else f"source_of({name}, end={quoted(end)})"
    definition = "\n".join([f"def {name}() -> None:", *lines])
    return definition, Code(f"{quoted(start)} + {expression}" if start else expression)


def _can_be_nested(body: str, lines: list[str]) -> bool:
    if not re.sub("[\n\t]", "", body).isprintable() or _NEEDS_TOP_LEVEL.search(body):
        return False
    try:
        with warnings.catch_warnings(action="error"):
            compile("\n".join(["def holder():", *lines]), "<script>", "exec", dont_inherit=True)
    except (SyntaxError, RecursionError, MemoryError):
        return False
    return body_text(lines, 0, 0) == body
