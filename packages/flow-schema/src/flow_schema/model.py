"""A checked workflow. `Workflow.document` keeps everything that the file said."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .diagnostics import Diagnostic

IN = "$in"
OUTPUT = "$output"

Schema = dict[str, Any]


class Port(NamedTuple):
    name: str
    schema: Schema
    required: bool = True


class Signature(NamedTuple):
    """What a workflow takes and gives. An output is required only if every successful run writes it."""

    inputs: dict[str, Port]
    outputs: dict[str, Port]


class Node(NamedTuple):
    """`settings` holds the node's other fields as the document has them, such as `prompt` or `retry`."""

    id: str
    type: str
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    settings: Mapping[str, Any]
    position: int
    subflow: Workflow | None = None

    @property
    def joins_any(self) -> bool:
        return self.settings.get("join") == "any"

    @property
    def is_sdk_agent(self) -> bool:
        return self.type == "agent" and "backend" not in self.settings


class Edge(NamedTuple):
    """`when` is a condition, `"else"` or `"failed"`. A `while` edge is a `strict` one with `loop_max`."""

    source: str
    target: str
    map: Mapping[str, str]
    position: int
    when: dict[str, Any] | str | None = None
    loop_max: int | None = None
    strict: bool = False
    fan_out: str | None = None
    fan_in: str | None = None

    @property
    def is_loop(self) -> bool:
        return self.loop_max is not None

    def __str__(self) -> str:
        return f"edge {self.source!r}->{self.target!r}"


@dataclass(frozen=True, eq=False, repr=False)
class Workflow:
    name: str
    nodes: dict[str, Node]
    edges: tuple[Edge, ...]
    state: Mapping[str, Any]
    in_schema: Mapping[str, Schema]
    signature: Signature
    provider: str | None
    model: str | None
    tools: Mapping[str, str]
    max_concurrency: int
    fan_max_concurrency: int
    schedule: Mapping[str, Any] | None
    folder: Path
    path: Path | None
    document: dict[str, Any]
    warnings: tuple[Diagnostic, ...] = ()

    def __repr__(self) -> str:
        return f"<Workflow {self.name!r}: {len(self.nodes)} nodes, {len(self.edges)} edges>"
