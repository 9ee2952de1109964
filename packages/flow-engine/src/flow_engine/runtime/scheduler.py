"""The graph's rules as a pure state machine: told how an activation ended, it says which may start.

It has no clock, no threads and no I/O. It counts predecessors down, and never rescans the graph.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .activations import DONE, FAILED, PENDING, SKIPPED, Activation, Fan, Frame, Group
from .edges import gather_inputs, route, skip_reason
from .errors import Failure, NodeError
from .outputs import extend_reach, write_outputs
from .plan import Link, Loop, ModelChoice, Plan, Step
from .values import BadValueError, Values

if TYPE_CHECKING:
    from .provenance import Provenance

MAX_FAN_ITEMS = 1_000_000
ABANDONED = Failure("cancelled", "something outside it had already stopped")

Notice = Callable[[str, Frame, Step, dict[str, Any]], None]
"""Hears of decisions that involve no activation: `skipped` and `looped`."""


class Scheduler:
    """Every activation taken from `ready` must come back through `finish`, `fail`, `drop` or `park`.

    A fan-out is passed to `spread`, and a subflow to `enter`. Their groups end up in `closed`.
    """

    def __init__(self, notice: Notice | None, provenance: Provenance | None) -> None:
        self.ready: deque[Activation] = deque()
        self.closed: deque[Group] = deque()
        self.halts = 0
        self._notice, self._provenance = notice, provenance

    def enter(
        self, plan: Plan, inputs: Values, owner: Activation | None, limit: int, defaults: ModelChoice
    ) -> Frame:
        frame = Frame(plan, owner, limit, defaults)
        if self._publish(frame, plan.start, DONE, inputs):
            self._proceed(frame, plan.first.copy())
        self._review(frame)
        return frame

    def spread(self, whole: Activation) -> Fan:
        step, frame, port = whole.step, whole.frame, whole.step.item_port
        assert port is not None
        items = whole.inputs[port.name]
        fan = Fan(whole, frame.fan_limit, len(items))
        for index, item in enumerate(items):
            instance = Activation(step, frame, fan, whole.round, {**whole.inputs, port.name: item})
            instance.index = index
            if item is None and not port.nullable and not port.required:
                del instance.inputs[port.name]
            elif type(item) is not port.exact:
                try:
                    instance.inputs[port.name] = port.fit(item)
                except BadValueError as error:
                    instance.error = NodeError(f"input {port.name!r}: {error}")
            self._admit(fan, instance)
        self._review(fan)
        return fan

    def finish(self, activation: Activation, outputs: Values) -> None:
        activation.outputs = outputs
        if self._provenance:
            self._provenance.settle(activation)
        group = activation.group
        if activation.index is not None:
            group.results[activation.index] = outputs  # type: ignore[attr-defined]
        else:
            activation.frame.latest[activation.step.index] = activation
            self._settle(activation.frame, activation.step, DONE, outputs)
        group.open -= 1
        if group.queue or group.open == group.parked:
            self._review(group)

    def fail(self, activation: Activation, text: str, failure: Failure) -> None:
        group = activation.group
        if not _is_isolated(activation):
            self.halt(group, failure)
        else:
            group.failed[activation.address] = text
            if self._provenance:
                self._provenance.settle(activation)
            if activation.index is None:
                self._settle(activation.frame, activation.step, FAILED, {"error": text})
        group.open -= 1
        self._review(group)

    def drop(self, activation: Activation) -> None:
        """Give up an activation because something around it has halted."""
        activation.group.failure = activation.group.failure or ABANDONED
        activation.group.open -= 1
        self._review(activation.group)

    def park(self, activation: Activation) -> None:
        """An activation that waits for a person gives up its place under the concurrency limit."""
        activation.is_parked = True
        activation.group.parked += 1
        self._review(activation.group)

    def halt(self, group: Group, failure: Failure) -> None:
        """Start nothing more in a group, nor in those that must fail with it."""
        self.halts += 1
        for each in _failing_with(group):
            if each.failure in (None, ABANDONED):
                each.failure = failure

    def _admit(self, group: Group, activation: Activation) -> None:
        if group.queue is not None and (group.queue or group.open - group.parked >= group.limit):
            group.queue.append(activation)
        else:
            group.open += 1
            self.ready.append(activation)

    def _review(self, group: Group) -> None:
        while group.queue and not group.failure and group.open - group.parked < group.limit:
            group.open += 1
            self.ready.append(group.queue.popleft())
        if group.open > group.parked or group.is_closed:
            return
        if group.failure or not group.parked:
            group.is_closed = True
            self.closed.append(group)
        elif group.owner:
            self.park(group.owner)

    def _settle(self, frame: Frame, step: Step, status: str, outputs: Values) -> None:
        if frame.failure is None and self._publish(frame, step, status, outputs):
            due: list[int] = []
            self._release(frame, step.index, status, due)
            if due:
                self._proceed(frame, due)

    def _publish(self, frame: Frame, step: Step, status: str, outputs: Values) -> bool:
        """Put a settled step's outputs on its edges. Returns False if that fails the frame."""
        try:
            if step.routes or status is not DONE:
                route(frame, step, status, outputs)
            else:
                for link in step.outgoing:
                    frame.carrying[link.index] = outputs
            if step.writes:
                write_outputs(frame, step)
        except BadValueError as error:
            self.halt(frame, Failure("failed", f"{error}{_within(frame)}", frame.path + step.name))
            return False
        return True

    @staticmethod
    def _release(frame: Frame, vertex: int, status: str, due: list[int]) -> None:
        frame.status[vertex] = status
        waiting = frame.waiting
        for successor in frame.plan.successors[vertex]:
            waiting[successor] -= 1
            # A loop that has ended stays ended unless a firing reopened it.
            if not waiting[successor] and frame.status[successor] is PENDING:
                due.append(successor)

    def _proceed(self, frame: Frame, due: list[int]) -> None:
        """Deal with vertices whose predecessors have settled. Skips and decisions add to the list."""
        steps, carrying = frame.plan.steps, frame.carrying
        for vertex in due:
            if vertex >= len(steps):
                self._decide(frame, frame.plan.loops[vertex - len(steps)], due)
                continue
            step, reason = steps[vertex], None
            for link in step.incoming:
                if carrying[link.index] is None:
                    reason = skip_reason(frame, step)
                    break
            if reason is None:
                self._activate(frame, step)
            else:
                if self._notice:
                    self._notice("skipped", frame, step, {"reason": reason})
                if self._provenance:
                    self._provenance.note(frame, step, SKIPPED)
                route(frame, step, SKIPPED, {})
                self._release(frame, vertex, SKIPPED, due)

    def _activate(self, frame: Frame, step: Step) -> None:
        frame.rounds[step.index] = round = frame.rounds[step.index] + 1
        try:
            activation = Activation(step, frame, frame, round, gather_inputs(frame, step))
            if step.item_port and len(activation.inputs[step.item_port.name]) > MAX_FAN_ITEMS:
                raise NodeError(f"the array is past the limit of {MAX_FAN_ITEMS:,} items in a fan-out")
        except NodeError as error:
            activation = Activation(step, frame, frame, round, {})
            activation.error = error
        if step.inherits and (step.inherits is step or frame.status[step.inherits.index] is DONE):
            activation.inherited = frame.latest[step.inherits.index]
        self._admit(frame, activation)

    def _decide(self, frame: Frame, loop: Loop, due: list[int]) -> None:
        head, firings = loop.head, frame.firings
        firing: list[tuple[Link, Values]] = []
        spent: list[Link] = []
        for link in head.loop_links:
            if (ports := frame.carrying[link.index]) is None:
                continue
            if firings.get(link, 0) < link.loop_max:
                firing.append((link, ports))
            else:
                spent.append(link)
        if not head.joins_any and len(firing) < len(head.loop_links):
            if len(firing) + len(spent) < len(head.loop_links):
                spent.clear()
            firing.clear()
        for link in spent:
            if link.strict:
                message = f"while loop {link.label} did not converge within {link.loop_max} iterations"
                self.halt(frame, Failure("loop_not_converged", message + _within(frame)))
                return
        if frame.plan.below:
            extend_reach(frame, loop, [head.index] if firing else loop.exits)
        if firing:
            self._fire(frame, loop, firing)
            due.append(head.index)
        else:
            frame.exhausted += [f"{frame.path}{link.source.id}->{head.id}" for link in spent if link.source]
            self._release(frame, loop.vertex, DONE, due)

    def _fire(self, frame: Frame, loop: Loop, firing: list[tuple[Link, Values]]) -> None:
        status, waiting, successors = frame.status, frame.waiting, frame.plan.successors
        for vertex in loop.reruns:
            if status[vertex] is not PENDING:
                status[vertex] = PENDING
                for successor in successors[vertex]:
                    waiting[successor] += 1
        if len(frame.plan.loops) > 1:
            for vertex in loop.members:
                frame.looped.pop(vertex, None)
            for link in loop.restarts:
                frame.firings.pop(link, None)
        frame.looped[loop.head.index] = firing
        for link, _ in firing:
            frame.firings[link] = count = frame.firings.get(link, 0) + 1
            if self._notice and link.source:
                self._notice(
                    "looped", frame, loop.head, {"edge": f"{link.source.id}->{loop.head.id}", "count": count}
                )


def _is_isolated(activation: Activation) -> bool:
    return activation.step.isolated if activation.index is None else activation.step.drops_items


def _failing_with(group: Group) -> list[Group]:
    groups = [group]
    while (owner := groups[-1].owner) and not _is_isolated(owner):
        if not owner.is_fan and owner.attempt <= owner.step.retries:
            break
        groups.append(owner.group)
    return groups


def is_contained(activation: Activation) -> bool:
    """Whether the run can go on although this activation has failed."""
    return _is_isolated(activation) or _failing_with(activation.group)[-1].owner is not None


def _within(frame: Frame) -> str:
    return f" in {frame.prefix[:-1]!r}" if frame.prefix else ""
