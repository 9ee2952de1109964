"""An agent's attempt as its backend sees it: what to ask, how to check the answer, and where to report."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, Protocol

from ..activations import Activation
from ..environment import Environment
from ..errors import NodeError
from ..events import AgentText, AgentToolCall, AgentToolResult
from ..plan import ModelChoice
from ..ports import ValuePort, is_plain_schema, read_outputs, schema_types
from ..results import object_schema
from ..values import Values, copy_value
from .secrets import secrets_of

_PROGRESS_SECONDS = 0.5


class ResultForm:
    """Models can only submit objects: the one port's own if it is one, or else one with a field per port."""

    def __init__(self, ports: Mapping[str, ValuePort]) -> None:
        self._ports = ports
        only = next(iter(ports.values())) if len(ports) == 1 else None
        self.is_text = not ports or bool(only and only.types == ["string"] and is_plain_schema(only.schema))
        self.schema = object_schema(ports)
        self._whole = only if only and schema_types(only.schema) == ["object"] and only.required else None
        if self._whole:
            definitions = {key: value for key, value in self.schema.items() if key == "$defs"}
            self.schema = self.schema["properties"][self._whole.name] | definitions

    def read(self, result: Any) -> Values:
        """The outputs from a reply's text or a submitted object. Raises `NodeError` with what is wrong."""
        if self.is_text or self._whole:
            result = dict.fromkeys(self._ports, result)
        return read_outputs(self._ports, result)


class Call:
    def __init__(self, activation: Activation, environment: Environment, instructions: str) -> None:
        self.activation, self.environment = activation, environment
        self.instructions = instructions
        self.secrets = secrets_of(environment)
        self.transcript: list[dict[str, Any]] = copy_value(
            (activation.unfinished or {}).get("transcript", [])
        )
        self._held_text = ""
        self.details: dict[str, Any] = {}
        self._where = activation.path, activation.address
        self._unreported: list[dict[str, Any]] = []
        self._reported_at = time.monotonic()

    def said(self, text: str) -> None:
        """Text streams in small pieces, so what may be the start of a secret waits for the next."""
        text = self.secrets.hide(self._held_text + text)
        safe = self.secrets.safe_length(text)
        self._held_text = text[:safe]
        self.end_text()
        self._held_text = text[safe:]

    def end_text(self) -> None:
        if text := self._held_text:
            self._held_text = ""
            self._add({"text": text}, AgentText(*self._where, text))

    def called(self, tool: str, arguments: Any) -> None:
        self.end_text()
        arguments = self.secrets.hide(arguments)
        self._add({"tool": tool, "arguments": arguments}, AgentToolCall(*self._where, tool, arguments))

    def returned(self, tool: str, result: str) -> None:
        result = self.secrets.hide(result)
        self._add({"tool": tool, "result": result}, AgentToolResult(*self._where, tool, result))

    def _add(self, item: dict[str, Any], event: AgentText | AgentToolCall | AgentToolResult) -> None:
        for items in (self.transcript, self._unreported):
            if "text" in item and items and "text" in items[-1]:
                items[-1]["text"] += item["text"]
            else:
                items.append(item.copy())
        if emit := self.environment.emit:
            emit(event)
        report, now = self.environment.report_progress, time.monotonic()
        # What follows a tool call may take long, so the call is shown at once.
        if report and ("arguments" in item or now - self._reported_at > _PROGRESS_SECONDS):
            report(self.activation, self._unreported)
            self._unreported, self._reported_at = [], now


def missing_sdk(error: ImportError) -> NodeError:
    return NodeError(
        f"agent nodes need pydantic-ai-slim ({error}): install the `agents` extra of flow-engine or, "
        "for generated code, the requirements that it lists"
    )


class Backend(Protocol):
    def prepare(self, environment: Environment, defaults: ModelChoice) -> None: ...

    async def ask(self, call: Call) -> Values:
        """Give the checked outputs, and count what was spent even if there are none."""
