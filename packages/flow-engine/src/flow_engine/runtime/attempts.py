"""Take each activation from ready to settled: replay, memo, stand-ins, people, retries and the budget.

Like the scheduler this does no work and no I/O itself, so a driver on threads and one on Temporal share it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from .activations import Activation, Fan, Frame, Group
from .environment import Environment
from .errors import Failure, Interrupted, NodeError, StopRun, describe_error, timed_out
from .history import History, Settled, unfinished_part
from .humans import Answers, make_request
from .inputs import with_defaults
from .outputs import final_outputs
from .plan import ModelChoice
from .ports import read_outputs
from .scheduler import ABANDONED, Scheduler, is_contained
from .values import Values

if TYPE_CHECKING:
    from .agents.pacing import Pacing
    from .journal import Journal
    from .provenance import Provenance
    from .reuse import Reuse

_OVERDUE_POLL = 0.02


class Run:
    """A driver calls `advance`, commits `journal.pending`, and only then acts on what has collected here:

    - `work`: perform each, set its `outputs` or `error`, and pass it to `ended`;
    - `timers`: call each function after its seconds;
    - `must_interrupt`: stop the running work that `is_cancelled`.

    The run is over when it `is_idle`.
    """

    def __init__(
        self,
        environment: Environment,
        inputs: Values,
        history: History,
        answers: Answers,
        journal: Journal | None,
        reuse: Reuse | None = None,
    ) -> None:
        self.environment, self.journal = environment, journal
        self._provenance = _provenance_for(environment) if journal and journal.keeps else None
        self._pacing = _pacing_for(environment)
        self.scheduler = Scheduler(journal.notice if journal else None, self._provenance)
        self.work: list[Activation] = []
        self.timers: list[tuple[float, Callable[[], None]]] = []
        self.must_interrupt = False
        self.trace: list[Activation] = []
        self.memo = history.memo
        self._history, self._answers, self._reuse = history, answers, reuse
        self._requests: dict[Activation, dict[str, Any]] = {}
        self._followers: dict[tuple[str, str], list[Activation]] = {}  # wait for an equal activation to end
        self._leading: dict[Activation, tuple[str, str]] = {}
        self._backing_off: dict[Activation, None] = {}
        self._left_behind: dict[Activation, list[Activation]] = {}  # overdue attempts within each
        self._in_flight = self._begun = self._halts_seen = 0
        self._is_resumed = bool(history.settled or history.retries or history.unfinished)
        environment.tokens, environment.cost = history.tokens, history.cost
        plan, limit = environment.plan, environment.settings.max_concurrency
        defaults = environment.defaults_for(plan, ModelChoice())
        self.root = self.scheduler.enter(
            plan, inputs, None, plan.max_concurrency if limit is None else limit, defaults
        )
        self._check_budget()

    @property
    def is_idle(self) -> bool:
        return not self._in_flight and not self._backing_off

    @property
    def requests(self) -> list[dict[str, Any]]:
        return [request for activation, request in self._requests.items() if not activation.is_halted]

    def advance(self) -> None:
        scheduler = self.scheduler
        ready, closed = scheduler.ready, scheduler.closed
        while True:
            if ready:
                self._begin(ready.popleft())
            elif closed:
                self._close(closed.popleft())
            elif scheduler.halts != self._halts_seen:
                self._halts_seen = scheduler.halts
                for activation in [each for each in self._backing_off if each.is_halted]:
                    del self._backing_off[activation]
                    self._drop(activation)
            elif self._pacing and (paced := self._pacing.next_to_start()):
                self._start_paced(paced, self._pacing)
            else:
                return

    def ended(self, activation: Activation) -> None:
        self._in_flight -= 1
        if self._pacing:
            self._pacing.ended(activation)
        self._conclude(activation)

    def stop(self, failure: Failure, *, interrupt: bool = False) -> None:
        """Start nothing more; with `interrupt`, also stop what is running."""
        if not self.root.is_closed or failure.reason != "cancelled":
            self.scheduler.halt(self.root, failure)
        if interrupt:
            self.root.is_cancelled = self.must_interrupt = True

    def _begin(self, activation: Activation) -> None:
        step = activation.step
        if self.scheduler.halts and activation.is_halted:
            return self._drop(activation)
        activation.number = self._begun
        self._begun += 1
        if step.prompt and activation.error is None and not activation.is_fan:
            activation.render_prompts()
        if self._provenance:
            self._provenance.begin(activation)
        if self._is_resumed and self._replay(activation):
            return None
        if activation.error:
            return self._fail(activation)
        if step.item_port and activation.index is None:
            return self._spread(activation)
        if self._reuse and not step.child and self._take_over(activation, self._reuse):
            return None
        if step.deterministic and self._recall(activation):
            return None
        return self._attempt(activation)

    def _replay(self, activation: Activation) -> bool:
        address = activation.address
        activation.attempt = self._history.retries.get(address, 0) + 1
        settled = self._history.settled.get(address)
        if settled is None:
            activation.unfinished = self._history.unfinished.get(address)
            return False
        activation.reused = "resume"
        if settled.error is not None:
            failure = Failure("failed", f"node {address!r} failed: {settled.error}", activation.path)
            self.scheduler.fail(activation, settled.error, failure)
        elif activation.is_fan:
            self.scheduler.spread(activation)
        elif activation.step.child and not settled.reused:
            self._enter(activation)  # for what the envelope tells of its insides
        else:
            self._finish_as_before(activation, settled)
        return True

    def _finish_as_before(self, activation: Activation, settled: Settled) -> None:
        activation.details, activation.origin = settled.details, settled.origin
        if self.journal:
            self.journal.replayed(activation)
        self.trace.append(activation)
        self.scheduler.finish(activation, settled.outputs or {})

    def _memo_key(self, activation: Activation) -> tuple[str, str]:
        return self._history.memo_key(activation.path, activation.step.kind, activation.inputs)

    def _recall(self, activation: Activation) -> bool:
        key = self._memo_key(activation)
        if key in self.memo:
            activation.reused = "memo"
            self._finish(activation, self.memo[key])
        elif key in self._followers:
            self._followers[key].append(activation)
        else:
            self._followers[key], self._leading[activation] = [], key
            return False
        return True

    def _take_over(self, activation: Activation, reuse: Reuse) -> bool:
        assert self.journal
        record = reuse.take(activation, self.journal.version(activation))
        if record is None or self._answers.contradicts(activation, record["outputs"]):
            return False
        activation.reused, activation.details, activation.origin = (
            "rerun",
            record.get("details"),
            record["origin"],
        )
        if activation.step.deterministic:
            self.memo.setdefault(self._memo_key(activation), record["outputs"])
        self._finish(activation, record["outputs"])
        return True

    def _spread(self, whole: Activation) -> None:
        whole.started = self.environment.clock()
        fan = self.scheduler.spread(whole)
        if self.journal:
            self.journal.released(whole, count=len(fan.results))

    def _attempt(self, activation: Activation) -> None:
        step, environment = activation.step, self.environment
        stand_in = environment.stand_in
        if stand_in and not stand_in.replaces(activation.path, step.kind):
            stand_in = None
        if step.work and not stand_in:
            if self._pacing and step.kind == "agent":
                self._pacing.waiting.append(activation)
            else:
                self._hand_out(activation)
            return
        activation.started = environment.clock()
        if self.journal:
            if stand_in or step.kind != "human":
                self.journal.released(activation)
            self.journal.started(activation)
        if stand_in:
            try:
                activation.outputs = read_outputs(step.outputs, stand_in.answer(activation, environment))
            except (Exception, StopRun) as error:
                activation.error = error
            self._conclude(activation)
        elif step.child:
            self._enter(activation)
        else:
            self._ask(activation)

    def _hand_out(self, activation: Activation) -> None:
        if self.journal:
            self.journal.released(activation)
        self._in_flight += 1
        self.work.append(activation)

    def _start_paced(self, activation: Activation, pacing: Pacing) -> None:
        if activation.is_halted:
            pacing.ended(activation)
            self._drop(activation)
        else:
            self._hand_out(activation)

    def _enter(self, activation: Activation) -> None:
        child = activation.step.child
        assert child
        defaults = self.environment.defaults_for(child, activation.frame.defaults)
        inputs = with_defaults(child, activation.inputs)
        frame = self.scheduler.enter(
            child, inputs, activation, child.max_concurrency or activation.frame.limit, defaults
        )
        if activation.step.timeout:
            self.timers.append((activation.step.timeout, partial(self._expire, frame)))

    def _expire(self, frame: Frame) -> None:
        owner = frame.owner
        if owner and not frame.is_closed and not owner.is_parked:
            message = f"node {owner.address!r} failed: {timed_out(owner.step.timeout)}"
            self.scheduler.halt(frame, Failure("failed", message, owner.path))
            frame.is_cancelled = self.must_interrupt = True

    def _ask(self, activation: Activation) -> None:
        asked, timeout = self._history.requests.pop(activation.address, None), activation.step.timeout
        if asked:
            activation.started = asked["time"] - self.environment.epoch
        if timeout and self.environment.clock() - activation.started > timeout:
            activation.error = NodeError(f"{timed_out(timeout)} without an answer")
            self._conclude(activation)
        elif (outputs := self._answers.given_for(activation)) is not None:
            self._finish(activation, outputs)
        else:
            self._requests[activation] = request = make_request(activation)
            if self.journal and not asked:
                self.journal.ended(activation, "waiting", request=request)
            self.scheduler.park(activation)

    def _conclude(self, activation: Activation) -> None:
        error = activation.error
        if activation.tokens:
            self._check_budget()
        if error is None:
            self._finish(activation, activation.outputs or {})
            return
        if activation.is_overdue:
            for each in [activation, *(group.owner for group in activation.enclosing() if group.owner)]:
                self._left_behind.setdefault(each, []).append(activation)
        if isinstance(error, Interrupted):
            self._check_budget()
            self._drop(activation)
        elif isinstance(error, StopRun):
            self.stop(Failure("failed", str(error), activation.path))
            self._drop(activation)
        else:
            self._retry_or_fail(activation)

    def _check_budget(self) -> None:
        if (environment := self.environment).is_over_budget:
            ceiling = environment.settings.max_tokens
            self.stop(Failure("budget", f"token budget exceeded: used {environment.tokens} of {ceiling}"))

    def _finish(self, activation: Activation, outputs: Values) -> None:
        activation.outputs = outputs
        self.trace.append(activation)
        if self.journal and activation.reused != "resume":
            self.journal.ended(activation, "done")
        if self._leading:
            self._release_followers(activation)
        self.scheduler.finish(activation, outputs)

    def _release_followers(self, activation: Activation) -> None:
        if (key := self._leading.pop(activation, None)) is not None:
            if activation.outputs is not None:
                self.memo[key] = activation.outputs
            self.scheduler.ready.extend(self._followers.pop(key))

    def _retry_or_fail(self, activation: Activation, cause: Failure | None = None) -> None:
        if activation.attempt > activation.step.retries:
            self._fail(activation, cause)
            return
        if self.journal:
            self.journal.ended(activation, "retrying")
        activation.unfinished = unfinished_part(activation.details)
        activation.started, activation.tokens, activation.cost, activation.details = 0, 0, None, None
        if activation.is_halted:
            self._drop(activation)
            return
        self._backing_off[activation] = None
        delay = activation.step.backoff * activation.attempt if self.environment.waits_to_retry else 0
        self.timers.append((delay, partial(self._retry, activation, 0)))

    def _retry(self, activation: Activation, waited: float) -> None:
        if activation not in self._backing_off:
            return
        overdue = next((each for each in self._left_behind.get(activation, ()) if each.is_overdue), None)
        patience = (
            activation.step.timeout or (overdue and overdue.step.timeout) or self.environment.settings.timeout
        )
        if overdue and waited < patience:
            self.timers.append((_OVERDUE_POLL, partial(self._retry, activation, waited + _OVERDUE_POLL)))
            return
        del self._backing_off[activation]
        if activation.is_halted:
            self._drop(activation)
        elif overdue:
            activation.error = NodeError(f"{activation.error}; it is still running, so it was not retried")
            self._fail(activation)
        else:
            activation.attempt += 1
            activation.error = None
            self._attempt(activation)

    def _fail(self, activation: Activation, cause: Failure | None = None) -> None:
        assert activation.error
        text = describe_error(activation.error)
        failure = cause or Failure("failed", f"node {activation.address!r} failed: {text}", activation.path)
        if self.journal:
            self.journal.ended(activation, "failed", contained=is_contained(activation))
        self._release_followers(activation)
        self.scheduler.fail(activation, text, failure)

    def _drop(self, activation: Activation) -> None:
        if self.journal and (activation.started or activation.is_announced):
            self.journal.ended(activation, "cancelled")
        self._release_followers(activation)
        self.scheduler.drop(activation)

    def _close(self, group: Group) -> None:
        owner, failure = group.owner, group.failure
        if owner is None:
            return
        if failure is ABANDONED:
            self._drop(owner)
        elif failure:
            owner.error = NodeError(failure.message.removeprefix(f"node {owner.address!r} failed: "))
            (self._fail if isinstance(group, Fan) else self._retry_or_fail)(owner, failure)
        else:
            owner.group.failed |= group.failed
            owner.group.exhausted += group.exhausted
            if isinstance(group, Frame):
                self._finish(owner, final_outputs(group))
            elif isinstance(group, Fan):
                if self.journal and not owner.reused:
                    self.journal.ended(owner, "done", count=len(group.results))
                self.scheduler.finish(owner, group.gather(owner.step))


def _provenance_for(environment: Environment) -> Provenance | None:
    if not environment.plan.has_unseen_dependencies:
        return None
    from .provenance import Provenance

    return Provenance(environment.key, any(environment.plan.steps_of("human")))


def _pacing_for(environment: Environment) -> Pacing | None:
    if (ceiling := environment.settings.max_tokens) is None or not any(environment.plan.steps_of("agent")):
        return None
    from .agents.pacing import Pacing

    return Pacing(environment, ceiling)
