"""Turn an event into the inputs and the signal of a run, by the engine's own checks."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flow_engine import WorkflowError
from flow_engine.runtime.errors import NodeError
from flow_engine.runtime.humans import BARE_ANSWER
from flow_engine.runtime.inputs import checked_inputs
from flow_engine.runtime.plan import Plan
from flow_engine.runtime.ports import ValuePort, read_result
from flow_engine.runtime.values import Values, brief, parse_json_text

from ..errors import SchedulingError
from ..launcher.schedule import Schedule
from .refusal import Refusal

Ports = Mapping[str, ValuePort]


def parse_object(body: bytes) -> Values:
    try:
        value = parse_json_text(body)
    except ValueError as error:
        raise Refusal(400, f"it is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise Refusal(400, f"expected a JSON object, got {brief(value)}")
    return value


def describe_intake(plan: Plan, signal: str) -> dict[str, Any]:
    """All that `Intake` needs of a workflow, as JSON, so that the listener never loads one."""
    asking = [step for step in plan.steps_of("human") if step.fields["signal"] == signal]
    forms = [_form_of(step.outputs) for step in asking]
    if any(form != forms[0] for form in forms):
        raise SchedulingError(
            f"the nodes {', '.join(repr(step.id) for step in asking)} all wait for the signal {signal!r}, "
            "but take different answers, and an event gives only one"
        )
    return {
        "signal": signal,
        "humans": [[step.id, _described(step.outputs)] for step in asking],
        "inputs": _described(plan.inputs),
        "typed": list(plan.fields.get("in_schema", ())),
    }


def _form_of(ports: Ports) -> str | list[str]:
    """How an event answers these ports: as a `whole`, as a `bare` signal, or by the keys that are listed."""
    if len(ports) != 1:
        return sorted(ports) or "bare"
    (port,) = ports.values()
    if "object" in port.types or not (port.types or port.schema.keys() & {"enum", "const"}):
        return "whole"
    try:
        read_result(ports, BARE_ANSWER)
    except NodeError:
        return [port.name]
    return "bare"


def _answer_to(ports: Ports, event: Values) -> Any:
    match _form_of(ports):
        case "whole":
            return event
        case "bare":  # a key with the port's name wins, as it may say "rejected"
            return next((event[name] for name in ports if name in event), BARE_ANSWER)
        case [key]:
            return event.get(key)
        case keys:
            return {key: event[key] for key in keys if key in event}


def _described(ports: Ports) -> list[Any]:
    return [[port.name, port.schema, port.required] for port in ports.values()]


def _ports(described: list[Any]) -> dict[str, ValuePort]:
    return {name: ValuePort(name, schema, required) for name, schema, required in described}


class Intake:
    def __init__(self, hook: Schedule) -> None:
        self.hook = hook
        self._plan = Plan(hook.workflow, Path(), None, {"in_schema": hook.intake["typed"]})
        self._plan.inputs = _ports(hook.intake["inputs"])
        self._humans = [(node, _ports(described)) for node, described in hook.intake["humans"]]

    def options_for(self, event: Values) -> dict[str, Any]:
        """Raises `Refusal` if a run would be refused."""
        ports = self._plan.inputs
        try:
            given = checked_inputs(self._plan, {key: event[key] for key in ports if key in event})
        except WorkflowError as error:
            raise Refusal(400, str(error)) from None
        inputs = self.hook.inputs | given
        if missing := [name for name, port in ports.items() if port.required and name not in inputs]:
            raise Refusal(400, f"missing input {', '.join(map(repr, missing))}")
        return {"inputs": inputs, "signals": {self.hook.intake["signal"]: self._answer_in(event)}}

    def _answer_in(self, event: Values) -> Any:
        if not self._humans:
            return BARE_ANSWER
        first, ports = self._humans[0]
        answer = _answer_to(ports, event)
        for node, ports in self._humans:
            if _answer_to(ports, event) != answer:
                raise Refusal(400, f"the event has different answers for {first!r} and {node!r}")
            try:
                read_result(ports, answer)
            except NodeError as error:
                raise Refusal(400, f"the event does not answer {node!r}: {error}") from None
        return answer
