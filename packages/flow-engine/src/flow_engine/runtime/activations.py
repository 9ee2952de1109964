"""The state of a run: activations, and the frames and fan-outs that hold them."""

from __future__ import annotations

from collections import deque
from typing import Any

from .errors import Failure, NodeError
from .plan import SUBFLOW_ATTEMPT, Link, ModelChoice, Plan, Step
from .values import BadValueError, Values

PENDING, DONE, SKIPPED, FAILED = "pending", "done", "skipped", "failed"


class Activation:
    """One turn of one node: a plain call, a whole fan-out, or one instance of a fan-out.

    Most of its fields keep their class defaults, which makes creating one cheap.
    """

    index: int | None = None
    number = 0  # its place among the activations that the run has begun
    attempt = 1
    started = 0.0
    outputs: Values | None = None
    error: BaseException | None = None
    tokens = 0  # this attempt's
    cost: float | None = None
    prompt_pieces: list[str] | None = None
    system_pieces: list[str] | None = None
    inherited: Activation | None = None  # whose conversation it continues
    details: dict[str, Any] | None = None  # what the work adds to the record, such as its conversation
    unfinished: dict[str, Any] | None = None  # the details of an attempt that the next one carries on
    reused: str | None = None  # `resume`, `rerun` or `memo`, if the work was not done now
    origin: str | None = None  # see provenance.py; set if the result was worked out in an earlier run
    after = ""  # see provenance.py
    is_announced = False  # the journal says that an attempt has started or is due
    is_parked = False  # waiting for a person, itself or within
    is_overdue = False  # an attempt that timed out is still running

    def __init__(self, step: Step, frame: Frame, group: Group, round: int, inputs: Values) -> None:
        self.step = step
        self.frame = frame
        self.group = group
        self.round = round
        self.inputs = inputs

    @property
    def address(self) -> str:
        """Such as `review#2/audit[3]/check`. It follows from the structure, never from timing."""
        address = self.frame.address_of(self.step, self.round)
        return address if self.index is None else f"{address}[{self.index}]"

    @property
    def stable_address(self) -> str:
        """The same in every attempt of the subflows around it."""
        return SUBFLOW_ATTEMPT.sub("", self.address)

    @property
    def path(self) -> str:
        return self.frame.path + self.step.name

    @property
    def is_fan(self) -> bool:
        return self.index is None and self.step.item_port is not None

    @property
    def prompt(self) -> str:
        return "".join(self.prompt_pieces or ())

    @property
    def system_prompt(self) -> str:
        if self.system_pieces is None and self.inherited:
            return next((each.system_prompt for each in self.lineage() if each.system_pieces is not None), "")
        return "".join(self.system_pieces or ())

    def render_prompts(self) -> None:
        prompt, system = self.step.prompt, self.step.system_prompt
        try:
            self.prompt_pieces = prompt.pieces(self.inputs) if prompt else None
            self.system_pieces = system.pieces(self.inputs) if system else None
        except BadValueError as error:
            self.error = NodeError(str(error))

    def lineage(self) -> list[Activation]:
        """The activations whose conversation this one continues, latest first."""
        found, current = [], self.inherited
        while current:
            found.append(current)
            current = current.inherited
        return found

    def enclosing(self) -> list[Group]:
        groups = [self.group]
        while owner := groups[-1].owner:
            groups.append(owner.group)
        return groups

    @property
    def is_halted(self) -> bool:
        return any(group.failure for group in self.enclosing())

    @property
    def is_cancelled(self) -> bool:
        return any(group.is_cancelled for group in self.enclosing())


class Group:
    """Activations under one concurrency limit. After a `failure`, no more of them start."""

    failure: Failure | None = None
    is_cancelled = False  # those that are running must stop too
    is_closed = False

    def __init__(self, owner: Activation | None, limit: int) -> None:
        self.owner = owner
        self.limit = limit
        self.open = 0
        self.parked = 0
        self.queue: deque[Activation] | None = deque() if limit else None
        self.failed: dict[str, str] = {}  # isolated failures within, by address
        self.exhausted: list[str] = []  # the loop edges within that ran out


class Fan(Group):
    def __init__(self, owner: Activation, limit: int, count: int) -> None:
        super().__init__(owner, limit)
        self.results: list[Values | None] = [None] * count

    def gather(self, step: Step) -> Values:
        """An output that an instance left out is null, so that the lists of all ports stay aligned."""
        kept = [result for result in self.results if result is not None]
        return {name: [result.get(name) for result in kept] for name in step.outputs}


class Frame(Group):
    """One execution of a plan: the run's own, or a subflow's."""

    def __init__(self, plan: Plan, owner: Activation | None, limit: int, defaults: ModelChoice) -> None:
        super().__init__(owner, limit)
        self.plan = plan
        self.defaults = defaults
        self.fan_limit: int = plan.fan_max_concurrency or (owner.frame.fan_limit if owner else 0)
        self.path = self.prefix = ""
        if owner:
            self.path = f"{owner.path}/"
            self.prefix = f"{owner.address}/" if owner.attempt == 1 else f"{owner.address}@{owner.attempt}/"
        self.waiting = plan.wait_counts.copy()
        self.status = [PENDING] * len(self.waiting)
        self.rounds = [0] * len(plan.steps)
        self.latest: list[Activation | None] = [None] * len(plan.steps)
        self.carrying: list[Values | None] = [None] * len(plan.links)  # None if the edge is not live
        self.looped: dict[int, list[tuple[Link, Values]]] = {}  # by head: what the last firing brought
        self.firings: dict[Link, int] = {}
        self.written: dict[str, list[list[Any]]] = {}  # see outputs.py

    def address_of(self, step: Step, round: int) -> str:
        return f"{self.prefix}{step.name}" if round == 1 else f"{self.prefix}{step.name}#{round}"
