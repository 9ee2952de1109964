"""What a tool call gives back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from mcp import types

from flow_engine.runtime.ports import compile_check

from .runs import RefusedError

Reply = types.CallToolResult | types.InputRequiredResult


def require_arguments(tool: types.Tool, arguments: Mapping[str, Any]) -> None:
    if problem := compile_check(tool.input_schema)(arguments):
        raise RefusedError(f"the arguments of {tool.name} are wrong: {problem}")


def data_reply(data: Mapping[str, Any], *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(text=json.dumps(data, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=data, is_error=is_error)


def error_reply(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
