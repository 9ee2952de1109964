"""What the attempts of one run share on one worker: provider clients, MCP connections and an event loop."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio.client import WorkflowHandle

from ..runtime.activations import Activation
from ..runtime.environment import Environment, Settings
from ..runtime.plan import Plan
from ..runtime.preflight import prepare_run
from .jobs import Outcome, ticket_of
from .shelf import Shelf

ASK_TIMEOUT = timedelta(seconds=15)
_FRESH_SECONDS = 0.02


class SharedBudget(Environment):
    """Under a token ceiling, the workflow hears of each model reply and is asked before each request."""

    def __init__(self, plan: Plan, settings: Settings, handle: WorkflowHandle[Any, Any]) -> None:
        super().__init__(plan, settings, handle.id)
        self._handle, self._worker_loop = handle, asyncio.get_running_loop()
        self._reported: dict[Activation, tuple[int, float | None]] = {}
        self._asked_at = 0.0

    def spend(self, activation: Activation, tokens: int, cost: float | None = None) -> None:
        super().spend(activation, tokens, cost)
        if self.settings.max_tokens is not None and tokens:
            self._asked_at = 0.0  # however quick the reply was, other workers may have spent meanwhile
            report = [ticket_of(activation), *self._unreported(activation)]
            with suppress(Exception):  # it then goes with the next report, or with the outcome
                self._call(self._handle.signal("spent", args=report, rpc_timeout=ASK_TIMEOUT))
                self._reported[activation] = activation.tokens, activation.cost

    def require_budget(self) -> None:
        is_stale = time.monotonic() > self._asked_at + _FRESH_SECONDS
        if self.settings.max_tokens is not None and is_stale and not self.is_over_budget:
            with suppress(Exception):  # with the server away, what this worker knows has to do
                counted = self._call(self._handle.query("tokens", rpc_timeout=ASK_TIMEOUT))
                self.tokens = max(self.tokens, counted)
            self._asked_at = time.monotonic()
        super().require_budget()

    def settle(self, activation: Activation) -> Outcome:
        """What an attempt that has ended has spent and not reported."""
        tokens, cost = self._unreported(activation)
        self._reported.pop(activation, None)
        return {"tokens": tokens, "cost": cost}

    def _unreported(self, activation: Activation) -> tuple[int, float | None]:
        tokens, cost = self._reported.get(activation, (0, None))
        return activation.tokens - tokens, None if activation.cost is None else activation.cost - (cost or 0)

    def _call(self, request: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(request, self._worker_loop).result()


class Site:
    def __init__(self, environment: SharedBudget, shelf: Shelf) -> None:
        self.environment, self.shelf = environment, shelf
        self.loop = asyncio.new_event_loop()
        self.users = 0
        self.expiry: asyncio.TimerHandle | None = None
        self.prepared = asyncio.ensure_future(asyncio.to_thread(prepare_run, environment))
        self._closing = asyncio.Event()
        threading.Thread(target=self._run_loop, name="flow", daemon=True).start()

    def close(self) -> None:
        self.loop.call_soon_threadsafe(self._closing.set)

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        await self._closing.wait()
        for close in self.environment.closers:
            with suppress(Exception):  # the results are in; a connection that will not close changes nothing
                await close()
