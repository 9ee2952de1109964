"""Follow names and imports through the runtime, to find the statements that one module needs."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Iterable, Iterator

from .runtime_source import OWN_PACKAGES, Import, SourceModule, Statement, source_module


class Selection:
    """The engine imports the `eager` modules at start-up and the `deferred` ones on first use.

    Each comes after those that it imports. Imports within functions are not followed into the modules or
    packages that `unused` names.
    """

    def __init__(self, roots: Iterable[Import], unused: Collection[str] = ()) -> None:
        self._unused = unused
        self._kept: set[Statement] = set()
        self.imports: dict[SourceModule, set[Import]] = {}
        pending = list(roots)
        first = [
            source_module(root.module) for root in sorted(pending, key=lambda root: _by_layer(root.module))
        ]
        while pending:
            wanted = pending.pop()
            pending += self._take(source_module(wanted.module), wanted.name or "")
        self.eager = self._in_import_order(first)
        others = sorted(self.imports.keys() - self.eager, key=lambda module: module.name)
        self.deferred = [module for module in self._in_import_order(others) if module not in self.eager]
        self.names = frozenset(self.meanings())

    def is_left_out(self, wanted: Import) -> bool:
        name = source_module(wanted.module).short_name
        return any(name == part or name.startswith(f"{part}.") for part in self._unused)

    def statements_of(self, module: SourceModule) -> list[Statement]:
        return [statement for statement in module.statements if statement in self._kept]

    def _take(self, module: SourceModule, name: str) -> Iterator[Import]:
        """Keep a name and what it uses in its own module. Gives the names that it needs from others."""
        if name not in module.bindings:
            raise RuntimeError(f"cannot carry {name!r}, which {module.name} does not define")
        pending = list(module.bindings[name])
        if module not in self.imports:
            self.imports[module] = set()
            pending += [statement for statement in module.statements if not statement.defines]
        for item in pending:
            if isinstance(item, Import):
                self.imports[module].add(item)
                if item.is_own and not item.for_types:
                    yield item
            elif item not in self._kept:
                self._kept.add(item)
                pending += [binding for used in item.uses for binding in module.bindings.get(used, ())]
                for imports in item.inner_imports.values():
                    yield from (each for each in imports if each.is_own and not self.is_left_out(each))

    def _in_import_order(self, modules: Iterable[SourceModule]) -> list[SourceModule]:
        ordered: dict[SourceModule, None] = {}

        def visit(module: SourceModule) -> None:
            if module not in ordered:
                for needed in self._needed_by(module):
                    visit(needed)
                ordered[module] = None

        for module in modules:
            visit(module)
        return list(ordered)

    def _needed_by(self, module: SourceModule) -> list[SourceModule]:
        names = {each.module for each in self.imports[module] if each.is_own and not each.for_types}
        return [source_module(name) for name in sorted(names, key=_by_layer)]

    def meanings(self) -> dict[str, set[str]]:
        """What each top-level name stands for. In one namespace, none may stand for two things."""
        meanings = {name: {f"builtins.{name}"} for name in vars(builtins) if not name.startswith("_")}
        for module, imports in self.imports.items():
            for statement in self.statements_of(module):
                for name in statement.defines:
                    meanings.setdefault(name, set()).add(f"{module.name}.{name}")
            for each in imports:
                if each.alias or not each.is_own:
                    meanings.setdefault(each.bound, set()).add(each.meaning)
        return meanings


def _by_layer(module: str) -> tuple[int, str]:
    return OWN_PACKAGES.index(module.partition(".")[0]), module
