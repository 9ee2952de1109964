"""Do a run's work on threads and an event loop, with timeouts and cancellation, committing before going on.

There is no coordinating thread to hop through. Whoever finishes some work puts it in the inbox and, unless
another thread is already at it, takes a *turn*: settle all that is in the inbox, commit that as one group,
and release what is now ready. A thread then goes straight on to the next blocking script, and another is
called in only while work is waiting behind it. The run's caller just keeps time and delivers events.
"""

from __future__ import annotations

import heapq
import itertools
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from .activations import Activation
from .attempts import Run
from .errors import Failure, Interrupted, NodeError, timed_out
from .records import Record
from .threads import run_on_thread

if TYPE_CHECKING:
    import asyncio

    from .tasks import Tasks

MAX_THREADS = 64
MAX_PROCESSES = 16
_MAX_UNCOMMITTED = 512
_LONG_ENOUGH_FOR_A_CHILD = 0.001
_SCAN_INTERVAL = 0.005
_UNWIND_SECONDS = 3.0


class Driver:
    def __init__(
        self,
        run: Run,
        commit: Callable[[Sequence[Record]], None] | None,
        wake: Callable[[], object],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        """`wake` asks, from any thread, for a `tick`. Without a `loop`, one starts on first need."""
        self.is_over = False
        self.crash: BaseException | None = None
        self.has_abandoned = False  # whether any work was left running
        self.tasks: Tasks | None = None
        self._run, self._commit, self._wake, self._loop = run, commit, wake, loop
        self._environment = environment = run.environment
        self._context = copy_context()
        self._timeout = environment.settings.timeout
        self._shortest = min(self._timeout, environment.plan.shortest_timeout)
        self._highest_limit = max(environment.plan.highest_limit, environment.settings.max_concurrency or 0)
        self._inbox: deque[Activation | Callable[[], object]] = deque()
        self._turn_lock = threading.Lock()
        self._blocking: deque[Activation] = deque()
        self._free_seats = max(MAX_THREADS, self._highest_limit)
        self._seat_lock = threading.Lock()
        self._is_hiring = self._is_turn_called = False
        self._deadlines: dict[Activation, float] = {}  # whoever removes an attempt from here reports its end
        self._stopping: dict[Activation, BaseException] = {}  # tasks that are unwinding, and why
        self._held: deque[tuple[float, Activation]] = deque()  # see `report`
        self._new_timers: deque[tuple[float, Callable[[], object]]] = deque()
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._timer_order = itertools.count()
        self._next_scan = monotonic() + self._shortest

    def start(self) -> None:
        self._inbox.append(self._run.advance)
        if self._loop and not self._commit:
            self._take_turns_and_hire()
        else:
            self._hire()

    def post(self, command: Callable[[], object]) -> None:
        """Have a function called within a turn. This never blocks."""
        self._inbox.append(command)
        self._call_turn()

    def cancel(self) -> None:
        self._is_turn_called = False  # an interrupt may have cut a call short
        self.post(partial(self._run.stop, Failure("cancelled", "Workflow cancelled"), interrupt=True))

    def tick(self) -> float:
        """Act on timeouts and timers. Returns the seconds until the next call is needed."""
        now = monotonic()
        if self._held:
            self.post(partial(self._let_through, now))
        while self._new_timers:
            due, action = self._new_timers.popleft()
            heapq.heappush(self._timers, (due, next(self._timer_order), action))
        while self._timers and self._timers[0][0] <= now:
            self.post(heapq.heappop(self._timers)[2])
        if now >= self._next_scan:
            soonest = now + self._shortest  # nothing that starts from now on can be due before this
            for activation, deadline in self._deadlines.copy().items():
                if deadline > now:
                    soonest = min(soonest, deadline)
                else:
                    self.post(partial(self._time_out, activation, deadline))
            self._next_scan = max(soonest, now + _SCAN_INTERVAL)
        return max(0, min(self._next_scan, self._timers[0][0] if self._timers else self._next_scan) - now)

    # Turns

    def _call_turn(self) -> None:
        if not self._is_turn_called:
            self._is_turn_called = True
            run_on_thread(self._answer_call)

    def _answer_call(self) -> None:
        self._is_turn_called = False
        self._take_turns_and_hire()

    def _take_turns_and_hire(self) -> None:
        self._take_turns()
        if self._blocking:
            self._hire()

    def _take_turns(self) -> None:
        # Never waiting for the lock keeps threads from queueing up behind each other.
        while self._inbox and self._turn_lock.acquire(False):
            try:
                self._turn()
            except BaseException as error:
                self.crash, self.is_over = error, True
                self._wake()
            finally:
                self._turn_lock.release()
            if self._inbox and self._blocking:
                self._hire()

    def _turn(self) -> None:
        run, inbox = self._run, self._inbox
        if self.is_over:
            inbox.clear()
            return
        for _ in range(len(inbox)):
            item = inbox.popleft()
            if isinstance(item, Activation):
                run.ended(item)
            else:
                item()
        run.advance()
        if self._commit and run.journal and run.journal.pending:
            self._commit_pending(self._commit, run.journal.pending)
        for activation in run.work:
            if activation.step.work.lane == "thread":  # type: ignore[union-attr]
                self._blocking.append(activation)
            else:
                self._task_runner().submit(activation)
        run.work.clear()
        if run.timers or run.must_interrupt:
            self._follow_requests()
        if run.is_idle:
            self.is_over = True
            self._wake()

    def _commit_pending(self, commit: Callable[[Sequence[Record]], None], pending: list[Record]) -> None:
        """Records that cannot be committed stay pending, in case a later turn has more luck."""
        try:
            commit(pending)
        except Exception as error:
            self._run.stop(Failure("failed", str(error)))
            self._run.advance()
        else:
            pending.clear()

    def _follow_requests(self) -> None:
        run = self._run
        for seconds, action in run.timers:
            if seconds:
                self._call_later(seconds, action)
            else:
                self._inbox.append(action)
        run.timers.clear()
        if run.must_interrupt:
            run.must_interrupt = False
            for activation in self._deadlines.copy():
                if activation.is_cancelled:
                    self._stop(activation, Interrupted())

    def _call_later(self, seconds: float, action: Callable[[], object]) -> None:
        self._new_timers.append((monotonic() + seconds, action))
        self._wake()

    # Attempts

    def begin(self, activation: Activation) -> bool:
        """Start an attempt's clock. If its part of the run has halted meanwhile, it ends at once instead."""
        now = monotonic()
        self._deadlines[activation] = now + (activation.step.timeout or self._timeout)
        if self._run.scheduler.halts and activation.is_halted:
            self.report(activation, None, Interrupted())
            return False
        activation.started = now
        if self._environment.emit and self._run.journal:
            self._run.journal.started(activation)
        return True

    def report(self, activation: Activation, outputs: Any, error: BaseException | None) -> bool:
        """Put an attempt's end in the inbox. Returns False if it was given up for lost before.

        Ctrl-C also kills a script's child processes, and the script may then return half a result before the
        run hears of it. So such an end is held until the caller, who gets the signal, has next been awake.
        """
        if self._deadlines.pop(activation, None) is None:
            activation.is_overdue = False
            return False
        if self._stopping and (reason := self._stopping.pop(activation, None)):
            error = None if error is None and isinstance(reason, Interrupted) else reason
        if error is None:
            activation.outputs = outputs
        else:
            activation.error = error
        now = monotonic()
        if now - activation.started > _LONG_ENOUGH_FOR_A_CHILD and (
            error or activation.step.kind == "script"
        ):
            self._held.append((now, activation))
            self._wake()
        else:
            self._inbox.append(activation)
        return True

    def _let_through(self, until: float) -> None:
        while self._held and self._held[0][0] <= until:
            _, activation = self._held.popleft()
            if self._run.root.is_cancelled:
                activation.outputs, activation.error = None, Interrupted()
            self._run.ended(activation)

    def _time_out(self, activation: Activation, deadline: float) -> None:
        if self._deadlines.get(activation) == deadline:
            self._stop(activation, NodeError(timed_out(activation.step.timeout or self._timeout)))

    def _stop(self, activation: Activation, reason: BaseException) -> None:
        """A task is cancelled and gets a moment to end its processes. A thread can only be left behind."""
        if activation.step.work and activation.step.work.lane == "thread":
            if self._abandon(activation, reason):
                self._change_seats(+1)
                self._hire()
        elif self._stopping.setdefault(activation, reason) is reason:
            self._task_runner().cancel(activation)
            self._call_later(_UNWIND_SECONDS, partial(self._give_up_task, activation, reason))

    def _give_up_task(self, activation: Activation, reason: BaseException) -> None:
        if self._stopping.get(activation) is reason:
            self._abandon(activation, self._stopping.pop(activation, reason))

    def _abandon(self, activation: Activation, reason: BaseException) -> bool:
        activation.is_overdue = True
        if self._deadlines.pop(activation, None) is None:
            activation.is_overdue = False
            return False
        self.has_abandoned = True
        activation.error = reason
        self._inbox.append(activation)
        return True

    # Blocking work

    def _change_seats(self, change: int) -> bool:
        with self._seat_lock:
            if self._free_seats + change < 0:
                return False
            self._free_seats += change
            return True

    def _hire(self) -> None:
        if not self._is_hiring and self._change_seats(-1):
            self._is_hiring = True
            run_on_thread(partial(self._context.copy().run, self._serve))

    def _serve(self) -> None:
        self._is_hiring = False
        blocking, inbox, environment = self._blocking, self._inbox, self._environment
        while True:
            self._take_turns()
            if len(inbox) > _MAX_UNCOMMITTED:
                break  # the thread that is taking turns will hire again
            try:
                activation = blocking.popleft()
            except IndexError:
                break
            if blocking and not self._is_hiring:
                self._hire()
            if not self.begin(activation):
                continue
            try:
                outputs, error = activation.step.work.perform(activation, environment), None  # type: ignore[union-attr]
            except BaseException as raised:
                outputs, error = None, raised
            if not self.report(activation, outputs, error):
                return  # its seat has been given to another thread
        self._change_seats(+1)
        if blocking and len(inbox) <= _MAX_UNCOMMITTED:
            self._hire()

    # Async work

    def _task_runner(self) -> Tasks:
        if self.tasks is None:
            from .tasks import Tasks

            # A commit waits for the disk, which an event loop must not.
            after = self._call_turn if self._commit else self._take_turns_and_hire
            limit = max(MAX_PROCESSES, self._highest_limit)
            self.tasks = Tasks(self, self._environment, self._loop, self._context, limit, after)
        return self.tasks
