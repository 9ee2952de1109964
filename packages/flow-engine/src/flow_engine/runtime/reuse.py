"""Decide which activations of an earlier run a rerun can take over."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache

from .activations import Activation, Frame
from .plan import Step, path_of
from .records import Record
from .values import canonical_json, digest_of

_SUBFLOW_ATTEMPT = re.compile(r"@\d+")
_FAN_INDEX = re.compile(r"\[\d+\]")


class Reuse:
    """`start` names a node to run afresh, with everything downstream of it."""

    def __init__(self, journals: Sequence[Iterable[Record]], start: str | None) -> None:
        """`journals` are those of the earlier run and of the runs that it was a rerun of, latest first."""
        self._start = start
        self._by_address, self._outdated_by = _finished_work(journals)
        # An agent cannot see its position in a fan-out, so its answer holds wherever its item has moved.
        self._by_content: dict[str, dict[str, None]] = {}
        for address, record in self._by_address.items():
            if record["type"] == "agent" and "[" in address:
                content = _content(address, record["version"], record["inputs"])
                self._by_content.setdefault(content, {})[address] = None
        self._fresh: dict[Frame, dict[Step, int]] = {}  # the first round in which each step did new work
        self._upstream = cache(_upstream_steps)

    def find(self, activation: Activation, version: str) -> Record | None:
        """The earlier record to use; if there is none, the activation counts as new work from here on."""
        record = None if self._must_run(activation) else self._match(activation, version)
        if record is None:
            self.mark_fresh(activation)
        return record

    def mark_fresh(self, activation: Activation) -> None:
        for each in _with_owners(activation):
            self._fresh.setdefault(each.frame, {}).setdefault(each.step, each.round)

    def _match(self, activation: Activation, version: str) -> Record | None:
        address = activation.address
        record = self._by_address.get(address)
        moved = None
        if activation.step.kind == "agent" and "[" in address:
            moved = self._by_content.get(_content(address, version, activation.inputs))
        if moved:
            address = address if address in moved else next(iter(moved))
            del moved[address]
        elif moved is not None or not (record and _is_same_call(record, version, activation)):
            return None
        if (ran_anew := self._outdated_by.get(address)) and self._depends_on(activation, ran_anew):
            return None
        return self._by_address[address]

    def _depends_on(self, activation: Activation, paths: set[str]) -> bool:
        is_human = activation.step.kind == "human"
        return bool(activation.inherited and activation.inherited.path in paths) or any(
            each.frame.path + step.name in paths
            for each in _with_owners(activation)
            for step in self._upstream(each.step, is_human, each.round > 1)
        )

    def _must_run(self, activation: Activation) -> bool:
        source = activation.inherited
        if source and self._fresh.get(source.frame, {}).get(source.step, source.round + 1) <= source.round:
            return True
        is_human = activation.step.kind == "human"
        for each in _with_owners(activation):
            if self._start and self._is_forced(each):
                return True
            fresh = self._fresh.get(each.frame)
            if fresh and any(
                fresh.get(step, each.round) < each.round if step is each.step else step in fresh
                for step in self._upstream(each.step, is_human, each.round > 1)
            ):
                return True
        return False

    def _is_forced(self, each: Activation) -> bool:
        assert self._start
        if not self._start.startswith(each.frame.path):
            return False
        name, _, inner = self._start.removeprefix(each.frame.path).partition("/")
        start = each.frame.plan.by_name[name]
        if each.step is start and not inner:
            return True
        return start is not each.step and start in self._upstream(each.step, True, each.round > 1)


def _finished_work(journals: Sequence[Iterable[Record]]) -> tuple[dict[str, Record], dict[str, set[str]]]:
    """The latest result at each address and, for those from older runs, the nodes that ran anew since."""
    finished: dict[str, Record] = {}
    outdated_by: dict[str, set[str]] = {}
    ran_anew: set[str] = set()
    for records in journals:
        done = {
            _SUBFLOW_ATTEMPT.sub("", record["address"]): record
            for record in records
            if record["status"] == "done" and "version" in record
        }
        if ran_anew:
            outdated_by |= dict.fromkeys(done.keys() - finished.keys(), ran_anew)
        finished = done | finished
        paths = {path_of(address) for address, record in done.items() if "reused" not in record}
        ran_anew = ran_anew | {path.rsplit("/", up)[0] for path in paths for up in range(path.count("/") + 1)}
    return finished, outdated_by


def _is_same_call(record: Record, version: str, activation: Activation) -> bool:
    return record["version"] == version and canonical_json(record["inputs"]) == canonical_json(
        activation.inputs
    )


def _content(address: str, version: str, inputs: object) -> str:
    return digest_of([_FAN_INDEX.sub("", address), version, inputs])


def _with_owners(activation: Activation) -> list[Activation]:
    chain = [activation]
    while owner := chain[-1].frame.owner:
        chain.append(owner)
    return chain


def _upstream_steps(step: Step, everything: bool, through_loops: bool) -> set[Step]:
    """All the steps that lead to one or, without `everything`, those that only order it."""
    found: set[Step] = set()
    frontier = [step]
    for current in frontier:
        for link in current.incoming + (current.loop_links if through_loops else []):
            if link.source and link.source not in found and (everything or not link.mapping):
                found.add(link.source)
                if everything:
                    frontier.append(link.source)
    return found
