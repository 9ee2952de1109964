"""What the work of one run shares: its settings, workspace, token count and listener."""

from __future__ import annotations

import os
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .activations import Activation
from .errors import Interrupted
from .plan import ModelChoice, Plan
from .values import Values

if TYPE_CHECKING:
    from .events import Listener


class Settings(NamedTuple):
    """The options that are recorded with a run, and that a resume or rerun keeps."""

    workspace: str
    allow_paths: tuple[str, ...] | list[str] = ()
    confined: bool = False
    provider: str | None = None
    model: str | None = None
    timeout: float = 120
    max_tokens: int | None = None
    max_concurrency: int | None = None
    dry_run: bool = False


class StandIn(Protocol):
    """Answers in place of a node's work, after its prompt has been rendered: test stubs, and the dry run."""

    def replaces(self, path: str, kind: str) -> bool:
        """Whether it answers for the node at this path, which then needs no key, program or import."""

    def answer(self, activation: Activation, environment: Environment) -> Values:
        """Values by output port, which are then checked. An exception fails the attempt."""


class Environment:
    def __init__(self, plan: Plan, settings: Settings, run_id: str | None = None) -> None:
        self.plan = plan
        self.settings = settings
        self.run_id = run_id
        self.key = run_id or os.urandom(8).hex()
        self.tokens = 0
        self.cost: float | None = None
        self.stand_in: StandIn | None = None
        self.waits_to_retry = True
        self.emit: Listener | None = None
        self.report_progress: Callable[[Activation, list[dict[str, Any]]], None] | None = None
        self.confinement: Callable[[], AbstractContextManager[None]] | None = None
        self.clock: Callable[[], float] = time.monotonic
        self.epoch = time.time() - time.monotonic()  # added to the clock, gives the time of day
        self.closers: list[Callable[[], Awaitable[object]]] = []
        self._shared: dict[object, Any] = {}
        self._chosen = ModelChoice(settings.provider, settings.model)

    @property
    def workspace(self) -> Path:
        folder = Path(self.settings.workspace)
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    def key_of(self, activation: Activation) -> str:
        return f"{self.key}:{activation.stable_address}"

    def defaults_for(self, plan: Plan, parent: ModelChoice) -> ModelChoice:
        return self._chosen.over(plan.defaults).over(parent)

    def shared(self, key: object, make: Callable[[], Any]) -> Any:
        """Something made once for the run, such as a provider's client."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def spend(self, activation: Activation, tokens: int, cost: float | None = None) -> None:
        activation.tokens += tokens
        self.tokens += tokens
        if cost is not None:
            activation.cost = (activation.cost or 0) + cost
            self.cost = (self.cost or 0) + cost

    @property
    def is_over_budget(self) -> bool:
        return self.settings.max_tokens is not None and self.tokens > self.settings.max_tokens

    def require_budget(self) -> None:
        """Call before each model request."""
        if self.is_over_budget:
            raise Interrupted
