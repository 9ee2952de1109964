"""The `flow` tool, as MCP serves it."""

from __future__ import annotations

import inspect
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext

from ..agent_tool import flow_tool
from .replies import Reply, data_reply, require_arguments

_TEXT = {"type": "string"}
_TOOL = types.Tool(
    name="flow",
    description=inspect.getdoc(flow_tool),
    input_schema={
        "type": "object",
        "properties": {"arguments": {"type": "array", "items": _TEXT}, "cwd": _TEXT},
        "required": ["arguments", "cwd"],
        "additionalProperties": False,
    },
    output_schema={
        "type": "object",
        "properties": {"exit_code": {"type": "integer"}, "stdout": _TEXT, "stderr": _TEXT},
        "required": ["exit_code", "stdout", "stderr"],
    },
)


class CommandTool:
    tools = (_TOOL,)

    async def call(self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Reply:
        arguments = params.arguments or {}
        require_arguments(_TOOL, arguments)
        return data_reply(await flow_tool(**arguments))
