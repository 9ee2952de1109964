"""Reach a Temporal server. TLS, the API key and the namespace come from Temporal's own client settings."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from ..runtime.errors import StoreError

_Result = TypeVar("_Result")
_CONNECT_SECONDS = 10
_CALL_SECONDS = 30


class ServerError(StoreError):
    """The server cannot be reached, or refuses a call."""

    def __init__(self, message: str, status: RPCStatusCode | None = None) -> None:
        super().__init__(message)
        self.status = status


async def connect(address: str, runtime: Runtime | None = None) -> Client:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or "/" in host:
        raise ServerError(f"--temporal takes HOST:PORT, such as 127.0.0.1:7233, and not {address!r}")
    try:
        settings = ClientConfig.load_client_connect_config()
    except (OSError, RuntimeError, ValueError) as error:
        raise ServerError(f"Temporal's client settings are not valid: {error}") from None
    settings["target_host"] = address
    try:
        return await asyncio.wait_for(Client.connect(**settings, runtime=runtime), _CONNECT_SECONDS)
    except (RuntimeError, TimeoutError, ValueError) as error:
        reason = _plain_reason(str(error)) or f"no answer within {_CONNECT_SECONDS} s"
        raise ServerError(f"cannot reach a Temporal server at {address}: {reason}") from None


def _plain_reason(text: str) -> str:
    """The client library gives a dump of nested errors, whose innermost message is the last in quotes."""
    return text.split('"')[-2] if text.count('"') > 1 else text


class Server:
    """A client for plain code. Its calls run on another thread, so Ctrl-C interrupts only the waiting."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="flow", daemon=True).start()
        quiet = Runtime(telemetry=TelemetryConfig(logging=None))  # it would log to standard output
        self.client = self.call(connect(address, quiet))

    def call(self, request: Coroutine[Any, Any, _Result], seconds: float | None = _CALL_SECONDS) -> _Result:
        return self.begin(request, seconds).result()

    def begin(
        self, request: Coroutine[Any, Any, _Result], seconds: float | None = _CALL_SECONDS
    ) -> Future[_Result]:
        return asyncio.run_coroutine_threadsafe(self._explained(request, seconds), self._loop)

    async def _explained(self, request: Coroutine[Any, Any, _Result], seconds: float | None) -> _Result:
        try:
            return await asyncio.wait_for(request, seconds)
        except TimeoutError:
            raise ServerError(f"the Temporal server at {self.address} does not answer") from None
        except RPCError as error:
            # A namespace that is missing must not pass for a run that is.
            status = None if error.message.startswith("Namespace") else error.status
            raise ServerError(f"the Temporal server at {self.address}: {error.message}", status) from None
