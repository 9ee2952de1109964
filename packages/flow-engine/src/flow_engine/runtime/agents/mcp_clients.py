"""MCP servers for SDK agents. Each is connected once for the run, on first use."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..environment import Environment
from ..errors import NodeError, describe_error
from ..values import canonical_json
from .secrets import expand_variables


async def mcp_toolsets(environment: Environment, folder: Path, servers: Mapping[str, Any]) -> list[Any]:
    """With several servers, each one's tools are prefixed by its name, so that they cannot clash."""
    toolsets = []
    for name, config in servers.items():
        connections = environment.shared("mcp", dict)
        key = folder, name, canonical_json(config)
        if key not in connections or connections[key].has_ended:
            connections[key] = _Connection(environment, name, _make_toolset(folder, expand_variables(config)))
        toolset = await connections[key].toolset()
        toolsets.append(toolset.prefixed(name) if len(servers) > 1 else toolset)
    return toolsets


class _Connection:
    """A task of its own holds the connection, so that one node's timeout does not end it for the others."""

    def __init__(self, environment: Environment, name: str, toolset: Any) -> None:
        self._name, self._toolset = name, toolset
        self._settled = asyncio.Event()
        self._error: Exception | None = None
        self._holder = asyncio.create_task(self._hold())
        environment.closers.append(self._close)

    @property
    def has_ended(self) -> bool:
        return self._holder.done()

    async def _hold(self) -> None:
        try:
            async with self._toolset:
                self._settled.set()
                await asyncio.Future()
        except Exception as error:
            self._error = error
        finally:
            self._settled.set()

    async def toolset(self) -> Any:
        await self._settled.wait()
        if self._error:
            raise NodeError(f"cannot connect to the MCP server {self._name!r}: {describe_error(self._error)}")
        return self._toolset

    async def _close(self) -> None:
        self._holder.cancel()
        await asyncio.wait([self._holder])


def _make_toolset(folder: Path, config: Mapping[str, Any]) -> Any:
    from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport
    from pydantic_ai.mcp import MCPToolset

    transport: Any
    if "command" in config:
        # The server's own log is dropped if it was given secrets, as it might print them.
        log = Path(os.devnull) if config.get("env") else None
        arguments = config["command"], config.get("args", []), config.get("env"), str(folder)
        transport = StdioTransport(*arguments, keep_alive=False, log_file=log)
    else:
        transport = (SSETransport if config.get("type") == "sse" else StreamableHttpTransport)(
            config["url"], config.get("headers")
        )
    return MCPToolset(transport, tool_error_behavior="failed", init_timeout=None, read_timeout=None)
