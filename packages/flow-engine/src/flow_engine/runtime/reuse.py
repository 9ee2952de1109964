"""Decide which activations of an earlier run a rerun can take over."""

from __future__ import annotations

import re
from collections.abc import Collection

from .activations import Activation
from .plan import SUBFLOW_ATTEMPT, Plan, Step, path_of
from .records import CheckpointStore, Record, RunInfo
from .values import ValueDigests, Values

_FAN_INDEX = re.compile(r"\[\d+\]")


def sources_of(store: CheckpointStore, rerun: RunInfo) -> dict[str, str | None]:
    """The runs that a rerun draws on, latest first, each with the `--from` of the rerun that followed it.

    A rerun that stopped early passes on what it had not got to.
    """
    sources: dict[str, str | None] = {}
    later = rerun
    while later["rerun_of"] and later["rerun_of"] not in sources and (run := store.get(later["rerun_of"])):
        if run["id"] == rerun["id"] or (run["options"]["dry_run"] and not rerun["options"]["dry_run"]):
            break
        sources[run["id"]] = later["rerun_from"]
        if run["status"] == "succeeded":
            break
        later = run
    return sources


class Reuse:
    def __init__(
        self, plan: Plan, store: CheckpointStore, rerun: RunInfo, taken: Collection[str | None]
    ) -> None:
        """`taken` are the origins of the results that the rerun has used already, before it was resumed."""
        sources = sources_of(store, rerun)
        self._digests = ValueDigests()
        self._results: dict[tuple[str, ...], dict[str, Record]] = {}  # by call, then by address
        offers: dict[str, Record] = {}  # by origin: a result that has moved is offered at its latest place
        forced = [_Forced(plan, start) for start in sources.values()]
        for age, run_id in reversed(list(enumerate(sources))):
            for record in store.records(run_id):
                address = record["address"]
                if "version" in record and not any(address in each for each in forced[: age + 1]):
                    origin = record.get("origin", f"{run_id}:{address}")
                    offers.pop(origin, None)
                    offers[origin] = {**record, "origin": origin}
        for origin, record in offers.items():
            if origin not in taken:
                self._offer(record)

    def _offer(self, record: Record) -> None:
        address = SUBFLOW_ATTEMPT.sub("", record["address"])
        call = self._call(
            address, record["type"], record["version"], record.get("after", ""), record["inputs"]
        )
        self._results.setdefault(call, {})[address] = record

    def _call(self, address: str, kind: str, version: str, after: str, inputs: Values) -> tuple[str, ...]:
        """Only a script can see its position in a fan-out; other results follow their item."""
        place = address if kind == "script" else _FAN_INDEX.sub("", address)
        return place, version, after, self._digests.of(inputs, kind)

    def take(self, activation: Activation, version: str) -> Record | None:
        """Each result is given out once. A subflow's retry, whose addresses have an `@`, gets none."""
        address = activation.address
        call = self._call(address, activation.step.kind, version, activation.after, activation.inputs)
        if not (results := self._results.get(call)):
            return None
        return results.pop(address, None) or results.popitem()[1]


class _Forced:
    """The addresses of a node, which may lie in subflows, and of everything downstream of it."""

    def __init__(self, plan: Plan | None, path: str | None) -> None:
        name, _, inner = (path or "").partition("/")
        step = plan.by_name.get(name) if plan else None
        self._name = name
        self._within = _Forced(step.child, inner) if step and inner else None
        self._downstream = _downstream_names(step, through_loops=False)
        self._in_later_rounds = _downstream_names(step, through_loops=True)

    def __contains__(self, address: str) -> bool:
        if not self._name:
            return False
        first, _, rest = address.partition("/")
        name = path_of(first)
        if name in (self._in_later_rounds if "#" in first else self._downstream):
            return True
        return name == self._name and (self._within is None or rest in self._within)


def _downstream_names(step: Step | None, *, through_loops: bool) -> set[str]:
    names: set[str] = set()
    frontier = [step] if step else []
    for current in frontier:
        for link in current.outgoing:
            if link.target and link.target.name not in names and (through_loops or not link.loop_max):
                names.add(link.target.name)
                frontier.append(link.target)
    return names
