"""Which nodes ran, which ways each guard went, and which loops repeated, over any number of cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from flow_engine import Record
from flow_engine.runtime.activations import DONE, FAILED, Frame
from flow_engine.runtime.edges import route
from flow_engine.runtime.inputs import checked_inputs, with_defaults
from flow_engine.runtime.plan import Link, ModelChoice, Plan, Step, path_of
from flow_engine.runtime.values import BadValueError, Values

from .running import CaseResult
from .suites import Suite

Goal = tuple[str, int]
"""`ran` with a node's position, or `held`, `did not hold` or `repeated` with an edge's."""


class WorkflowCoverage:
    """`within` is the path of an inline subflow in its `file`, and otherwise empty."""

    def __init__(self, file: Path, within: str, plan: Plan) -> None:
        self.file, self.within = file, within
        self._frame = Frame(plan, None, 0, ModelChoice())  # only for `route` to write on
        self._missed: dict[Goal, str] = dict(_goals(plan))
        self.total = len(self._missed)

    @property
    def gaps(self) -> list[str]:
        return list(self._missed.values())

    def note_ran(self, step: Step) -> None:
        self._missed.pop(("ran", step.index), None)

    def note_settled(self, step: Step, status: str, outputs: Values) -> None:
        with suppress(BadValueError):  # a guard that could not be decided went neither way
            route(self._frame, step, status, outputs)
            for link in step.outgoing:
                if status is DONE or link.guard == "failed":
                    held = self._frame.carrying[link.index] is not None
                    self._missed.pop(("held" if held else "did not hold", link.index), None)

    def note_looped(self, head: Step, edge: str) -> None:
        for link in head.loop_links:
            is_named = link.source and edge == f"{link.source.id}->{head.id}"
            if is_named and (link.guard is None or ("held", link.index) not in self._missed):
                self._missed.pop(("repeated", link.index), None)


class _Scope(NamedTuple):
    plan: Plan
    coverage: WorkflowCoverage


class Coverage:
    """A subflow is one node of its parent. Its own graph is measured too once a case has run inside it."""

    def __init__(self) -> None:
        self._by_place: dict[tuple[Path, str], WorkflowCoverage] = {}
        self._by_plan: dict[Plan, WorkflowCoverage] = {}

    @property
    def workflows(self) -> list[WorkflowCoverage]:
        return list(self._by_place.values())

    @property
    def percent(self) -> float:
        return percent_covered(self.workflows)

    def add(self, suite: Suite, result: CaseResult) -> None:
        plan = suite.plan
        root = _Scope(plan, self._coverage_of(plan, suite.path, ""))
        if not result.seen or not result.seen.records:
            return
        root.coverage.note_settled(
            plan.start, DONE, with_defaults(plan, checked_inputs(plan, result.case.inputs))
        )
        instances: dict[str, dict[int, Values]] = {}
        for record in result.seen.records:
            if record["status"] in ("done", "failed", "looped"):
                *outer, name = path_of(record["address"]).split("/")
                scope = root
                for each in outer:
                    scope = self._inside(scope, scope.plan.by_name[each])
                step = scope.plan.by_name[name]
                self._note(scope, step, record, instances)
                if step.child and "inputs" in record and (outer or name not in result.case.stubs):
                    inputs = with_defaults(step.child, record["inputs"])
                    self._inside(scope, step).coverage.note_settled(step.child.start, DONE, inputs)

    @staticmethod
    def _note(scope: _Scope, step: Step, record: Record, instances: dict[str, dict[int, Values]]) -> None:
        coverage, address, status = scope.coverage, record["address"], record["status"]
        if status == "looped":
            coverage.note_looped(step, record["edge"])
            return
        if record["type"] != "fan":
            coverage.note_ran(step)
        if not step.routes:
            return
        if step.item_port and record["type"] != "fan":
            whole, _, index = address.rpartition("[")
            if status == "done":
                instances.setdefault(whole, {})[int(index[:-1])] = record["outputs"]
        elif status == "failed":
            coverage.note_settled(step, FAILED, {})
        elif step.item_port:
            results = [outputs for _, outputs in sorted(instances.pop(address, {}).items())]
            coverage.note_settled(
                step, DONE, {name: [each.get(name) for each in results] for name in step.outputs}
            )
        else:
            coverage.note_settled(step, DONE, record["outputs"])

    def _inside(self, scope: _Scope, step: Step) -> _Scope:
        assert step.child
        outer = scope.coverage
        within = f"{outer.within}/{step.name}".removeprefix("/")
        return _Scope(step.child, self._coverage_of(step.child, outer.file, within))

    def _coverage_of(self, plan: Plan, file: Path, within: str) -> WorkflowCoverage:
        """Each suite has plans of its own, and those of one file share their coverage."""
        if plan not in self._by_plan:
            place = (plan.path.resolve(), "") if plan.path else (file.resolve(), within)
            self._by_plan[plan] = self._by_place.setdefault(place, WorkflowCoverage(*place, plan))
        return self._by_plan[plan]


def percent_covered(workflows: list[WorkflowCoverage]) -> float:
    total = sum(each.total for each in workflows)
    return 100 * (total - sum(len(each.gaps) for each in workflows)) / total if total else 0


def _goals(plan: Plan) -> Iterator[tuple[Goal, str]]:
    for step in plan.steps:
        yield ("ran", step.index), f"node {step.id!r} never ran"
    labels = Counter(link.label for link in plan.links)
    for link in plan.links:
        edge = link.label + (f" (edges[{link.index}])" if labels[link.label] > 1 else "")
        if link.guard:
            yield ("held", link.index), f"{_guard_name(link)} on {edge} was never true"
            yield ("did not hold", link.index), f"{_guard_name(link)} on {edge} was never false"
        if link.loop_max:
            yield ("repeated", link.index), f"loop {edge} never repeated"


def _guard_name(link: Link) -> str:
    return f"guard {link.guard!r}" if isinstance(link.guard, str) else "guard"
