"""Requests to people, and which of the given signals and answers goes to which."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .activations import Activation
from .errors import NodeError, WorkflowExecutionError, name_hint
from .plan import Plan, Step, path_of
from .ports import read_result
from .records import Record
from .values import Values, canonical_json

BARE_ANSWER = "approved"
_ASSENT: tuple[Any, ...] = (BARE_ANSWER, "yes", "y", "true", "", "{}", '"approved"', '"yes"', True, None, {})


def make_request(activation: Activation) -> dict[str, Any]:
    from .results import result_schema

    step = activation.step
    return {
        "id": activation.address,
        "node": activation.path,
        "signal": step.fields["signal"],
        "prompt": activation.prompt,
        "schema": result_schema(step.outputs),
    }


class Answers:
    """Every answer is checked before the run goes on, so that a wrong one leaves its request open."""

    def __init__(self, plan: Plan, standing: Mapping[str, Any]) -> None:
        """The `standing` signals answer every request of their name."""
        self._plan = plan
        self._by_request: dict[str, Values] = {}
        self._by_step = {
            step: checked_answer(step, step.id, standing[step.fields["signal"]])
            for step in (plan.steps_of("human") if standing else ())
            if step.fields["signal"] in standing
        }

    def give(self, answers: Mapping[str, Any], waiting: Mapping[str, Record] | None) -> None:
        """`waiting` is None for a new run, whose answers may name requests that are yet to be made."""
        for address, value in answers.items():
            step = self._plan.step_at(path_of(address))
            if step is None or step.kind != "human" or (waiting is not None and address not in waiting):
                raise WorkflowExecutionError(
                    f"no request {address!r} is waiting{name_hint(address, waiting or ())}"
                )
            self._by_request[address] = checked_answer(step, address, value)

    def signal(self, signals: Mapping[str, Any], waiting: Mapping[str, Record], answer_all: bool) -> None:
        """On a resume, a signal answers only what is waiting now."""
        for name, value in signals.items():
            found = [
                address
                for address, record in waiting.items()
                if record["request"]["signal"] == name and address not in self._by_request
            ]
            if len(found) > 1 and not answer_all:
                raise WorkflowExecutionError(
                    f"{len(found)} requests are waiting for the signal {name!r} ({', '.join(found[:8])}): "
                    "name one with --answer ID=VALUE, or answer them all with --all"
                )
            self.give(dict.fromkeys(found, value), waiting)

    def given_for(self, activation: Activation) -> Values | None:
        return self._by_request.get(activation.address, self._by_step.get(activation.step))

    def contradicts(self, activation: Activation, earlier: Values) -> bool:
        given = self.given_for(activation)
        return given is not None and canonical_json(given) != canonical_json(earlier)


def checked_answer(step: Step, name: str, value: Any) -> Values:
    if not step.outputs and value not in _ASSENT:
        raise WorkflowExecutionError(
            f"the answer to {name!r} is refused: the node has no output port, so it can only be approved, "
            "by its bare signal; to decline, leave it unanswered"
        )
    try:
        return read_result(step.outputs, value)
    except NodeError as error:
        raise WorkflowExecutionError(f"the answer to {name!r} is refused: {error}") from None
