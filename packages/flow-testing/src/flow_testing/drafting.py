"""Write the fields of a case from a run's journal."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from flow_engine import Record, RunInfo
from flow_engine.runtime.outcome import natural_order
from flow_engine.runtime.plan import Plan, Step, path_of
from flow_engine.runtime.values import Values, canonical_json

from .errors import SuiteError
from .fields import STUB_SECTIONS
from .observing import count_calls

_PLACE = re.compile(r"(?:#(?P<round>\d+))?(?:\[(?P<index>\d+)\])?$")
_OWNER = re.compile(r"([^/@]*)(?:@(\d+))?/")

Attempts = dict[str, list[Record]]
"""The attempts that count, by address."""


def last_attempts(
    records: Iterable[Record], ended: tuple[str, ...] = ("done", "failed", "retrying")
) -> Attempts:
    """A resume tries again what had failed, and only that later series of attempts shaped the result."""
    attempts: Attempts = {}
    for record in records:
        if record["status"] in ended and record["type"] != "fan":
            earlier = attempts.get(record["address"], [])
            number = record.get("attempt", 1)
            attempts[record["address"]] = [each for each in earlier if each.get("attempt", 1) < number] + [
                record
            ]
    return attempts


class Draft:
    def __init__(self, plan: Plan, run: RunInfo, records: list[Record], *, replay_scripts: bool) -> None:
        assert run["envelope"]
        self.stubs_scripts = replay_scripts and any(plan.steps_of("script"))
        self._plan, self._run, self._envelope, self._records = plan, run, run["envelope"], records
        context = self._envelope["context"]
        self._is_metered = context.get("stoppedBy", {}).get("reason") == "budget"
        self._waiting = [request["node"] for request in context.get("waiting", ())]
        # A call that the ceiling cut short has no answer, but its tokens are why the run ended.
        self._attempts = last_attempts(
            records, ("done", "failed", "retrying", *["cancelled"] * self._is_metered)
        )
        self._inner_tokens: Counter[tuple[str, int]] = Counter()
        for record in records if self._is_metered else ():
            if owner := _OWNER.match(record["address"]):
                self._inner_tokens[owner[1], int(owner[2] or 1)] += record.get("tokens", 0)
        self._stubbed = self._nodes_to_stub(("agent", "script") if self.stubs_scripts else ("agent",))

    def _nodes_to_stub(self, kinds: tuple[str, ...]) -> set[str]:
        """Nodes of these kinds, subflows that called any, and human nodes that were always answered."""
        stubbed = set()
        for address, attempts in self._attempts.items():
            outer, _, inner = path_of(address).partition("/")
            kind = attempts[-1]["type"]
            if kind in kinds or (kind == "human" and not inner and outer not in self._waiting):
                stubbed.add(outer)
        for node in self._waiting:
            if (outer := node.partition("/")[0]) in stubbed:
                raise SuiteError(
                    f"run {self._run['id']!r} is paused inside {outer!r}, a subflow that has to be "
                    "stubbed whole and has no result yet; answer the request first"
                    + ", or leave out --replay-scripts if it calls no agent"
                    * self.stubs_scripts
                )
        return stubbed

    def givens(self, only: set[tuple[str, int]] | None = None) -> dict[str, Any]:
        """The inputs, stubs and answers. With `only`, the stubs cover just those addresses and attempts."""
        calls: dict[str, Attempts] = {}
        answers: Values = {}
        for address in sorted(self._attempts, key=_run_order):
            path, attempts = path_of(address), self._attempts[address]
            if path in self._stubbed:
                asked = [
                    each
                    for each in attempts
                    if each.get("reused") != "memo"
                    and (only is None or (address, each.get("attempt", 1)) in only)
                ]
                if asked:
                    calls.setdefault(path, {})[address] = asked
            elif attempts[-1]["type"] == "human" and path.partition("/")[0] not in self._stubbed:
                answers |= _answer(self._step_at(path), attempts[-1])
        fields: dict[str, Any] = {"inputs": self._run["inputs"], "answers": answers}
        for step in map(self._step_at, calls):
            fields.setdefault(STUB_SECTIONS[step.kind], {})[step.id] = self._stub(calls[step.name])
        limit = {"max_tokens": self._run["options"]["max_tokens"]} if self._is_metered else {}
        replay = {"run_scripts": False} if self.stubs_scripts else {}
        return replay | limit | {key: value for key, value in fields.items() if value}

    def expectation(self) -> dict[str, Any]:
        if self._envelope["success"]:
            outcome = {"output": self._envelope["output"]}
        else:
            outcome = {"paused": self._waiting[0]} if self._waiting else {"error": self._envelope["message"]}
        calls = count_calls(self._records)
        return outcome | {"calls": {step.id: calls[step.name] for step in self._plan.steps}}

    def _step_at(self, path: str) -> Step:
        if not (step := self._plan.step_at(path)):
            raise SuiteError(
                f"the workflow no longer has the node {path!r}, which run {self._run['id']!r} called"
            )
        return step

    def _stub(self, calls: Attempts) -> Values | list[Values]:
        """As few selectors as tell the calls apart."""
        replies = {
            address: [self._reply(record) for record in attempts] for address, attempts in calls.items()
        }
        if len({canonical_json(reply) for each in replies.values() for reply in each}) == 1:
            reply = next(iter(replies.values()))[0]
            return reply["then"] if list(reply) == ["then"] else [reply]
        repeats = any("#" in address for address in calls)
        rules = []
        for address, attempts in calls.items():
            round, index = _place_of(address)
            selectors = ({"round": round} if repeats else {}) | ({} if index < 0 else {"index": index})
            for record, reply in zip(attempts, replies[address], strict=True):
                attempt = {} if record is attempts[-1] else {"attempt": record.get("attempt", 1)}
                rules.append(selectors | attempt | reply)
        return rules

    def _reply(self, record: Record) -> Values:
        reply: Values = (
            {"then": record["outputs"]}
            if "outputs" in record
            else {"error": record.get("error") or "cut short"}
        )
        tokens = record.get("tokens", 0) + self._inner_tokens[record["address"], record.get("attempt", 1)]
        return reply | {"tokens": tokens} if self._is_metered and tokens else reply


def _answer(step: Step, record: Record) -> Values:
    if "outputs" not in record or record.get("reused") == "memo":
        return {}
    outputs = record["outputs"]
    return {record["address"]: next(iter(outputs.values()), None) if len(step.outputs) == 1 else outputs}


def _place_of(address: str) -> tuple[int, int]:
    """The round, and the index or -1."""
    found = _PLACE.search(address)
    assert found
    return int(found["round"] or 1), int(found["index"] or -1)


def _run_order(address: str) -> tuple[Any, ...]:
    return natural_order(path_of(address)), _place_of(address), address
