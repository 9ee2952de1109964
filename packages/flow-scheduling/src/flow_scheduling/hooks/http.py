"""Events over HTTP. One server has all the hooks on its port."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from flow_engine import StoreError

from ..errors import SchedulingError
from ..launcher.schedule import Schedule
from .addresses import RUNS_PATH, route_of
from .credentials import is_bearer_right, is_signature_right
from .desk import Desk, log
from .intake import parse_object
from .refusal import UNAVAILABLE, Refusal, reply_text, too_large

_DELIVERY_HEADERS = ("x-github-delivery", "idempotency-key", "x-delivery-id")
_BODY_SECONDS = 30
_MOST_CONNECTIONS = 512
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}, 503: {"Retry-After": "30"}}
Reply = tuple[int, dict[str, Any]]


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The listener may have several servers, and handles signals itself."""
        yield


@asynccontextmanager
async def serve_http(desk: Desk, port: int) -> AsyncIterator[None]:
    config = uvicorn.Config(
        _Site(desk, port),
        log_config=None,
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    with socket.create_server(("127.0.0.1", port), backlog=config.backlog) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listening]))
        try:
            yield
        finally:
            server.should_exit = True
            await serving


class _Site:
    def __init__(self, desk: Desk, port: int) -> None:
        self._desk, self._port = desk, port

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            status, reply = await self._reply(Request(scope, receive))
        except Refusal as refusal:
            status, reply = refusal.status, refusal.reply
        except (SchedulingError, StoreError) as error:
            log.error("%s", error)
            status, reply = (
                UNAVAILABLE,
                {"error": "the hook cannot be served now; the listener's log says why"},
            )
        except ClientDisconnect:
            return
        await Response(reply_text(reply), status, _HEADERS.get(status), "application/json")(
            scope, receive, send
        )

    async def _reply(self, request: Request) -> Reply:
        path = route_of(request.scope["path"])
        hooks = [hook for hook in self._desk.hooks if hook.listen.get("port") == self._port]
        if path.startswith(RUNS_PATH):
            return await self._about_run(request, path.removeprefix(RUNS_PATH), hooks)
        if not (hook := next((hook for hook in hooks if route_of(hook.listen["path"]) == path), None)):
            raise Refusal(404, "there is no hook at this path")
        if request.method != "POST":
            raise Refusal(405, "events are sent with POST")
        body = await self._trusted_body(request, hook)
        if request.headers.get("x-github-event") == "ping":
            return 200, {"message": "pong"}
        delivery = next(filter(None, map(request.headers.get, _DELIVERY_HEADERS)), None)
        receipt = self._desk.accept(hook.name, parse_object(body or b"{}"), delivery)
        return 202, receipt | _link(request, receipt["runId"])

    async def _about_run(self, request: Request, run_id: str, hooks: list[Schedule]) -> Reply:
        job = self._desk.queue.latest_of(run_id)
        if not job or not (hook := next((hook for hook in hooks if hook.name == job.hook), None)):
            raise Refusal(404, "there is no such run")
        if request.method not in ("GET", "POST"):
            raise Refusal(405, "GET shows a run, and POST answers it")
        body = await self._trusted_body(request, hook)
        job = self._desk.queue.latest_of(run_id) or job  # another answer may have come meanwhile
        if request.method == "GET":
            return 200, self._desk.status(hook, job)
        self._desk.answer(hook, job, parse_object(body))
        return 202, {"runId": run_id} | _link(request, run_id)

    async def _trusted_body(self, request: Request, hook: Schedule) -> bytes:
        headers = request.headers
        if hook.listen.get("open"):
            if "origin" in headers:  # or any page in the user's browser could start runs
                raise Refusal(403, "a hook without a secret takes no requests from web pages")
            return await self._body(request)
        if is_bearer_right(hook, headers.get("authorization", "")):
            return await self._body(request)
        if "secret_env" in hook.listen and (signature := headers.get("x-hub-signature-256")):
            body = await self._body(request)
            if is_signature_right(hook, signature, body):
                return body
        raise Refusal(401, "the bearer token or the signature is wrong or missing")

    async def _body(self, request: Request) -> bytes:
        limit, body = self._desk.limits.max_body, bytearray()
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large(limit)
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > limit:
                        raise too_large(limit)
        except TimeoutError:
            raise Refusal(408, f"the body did not arrive within {_BODY_SECONDS} s") from None
        return bytes(body)


def _link(request: Request, run_id: str) -> dict[str, str]:
    return {"statusUrl": f"{str(request.base_url).rstrip('/')}{RUNS_PATH}{run_id}"}
