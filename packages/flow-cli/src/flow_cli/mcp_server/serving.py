"""Serve tools over stdio until the client leaves or a signal arrives. No process outlives the server."""

from __future__ import annotations

import asyncio
import itertools
import os
import signal
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from flow_engine import WorkflowError
from flow_engine.runtime.children import end_own_descendants
from flow_engine.runtime.errors import name_hint
from flow_schema import Workflow

from .command_tool import CommandTool
from .replies import Reply, error_reply
from .workflow_tools import WorkflowTools

_PROGRESS_SECONDS = 5


def serve(workflows: Mapping[str, Workflow], *, dry_run: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _leave)
    server = _make_server(WorkflowTools(workflows, dry_run=dry_run) if workflows else CommandTool())
    asyncio.run(_serve_stdio(server))


def _leave(number: int, _: object) -> None:
    end_own_descendants()
    os._exit(128 + number)  # a normal exit would wait for the thread that reads standard input


async def _serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _make_server(offered: WorkflowTools | CommandTool) -> Server[Any]:
    names = [tool.name for tool in offered.tools]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(offered.tools))

    async def call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Reply:
        if params.name not in names:
            raise MCPError(types.INVALID_PARAMS, f"no tool {params.name!r}{name_hint(params.name, names)}")
        progress = asyncio.create_task(_report_progress(ctx))
        try:
            return await offered.call(ctx, params)
        except (WorkflowError, OSError) as error:
            return error_reply(str(error))
        finally:
            progress.cancel()

    return Server("flow", version=version("flow-cli"), on_list_tools=list_tools, on_call_tool=call_tool)


async def _report_progress(ctx: ServerRequestContext[Any]) -> None:
    """Clients that give up on a silent call keep waiting while they hear of progress."""
    for seconds in itertools.count(_PROGRESS_SECONDS, _PROGRESS_SECONDS):
        await asyncio.sleep(_PROGRESS_SECONDS)
        await ctx.session.report_progress(seconds, message=f"running for {seconds} s")
