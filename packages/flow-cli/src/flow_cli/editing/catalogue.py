"""The scripts, tools, skills and subflows that a workflow could use. Code is parsed, never imported."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator
from importlib.metadata import entry_points
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from flow_schema.diagnostics import Place
from flow_schema.fields import BUILT_IN_TOOLS

from .operations import add_node, append, free_name, node_names
from .values import ABSENT, EditError, mapping_in, value_at, with_value

_MOST_FOLDERS, _MOST_FILES, _LARGEST_MODULE = 200, 300, 1_000_000
_NOT_OURS = ("node_modules", "runtime", "site-packages", "venv", "tests")
_TYPES = {"int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
_BUILT_IN = {
    "echo": "Gives its text back.",
    "current_time": "Tells the date and time.",
    "bash": "Runs a command in the workspace.",
    "filesystem": "Reads, writes and searches the workspace's files.",
}

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Offer(NamedTuple):
    """`name` is what a node's field would hold. `reference` is set for a tool that the manifest must gain."""

    kind: str  # "script", "tool", "skill" or "subflow"
    name: str
    summary: str
    function: Function | None = None
    source: str = ""
    reference: str | None = None


def offers_for(path: Path, document: Any, within: Place = ()) -> list[Offer]:
    """What lies in and below the folder of the workflow at `path`, is in its manifest, or is installed."""
    folder, manifest = _home_of(path, document, within), mapping_in(value_at(document, within), "tools")
    files = list(islice(_files_below(folder), _MOST_FILES))
    functions = [offer for file in files if file.suffix == ".py" for offer in _functions_in(folder, file)]
    own = {offer.reference: offer for offer in functions if offer.kind == "tool"}
    offers = [offer for offer in functions if offer.kind == "script"]
    offers += [Offer("tool", name, _BUILT_IN[name]) for name in BUILT_IN_TOOLS if name in _BUILT_IN]
    for name, reference in manifest.items():
        known = own.pop(str(reference), Offer("tool", name, str(reference)))
        offers.append(known._replace(name=name, reference=None))
    for kind in ("tool", "skill"):
        offers += [
            Offer(kind, each.name, f"Installed: {each.value}") for each in entry_points(group=f"flow.{kind}s")
        ]
    offers += own.values()
    offers += [
        Offer("skill", file.parent.name, "In skills/.") for file in sorted(folder.glob("skills/*/SKILL.md"))
    ]
    near = files if folder == path.parent else islice(_files_below(path.parent), _MOST_FILES)
    offers += [
        Offer("subflow", file.as_posix(), "") for file in near if _may_be_subflow(path.parent / file, path)
    ]
    return offers


def _home_of(path: Path, document: Any, within: Place) -> Path:
    """An inline subflow without a `home` has its parent's."""
    for depth in range(len(within), -1, -1):
        if isinstance(home := value_at(document, (*within[:depth], "home")), str) and "\0" not in home:
            return path.parent / home
    return path.parent


def with_offer(document: dict[str, Any], offer: Offer, within: Place, node: Place | None) -> Any:
    """A script or a subflow becomes a new node. A tool or a skill is given to the agent at `node`."""
    workflow = value_at(document, within)
    if offer.kind in ("script", "subflow"):
        name = offer.function.name if offer.function else Path(offer.name).stem
        name = free_name(workflow, name) if name in node_names(workflow) else name
        fields = (
            {"run": offer.name, **_ports_of(offer.function)} if offer.function else {"subflow": offer.name}
        )
        return add_node(document, within, offer.kind, name, fields)
    if node is None or value_at(document, (*node, "type")) not in (ABSENT, "agent"):
        raise EditError(f"select an agent first, to give it a {offer.kind}")
    place = (*node, f"{offer.kind}s")
    if offer.reference:
        if offer.name in (*BUILT_IN_TOOLS, *mapping_in(workflow, "tools")):
            raise EditError(f"there is already a tool named {offer.name!r}")
        document = with_value(document, (*within, "tools", offer.name), offer.reference)
    given = value_at(document, place)
    return (
        document if isinstance(given, list) and offer.name in given else append(document, place, offer.name)
    )


def _files_below(folder: Path) -> Iterator[Path]:
    for root, folders, names in islice(os.walk(folder), _MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if name[0] not in "._" and name not in _NOT_OURS)
        for name in sorted(names):
            if name.lower().endswith((".py", ".json", ".toml", ".svg")) and Path(root, name).is_file():
                yield Path(root, name).relative_to(folder)


def _may_be_subflow(file: Path, parent: Path) -> bool:
    if file.suffix == ".py" or file == parent or file.stem.endswith(".test"):
        return False
    try:
        with file.open("rb") as stream:
            return b"nodes" in stream.read(_LARGEST_MODULE)
    except OSError:
        return False


def _functions_in(folder: Path, file: Path) -> Iterator[Offer]:
    """One whose first parameter is `ctx` is a script; another could be a tool if it has a docstring."""
    try:
        if (folder / file).stat().st_size > _LARGEST_MODULE:
            return
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse((folder / file).read_bytes()).body
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    module = ".".join(file.with_suffix("").parts).removesuffix(".__init__")
    for each in statements:
        if isinstance(each, Function) and not each.name.startswith("_"):
            reference, summary = f"{module}:{each.name}", (ast.get_docstring(each) or "").partition("\n")[0]
            if [first.arg for first in (each.args.posonlyargs + each.args.args)[:1]] == ["ctx"]:
                yield Offer("script", reference, summary, each, ast.unparse(each))
            elif summary:
                yield Offer("tool", each.name, summary, each, ast.unparse(each), reference)


def _ports_of(function: Function) -> dict[str, Any]:
    """An input for each parameter, and an output if the function is annotated to return something."""
    arguments = function.args
    positional = (arguments.posonlyargs + arguments.args)[1:]
    defaults = [*[None] * len(positional), *arguments.defaults][len(arguments.defaults) :]
    pairs = zip(positional + arguments.kwonlyargs, defaults + arguments.kw_defaults, strict=True)
    inputs = [_port(each.arg, each.annotation, required=default is None) for each, default in pairs]
    gives = function.returns and ast.unparse(function.returns) != "None"
    ports = {"inputs": inputs, "outputs": [_port("result", function.returns)] if gives else []}
    return {side: each for side, each in ports.items() if each}


def _port(name: str, annotation: ast.expr | None, *, required: bool = True) -> Any:
    port = {"name": name, "schema": _schema_of(annotation)} | ({} if required else {"required": False})
    return name if port == {"name": name, "schema": {"type": "string"}} else port


def _schema_of(annotation: ast.expr | None) -> dict[str, Any]:
    match annotation:
        case ast.Subscript(ast.Name("list"), item):
            return {"type": "array", "items": _schema_of(item)}
        case ast.Name("str"):
            return {"type": "string"}
        case ast.Name(name) | ast.Subscript(ast.Name(name)) if name in _TYPES:
            return {"type": _TYPES[name]}
    return {}
