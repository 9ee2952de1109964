"""Turn a `.json`, `.toml` or `.svg` file into a document of plain JSON values."""

from __future__ import annotations

import json
import math
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from .diagnostics import Diagnostic, Place, WorkflowValidationError, json_pointer
from .limits import MAX_FILE_BYTES, MAX_NESTING
from .positions import at_line, json_offsets, locate

SYNTAXES = ("json", "toml", "svg")
SVG_METADATA_ID = "flow-workflow"
_TOO_DEEP = f"values are nested more than {MAX_NESTING} deep, which is the nesting depth limit"


class Source(NamedTuple):
    """A document, with the text that it came from."""

    document: Any
    text: str = ""
    syntax: str = ""
    file: str | None = None


def syntax_of(path: str | os.PathLike[str]) -> str:
    syntax = Path(path).suffix.lower().removeprefix(".")
    if syntax not in SYNTAXES:
        raise _refusal("invalid-value", "the file's name must end in .json, .toml or .svg", os.fspath(path))
    return syntax


def read_source(path: str | os.PathLike[str]) -> Source:
    file = os.fspath(path)
    try:
        with Path(file).open("rb") as stream:
            too_large = os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES
            data = b"" if too_large else stream.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise _refusal("invalid-value", f"cannot read the file: {reason}", file) from None
    if too_large or len(data) > MAX_FILE_BYTES:
        raise _refusal("invalid-value", "the file is larger than the file size limit of 64 MiB", file)
    return parse_source(data, syntax_of(file), file)


def parse_source(data: str | bytes, syntax: str, file: str | None = None) -> Source:
    """Parse a file's content. Raises `WorkflowValidationError` unless it is plain JSON data."""
    try:
        if syntax == "svg":
            return parse_source(_embedded_json(data, file), "json", file)._replace(syntax="svg")
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
        document = _parse_toml(text, file) if syntax == "toml" else _parse_json(text, file)
    except WorkflowValidationError:
        raise
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"line {line} is not valid {error.encoding.upper()} text"
        raise _refusal("wrong-shape", message, file, "save the file as UTF-8") from None
    except RecursionError:
        raise _refusal("invalid-value", _TOO_DEEP, file) from None
    except ValueError as error:
        raise _refusal("invalid-value", str(error), file) from None
    return require_plain(Source(document, text, syntax, file))


def require_plain(source: Source) -> Source:
    """Refuse what JSON cannot hold, and what is nested too deeply."""
    found: list[Diagnostic] = []

    def visit(value: Any, place: Place) -> None:
        problem = None
        if isinstance(value, dict | list):
            if len(place) >= MAX_NESTING:
                raise _refusal("invalid-value", _TOO_DEEP, source.file)
            if isinstance(value, dict) and not all(map(str.__instancecheck__, value)):
                problem = "keys must be text"
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                if type(item) is not str:
                    visit(item, (*place, key))
        elif isinstance(value, float):
            problem = None if math.isfinite(value) else f"{json.dumps(value)} is not a JSON number"
        elif not (value is None or isinstance(value, str | int)):
            problem = f"a {type(value).__name__} is not a JSON value: write it as text, in quotes"
        if problem:
            found.append(Diagnostic("invalid-value", problem, file=source.file, pointer=json_pointer(place)))

    visit(source.document, ())
    if found:
        raise WorkflowValidationError(locate(found, source.text, source.syntax))
    return source


def _refusal(code: str, message: str, file: str | None, hint: str | None = None) -> WorkflowValidationError:
    return WorkflowValidationError([Diagnostic(code, message, hint, file=file)])


def _syntax_error(message: str, text: str, offset: int, file: str | None) -> WorkflowValidationError:
    line_start = text.rfind("\n", 0, offset) + 1
    line = text.count("\n", 0, offset) + 1
    diagnostic = Diagnostic("wrong-shape", message, file=file)
    return WorkflowValidationError([at_line(diagnostic, text, line, offset - line_start + 1, line_start)])


def _parse_json(text: str, file: str | None) -> Any:
    repeated = False

    def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeated
        result = dict(pairs)
        repeated |= len(result) < len(pairs)
        return result

    try:
        document = json.loads(text, object_pairs_hook=to_object)
    except json.JSONDecodeError as error:
        raise _syntax_error(f"invalid JSON: {_json_cause(error)}", text, error.pos, file) from None
    if repeated:
        raise WorkflowValidationError(locate(_repeated_keys(text, file), text, "json"))
    return document


def _json_cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty"
    if after.startswith(("//", "/*", "#")):
        return "a comment is not allowed (use a 'description' field, or TOML)"
    if (before.endswith(",") and after.startswith(("}", "]"))) or re.match(r",\s*[}\]]", after):
        return "a trailing comma is not allowed"
    if after.startswith(("'", "\u201c", "\u201d", "\u2018")):
        return 'text must be in straight double quotes (")'
    return _pasting_cause(after) or error.msg.removesuffix(" at").removesuffix(" starting")


def _pasting_cause(rest: str) -> str | None:
    """What text copied from a chat or a web page brings with it."""
    if rest.startswith("```"):
        return "a Markdown code fence is not allowed; delete the lines of backticks"
    if rest[:1].isspace() and not rest[0].isascii():
        return f"the space U+{ord(rest[0]):04X} is not allowed here; use a plain space"
    return None


def _repeated_keys(text: str, file: str | None) -> list[Diagnostic]:
    seen: set[str] = set()
    found: list[Diagnostic] = []
    for pointer, _ in json_offsets(text):
        if pointer in seen and not (found and pointer.startswith(found[-1].pointer + "/")):
            message = f"duplicate key {pointer.rpartition('/')[2]!r}"
            found.append(Diagnostic("invalid-value", message, "keep one", file=file, pointer=pointer))
        seen.add(pointer)
    return found


def _parse_toml(text: str, file: str | None) -> Any:
    import tomli

    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        cause = _pasting_cause(error.doc[error.pos :]) or error.msg
        raise _syntax_error(f"invalid TOML: {cause}", error.doc, error.pos, file) from None


def _embedded_json(data: str | bytes, file: str | None) -> str:
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError) as error:
        raise _refusal("wrong-shape", f"invalid SVG: {error}", file) from None
    for element in root.iterfind(f".//{{*}}metadata[@id='{SVG_METADATA_ID}']"):
        return element.text or ""
    message = f'the SVG has no <metadata id="{SVG_METADATA_ID}">'
    raise _refusal("missing-required", message, file, "make it with `flow graph FILE --svg`")
