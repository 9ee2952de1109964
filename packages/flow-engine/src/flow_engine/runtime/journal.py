"""Describe what happens in a run as records, for the store, and as events, for the listener."""

from __future__ import annotations

from typing import Any

from .activations import Activation, Frame
from .environment import Environment
from .errors import describe_error
from .events import NodeReused, NodeStarted, event_for
from .history import History
from .plan import ModelChoice, Step
from .records import Record
from .values import digest_of

# These change how a node is run, not what it gives.
_RUNNING_FIELDS = ("retry", "timeout", "on_error", "join", "deterministic")


class Journal:
    """`pending` holds the records that are not yet committed."""

    def __init__(self, environment: Environment, history: History, *, keep: bool) -> None:
        self.pending: list[Record] = []
        self._environment = environment
        self._history = history
        self.keeps = keep
        self._versions: dict[tuple[Step, ModelChoice], str] = {}

    def version(self, activation: Activation) -> str:
        """A digest of everything but the inputs that decides an activation's result."""
        step, defaults = activation.step, activation.frame.defaults
        if (version := self._versions.get((step, defaults))) is None:
            fields = {key: value for key, value in step.fields.items() if key not in _RUNNING_FIELDS}
            if step.kind == "agent" and "backend" not in fields:
                fields |= step.model_choice(defaults)._asdict()
            version = digest_of([fields, step.work and step.work.sources()])[:16]
            self._versions[step, defaults] = version
        return version

    def released(self, activation: Activation, **extra: Any) -> None:
        """An attempt may start. Script instances are left out: they are many, and most wait for a thread."""
        if activation.index is None or activation.step.kind != "script":
            record = self._record(activation, "started", extra)
            if not activation.is_fan:
                _add_question(record, activation)
            activation.is_announced = True
            self._add(record)

    def started(self, activation: Activation) -> None:
        if emit := self._environment.emit:
            emit(NodeStarted(activation.path, activation.address, activation.attempt))

    def replayed(self, activation: Activation) -> None:
        if emit := self._environment.emit:
            emit(NodeReused(activation.path, activation.address, "resume"))

    def progressed(self, activation: Activation, transcript: list[dict[str, Any]]) -> None:
        self._add(self._record(activation, "progress", {"details": {"transcript": transcript}}))

    def ended(self, activation: Activation, status: str, **extra: Any) -> None:
        record = self._record(activation, status, extra)
        if activation.started:
            record["started"] = round(activation.started + self._environment.epoch, 6)
        if not activation.is_fan:
            self._add_work(record, activation)
        if activation.error and status != "cancelled":
            record["error"] = describe_error(activation.error)
            if trace := getattr(activation.error, "trace", None):
                record["traceback"] = trace
        self._add(record)

    def _add_work(self, record: Record, activation: Activation) -> None:
        _add_question(record, activation)
        if activation.outputs is not None:
            record["outputs"] = activation.outputs
            if self.keeps and not activation.step.child:
                record["version"] = self.version(activation)
                if activation.after:
                    record["after"] = activation.after
                if activation.origin:
                    record["origin"] = activation.origin
        if activation.details:
            record["details"] = activation.details
        if activation.tokens:
            record["tokens"] = activation.tokens
        if activation.cost is not None:
            record["cost"] = activation.cost
        if activation.reused:
            record["reused"] = activation.reused

    def notice(self, status: str, frame: Frame, step: Step, extra: dict[str, Any]) -> None:
        address = frame.address_of(step, frame.rounds[step.index] + 1)
        if self._history.noticed.get((address, status)):
            self._history.noticed[address, status] -= 1
        else:
            self._add(self._new(address, step.kind, status, extra))

    def _record(self, activation: Activation, status: str, extra: dict[str, Any]) -> Record:
        kind = "fan" if activation.is_fan else activation.step.kind
        record = self._new(activation.address, kind, status, extra)
        if activation.attempt > 1:
            record["attempt"] = activation.attempt
        return record

    def _new(self, address: str, kind: str, status: str, extra: Any) -> Record:
        now = round(self._environment.clock() + self._environment.epoch, 6)
        record: Record = {"address": address, "type": kind, "status": status, "time": now}
        record.update(extra)
        return record

    def _add(self, record: Record) -> None:
        if self.keeps:
            self.pending.append(record)
        if (emit := self._environment.emit) and (event := event_for(record)):
            emit(event)


def _add_question(record: Record, activation: Activation) -> None:
    record["inputs"] = activation.inputs
    if activation.prompt_pieces is not None:
        record["prompt"] = activation.prompt_pieces
    if activation.system_pieces is not None:
        record["system_prompt"] = activation.system_pieces
