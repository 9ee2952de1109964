"""Which suites a target means, and which workflow a suite tests."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from flow_schema import WorkflowValidationError, read_source

from . import SUITE_ENDINGS
from .errors import SuiteError

_FOREIGN_FOLDERS = ("node_modules", "__pycache__", "site-packages")


class FoundSuite(NamedTuple):
    """`workflow_file` is the workflow through which the suite was found, if it was."""

    path: Path
    workflow_file: Path | None = None


def is_suite_file(path: Path) -> bool:
    return path.name.lower().endswith(SUITE_ENDINGS)


def find_suites(target: str | os.PathLike[str]) -> list[FoundSuite]:
    """A workflow's suites, those under a folder, or the one named. Having none is a `SuiteError`."""
    path = Path(target)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise SuiteError(f"there is no file or folder {str(path)!r}")
    if path.is_dir():
        found = [FoundSuite(file) for file in _suites_under(path)]
        missing = f"there is no *.test.json or *.test.toml file under {str(path)!r}"
    elif is_suite_file(path):
        return [FoundSuite(path)]
    else:
        beside = sorted(filter(is_suite_file, path.parent.iterdir()))
        found = [FoundSuite(file, path) for file in beside if _belongs_to(file, path)]
        missing = f"{path} has no suite: write {path.stem}.test.json or {path.stem}.test.toml beside it"
    if not found:
        raise SuiteError(missing)
    return found


def workflow_beside(suite: Path, preferred: Path | None = None) -> Path:
    """The workflow of a suite that does not name one. A picture counts only if it is the sole candidate."""
    stem = _stem_of(suite)
    if preferred and preferred.stem == stem and preferred.parent.resolve() == suite.parent.resolve():
        return preferred
    namesakes = sorted(file for file in suite.parent.iterdir() if file.stem == stem and file.is_file())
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


def _belongs_to(suite: Path, workflow_file: Path) -> bool:
    if _stem_of(suite) == workflow_file.stem:
        return True
    try:
        return tests_workflow(suite, read_source(suite).document, workflow_file)
    except WorkflowValidationError:
        # It cannot say whose it is. Unless it has a workflow of its own name, it may be this one's.
        with suppress(SuiteError):
            return not workflow_beside(suite)
        return True


def _suites_under(root: Path) -> list[Path]:
    found = []
    for folder, inner, names in os.walk(root, onerror=_refuse_folder):
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _FOREIGN_FOLDERS)
        found += [
            Path(folder, name) for name in sorted(names) if name[0] != "." and is_suite_file(Path(name))
        ]
    return found


def _refuse_folder(error: OSError) -> None:
    raise SuiteError(f"cannot look for suites in {error.filename!r}: {error.strerror}")
