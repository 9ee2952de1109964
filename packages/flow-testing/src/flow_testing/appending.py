"""Add a case to a suite file, leaving every character that was there as it was."""

from __future__ import annotations

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from flow_schema import Source, WorkflowValidationError, dump_document, parse_source, write_atomically
from flow_schema.limits import MAX_FILE_BYTES
from flow_schema.positions import json_offsets
from flow_schema.reading import syntax_of

from .errors import SuiteError
from .suites import read_suite


def require_room(suite: Path, name: str) -> None:
    """Refuse a file that could not take a case of this name."""
    document = read_suite(suite).document
    if not isinstance(document, dict) or not isinstance(cases := document.get("cases"), list):
        raise SuiteError(f"{suite} is not a suite: it has no list of 'cases'")
    if any(isinstance(case, dict) and case.get("name") == name for case in cases):
        raise SuiteError(f"{suite} already has a case named {name!r}; choose another name with --case")


def can_hold(suite: Path, case: dict[str, Any]) -> bool:
    """TOML has no null."""
    with suppress(ValueError):
        return syntax_of(suite) == "json" or bool(dump_document(case, "toml").encode())
    return False


def append_case(suite: Path, case: dict[str, Any], heading: dict[str, Any]) -> None:
    """`heading` holds the other fields of the suite, should the file be new."""
    if not can_hold(suite, case):
        raise SuiteError("the case holds a value that TOML cannot, such as null; use a .test.json suite")
    suite.parent.mkdir(parents=True, exist_ok=True)
    with _locked(suite.parent):
        if suite.exists():
            require_room(suite, case["name"])
            data = _extended(read_suite(suite), case).encode(json.detect_encoding(suite.read_bytes()))
        else:
            data = dump_document(heading | {"cases": [case]}, syntax_of(suite)).encode()
        if len(data) > MAX_FILE_BYTES:
            raise SuiteError(f"with this case, {suite} would pass the file size limit of 64 MiB")
        try:
            parse_source(data, syntax_of(suite), str(suite))
        except WorkflowValidationError as error:
            raise SuiteError(f"the case cannot be added to {suite}: {error.errors[0].message}") from None
        write_atomically(suite, data)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two cases added at once must both arrive. The file itself is replaced, so the lock is on its folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _extended(source: Source, case: dict[str, Any]) -> str:
    text = source.text
    offset, addition = (_json_addition if source.syntax == "json" else _toml_addition)(source, case)
    return text[:offset] + addition.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[offset:]


def _json_addition(source: Source, case: dict[str, Any]) -> tuple[int, str]:
    text, has_cases = source.text, bool(source.document["cases"])
    key = next(offset for pointer, offset in json_offsets(text) if pointer == "/cases")
    opening = text.index("[", key)
    closing = json.JSONDecoder().raw_decode(text, opening)[1] - 1
    first = re.match(r"\s*\n([ \t]*)\{", text[opening + 1 : opening + 200])
    lines = dump_document(case).rstrip("\n").split("\n")
    addition = "".join(f"\n{first[1] if first else '    '}{line}" for line in lines)
    return len(text[:closing].rstrip()), "," * has_cases + addition


def _toml_addition(source: Source, case: dict[str, Any]) -> tuple[int, str]:
    text = source.text
    tables = "\n" * (1 if text.endswith("\n") else 2) + dump_document({"cases": [case]}, "toml")
    if _adds(source, len(text), tables, case):
        return len(text), tables
    # Then `cases` is an inline array, and whichever bracket it is that closes it is the one where this fits.
    import tomlkit

    array = tomlkit.array()
    array.append(case)
    item = f"\n    {array.as_string()[1:-1]},\n"
    for bracket in reversed(list(re.finditer(r"\](?=[ \t]*(?:#|\r?$))", text, re.MULTILINE))):
        for addition in (item, f",{item}"):
            if _adds(source, bracket.start(), addition, case):
                return bracket.start(), addition
    raise SuiteError(f"the case cannot be added to {source.file}; name a .test.json suite instead")


def _adds(source: Source, offset: int, addition: str, case: dict[str, Any]) -> bool:
    with suppress(WorkflowValidationError):
        extended = parse_source(source.text[:offset] + addition + source.text[offset:], "toml").document
        return bool(extended == source.document | {"cases": [*source.document["cases"], case]})
    return False
