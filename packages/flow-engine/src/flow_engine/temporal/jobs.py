"""An attempt on its way to a worker, and its outcome on the way back. Nodes go by name: no code is sent."""

from __future__ import annotations

from typing import Any, TypedDict

from ..runtime.activations import Activation, Frame
from ..runtime.errors import Interrupted, NodeError, StopRun, describe_error
from ..runtime.plan import ModelChoice, Plan
from ..runtime.values import Values
from .shelf import Parcel, Shelf


class Job(TypedDict):
    stretch: str  # stays the same when the workflow continues as new, but not on a resume
    settings: dict[str, Any]
    attempt: Parcel
    pulse: float  # seconds between heartbeats, which also bring the news of a cancellation


class Outcome(TypedDict, total=False):
    """With none of `outputs`, `error` and `stop`, the attempt was interrupted."""

    outputs: Values
    error: str
    trace: str | None
    stop: str  # why the whole run must fail
    is_overdue: bool
    seconds: float
    tokens: int  # beyond those that were reported as they were spent
    cost: float | None
    details: dict[str, Any] | None


def ticket_of(activation: Activation) -> str:
    """Names one attempt within a stretch of a run."""
    return f"{activation.address}@{activation.attempt}"


def pack_attempt(activation: Activation, shelf: Shelf) -> Parcel:
    frame = activation.frame
    return shelf.pack(
        {
            "frame": [frame.path, frame.prefix, frame.defaults],
            "place": [activation.round, activation.index, activation.number, activation.attempt],
            "inputs": {name: shelf.share(value) for name, value in activation.inputs.items()},
            "turns": [_pack_turn(each, shelf) for each in (activation, *activation.lineage())],
            "unfinished": activation.unfinished,
        }
    )


def _pack_turn(activation: Activation, shelf: Shelf) -> list[Any]:
    prompts = [
        pieces and list(map(shelf.share, pieces))
        for pieces in (activation.prompt_pieces, activation.system_pieces)
    ]
    return [activation.step.name, *prompts, shelf.share(activation.details)]


def unpack_attempt(parcel: Parcel, plan: Plan, shelf: Shelf) -> Activation:
    """As much of the activation as its work can see."""
    fields = shelf.unpack(parcel)
    path, prefix, defaults = fields["frame"]
    owner = plan.step_at(path.removesuffix("/"))
    frame = Frame(owner.child if owner and owner.child else plan, None, 0, ModelChoice(*defaults))
    frame.path, frame.prefix = path, prefix
    inherited = None
    for name, *prompts, details in reversed(fields["turns"]):
        activation = Activation(frame.plan.by_name[name], frame, frame, 1, {})
        activation.prompt_pieces, activation.system_pieces = (
            pieces and list(map(shelf.unpack, pieces)) for pieces in prompts
        )
        activation.details, activation.inherited = shelf.unpack(details), inherited
        inherited = activation
    activation.round, activation.index, activation.number, activation.attempt = fields["place"]
    activation.inputs = {name: shelf.unpack(each) for name, each in fields["inputs"].items()}
    activation.unfinished = fields["unfinished"]
    return activation


def outcome_from(outputs: Values | None, error: BaseException | None) -> Outcome:
    if error is None:
        return {"outputs": outputs or {}}
    if isinstance(error, Interrupted):
        return {}
    if isinstance(error, StopRun):
        return {"stop": str(error)}
    return {"error": describe_error(error), "trace": getattr(error, "trace", None)}


def error_in(outcome: Outcome) -> BaseException | None:
    if "error" in outcome:
        return NodeError(outcome["error"], outcome.get("trace"))
    if "stop" in outcome:
        return StopRun(outcome["stop"])
    return None if "outputs" in outcome else Interrupted()
