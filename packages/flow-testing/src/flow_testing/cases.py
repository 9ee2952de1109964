"""A case, and the check of its stubs and expectations against the workflow."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from flow_engine.runtime.plan import Plan, Step, address_part, path_of
from flow_engine.runtime.values import Values
from flow_schema.diagnostics import Place, Report

from .fields import OUTCOMES, SELECTORS, STUB_SECTIONS


class Rule(NamedTuple):
    when: Values | None = None
    position: int | None = None  # the selector `index`
    round: int | None = None
    attempt: int | None = None
    then: Values | None = None
    error: str | None = None
    tokens: int = 0

    @property
    def selectors(self) -> Values:
        given = zip(SELECTORS, (self.when or None, self.position, self.round, self.attempt), strict=True)
        return {name: value for name, value in given if value is not None}


class Expectation(NamedTuple):
    """Without `error` or `paused`, the run must succeed."""

    error: str | None
    paused: str | None
    output: Values
    calls: dict[str, int]
    prompts: dict[str, str]


class Case(NamedTuple):
    """Nodes are named by their paths, as in a run's journal."""

    name: str
    inputs: Values
    signals: list[str] | Values
    answers: Values
    max_tokens: int | None
    stubs: dict[str, list[Rule]]
    expect: Expectation
    runs_scripts: bool


class CaseReader:
    """Turns well-formed fields into cases, and reports whatever does not fit the workflow."""

    def __init__(self, plan: Plan, report: Report) -> None:
        self._plan, self._report = plan, report
        self._names: set[str] = set()

    def read(self, fields: dict[str, Any], position: int) -> Case:
        place: Place = ("cases", position)
        name = fields.get("name", f"case {position + 1}")
        if name in self._names:
            self._report.error("duplicate-or-reserved-id", (*place, "name"), f"two cases are named {name!r}")
        self._names.add(name)
        stubs = {}
        for kind, section in STUB_SECTIONS.items():
            for node, stub in fields.get(section, {}).items():
                if step := self._stubbed_step(node, kind, (*place, section, node)):
                    stubs[step.name] = self._rules(step, stub, (*place, section, node))
        answers = fields.get("answers", {})
        for request in answers:
            self._path(path_of(request), (*place, "answers", request), ("human",))
        expect = self._expectation(fields.get("expect", {}), (*place, "expect"), stubs)
        inputs, signals = fields.get("inputs", {}), fields.get("signals", [])
        max_tokens, runs_scripts = fields.get("max_tokens"), fields.get("run_scripts", True)
        return Case(name, inputs, signals, answers, max_tokens, stubs, expect, runs_scripts)

    def _find(self, node: str, place: Place) -> tuple[str, Step] | None:
        for path in (address_part(node), node):
            if step := self._plan.step_at(path):
                return path, step
        hint = self._report.suggest(node, (step.id for step in self._plan.steps))
        self._report.error("unknown-reference", place, f"the workflow has no node {node!r}", hint)
        return None

    def _path(
        self, node: str, place: Place, kinds: Collection[str] = (), stubbed: Collection[str] = ()
    ) -> str:
        if not (found := self._find(node, place)):
            return node
        path, step = found
        outer, _, inner = path.partition("/")
        if kinds and step.kind not in kinds:
            message = f"{node!r} is of type {step.kind}, not {' or '.join(kinds)}"
            self._report.error("node-kind-conflict", place, message)
        elif inner and outer in stubbed:
            self._report.error(
                "invalid-value", place, f"{node!r} cannot run, since {outer!r} is stubbed whole"
            )
        return path

    def _stubbed_step(self, node: str, kind: str, place: Place) -> Step | None:
        if not (found := self._find(node, place)):
            return None
        path, step = found
        if "/" in path:
            hint = f"stub {path.partition('/')[0]!r} whole, under 'subflows'"
            self._report.error("invalid-value", place, "a subflow's inner nodes cannot be stubbed", hint)
        elif step.kind != kind:
            hint = f"stub it under {STUB_SECTIONS[step.kind]!r}"
            self._report.error(
                "node-kind-conflict", place, f"{node!r} is of type {step.kind}, not {kind}", hint
            )
        else:
            return step
        return None

    def _rules(self, step: Step, stub: Values | list[Values], place: Place) -> list[Rule]:
        if isinstance(stub, dict):
            self._check_ports(step, stub, "output", place)
            return [Rule(then=stub)]
        rules = []
        for number, fields in enumerate(stub):
            where = (*place, number)
            given = (fields.get(key) for key in (*SELECTORS, "then", "error"))
            rule = Rule._make((*given, fields.get("tokens", 0)))
            if ("then" in fields) == ("error" in fields):
                self._report.error("wrong-shape", where, "a rule gives exactly one of 'then' and 'error'")
            if number < len(stub) - 1 and not rule.selectors:
                message = "only the last rule may lack a selector: the rules after this one could never match"
                self._report.error("invalid-value", where, message, f"add one of {', '.join(SELECTORS)}")
            self._check_ports(step, rule.when or {}, "input", (*where, "when"))
            self._check_ports(step, rule.then or {}, "output", (*where, "then"))
            rules.append(rule)
        return rules

    def _check_ports(self, step: Step, values: Values, side: str, place: Place) -> None:
        ports = step.inputs if side == "input" else step.outputs
        for name in values:
            if name not in ports:
                is_bare_rule = name in ("then", "error", *SELECTORS) and len(place) == 4
                hint = "rules go in a list" if is_bare_rule else self._report.suggest(name, ports)
                message = f"{step.id!r} has no {side} port {name!r}"
                self._report.error("unknown-reference", (*place, name), message, hint)

    def _expectation(self, fields: dict[str, Any], place: Place, stubbed: Collection[str]) -> Expectation:
        if len(outcomes := [name for name in OUTCOMES if name in fields]) > 1:
            self._report.error("wrong-shape", place, f"expect one outcome, not {' and '.join(outcomes)}")
        elif fields.get("success") is False:
            hint = "to expect a failure, give part of its message as 'error'"
            self._report.error("invalid-value", (*place, "success"), "'success' can only be true", hint)
        paused = fields.get("paused")
        calls = {
            self._path(node, (*place, "calls", node), (), stubbed): count
            for node, count in fields.get("calls", {}).items()
        }
        prompts = {
            self._path(node, (*place, "prompts", node), ("agent", "human"), stubbed): text
            for node, text in fields.get("prompts", {}).items()
        }
        paused = paused and self._path(paused, (*place, "paused"), ("human",), stubbed)
        return Expectation(fields.get("error"), paused, fields.get("output", {}), calls, prompts)
