"""The executable graph. A plan is prepared once and shared by any number of runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .expressions import Lookup, Template
from .ports import ValuePort
from .values import Values, digest_of

if TYPE_CHECKING:
    from .activations import Activation
    from .conditions import Condition
    from .environment import Environment

_ADDRESS_SYNTAX = re.compile(r"[%/#@=\[\]]")
SUBFLOW_ATTEMPT = re.compile(r"@\d+")
_ADDRESS_NUMBERS = re.compile(r"[#@]\d+|\[\d+\]")


def address_part(node_id: str) -> str:
    return _ADDRESS_SYNTAX.sub(lambda found: f"%{ord(found[0]):02X}", node_id)


def path_of(address: str) -> str:
    """`review#2/audit[3]/check` is an activation of the node `review/audit/check`."""
    return _ADDRESS_NUMBERS.sub("", address)


class ModelChoice(NamedTuple):
    provider: str | None = None
    model: str | None = None

    def over(self, other: ModelChoice) -> ModelChoice:
        return ModelChoice(self.provider or other.provider, self.model or other.model)


class Work(Protocol):
    """What a script or an agent does in one attempt."""

    lane: str
    """`thread` if it blocks; `loop` if `perform` returns an awaitable; `process` if that runs a CLI."""

    def prepare(self, environment: Environment, defaults: ModelChoice) -> None:
        """Raise `NodeError` if the work cannot be done here. Called before a run's first node."""

    def perform(self, activation: Activation, environment: Environment) -> Any:
        """Give the checked outputs."""

    def sources(self) -> list[str]:
        """The text outside the workflow file that decides what the work does."""


class Link:
    """An edge. `guard` is a condition, `"else"`, `"failed"` or None; `source` is None for `$in`."""

    def __init__(self, index: int, source: Step | None, target: Step | None, label: str) -> None:
        self.index, self.source, self.target, self.label = index, source, target, label
        self.mapping: list[tuple[Lookup, ValuePort]] = []
        self.guard: Condition | str | None = None
        self.loop_max = 0
        self.strict = False
        self.concat = False


class Step:
    """A node. `fields` is how a workflow document would describe it."""

    def __init__(self, index: int, fields: dict[str, Any]) -> None:
        self.index, self.fields = index, fields
        self.id: str = fields["id"]
        self.kind: str = fields["type"]
        self.name = address_part(self.id)
        self.joins_any = fields.get("join") == "any"
        self.retries: int = fields.get("retry", {}).get("max", 0)
        self.backoff: float = fields.get("retry", {}).get("backoff", 0)
        self.timeout: float | None = fields.get("timeout")
        self.isolated = fields.get("on_error") == "isolate"
        self.drops_items = fields.get("on_error") == "drop_item"
        self.deterministic = bool(fields.get("deterministic"))
        self.inputs: dict[str, ValuePort] = {}
        self.outputs: dict[str, ValuePort] = {}
        self.gathered: list[ValuePort] = []  # the inputs as edges feed them: an item port takes a list
        self.item_port: ValuePort | None = None
        self.prompt: Template | None = None
        self.system_prompt: Template | None = None
        self.work: Work | None = None
        self.child: Plan | None = None
        self.inherits: Step | None = None
        self.incoming: list[Link] = []  # forward edges, in file order
        self.loop_links: list[Link] = []
        self.outgoing: list[Link] = []
        self.writes: list[Link] = []
        self.routes = False  # whether any outgoing edge has a guard or reshapes what it carries

    def model_choice(self, defaults: ModelChoice) -> ModelChoice:
        """An SDK agent's own provider and model, else those that it inherits, else the defaults."""
        choice, step = ModelChoice(), self
        while True:
            own = ModelChoice(step.fields.get("provider"), step.fields.get("model"))
            if step is self or choice.provider in (None, own.provider or defaults.provider):
                choice = choice.over(own)  # a model is not inherited across providers
            if step.inherits is None or step.inherits is step:
                return choice.over(defaults)
            step = step.inherits


class Loop(NamedTuple):
    """The decision about the loop edges into one head. It is a vertex of the graph, after the steps."""

    vertex: int
    head: Step
    members: list[int]
    exits: list[int]
    reruns: list[int]  # the vertices that a firing makes pending again
    restarts: list[Link]  # the edges of nested loops


class Plan:
    def __init__(self, name: str, folder: Path, path: Path | None, fields: dict[str, Any]) -> None:
        self.name, self.folder, self.path, self.fields = name, folder, path, fields
        self.workspace = folder / "runtime"
        self.defaults = ModelChoice(fields.get("provider"), fields.get("defaults", {}).get("model"))
        self.max_concurrency: int = fields.get("max_concurrency", 0)
        self.fan_max_concurrency: int = fields.get("fan_max_concurrency", 0)
        self.state: Values = fields.get("state", {})
        self.inputs: dict[str, ValuePort] = {}
        self.outputs: dict[str, ValuePort] = {}
        self.start = Step(-1, {"id": "$in", "type": "input"})
        self.steps: list[Step] = []
        self.links: list[Link] = []
        self.loops: list[Loop] = []
        self.successors: list[list[int]] = []  # by vertex
        self.wait_counts: list[int] = []
        self.first: list[int] = []
        self.below: list[int] = []  # each step and its descendants as a bit mask, if output writes compete
        self.checked_state: Values | None = None
        self.scripts_loaded = False

    @cached_property
    def by_name(self) -> dict[str, Step]:
        return {step.name: step for step in self.steps}

    def step_at(self, path: str) -> Step | None:
        name, _, rest = path.partition("/")
        step = self.by_name.get(name)
        if not rest or step is None:
            return step
        return step.child.step_at(rest) if step.child else None

    @cached_property
    def family(self) -> list[Plan]:
        """This plan and those of its subflows at any depth, each once."""
        children = dict.fromkeys(step.child for step in self.steps if step.child)
        return list(dict.fromkeys([self, *(plan for child in children for plan in child.family)]))

    def steps_of(self, kind: str) -> Iterator[Step]:
        return (step for plan in self.family for step in plan.by_kind.get(kind, ()))

    @cached_property
    def by_kind(self) -> dict[str, list[Step]]:
        kinds: dict[str, list[Step]] = {}
        for step in self.steps:
            kinds.setdefault(step.kind, []).append(step)
        return kinds

    @cached_property
    def has_unseen_dependencies(self) -> bool:
        """Whether any result can depend on more than its node and inputs."""
        return (
            any(self.steps_of("human"))
            or any(step.inherits for step in self.steps_of("agent"))
            or any(
                link.source and link.target and not link.mapping
                for each in self.family
                for link in each.links
            )
        )

    @cached_property
    def shortest_timeout(self) -> float:
        return min(
            (step.timeout for plan in self.family for step in plan.steps if step.timeout), default=3600
        )

    @cached_property
    def highest_limit(self) -> int:
        return max(max(plan.max_concurrency, plan.fan_max_concurrency) for plan in self.family)

    @cached_property
    def document(self) -> dict[str, Any]:
        """The plan as a workflow document with its subflows inline, to show a run whose file is gone."""
        nodes = [
            step.fields | ({"subflow": step.child.document} if step.child else {}) for step in self.steps
        ]
        return {"name": self.name, **self.fields, "nodes": nodes}

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that could change a result, and is the same in every engine."""
        steps = [
            [step.fields, step.child.fingerprint if step.child else step.work and step.work.sources()]
            for step in self.steps
        ]
        return digest_of([self.fields, steps])
