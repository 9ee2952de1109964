"""MCP servers for SDK agents. Each is connected on first use, and again only if it is lost."""

from __future__ import annotations

import asyncio
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

from ..environment import Environment
from ..errors import NodeError, describe_error
from ..tools.guarding import ToolUnavailableError
from ..values import canonical_json
from .secrets import expand_variables, secrets_of

_LOG_EXCERPT = 600


def require_programs(folder: Path, servers: Mapping[str, Any]) -> None:
    for name, config in servers.items():
        if program := config.get("command"):
            path = expand_variables(config.get("env", {})).get("PATH")
            if not shutil.which(
                folder / config.get("cwd", "") / program if "/" in program else program, path=path
            ):
                raise NodeError(f"the MCP server {name!r} needs the program {program!r}, which was not found")


async def mcp_toolsets(environment: Environment, folder: Path, servers: Mapping[str, Any]) -> list[Any]:
    """With several servers, each one's tools are prefixed by its name, so that they cannot clash."""
    toolsets = []
    for name, config in servers.items():
        connections = environment.shared("mcp", dict)
        key = folder, name, canonical_json(config)
        if key not in connections or connections[key].has_ended:
            connections[key] = _Connection(environment, folder, name, expand_variables(config))
        toolset = await connections[key].toolset()
        toolsets.append(toolset.prefixed(name) if len(servers) > 1 else toolset)
    return toolsets


class _Connection:
    """A task of its own holds the connection, so that one node's timeout does not end it for the others."""

    def __init__(self, environment: Environment, folder: Path, name: str, config: Mapping[str, Any]) -> None:
        from pydantic_ai.mcp import MCPToolset

        self.has_ended = False
        self._name, self._secrets = name, secrets_of(environment)
        # A server may print its secrets, so its log is shown only with them hidden.
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self._toolset: Any = MCPToolset(
            _make_transport(folder, config, self._log),
            tool_error_behavior="failed",
            process_tool_call=self._call_tool,
            init_timeout=None,
            read_timeout=None,
        )
        self._settled = asyncio.Event()
        self._error: Exception | None = None
        self._holder = asyncio.create_task(self._hold())
        environment.closers.append(self._close)

    async def _hold(self) -> None:
        try:
            async with self._toolset:
                await self._toolset.list_tools()  # which it then remembers
                self._settled.set()
                await asyncio.Future()
        except Exception as error:
            self._error = error
        finally:
            self.has_ended = True
            self._settled.set()

    async def toolset(self) -> Any:
        await self._settled.wait()
        if self._error:
            raise NodeError(f"cannot connect to {self._explain(self._error)}")
        return self._toolset

    async def _call_tool(self, _: Any, call_tool: Any, name: str, arguments: Any) -> Any:
        from mcp.types import CONNECTION_CLOSED
        from pydantic_ai.exceptions import ModelRetry, ToolFailed

        try:
            return await call_tool(name, arguments)
        except Exception as error:
            is_answer = isinstance(error, ModelRetry | ToolFailed)
            if is_answer and getattr(error.__cause__, "code", None) != CONNECTION_CLOSED:
                raise
            self.has_ended = True
            raise ToolUnavailableError(f"lost {self._explain(error.__cause__ or error)}") from None

    def _explain(self, error: BaseException) -> str:
        descriptor = self._log.fileno()
        start = max(0, os.fstat(descriptor).st_size - 100 * _LOG_EXCERPT)
        log = self._secrets.hide(
            os.pread(descriptor, 100 * _LOG_EXCERPT, start).decode(errors="replace")
        ).strip()
        ending = f"; its log ends: {log[-_LOG_EXCERPT:]}" if log else ""
        return f"the MCP server {self._name!r}: {describe_error(error)}{ending}"

    async def _close(self) -> None:
        self._holder.cancel()
        await asyncio.wait([self._holder])
        self._log.close()


def _make_transport(folder: Path, config: Mapping[str, Any], log: TextIO) -> Any:
    from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport

    if "command" not in config:
        kind = SSETransport if config.get("type") == "sse" else StreamableHttpTransport
        return kind(config["url"], config.get("headers"))
    arguments = (
        config["command"],
        config.get("args", []),
        config.get("env"),
        str(folder / config.get("cwd", "")),
    )
    return StdioTransport(*arguments, keep_alive=False, log_file=log)
