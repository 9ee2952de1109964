"""Keep any tool's errors, output and threads within bounds."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any

from pydantic_ai import ModelRetry, ToolReturn
from pydantic_ai.capabilities import Hooks, UseThreadExecutor
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError
from pydantic_core import to_json

from ..agents.secrets import Secrets, secrets_of
from ..environment import Environment
from ..errors import NodeError, describe_error
from ..threads import run_on_thread
from .builtin import MAX_TOOL_OUTPUT

_caller: ContextVar[str | None] = ContextVar("flow_tool_caller", default=None)
_on_threads: dict[Future[Any], str | None] = {}


class ToolUnavailableError(NodeError):
    """What lies behind a tool is gone. The attempt fails, or the model would answer without it."""


def tool_capabilities(environment: Environment) -> list[Any]:
    secrets = secrets_of(environment)

    async def guarded(context: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        is_local = (tool_def.metadata or {}).get("flow")
        _caller.set(environment.key_of(context.deps.activation))
        try:
            with (environment.confinement if is_local and environment.confinement else nullcontext)():
                return _for_the_model(await handler(args), secrets)
        except ToolUnavailableError:
            raise
        except (ModelRetry, ToolRetryError, ToolFailed, ToolFailedError) as error:
            raise ToolFailed(_for_the_model(str(error), secrets)) from None
        except (Exception, SystemExit) as error:
            raise ToolFailed(_for_the_model(describe_error(error), secrets)) from None

    return [Hooks(tool_execute=guarded), UseThreadExecutor(_DaemonExecutor())]


def _for_the_model(result: Any, secrets: Secrets) -> Any:
    """Media pass as they are. All else becomes text of bounded length, without secrets."""
    if isinstance(result, ToolReturn):
        result = copy.copy(result)
        result.return_value = _for_the_model(result.return_value, secrets)
        result.content = result.content and _for_the_model(result.content, secrets)
        return result
    if isinstance(result, list) and any(map(_is_media, result)):
        return [_for_the_model(item, secrets) for item in result]
    if _is_media(result):
        return result
    text = result if isinstance(result, str) else to_json(result, fallback=str, bytes_mode="base64").decode()
    return secrets.excerpt(text.encode(errors="replace").decode(), MAX_TOOL_OUTPUT)


def _is_media(item: Any) -> bool:
    return type(item).__module__ == "pydantic_ai.messages"


async def wait_for_stray_tools(key: str) -> None:
    """A plain function cannot be stopped at a timeout, and the next attempt must not run over it."""
    if strays := [future for future, caller in _on_threads.copy().items() if caller == key]:
        await asyncio.wait(map(asyncio.wrap_future, strays))


class _DaemonExecutor(Executor):
    """A tool that is stuck must not keep the process alive."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        _on_threads[future] = _caller.get()
        future.add_done_callback(_on_threads.pop)

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        run_on_thread(work)
        return future
