"""Choose the files that a bundle carries."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import BundleError
from .needs import Needs

MANIFEST = "flow-bundle.json"
_LITTER = ("__pycache__", ".git", ".hg", ".mypy_cache", ".pytest_cache", ".ruff_cache")
Paths = Iterable[str | os.PathLike[str]]


class CarriedFiles:
    """`files` are absolute, but not resolved: a link is carried as a file, under the link's name."""

    def __init__(self, needs: Needs, include: Paths, exclude: Paths, bundle: Path) -> None:
        folders = {member.folder for member in needs.family}
        self._private = {(folder / "runtime").resolve(): "the workspace" for folder in folders}
        named = {given: str(given) for given in exclude}
        if chosen := os.environ.get("FLOW_WORKSPACE"):
            named[chosen] = "the workspace"
        for given, label in named.items():
            private = Path(given).expanduser().resolve()
            if not any(folder.is_relative_to(private) for folder in folders):
                self._private[private] = label
        self._bundle = bundle
        found: set[Path] = set()
        for folder, files in needs.local_files.items():
            found.update(self._code(folder, files))
        for path in include:
            found.update(self._included(path))
        self.files = sorted(found)

    def _code(self, folder: Path, imported: list[Path]) -> Iterator[Path]:
        """Neighbours and whole packages come too, since code may import them in ways that cannot be seen."""
        for file in imported:
            if reason := self._reason_to_omit(file):
                raise BundleError(f"the workflow imports {file}, but a bundle never carries {reason}")
        tops = {folder / file.relative_to(folder).parts[0] for file in imported}
        for top in tops:
            if (top / "__init__.py").is_file():
                yield from self._within(top)
        for parent in {file.parent for file in imported}:
            yield from (file for file in parent.glob("*.py") if self._is_carried(file))

    def _included(self, given: str | os.PathLike[str]) -> Iterator[Path]:
        path = Path(os.path.abspath(Path(given).expanduser()))  # noqa: PTH100
        path = path.parent.resolve() / path.name
        if not path.is_file() and not path.is_dir():
            raise BundleError(f"cannot include {given}: there is no such file or folder")
        if reason := self._reason_to_omit(path):
            raise BundleError(f"cannot include {given}: a bundle never carries {reason}")
        yield from self._within(path) if path.is_dir() else [path]

    def _within(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
        above = (*above, folder.resolve())
        for path in folder.iterdir():
            if path.name in _LITTER or self._reason_to_omit(path):
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and not any(seen.is_relative_to(path.resolve()) for seen in above):
                is_built = (path / "pyvenv.cfg").exists() or (path / MANIFEST).exists()
                yield from () if is_built else self._within(path, above)

    def _is_carried(self, file: Path) -> bool:
        return file.is_file() and not self._reason_to_omit(file)

    def _reason_to_omit(self, path: Path) -> str | None:
        real = path.resolve()
        if _is_env_file(path.name) or _is_env_file(real.name):
            return ".env files"
        for private, label in self._private.items():
            if real.is_relative_to(private):
                return label
        return "its own folder" if real.is_relative_to(self._bundle) else None


def _is_env_file(name: str) -> bool:
    name = name.lower()
    return name.endswith((".env", ".envrc")) or name.startswith((".env.", ".env-", ".env_"))
