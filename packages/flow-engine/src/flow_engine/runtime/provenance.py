"""Name what an activation depends on besides its inputs, so that a rerun can tell whether that is the same.

A result's *origin* names the one time that it was really worked out, and stays with it through any number of
reruns. An activation's `after` is a digest of the origins of the predecessors that only order it, and of the
conversation that it continues. For a person's answer it covers everything upstream.
"""

from __future__ import annotations

from collections import defaultdict
from hashlib import sha256
from typing import NamedTuple

from .activations import Activation, Frame
from .plan import Step
from .values import ValueDigests


class _Trail(NamedTuple):
    near: str  # a settled step's own origin; for a starting one, the origins of what orders it
    far: str  # the same with everything upstream


_NO_TRAIL = _Trail("", "")


def _mixed(parts: list[str]) -> str:
    text = "\n".join(sorted(filter(None, parts)))
    return text and sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


class Provenance:
    def __init__(self, run_id: str, has_humans: bool) -> None:
        self._run_id, self._has_humans = run_id, has_humans
        self._digests = ValueDigests()
        self._latest: dict[Frame, dict[Step | None, _Trail]] = defaultdict(dict)
        self._owners: dict[Activation, _Trail] = {}  # what each open fan-out and subflow came after
        self._within: dict[tuple[Activation, int], list[str]] = defaultdict(list)  # by owner and attempt

    def begin(self, activation: Activation) -> None:
        step, trail = activation.step, self._before(activation)
        if activation.is_fan:
            self._owners[activation] = trail
        elif step.child:
            given = self._digests.of(activation.inputs, "human") if self._has_humans else ""
            self._owners[activation] = _Trail(trail.near, _mixed([trail.far, given]))
        elif step.kind == "human":
            activation.after = _mixed([trail.near, trail.far])
        else:
            source = activation.inherited
            activation.after = _mixed([trail.near, self._origin(source)]) if source else trail.near

    def settle(self, activation: Activation) -> None:
        """A fan-out or subflow that went through is no more than the results within it."""
        self._owners.pop(activation, None)
        within = self._within.pop((activation, activation.attempt), [])
        if activation.outputs is None or not (activation.is_fan or activation.step.child):
            origin = self._origin(activation)
        else:  # with nothing within, as after a memo hit, there are only its outputs to go by
            origin = _mixed(within or [self._digests.of(activation.outputs, "script")])
        if owner := activation.group.owner:
            self._within[owner, owner.attempt].append(origin)
        if activation.index is None:
            self.note(activation.frame, activation.step, origin)

    def note(self, frame: Frame, step: Step, origin: str) -> None:
        far = _mixed([origin, self._leading_to(frame, step).far]) if self._has_humans else ""
        self._latest[frame][step] = _Trail(origin, far)

    def _origin(self, activation: Activation) -> str:
        return activation.origin or f"{self._run_id}:{activation.address}"

    def _before(self, activation: Activation) -> _Trail:
        if activation.index is not None and activation.group.owner:
            return self._owners[activation.group.owner]
        return self._leading_to(activation.frame, activation.step)

    def _leading_to(self, frame: Frame, step: Step) -> _Trail:
        """The source of a loop edge follows its head, so here it still stands as the last pass left it."""
        latest = self._latest[frame]
        outer = self._owners.get(frame.owner, _NO_TRAIL) if frame.owner else _NO_TRAIL
        links = [link for link in step.incoming + step.loop_links if link.source in latest]
        near = [latest[link.source].near for link in links if not link.mapping]
        far = [latest[link.source].far for link in links]
        return _Trail(_mixed([outer.near, *near]), _mixed([outer.far, *far]))
