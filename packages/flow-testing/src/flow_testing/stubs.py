"""Answer for stubbed nodes during one case, and notice where the stubs and the run disagree."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import product

from flow_engine.runtime.activations import Activation
from flow_engine.runtime.environment import Environment
from flow_engine.runtime.errors import NodeError, StopRun
from flow_engine.runtime.values import Values, brief

from .cases import Rule
from .matching import WIDTH, is_subset


class _Stub:
    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self.fired: set[int] = set()
        # A case made from a large fan-out has a rule for each item, and no call should search them all.
        self._by_place: dict[tuple[int | None, int | None], list[int]] = {}
        for number, rule in enumerate(rules):
            self._by_place.setdefault((rule.position, rule.round), []).append(number)

    def match(self, call: Activation) -> Rule | None:
        places = product({call.index, None}, (call.round, None))
        for number in sorted(number for place in places for number in self._by_place.get(place, ())):
            rule = self.rules[number]
            if rule.attempt in (None, call.attempt) and (not rule.when or is_subset(rule.when, call.inputs)):
                self.fired.add(number)
                return rule
        return None


class Stubs:
    """A `StandIn` for every agent, stubbed or not, so that no provider or CLI is ever constructed."""

    def __init__(self, rules: Mapping[str, list[Rule]]) -> None:
        self.answered: set[tuple[str, int]] = set()  # addresses and attempts
        self.unanswered: dict[str, str] = {}  # why, by address
        self._stubs = {path: _Stub(each) for path, each in rules.items()}

    def replaces(self, path: str, kind: str) -> bool:
        return kind == "agent" or path in self._stubs

    def answer(self, activation: Activation, environment: Environment) -> Values:
        stub = self._stubs.get(activation.path)
        if not (rule := stub.match(activation) if stub else None):
            reason = _no_rule(activation) if stub else _no_stub(activation)
            self.unanswered[activation.address] = reason
            raise StopRun(reason)
        self.answered.add((activation.address, activation.attempt))
        environment.spend(activation, rule.tokens)
        if rule.then is None:
            raise NodeError(rule.error or "")
        return rule.then

    def stale_selectors(self) -> Iterator[str]:
        for path, stub in self._stubs.items():
            for number, rule in enumerate(stub.rules if stub.fired else ()):
                if number not in stub.fired and rule.selectors:
                    selectors = brief(rule.selectors, WIDTH)
                    yield f"stale selector: rule {number + 1} of {path!r}, {selectors}, never fired"


def _no_stub(call: Activation) -> str:
    outer, _, inner = call.path.partition("/")
    remedy = f"stub the subflow {outer!r} whole, under 'subflows'" if inner else "add one under 'agents'"
    return f"no stub for the agent {call.path!r}, called with {brief(call.inputs, 4 * WIDTH)}; {remedy}"


def _no_rule(call: Activation) -> str:
    index = "" if call.index is None else f"index {call.index}, "
    inputs = ", ".join(f"{brief(name)}: {brief(value, WIDTH)}" for name, value in call.inputs.items())
    return (
        f"no rule matched the call of {call.path!r} ({index}round {call.round}, attempt {call.attempt}) "
        f"with the inputs {{{inputs}}}"
    )
