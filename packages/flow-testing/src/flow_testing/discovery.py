"""Which suites a target means, and which workflow a suite tests."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from flow_schema import WorkflowValidationError, read_source
from flow_schema.limits import MAX_FILE_BYTES
from flow_schema.reading import SYNTAXES

from . import SUITE_ENDINGS
from .errors import SuiteError

_FOREIGN_FOLDERS = ("node_modules", "__pycache__", "site-packages")
_ANY_WORKFLOW = ""


class FoundSuite(NamedTuple):
    """`workflow_file` is the target that chose among several workflows of the suite's name, if one did."""

    path: Path
    workflow_file: Path | None = None


def is_suite_file(path: Path) -> bool:
    return path.name.lower().endswith(SUITE_ENDINGS)


def looks_like_suite(path: Path) -> bool:
    """Other tools use the same endings, as in tsconfig.test.json. A broken suite must still be found."""
    if not is_suite_file(path) or path.name.startswith("."):
        return False
    try:
        return _has_key(path, "cases|workflow") or any(_has_key(file, "nodes") for file in _namesakes(path))
    except OSError:
        return True  # loading it will name the cause


def _has_key(file: Path, names: str) -> bool:
    """Judged by the text, which may not parse."""
    with file.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES)
    text = data.decode(json.detect_encoding(data), "replace")
    return bool(re.search(rf"""\b({names})["']?\s*[:=\]]""", text))


def _namesakes(suite: Path) -> list[Path]:
    """The files that could be the workflow of a suite that names none, found without listing its folder."""
    found: list[Path] = []
    for syntax in SYNTAXES:
        spellings = (suite.with_name(f"{_stem_of(suite)}.{ending}") for ending in (syntax, syntax.upper()))
        found += islice(filter(Path.is_file, spellings), 1)  # on some file systems, both are one file
    return found


def find_suites(target: str | os.PathLike[str]) -> list[FoundSuite]:
    """A workflow's suites, those under a folder, or the one named. Having none is a `SuiteError`."""
    return SuiteFinder().find(Path(target))


class SuiteFinder:
    """Reads a folder's suites once, however many of its workflows are targets."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, dict[str, list[Path]]] = {}

    def find(self, path: Path) -> list[FoundSuite]:
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            raise SuiteError(f"there is no file or folder {str(path)!r}")
        if path.is_dir():
            found = [FoundSuite(file) for file in _suites_under(path)]
            missing = f"there is no *.test.json or *.test.toml file under {str(path)!r}"
        elif is_suite_file(path):
            return [FoundSuite(path)]
        else:
            found = [FoundSuite(file, _choice(file, path)) for file in self._suites_beside(path)]
            missing = f"{path} has no suite: write {path.stem}.test.json or {path.stem}.test.toml beside it"
        if not found:
            raise SuiteError(missing)
        return found

    def _suites_beside(self, workflow_file: Path) -> list[Path]:
        if (folder := workflow_file.parent) not in self._by_folder:
            self._by_folder[folder] = _suites_by_claim(folder)
        claims = workflow_file.stem, os.path.realpath(workflow_file), _ANY_WORKFLOW
        return sorted({suite for claim in claims for suite in self._by_folder[folder].get(claim, ())})


def workflow_beside(suite: Path, preferred: Path | None = None) -> Path:
    """The workflow of a suite that does not name one. A picture counts only if it is the sole candidate."""
    stem = _stem_of(suite)
    if preferred and preferred.stem == stem and preferred.parent.resolve() == suite.parent.resolve():
        return preferred
    namesakes = _namesakes(suite)
    for endings in ((".json", ".toml"), (".svg",)):
        candidates = [file for file in namesakes if file.suffix.lower() in endings]
        if len(candidates) > 1:
            names = " or ".join(file.name for file in candidates)
            raise SuiteError(f"{suite}: this could test {names}; name one in 'workflow'")
        if candidates:
            return candidates[0]
    raise SuiteError(
        f"{suite}: there is no {stem}.json, .toml or .svg beside it; name the file in 'workflow'"
    )


def tests_workflow(suite: Path, document: Any, workflow_file: Path) -> bool:
    named = document.get("workflow") if isinstance(document, dict) else None
    with suppress(SuiteError, OSError, ValueError):
        if named is None:
            return workflow_beside(suite).samefile(workflow_file)
        return isinstance(named, str) and (suite.parent / named).samefile(workflow_file)
    return False


def _stem_of(suite: Path) -> str:
    return Path(suite.stem).stem


def _choice(suite: Path, workflow_file: Path) -> Path | None:
    is_needed = _stem_of(suite) == workflow_file.stem and not tests_workflow(suite, {}, workflow_file)
    return workflow_file if is_needed else None


def _suites_by_claim(folder: Path) -> dict[str, list[Path]]:
    suites: dict[str, list[Path]] = {}
    for suite in filter(looks_like_suite, folder.iterdir()):
        for claim in _claims(suite):
            suites.setdefault(claim, []).append(suite)
    return suites


def _claims(suite: Path) -> Iterator[str]:
    """Whose suite this is: the workflows with this stem, and the one with this real path."""
    yield _stem_of(suite)
    try:
        document = read_source(suite).document if _has_key(suite, "workflow") else None
        if isinstance(document, dict) and isinstance(named := document.get("workflow"), str):
            yield os.path.realpath(suite.parent / named)
    except (WorkflowValidationError, OSError, ValueError):
        if not _namesakes(suite):  # it cannot say whose it is, so it may be any workflow's
            yield _ANY_WORKFLOW


def _suites_under(root: Path) -> list[Path]:
    found: list[Path] = []
    for folder, inner, names in os.walk(root, onerror=_refuse_folder):
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _FOREIGN_FOLDERS)
        found += filter(looks_like_suite, (Path(folder, name) for name in sorted(names)))
    return found


def _refuse_folder(error: OSError) -> None:
    raise SuiteError(f"cannot look for suites in {error.filename!r}: {error.strerror}")
