"""Under a token ceiling, start no more agents at once than the tokens that are left can pay for.

A call's cost is known only when it ends, so a wide fan-out would otherwise spend many times the ceiling.
"""

from __future__ import annotations

from collections import deque

from ..activations import Activation
from ..environment import Environment
from ..plan import Step

MAX_UNMEASURED = 8


class Pacing:
    def __init__(self, environment: Environment, ceiling: int) -> None:
        self.waiting: deque[Activation] = deque()
        self._environment, self._ceiling = environment, ceiling
        self._dearest: dict[Step, int] = {}
        self._expected: dict[Activation, int] = {}  # 0 for a node that has not been measured yet
        self._reserved = self._unmeasured = 0

    def next_to_start(self) -> Activation | None:
        if not self.waiting:
            return None
        expected = self._dearest.get(self.waiting[0].step, 0)
        is_covered = self._environment.tokens + self._reserved <= self._ceiling
        if self._expected and not (is_covered and (expected or self._unmeasured < MAX_UNMEASURED)):
            return None
        activation = self.waiting.popleft()
        self._expected[activation] = expected
        self._reserved += expected
        self._unmeasured += not expected
        return activation

    def ended(self, activation: Activation) -> None:
        if (expected := self._expected.pop(activation, None)) is not None:
            self._reserved -= expected
            self._unmeasured -= not expected
            self._dearest[activation.step] = max(self._dearest.get(activation.step, 0), activation.tokens)
