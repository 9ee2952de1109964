"""Write the selected parts of the runtime as one flat namespace."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Collection, Iterable

from .literals import INDENT, WIDTH, comment, quoted
from .runtime_source import Import, SourceModule, Statement, source_module
from .selection import Selection


def runtime_text(selection: Selection, present: Collection[Import]) -> str:
    """`present` are the imports that stand earlier in the file."""
    everything = {each for imports in selection.imports.values() for each in imports}
    at_start = {
        each for module in selection.eager for each in selection.imports[module] if not each.for_types
    }
    for_types = {each._replace(for_types=False) for each in everything if each.for_types} - at_start
    absent = sorted({each.bound for each in for_types if each.is_own} - selection.meanings().keys())
    type_lines = _import_lines(for_types, INDENT) + [f"{INDENT}{name} = Any" for name in absent]
    if type_lines:
        at_start.add(Import("typing", "TYPE_CHECKING", None))
    head = "\n".join(_import_lines(at_start.difference(present)))
    sections = [head + "\n\nif TYPE_CHECKING:\n" + "\n".join(type_lines) if type_lines else head]
    sections += [_eager_section(selection, module) for module in selection.eager]
    sections += [_deferred_section(selection, module, at_start) for module in selection.deferred]
    return "\n\n\n".join(filter(None, sections))


def loader_name(module: SourceModule) -> str:
    return "_define_" + module.short_name.replace(".", "_")


def _heading(module: SourceModule) -> str:
    title = f"# ---- {module.short_name} ".ljust(WIDTH, "-")
    return "\n".join([title, *(line for text in module.summary.split("\n\n") for line in comment(text))])


def _eager_section(selection: Selection, module: SourceModule) -> str:
    lines = _aliases(selection.imports[module], "")
    for statement in selection.statements_of(module):
        lines += _rewritten(selection, statement, "")
    body = "\n".join(lines).strip("\n")
    return body and f"{_heading(module)}\n\n\n{body}"


def _deferred_section(selection: Selection, module: SourceModule, at_start: set[Import]) -> str:
    """The module within a function, whose names are global just as those of the eager modules are."""
    statements = selection.statements_of(module)
    imports = {each for each in selection.imports[module] if not each.for_types} - at_start
    names = [each.bound for each in imports if each.alias or not each.is_own]
    names += [name for statement in statements for name in statement.defines]
    lines = [f"{INDENT}global {row.rstrip(',')}" for row in textwrap.wrap(", ".join(sorted(set(names))), 95)]
    lines += _import_lines(imports, INDENT)
    needed = [other for other in selection.needed_by(module) if other in selection.deferred]
    lines += ["", *(f"{INDENT}{loader_name(other)}()" for other in needed), *_aliases(imports, INDENT)]
    for statement in statements:
        rewritten = _rewritten(selection, statement, INDENT)
        lines += rewritten[1:] if rewritten[:2] == ["", ""] else rewritten
    body = "\n".join(lines)
    return f"{_heading(module)}\n\n\n@on_first_use\ndef {loader_name(module)}() -> None:\n{body}"


def _aliases(imports: Iterable[Import], indent: str) -> list[str]:
    return sorted(f"{indent}{each.alias} = {each.name}" for each in imports if each.is_own and each.alias)


def _rewritten(selection: Selection, statement: Statement, indent: str) -> list[str]:
    """A statement's lines, indented, and with its imports from the runtime replaced."""
    lines: dict[int, list[str]] = {
        number: [indent + line if line else ""]
        for number, line in enumerate(statement.lines, statement.first)
    }
    for text in statement.texts if indent else ():
        if '"""' in statement.lines[text.lineno - statement.first]:  # indenting would change its value
            for number in range(text.lineno + 1, (text.end_lineno or 0) + 1):
                lines[number] = [statement.lines[number - statement.first]]

    def replace(node: ast.stmt, new: list[str]) -> None:
        lines.update({number: [] for number in range(node.lineno, (node.end_lineno or 0) + 1)})
        lines[node.lineno] = [indent + " " * node.col_offset + line for line in new]

    for node, imports in statement.inner_imports.items():
        if imports[0].is_own:
            replace(node, _in_place_of(selection, imports) or ["pass"] * _stands_alone(node, statement))
    if indent and isinstance(assignment := statement.node, ast.AnnAssign) and assignment.value:
        # Python allows no annotation on a name that is declared global.
        replace(assignment, [f"{ast.unparse(assignment.target)} = {ast.unparse(assignment.value)}"])
    return [line for group in lines.values() for line in group]


def _in_place_of(selection: Selection, imports: list[Import]) -> list[str]:
    module = source_module(imports[0].module)
    if selection.is_left_out(imports[0]) and not any(
        each.name in _kept(selection, module) for each in imports
    ):
        return [f"{' = '.join(each.bound for each in imports)} = left_out({quoted(module.short_name)})"]
    return [f"{loader_name(module)}()"] * (module in selection.deferred) + _aliases(imports, "")


def _kept(selection: Selection, module: SourceModule) -> set[str]:
    return {name for statement in selection.statements_of(module) for name in statement.defines}


def _stands_alone(node: ast.stmt, statement: Statement) -> bool:
    return any(value == [node] for parent in ast.walk(statement.node) for _, value in ast.iter_fields(parent))


def _import_lines(imports: Iterable[Import], indent: str = "") -> list[str]:
    plain, by_module = set(), dict[str, set[str]]()
    for each in imports:
        alias = f" as {each.alias}" if each.alias else ""
        if each.is_own:
            continue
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
