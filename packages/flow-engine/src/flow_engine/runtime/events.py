"""What a run tells its listener. `node_id` is a path, such as `child/inner`; `address` is one turn of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .plan import path_of
from .records import Record


class NodeStarted(NamedTuple):
    node_id: str
    address: str
    attempt: int


class NodeFinished(NamedTuple):
    node_id: str
    address: str
    duration_s: float
    tokens: int
    cost_usd: float | None


class NodeReused(NamedTuple):
    """Its result was already known: `source` is `resume`, `rerun` or `memo`."""

    node_id: str
    address: str
    source: str


class NodeRetrying(NamedTuple):
    node_id: str
    address: str
    duration_s: float
    tokens: int
    error: str
    attempt: int


class NodeFailed(NamedTuple):
    node_id: str
    address: str
    duration_s: float
    tokens: int
    error: str


class NodeCancelled(NamedTuple):
    node_id: str
    address: str
    duration_s: float
    tokens: int


class NodeSkipped(NamedTuple):
    node_id: str
    address: str
    reason: str


class NodeWaiting(NamedTuple):
    node_id: str
    address: str
    request: dict[str, Any]


class FanStarted(NamedTuple):
    node_id: str
    address: str
    items: int


class LoopFired(NamedTuple):
    node_id: str
    address: str
    edge: str
    firing: int


class AgentText(NamedTuple):
    node_id: str
    address: str
    text: str


class AgentToolCall(NamedTuple):
    node_id: str
    address: str
    tool: str
    arguments: Any


class AgentToolResult(NamedTuple):
    node_id: str
    address: str
    tool: str
    result: str


Event = (
    NodeStarted
    | NodeFinished
    | NodeReused
    | NodeRetrying
    | NodeFailed
    | NodeCancelled
    | NodeSkipped
    | NodeWaiting
    | FanStarted
    | LoopFired
    | AgentText
    | AgentToolCall
    | AgentToolResult
)
Listener = Callable[[Event], object]


def event_for(record: Record) -> Event | None:
    address, status = record["address"], record["status"]
    where = path_of(address), address
    if status == "skipped":
        return NodeSkipped(*where, record["reason"])
    if status == "looped":
        return LoopFired(*where, record["edge"], record["count"])
    if record["type"] == "fan":
        return FanStarted(*where, record["count"]) if status == "started" else None
    if "reused" in record:
        return NodeReused(*where, record["reused"])
    spent = record["time"] - record.get("started", record["time"]), record.get("tokens", 0)
    match status:
        case "done":
            return NodeFinished(*where, *spent, record.get("cost"))
        case "retrying":
            return NodeRetrying(*where, *spent, record["error"], record.get("attempt", 1))
        case "failed":
            return NodeFailed(*where, *spent, record["error"])
        case "cancelled":
            return NodeCancelled(*where, *spent)
        case "waiting":
            return NodeWaiting(*where, record["request"])
    return None
