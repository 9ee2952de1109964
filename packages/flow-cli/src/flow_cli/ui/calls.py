"""Serve plain functions as `POST /api/NAME`: a JSON object of arguments in, JSON out."""

from __future__ import annotations

import asyncio
import inspect
import json
from collections.abc import Callable
from typing import Any, get_origin

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from flow_engine import WorkflowError
from flow_engine.runtime.values import parse_json_text
from flow_schema import WorkflowValidationError
from flow_schema.limits import MAX_FILE_BYTES

from .refusal import Refusal


def route_for(name: str, function: Callable[..., Any]) -> Route:
    signature = inspect.signature(function, eval_str=True)

    def call(body: bytes) -> Response:
        try:
            return _reply(function(**_arguments(signature, body)))
        except Refusal as error:
            return _reply({"error": str(error)}, error.status)
        except (WorkflowError, WorkflowValidationError, OSError) as error:
            return _reply({"error": str(error)}, 400)

    async def respond(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_FILE_BYTES:
                return _reply({"error": "the request is larger than the limit of 64 MiB"}, 413)
        return await run_in_threadpool(call, bytes(body))

    async def endpoint(request: Request) -> Response:
        try:
            return await respond(request)
        except (ClientDisconnect, asyncio.CancelledError):  # the page was closed, or `flow ui` is stopping
            return _reply({"error": "the call was cut short"}, 503)

    return Route(f"/api/{name}", endpoint, methods=["POST"])


def _arguments(signature: inspect.Signature, body: bytes) -> dict[str, Any]:
    try:
        arguments = signature.bind(**parse_json_text(body.decode())).arguments
    except (TypeError, ValueError) as error:
        raise Refusal(f"the request is malformed: {error}") from None
    for name, value in arguments.items():
        kind = signature.parameters[name].annotation
        if get_origin(kind) in (dict, list):
            kind = get_origin(kind)
        if kind is not Any and not isinstance(value, kind):
            raise Refusal(f"the request is malformed: {name!r} has the wrong type")
    return arguments


def _reply(content: Any, status: int = 200) -> Response:
    # ASCII, because recorded text may hold lone surrogates, which UTF-8 cannot.
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")
