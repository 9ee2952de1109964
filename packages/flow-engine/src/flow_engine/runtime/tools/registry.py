"""Find a node's tools, afresh for each run."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

from pydantic_ai import Tool

from ..environment import Environment
from ..errors import NodeError, describe_error
from ..modules import FolderModules
from .builtin import built_in_tools


def tools_for(
    environment: Environment, names: Iterable[str], manifest: Mapping[str, str], modules: FolderModules
) -> list[Any]:
    tools = []
    for name in dict.fromkeys(names):
        if name != "submit_result":  # added by itself where a result is structured
            key = "tool", name, manifest.get(name), modules
            tools.append(
                environment.shared(key, partial(_make_tool, environment, name, manifest.get(name), modules))
            )
    return tools


def _make_tool(environment: Environment, name: str, reference: str | None, modules: FolderModules) -> Any:
    try:
        with (environment.confinement or nullcontext)():
            found = (
                modules.resolve(reference)
                if reference
                else built_in_tools(environment).get(name) or _installed_tool(name)
            )
            if _is_tool_factory(found):
                found = found()
        if not isinstance(found, Tool):
            return Tool(found, name=name, metadata={"flow": True})
    except (Exception, SystemExit) as error:
        raise NodeError(f"cannot load the tool {name!r}: {modules.tidy(describe_error(error))}") from None
    renamed = copy.copy(found)
    renamed.name, renamed.metadata = name, {**(found.metadata or {}), "flow": True}
    return renamed


def _installed_tool(name: str) -> Any:
    from importlib.metadata import entry_points

    for entry in entry_points(group="flow.tools", name=name):
        return entry.load()
    raise NodeError("no installed package provides it")


def _is_tool_factory(found: Any) -> bool:
    if isinstance(found, Tool) or inspect.signature(found).parameters:
        return False
    returned = inspect.signature(found).return_annotation
    name = returned if isinstance(returned, str) else getattr(returned, "__name__", "")
    return name.partition("[")[0].rpartition(".")[2] == "Tool"
