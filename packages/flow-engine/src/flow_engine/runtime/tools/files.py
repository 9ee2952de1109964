"""The `filesystem` tool, which stays within the workspace and the granted folders."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import Literal

from ..agents.secrets import secrets_of
from ..environment import Environment

_MOST_LINES = 2000
_MOST_MATCHES = 500
_LARGEST_FILE = 16 * 1024 * 1024
_changing = threading.Lock()  # agents that run side by side may share a file


class WorkspaceFiles:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        settings = environment.settings
        self._roots = [Path(os.path.realpath(root)) for root in (settings.workspace, *settings.allow_paths)]

    def filesystem(
        self,
        action: Literal["read", "write", "edit", "ls", "grep", "find", "delete"],
        path: str = ".",
        content: str | None = None,
        old: str | None = None,
        new: str | None = None,
        pattern: str | None = None,
        offset: int = 0,
    ) -> str:
        """Work with files in the workspace.

        Args:
            action: What to do.
            path: A file or folder, relative to the workspace.
            content: For write: the file's whole text.
            old: For edit: text that occurs exactly once in the file.
            new: For edit: what replaces it.
            pattern: For grep, a regular expression; for find, a glob such as *.py.
            offset: For read: how many lines to skip.
        """
        given = self._environment.workspace / path
        if action == "delete":
            return self._delete(given)
        target = self._inside(given)
        match action, content, old, new, pattern:
            case "read", *_:
                with _changing:
                    lines = _read_text(target).splitlines(keepends=True)[offset:]
                more = (
                    f"[{len(lines) - _MOST_LINES} more lines: use offset]" if len(lines) > _MOST_LINES else ""
                )
                return "".join(lines[:_MOST_LINES]) + more
            case "write", str(text), *_:
                self._write(target, text)
                return f"wrote {path}"
            case "edit", _, str(before), str(after), _:
                _edit(target, before, after)
                return f"edited {path}"
            case "ls", *_:
                return _listing(sorted(entry.name + "/" * entry.is_dir() for entry in target.iterdir()))
            case "find", *_:
                return _listing(
                    name for name, _ in self._files(target) if _matches_glob(name, pattern or "*")
                )
            case "grep", _, _, _, str(expression):
                return _listing(self._grep(target, re.compile(expression)))
        needs = {"write": "'content'", "edit": "'old' and 'new'", "grep": "'pattern'"}
        raise ValueError(f"{action} needs {needs[action]}")

    def _write(self, file: Path, text: str) -> None:
        with _changing:
            if "${" in text and file.is_file():
                before = _read_text(file, "replace")
                if secrets_of(self._environment).hide(before) != before:
                    raise ValueError("the file holds a secret that you see only as ${NAME}; use edit instead")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())

    def _is_inside(self, real: Path) -> bool:
        return any(real.is_relative_to(root) for root in self._roots)

    def _inside(self, path: Path) -> Path:
        real = path.resolve()
        if not self._is_inside(real):
            raise PermissionError(f"{path} is outside the workspace and the granted folders")
        return real

    def _delete(self, path: Path) -> str:
        """A link is deleted itself, and a folder only when it is empty."""
        target = self._inside(path.parent) / path.name if path.is_symlink() else self._inside(path)
        if target in self._roots:
            raise PermissionError("the workspace and granted folders cannot be deleted")
        (target.rmdir if target.is_dir() and not target.is_symlink() else target.unlink)()
        return f"deleted {path.name}"

    def _files(self, start: Path) -> Iterator[tuple[str, Path]]:
        if not start.exists():
            raise FileNotFoundError(f"there is no {start}")
        for folder, folders, names in (
            [(str(start.parent), [], [start.name])] if start.is_file() else os.walk(start)
        ):
            folders[:] = sorted(name for name in folders if name != ".git")
            for file in (Path(folder, name) for name in sorted(names)):
                if self._is_inside(Path(os.path.realpath(file))):
                    yield str(file).removeprefix(f"{self._roots[0]}/"), file

    def _grep(self, start: Path, expression: re.Pattern[str]) -> Iterator[str]:
        for name, file in self._files(start):
            try:
                text = _read_text(file, "replace")
            except (OSError, ValueError):
                continue
            lines = [] if "\0" in text else text.splitlines()
            yield from (
                f"{name}:{number}: {line[:300]}"
                for number, line in enumerate(lines, 1)
                if expression.search(line)
            )


def _matches_glob(name: str, pattern: str) -> bool:
    pattern = pattern.replace("**/", "*")  # here * also matches slashes
    return fnmatch(name, pattern) or fnmatch(Path(name).name, pattern)


def _edit(file: Path, before: str, after: str) -> None:
    with _changing:
        text = _read_text(file)
        if "\r\n" in text and "\r" not in before + after:
            before, after = before.replace("\n", "\r\n"), after.replace("\n", "\r\n")
        if (count := text.count(before)) != 1:
            raise ValueError(f"'old' occurs {count} times in {file.name}; it must occur exactly once")
        file.write_bytes(text.replace(before, after).encode())


def _read_text(file: Path, errors: str = "strict") -> str:
    if not file.is_file():
        raise FileNotFoundError(f"{file.name} is not a file")
    if file.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{file.name} is larger than 16 MiB")
    return file.read_bytes().decode(errors=errors)


def _listing(lines: Iterable[str]) -> str:
    shown = list(islice(lines, _MOST_MATCHES + 1))
    return (
        "\n".join(shown[:_MOST_MATCHES] + ["[more left out]"] * (len(shown) > _MOST_MATCHES)) or "[nothing]"
    )
