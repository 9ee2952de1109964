"""Find the function that inline code offers, without running the code."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple


class ScriptError(ValueError):
    """Inline code cannot serve as its node's script."""


class Entry(NamedTuple):
    """The function whose first parameter is `ctx`."""

    name: str
    keywords: frozenset[str]
    required: frozenset[str]
    takes_any: bool

    def require_ports(self, ports: Collection[str]) -> None:
        if extra := sorted(self.required.difference(ports)):
            listed = ", ".join(map(repr, ports)) or "none"
            raise ScriptError(
                f"{self.name}() takes {extra[0]!r}, which is not an input port (those are: {listed})"
            )
        for port in ports:
            if port not in self.keywords and not self.takes_any:
                raise ScriptError(f"{self.name}() has no parameter for the input port {port!r}")
            if port == "ctx" and "ctx" in self.keywords:
                raise ScriptError(f"a port named 'ctx' needs def {self.name}(ctx, /, **inputs)")


@lru_cache(maxsize=65_536)
def find_entry(code: str) -> Entry:
    functions = [
        statement
        for statement in _parse(code).body
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
        and [first.arg for first in (statement.args.posonlyargs + statement.args.args)[:1]] == ["ctx"]
    ]
    if len(functions) != 1:
        found = ", ".join(function.name for function in functions) or "none"
        raise ScriptError(
            f"the code needs exactly one top-level function whose first parameter is ctx; found {found}"
        )
    arguments = functions[0].args
    if len(arguments.posonlyargs) > 1:
        raise ScriptError("inputs are passed by name, so only ctx may be positional-only")
    positional = [argument.arg for argument in arguments.posonlyargs + arguments.args]
    required = positional[1 : len(positional) - len(arguments.defaults)]
    required += [
        only.arg
        for only, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        if not default
    ]
    keywords = frozenset(argument.arg for argument in arguments.args + arguments.kwonlyargs)
    return Entry(functions[0].name, keywords, frozenset(required), arguments.kwarg is not None)


def _parse(code: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiling finds what parsing alone does not, such as `await` outside an async function.
            compile(code, "<script>", "exec", dont_inherit=True)
            return ast.parse(code)
    except SyntaxError as error:
        raise ScriptError(f"line {error.lineno} of the code does not parse: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise ScriptError(f"the code does not parse: {error}") from None
