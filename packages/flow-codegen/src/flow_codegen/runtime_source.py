"""Read the installed source of the runtime as statements and imports."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

OWN_PACKAGES = ("flow_schema", "flow_engine", "flow_codegen")


class Import(NamedTuple):
    """`import module as alias` if `name` is None, else `from module import name as alias`."""

    module: str
    name: str | None
    alias: str | None
    for_types: bool = False

    @property
    def bound(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]

    @property
    def is_own(self) -> bool:
        return self.module.partition(".")[0] in OWN_PACKAGES


class Statement:
    """A top-level statement, with the comments above it. `lines[0]` is line number `first` of its file."""

    def __init__(self, node: ast.stmt, lines: list[str], first: int, package: str) -> None:
        self.node, self.lines, self.first = node, lines, first
        self.defines = list(_bound_names(node))
        self.uses: set[str] = set()
        self.inner_imports: dict[ast.Import | ast.ImportFrom, list[Import]] = {}
        self.texts: list[ast.Constant | ast.JoinedStr] = []  # literals of several lines, but for docstrings
        docstrings = set()
        for inner in ast.walk(node):
            if isinstance(inner, ast.Name):
                self.uses.add(inner.id)
            elif isinstance(inner, ast.Import | ast.ImportFrom):
                self.inner_imports[inner] = list(_imports_in(inner, package))
            elif isinstance(inner, ast.Expr):
                docstrings.add(inner.value)
            elif isinstance(inner, ast.Constant | ast.JoinedStr) and inner.end_lineno != inner.lineno:
                self.texts += [] if inner in docstrings else [inner]


class SourceModule:
    def __init__(self, name: str) -> None:
        spec = find_spec(name)
        assert spec and spec.origin and spec.parent is not None
        source = Path(spec.origin).read_text(encoding="utf-8")
        tree, lines = ast.parse(source), source.split("\n")
        self.name = name
        self.summary = ast.get_docstring(tree) or ""
        self.imports: list[Import] = []
        self.statements: list[Statement] = []
        end = 0
        for node in tree.body:
            start, end = end, node.end_lineno or 0
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.imports += _imports_in(node, spec.parent)
            elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
                for inner in node.body:
                    self.imports += [
                        each._replace(for_types=True) for each in _imports_in(inner, spec.parent)
                    ]
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                if self.statements:  # it documents the statement before it
                    self.statements[-1].lines += lines[start:end]
            else:
                self.statements.append(Statement(node, lines[start:end], start + 1, spec.parent))
        self.bindings: dict[str, list[Statement | Import]] = {}
        for each in self.imports:
            self.bindings.setdefault(each.bound, []).append(each)
        for statement in self.statements:
            for defined in statement.defines:
                self.bindings.setdefault(defined, []).append(statement)

    @property
    def short_name(self) -> str:
        return self.name.removeprefix("flow_engine.").removeprefix("runtime.")


@cache
def source_module(name: str) -> SourceModule:
    return SourceModule(name)


def _imports_in(node: ast.stmt, package: str) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        yield from (Import(alias.name, None, alias.asname) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module != "__future__":
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (Import(module, alias.name, alias.asname) for alias in node.names)


def _bound_names(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.Assign | ast.AnnAssign):
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            yield from (
                name.id
                for name in ast.walk(target)
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
            )
