"""Answer for stubbed nodes during one case, and notice where the stubs and the run disagree."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from flow_engine.runtime.activations import Activation
from flow_engine.runtime.environment import Environment
from flow_engine.runtime.errors import NodeError, StopRun
from flow_engine.runtime.values import Values, brief

from .cases import Rule
from .fields import STUB_SECTIONS
from .matching import WIDTH, is_subset

Keys = tuple[str, ...]


class _Stub:
    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self.fired: set[int] = set()
        # A large fan-out may have a rule for each item, and no call should search them all.
        self._index: dict[tuple[Keys, ...], dict[tuple[Any, ...], list[int]]] = {}
        for number, rule in enumerate(rules):
            scalars = dict(_scalars(rule.selectors))
            self._index.setdefault(tuple(scalars), {}).setdefault(tuple(scalars.values()), []).append(number)

    def match(self, call: Activation) -> Rule | None:
        facts = {"when": call.inputs, "index": call.index, "round": call.round, "attempt": call.attempt}
        candidates = (
            by_values.get(tuple(_scalar_at(facts, keys) for keys in places), ())
            for places, by_values in self._index.items()
        )
        for number in sorted(chain.from_iterable(candidates)):
            if is_subset(self.rules[number].selectors, facts):
                self.fired.add(number)
                return self.rules[number]
        return None


def _scalars(values: Values, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _scalars(value, (*keys, key))
        elif not isinstance(value, list):
            yield (*keys, key), value


def _scalar_at(value: Any, keys: Keys) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return None if isinstance(value, dict | list) else value


class Stubs:
    """A `StandIn` for every agent, stubbed or not, so that no provider or CLI is ever constructed."""

    def __init__(self, rules: Mapping[str, list[Rule]], *, runs_scripts: bool = True) -> None:
        self._never_run = ("agent",) if runs_scripts else ("agent", "script")
        self.answered: set[tuple[str, int]] = set()  # addresses and attempts
        self.unanswered: dict[str, str] = {}  # why, by address
        self._stubs = {path: _Stub(each) for path, each in rules.items()}

    def replaces(self, path: str, kind: str) -> bool:
        return kind in self._never_run or path in self._stubs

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
    kind = call.step.kind
    remedy = (
        f"stub the subflow {outer!r} whole, under 'subflows'"
        if inner
        else f"add one under {STUB_SECTIONS[kind]!r}"
    )
    return f"no stub for the {kind} {call.path!r}, called with {brief(call.inputs, 4 * WIDTH)}; {remedy}"


def _no_rule(call: Activation) -> str:
    index = "" if call.index is None else f"index {call.index}, "
    inputs = ", ".join(f"{brief(name)}: {brief(value, WIDTH)}" for name, value in call.inputs.items())
    return (
        f"no rule matched the call of {call.path!r} ({index}round {call.round}, attempt {call.attempt}) "
        f"with the inputs {{{inputs}}}"
    )
