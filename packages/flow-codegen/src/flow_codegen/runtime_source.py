"""Read the installed source of the runtime as statements and imports."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

OWN_PACKAGES = ("flow_schema", "flow_engine", "flow_codegen")

Function = ast.FunctionDef | ast.AsyncFunctionDef
_SCOPES = Function | ast.ClassDef | ast.Lambda | ast.comprehension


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
    def meaning(self) -> str:
        """The full name of what `bound` stands for."""
        return f"{self.module}.{self.name}" if self.name else self.module if self.alias else self.bound

    @property
    def is_own(self) -> bool:
        return self.module.partition(".")[0] in OWN_PACKAGES


class Statement:
    """A top-level statement, with the comments above it. `lines[0]` is line number `first` of its file."""

    def __init__(self, node: ast.stmt, lines: list[str], first: int, package: str) -> None:
        self.node, self.lines, self.first = node, lines, first
        self.defines: set[str] = set()
        self.used_at_once: set[str] = set()  # when the statement itself runs
        self.used_in: dict[Function, set[str]] = {}  # when each outermost function is called
        self.used_for_types: set[str] = set()
        self.inner_names: set[str] = set()  # parameters, variables and class attributes
        self.inner_imports: dict[ast.Import | ast.ImportFrom, list[Import]] = {}
        self._package = package
        self._read(node, self.used_at_once, self.defines)
        self.uses = self.used_at_once.union(self.used_for_types, *self.used_in.values())

    def _read(self, node: ast.AST, used: set[str], bound: set[str]) -> None:
        if isinstance(node, ast.Name):
            (bound if isinstance(node.ctx, ast.Store) else used).add(node.id)
            return
        if isinstance(node, ast.Import | ast.ImportFrom):
            self.inner_imports[node] = list(_imports_in(node, self._package))
            bound.update(each.bound for each in self.inner_imports[node])
            return
        if isinstance(node, ast.arg):
            self.inner_names.add(node.arg)
        elif isinstance(node, Function | ast.ClassDef):
            bound.add(node.name)
        if isinstance(node, _SCOPES):
            bound = self.inner_names
        for field, value in ast.iter_fields(node):
            within = used
            if field in ("annotation", "returns"):
                within = self.used_for_types
            elif field == "body" and isinstance(node, Function) and used is self.used_at_once:
                within = self.used_in[node] = set()
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    self._read(child, within, bound)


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
            elif isinstance(node, ast.If) and _only_imports_types(node):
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


def _only_imports_types(node: ast.If) -> bool:
    only_imports = all(isinstance(inner, ast.Import | ast.ImportFrom) for inner in node.body)
    return only_imports and not node.orelse and ast.unparse(node.test) == "TYPE_CHECKING"
