"""Find a node's tools, afresh for each run, and keep any tool's errors, output and threads within bounds."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor, Future
from contextlib import nullcontext
from functools import partial
from typing import Any

from pydantic_ai import ModelRetry, Tool
from pydantic_ai.capabilities import Hooks, UseThreadExecutor
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError
from pydantic_core import to_json

from ..agents.secrets import secrets_of
from ..environment import Environment
from ..errors import NodeError, describe_error
from ..modules import FolderModules
from ..threads import run_on_thread
from .builtin import MAX_TOOL_OUTPUT, built_in_tools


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


def tool_capabilities(environment: Environment) -> list[Any]:
    secrets = secrets_of(environment)

    async def guarded(context: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        is_local = (tool_def.metadata or {}).get("flow")
        try:
            with (environment.confinement if is_local and environment.confinement else nullcontext)():
                result = await handler(args)
        except (ModelRetry, ToolRetryError, ToolFailed, ToolFailedError) as error:
            raise ToolFailed(_bounded(secrets.hide(str(error)))) from None
        except (Exception, SystemExit) as error:
            raise ToolFailed(_bounded(secrets.hide(describe_error(error)))) from None
        text = (
            result if isinstance(result, str) else to_json(result, fallback=str, bytes_mode="base64").decode()
        )
        shown = _bounded(secrets.hide(text))
        return result if _is_media(result) else shown

    return [Hooks(tool_execute=guarded), UseThreadExecutor(_DaemonExecutor())]


def _is_media(result: Any) -> bool:
    items = result if isinstance(result, list) else [result]
    return any(type(item).__module__ == "pydantic_ai.messages" for item in items)


def _bounded(text: str) -> str:
    if len(text) <= MAX_TOOL_OUTPUT:
        return text
    half = MAX_TOOL_OUTPUT // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


class _DaemonExecutor(Executor):
    """A tool that is stuck must not keep the process alive."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        run_on_thread(work)
        return future
