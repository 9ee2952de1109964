"""Check the inputs given to a workflow, and add its defaults."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .errors import WorkflowExecutionError, name_hint
from .plan import Plan
from .ports import TypedText
from .values import MISSING, BadValueError, Values, to_json_value


def checked_inputs(plan: Plan, given: Mapping[str, Any]) -> Values:
    inputs = {}
    for name, value in given.items():
        if name not in plan.inputs:
            raise WorkflowExecutionError(f"unknown input {name!r}{name_hint(str(name), plan.inputs)}")
        try:
            if (value := _checked_input(plan, name, value)) is not MISSING:
                inputs[name] = value
        except BadValueError as error:
            raise WorkflowExecutionError(f"input {name!r}: {error}") from None
    return inputs


def _checked_input(plan: Plan, name: str, value: Any) -> Any:
    port = plan.inputs[name]
    if name in plan.fields.get("in_schema", ()):
        return port.accept(value)
    if isinstance(value, TypedText):
        is_text = not port.types and isinstance(plan.state[name], str)
        value = str.__str__(value) if is_text else port.read_typed(str.__str__(value))
        return port.accept(value) if port.types and value is not None else value
    value = to_json_value(value)
    port.accept(value)  # untyped, so it stays as given; but what every consumer would refuse is refused now
    return value


def require_inputs(plan: Plan, inputs: Values) -> None:
    if missing := [name for name, port in plan.inputs.items() if port.required and name not in inputs]:
        names = ", ".join(map(repr, missing))
        raise WorkflowExecutionError(f"missing input {names}: give it with --input {missing[0]}=VALUE")
    for each in plan.family:
        with_defaults(each, {})


def with_defaults(plan: Plan, inputs: Values) -> Values:
    if plan.checked_state is None:
        typed = {
            name: value for name, value in plan.state.items() if name in plan.fields.get("in_schema", ())
        }
        untyped = {name: value for name, value in plan.state.items() if name not in typed}
        try:
            plan.checked_state = untyped | checked_inputs(plan, typed)
        except WorkflowExecutionError as error:
            raise WorkflowExecutionError(f"in the 'state' of {plan.name!r}, the default of {error}") from None
    return plan.checked_state | inputs
