"""Write the selected parts of the runtime as one flat namespace.

The engine loads some of its modules only on first use, to spare other runs their slow imports. In one file
everything is defined at once, so those imports move into the functions that use them.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection, Iterable

from .literals import INDENT, WIDTH, comment, quoted
from .runtime_source import Function, Import, SourceModule, Statement, source_module
from .selection import Selection


class RuntimeWriter:
    """`present` are the imports that stand earlier in the file.

    With `on_demand`, the modules that the engine loads on first use are written as text: see on_demand.py.
    """

    def __init__(self, selection: Selection, present: Collection[Import], *, on_demand: bool = False) -> None:
        self._selection, self._present = selection, present
        self._as_text = selection.deferred if on_demand else []
        self._as_code = [each for each in selection.eager + selection.deferred if each not in self._as_text]
        self._at_start = {each for module in selection.eager for each in self._outside_imports(module)}
        loaded = {each.module for each in self._at_start}
        for module in self._as_code[len(selection.eager) :]:
            statements = selection.statements_of(module)
            self._at_start.update(
                each
                for each in self._outside_imports(module)
                if each.module in loaded or not all(_can_wait(each.bound, user) for user in statements)
            )

    def text(self) -> str:
        modules = [*self._selection.eager, *self._selection.deferred]
        return "\n\n\n".join(filter(None, [self._head(), *map(self._section, modules)]))

    def _outside_imports(self, module: SourceModule) -> list[Import]:
        return [each for each in self._selection.imports[module] if not each.is_own and not each.for_types]

    def _head(self) -> str:
        for_types: set[Import] = set()
        defined: set[str] = set()
        for module in self._as_code:
            imports, statements = self._selection.imports[module], self._selection.statements_of(module)
            named = {name for each in statements for name in each.used_for_types}
            defined.update(*(each.defines for each in statements))
            for_types.update(each._replace(for_types=False) for each in imports if each.bound in named)
        absent = {each.bound for each in for_types if each.is_own} - defined
        type_lines = _import_lines({each for each in for_types if not each.is_own} - self._at_start, INDENT)
        type_lines += [f"{INDENT}{name} = object  # of a part that is not loaded" for name in sorted(absent)]
        imports = self._at_start.difference(self._present)
        if not type_lines:
            return "\n".join(_import_lines(imports))
        imports.add(Import("typing", "TYPE_CHECKING", None))
        return "\n".join([*_import_lines(imports), "", "if TYPE_CHECKING:", *type_lines])

    def _section(self, module: SourceModule) -> str:
        postponed = set(self._outside_imports(module)) - self._at_start
        lines = _aliases(self._selection.imports[module])
        for statement in self._selection.statements_of(module):
            lines += self._rewritten(statement, set() if module in self._as_text else postponed)
        body = "\n".join(lines).strip("\n")
        if body and module in self._as_text:
            body = self._as_definition(module, _import_lines(postponed), body)
        title = f"# ---- {module.short_name} ".ljust(WIDTH, "-")
        summary = [line for text in module.summary.split("\n\n") for line in comment(text)]
        return body and "\n".join([title, *summary, "", "", body])

    def _as_definition(self, module: SourceModule, imports: list[str], body: str) -> str:
        own = sorted(each for each in self._selection.imports[module] if each.is_own and not each.for_types)
        head = "\n".join(imports + self._demands(own))
        defined = {name for each in self._selection.statements_of(module) for name in each.defines}
        names = "".join(f"{INDENT}{quoted(name)},\n" for name in sorted(defined) if not name.startswith("_"))
        source = f"{head}\n\n\n{body}".lstrip("\n")
        return f"define_on_demand(r'''\n{source}\n''',\n{names})"

    def _demands(self, imports: list[Import]) -> list[str]:
        wanted = [each for each in imports if source_module(each.module) in self._as_text]
        return [f"{each.bound} = on_demand({quoted(each.name or '')})" for each in wanted]

    def _rewritten(self, statement: Statement, postponed: set[Import]) -> list[str]:
        """A statement's lines, without its imports from the runtime and with the postponed ones."""
        lines = {number: [line] for number, line in enumerate(statement.lines, statement.first)}
        for node, imports in statement.inner_imports.items():
            if imports[0].is_own or self._at_start.issuperset(imports):
                new = self._in_place_of(imports) or ["pass"] * _stands_alone(node, statement)
                after = (node.end_lineno or 0) + 1
                is_spare_line = not new and lines.get(after) == [""]
                lines.update({number: [] for number in range(node.lineno, after + is_spare_line)})
                lines[node.lineno] = [" " * node.col_offset + line for line in new]
        for function, names in statement.used_in.items():
            if needed := [each for each in postponed if each.bound in names]:
                indent = " " * function.body[0].col_offset
                lines[_first_code_line(function, statement)][:0] = [*_import_lines(needed, indent), ""]
        return [line for group in lines.values() for line in group]

    def _in_place_of(self, imports: list[Import]) -> list[str]:
        if not imports[0].is_own:
            return []
        part = source_module(imports[0].module).short_name
        if missing := [each.bound for each in imports if each.name not in self._selection.names]:
            return [f"{' = '.join(missing)} = left_out({quoted(part)})"]
        return self._demands(imports) or _aliases(imports)


def _can_wait(name: str, statement: Statement) -> bool:
    """Whether importing the name in the statement's functions does as well as importing it at the top."""
    if name not in statement.uses:
        return True
    one_liners = (each for each in statement.used_in if each.body[0].lineno == each.lineno)
    unfit = statement.used_at_once.union(
        statement.inner_names, *map(statement.used_in.__getitem__, one_liners)
    )
    return name not in unfit


def _first_code_line(function: Function, statement: Statement) -> int:
    """The number of the first line after the function's signature and docstring."""
    first = function.body[ast.get_docstring(function) is not None]
    number = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
    while statement.lines[number - 1 - statement.first].lstrip().startswith("#"):
        number -= 1
    return number


def _aliases(imports: Iterable[Import]) -> list[str]:
    return sorted(f"{each.alias} = {each.name}" for each in imports if each.is_own and each.alias)


def _stands_alone(node: ast.stmt, statement: Statement) -> bool:
    return any(value == [node] for parent in ast.walk(statement.node) for _, value in ast.iter_fields(parent))


def _import_lines(imports: Collection[Import], indent: str = "") -> list[str]:
    """In the order that ruff gives them: Python's own modules, a blank line, and the rest."""
    standard = {each for each in imports if each.module.partition(".")[0] in sys.stdlib_module_names}
    first, second = (_import_group(group, indent) for group in (standard, set(imports) - standard))
    return [*first, "", *second] if first and second else first + second


def _import_group(imports: Iterable[Import], indent: str) -> list[str]:
    plain, by_module = set(), dict[str, set[str]]()
    for each in imports:
        alias = f" as {each.alias}" if each.alias else ""
        if each.name:
            by_module.setdefault(each.module, set()).add(each.name + alias)
        else:
            plain.add(each.module + alias)
    lines = [f"{indent}import {module}" for module in sorted(plain)]
    for module, found in sorted(by_module.items()):
        names = sorted(found, key=lambda name: (not name.isupper(), not name[0].isupper(), name.lower()))
        line = f"{indent}from {module} import {', '.join(names)}"
        wrapped = [f"{indent}from {module} import (", *(f"{indent}{INDENT}{name}," for name in names)]
        lines += [line] if len(line) <= WIDTH else [*wrapped, f"{indent})"]
    return lines
