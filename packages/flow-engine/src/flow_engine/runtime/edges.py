"""Which edges are live, what they bring to a node, and whether it runs."""

from __future__ import annotations

from collections.abc import Iterator

from .activations import DONE, FAILED, SKIPPED, Frame
from .errors import NodeError
from .plan import Link, Step
from .values import MISSING, BadValueError, Values


def route(frame: Frame, step: Step, status: str, outputs: Values) -> None:
    """Decide the edges from a step that has settled. Raises `BadValueError` if a guard cannot be decided."""
    carrying = frame.carrying
    any_held = False
    otherwise = []
    for link in step.outgoing:
        guard = link.guard
        if guard == "failed":
            live = status is FAILED
        elif status is not DONE or guard is None:
            live = status is DONE
        elif isinstance(guard, str):
            otherwise.append(link)
            continue
        else:
            try:
                live = guard(outputs)
            except BadValueError as error:
                raise BadValueError(f"the guard of edge {link.label}: {error}") from None
            any_held |= live
        carrying[link.index] = (_flattened(outputs) if link.concat else outputs) if live else None
    for link in otherwise:
        carrying[link.index] = None if any_held else _flattened(outputs) if link.concat else outputs


def _flattened(outputs: Values) -> Values:
    return {
        name: [
            item for part in parts if part is not None for item in (part if type(part) is list else [part])
        ]
        for name, parts in outputs.items()
    }


def gather_inputs(frame: Frame, step: Step) -> Values:
    """The checked inputs of a step that is to run. Raises `NodeError`."""
    inputs: Values = {}
    for link in step.incoming:
        if (ports := frame.carrying[link.index]) is not None:
            _receive(inputs, link, ports)
    if step.loop_links:
        for link, ports in frame.looped.get(step.index, ()):
            _receive(inputs, link, ports)
    for port in step.gathered:
        value = inputs.get(port.name, MISSING)
        if type(value) is port.exact:
            continue
        if value is not MISSING:
            try:
                inputs[port.name] = port.fit(value)
            except BadValueError as error:
                raise NodeError(f"input {port.name!r}: {error}") from None
        elif port.required:
            reasons = "; ".join(_why_no_value(frame, step, port.name)) or "no edge into it is live"
            raise NodeError(f"the required input {port.name!r} has no value: {reasons}")
    return inputs


def _receive(inputs: Values, link: Link, ports: Values) -> None:
    for lookup, port in link.mapping:
        try:
            value = ports.get(lookup.root, MISSING) if lookup.is_whole_port else lookup.find(ports)
        except BadValueError as error:
            raise NodeError(f"input {port.name!r}: {error}") from None
        if value is not MISSING and (value is not None or port.nullable):
            inputs[port.name] = value


def _live_links(frame: Frame, step: Step) -> list[tuple[Link, Values]]:
    forward = [(link, ports) for link in step.incoming if (ports := frame.carrying[link.index]) is not None]
    return forward + frame.looped.get(step.index, [])


def _why_no_value(frame: Frame, step: Step, name: str) -> Iterator[str]:
    for link, ports in _live_links(frame, step):
        for lookup, port in link.mapping:
            if port.name == name:
                found = "found nothing" if lookup.find(ports) is MISSING else "is null"
                yield f"{lookup.text} {found} on edge {link.label}"


def skip_reason(frame: Frame, step: Step) -> str | None:
    """Why a step whose predecessors have settled does not run, if it does not."""
    live = [link for link, _ in _live_links(frame, step)]
    open_gates = {link.source for link in live if link.guard and not link.mapping and not link.loop_max}
    sources = dict.fromkeys(link.source for link in step.incoming if link.source)
    if not step.joins_any:
        reached = {link.source for link in live}
        for source in sources:
            if (status := frame.status[source.index]) is not DONE and source not in reached:
                return f"{source.id!r} {'was skipped' if status is SKIPPED else 'failed'}"
    for link in step.incoming:
        is_gate = link.guard and not link.mapping and not (step.joins_any and link.source)
        if is_gate and link.source not in open_gates:
            return f"the gate {link.label} is closed"
    if sources and not any(link.source and (step.joins_any or not link.loop_max) for link in live):
        return f"no edge from {', '.join(repr(source.id) for source in list(sources)[:5])} is live"
    if not step.joins_any:
        fed = {port.name for link in live for _, port in link.mapping}
        for port in step.gathered:
            if port.required and port.name not in fed:
                return f"no live edge feeds the required input {port.name!r}"
    return None
