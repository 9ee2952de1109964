"""Import a workflow's Python code. Its folder is a private package, so equal names never clash."""

from __future__ import annotations

import builtins
import importlib
import importlib.util
import itertools
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

INLINE_FILE = "<script>"
_package_numbers = itertools.count()


class FolderModules:
    """Code from a folder sees that folder first when it imports, as if it headed `sys.path`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The id keeps two copies of this runtime in one process apart.
        self._name = f"_flow_{id(_package_numbers):x}_{next(_package_numbers)}"
        self._finder = _FolderFinder(self._name, folder)
        self._inline_numbers = itertools.count()
        self._sources: dict[str, list[str]] = {}  # noted on import, so that a later edit cannot change them
        self._inline_sources: dict[str, list[str]] = {}
        weakref.finalize(self, self._finder.uninstall).atexit = False

    def load_inline(self, code: str) -> ModuleType:
        self.sources_of_inline(code)
        module = ModuleType(f"{self._name}.inline-{next(self._inline_numbers)}")
        self._finder.install()
        self._finder.adopt(module)
        sys.modules[module.__name__] = module  # dataclasses and pickle look a class's module up by name
        exec(_compiled_inline(code), vars(module))
        return module

    def resolve(self, reference: str) -> Any:
        """What `module:attribute` names."""
        self.sources_of(reference)
        name, _, attribute = reference.partition(":")
        if self._finder.has(name.partition(".")[0]):
            self._finder.install()
            name = f"{self._name}.{name}"
        return reduce(getattr, attribute.split("."), importlib.import_module(name))

    def tidy(self, message: str) -> str:
        return message.replace(self._name + ".", "")

    def sources_of(self, reference: str) -> list[str]:
        """The text of a reference's module, and of the folder's modules that it imports, at any remove."""
        name = reference.partition(":")[0]
        if name not in self._sources:
            files = self.local_files([name])
            if not files and (spec := _installed_spec(name)) and spec.has_location and spec.origin:
                files = [Path(spec.origin)]
            self._sources[name] = self._file_digests(files)
        return self._sources[name]

    def sources_of_inline(self, code: str) -> list[str]:
        if "import" in code and code not in self._inline_sources:
            self._inline_sources[code] = self._file_digests(self.local_files(imported_names(code, "")))
        return self._inline_sources.get(code, [])

    def _file_digests(self, files: list[Path]) -> list[str]:
        import hashlib

        texts = (self._finder.source_of(str(file)).replace(b"\r\n", b"\n") for file in files)
        return [hashlib.sha256(text).hexdigest() for text in texts]

    def local_files(self, names: Sequence[str]) -> list[Path]:
        """The folder's files that importing these modules can run."""
        found: dict[Path, None] = {}
        pending = list(names)
        for name in pending:
            parts = name.split(".")
            for depth in range(1, len(parts) + 1):
                stem = self.folder.joinpath(*parts[:depth])
                for file, package in (
                    (stem / "__init__.py", parts[:depth]),
                    (Path(f"{stem}.py"), parts[: depth - 1]),
                ):
                    if file not in found and file.is_file():
                        found[file] = None
                        pending += imported_names(file.read_bytes(), ".".join(package))
        return sorted(found)


def _installed_spec(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None


@lru_cache(maxsize=1024)
def imported_names(source: str | bytes, package: str) -> tuple[str, ...]:
    """Every module that an import statement anywhere in the source might name."""
    import ast

    def names() -> Iterator[str]:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
                base = [part for part in (*parents, node.module) if part]
                yield from (".".join([*base, alias.name]) for alias in node.names)

    try:
        return tuple(names())
    except (SyntaxError, ValueError):
        return ()  # importing it reports the error


@lru_cache(maxsize=4096)
def _compiled_inline(code: str) -> CodeType:
    return compile(code, INLINE_FILE, "exec", dont_inherit=True)


class _FolderFinder:
    """Gives each module of the private package an `__import__` that looks in the folder first."""

    def __init__(self, name: str, folder: Path) -> None:
        self._name, self._folder = name, folder
        self._local: dict[str, bool] = {}
        self._modules = [name]
        self._texts: dict[str, bytes] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}

    def install(self) -> None:
        if self._name not in sys.modules:
            package = sys.modules[self._name] = ModuleType(self._name)
            package.__path__ = [str(self._folder)]

    def uninstall(self) -> None:
        _finders.pop(self._name, None)
        for name in self._modules:
            sys.modules.pop(name, None)

    def source_of(self, file: str) -> bytes:
        """A file as it was first read, so that the code which runs is the code that was fingerprinted."""
        if file not in self._texts:
            self._texts[file] = Path(file).read_bytes()
        return self._texts[file]

    def adopt(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        self._modules.append(module.__name__)

    def has(self, name: str) -> bool:
        if name not in self._local:
            entry = self._folder / name
            is_module = Path(f"{entry}.py").is_file() or (entry / "__init__.py").is_file()
            self._local[name] = is_module or (entry.is_dir() and _installed_spec(name) is None)
            if self._local[name]:
                _finders[self._name] = self
                if _PrivatePackages not in sys.meta_path:
                    sys.meta_path.insert(0, _PrivatePackages)
        return self._local[name]

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or not self.has(top):
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self._name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self._name}.{top}"]


_finders: dict[str, _FolderFinder] = {}


class _PrivatePackages:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in _finders:
            return None
        PathFinder.invalidate_caches()
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshLoader(name, spec.loader.path)
        return spec


class _FreshLoader(SourceFileLoader):
    """Skips bytecode caches, which miss an edit made within the same second."""

    def exec_module(self, module: ModuleType) -> None:
        finder = _finders[self.name.partition(".")[0]]
        finder.adopt(module)
        exec(compile(finder.source_of(self.path), self.path, "exec", dont_inherit=True), vars(module))
