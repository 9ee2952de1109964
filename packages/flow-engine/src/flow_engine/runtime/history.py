"""What a run's journal says has already happened. A resume walks the graph again, asking at each step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from .plan import Plan, path_of
from .records import Record
from .values import ValueDigests, Values


class Settled(NamedTuple):
    """An activation that is over for good: `outputs`, or the `error` of a contained failure."""

    outputs: Values | None
    error: str | None
    details: dict[str, Any] | None
    reused: str | None
    origin: str | None


def unfinished_part(details: dict[str, Any] | None) -> dict[str, Any] | None:
    """An agent that is stopped within a tool loop leaves its conversation `so_far`."""
    return details if details and "so_far" in details else None


class History:
    def __init__(self, plan: Plan, records: Iterable[Record] = ()) -> None:
        self.settled: dict[str, Settled] = {}
        self.retries: dict[str, int] = {}  # attempts already used
        self.requests: dict[str, Record] = {}  # still waiting
        self.unfinished: dict[str, dict[str, Any] | None] = {}  # what the next attempt carries on
        self.memo: dict[tuple[str, str], Values] = {}
        self.noticed: Counter[tuple[str, str]] = Counter()
        self.tokens = 0
        self.cost: float | None = None
        self._plan = plan
        self._digests = ValueDigests()
        self._has_memo = False
        for index, record in enumerate(records):
            if not index:
                self._has_memo = any(step.deterministic for each in plan.family for step in each.steps)
            self._read(record)
        for address in [address for address in self.requests if self._is_void(address)]:
            del self.requests[address]

    def memo_key(self, path: str, kind: str, inputs: Values) -> tuple[str, str]:
        return path, self._digests.of(inputs, kind)

    def _read(self, record: Record) -> None:
        address, status = record["address"], record["status"]
        self.tokens += record.get("tokens", 0)
        if "cost" in record:
            self.cost = (self.cost or 0) + record["cost"]
        if status != "progress" and "details" in record:
            self.unfinished[address] = unfinished_part(record["details"])
        if status in ("skipped", "looped"):
            self.noticed[address, status] += 1
        elif status == "waiting":
            self.requests[address] = record
        elif status in ("retrying", "done", "failed"):
            self.requests.pop(address, None)
            self._read_outcome(address, status, record)

    def _read_outcome(self, address: str, status: str, record: Record) -> None:
        if status == "retrying":
            self.retries[address] = record.get("attempt", 1)
        elif status == "done" or record.get("contained"):
            outputs = record.get("outputs")
            self.settled[address] = Settled(
                outputs,
                record.get("error"),
                record.get("details"),
                record.get("reused"),
                record.get("origin"),
            )
            if self._has_memo and outputs is not None:
                step = self._plan.step_at(path := path_of(address))
                if step and step.deterministic:
                    self.memo.setdefault(self.memo_key(path, step.kind, record["inputs"]), outputs)
        elif record["type"] != "subflow":
            # A resume gives it all its attempts again. A subflow instead goes on with its last one.
            self.retries.pop(address, None)

    def _is_void(self, address: str) -> bool:
        """Whether a request belongs to a fan-out, or an attempt of a subflow, that has been given up."""
        prefix = ""
        for part in address.split("/"):
            name, _, attempt = part.partition("@")
            if prefix + name.partition("[")[0] in self.settled or prefix + name in self.settled:
                return True
            if prefix + name != address and self.retries.get(prefix + name, 0) >= int(attempt or 1):
                return True
            prefix += part + "/"
        return False
