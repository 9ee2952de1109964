"""Writes to `$output`. The causally later of two writes wins; of concurrent ones, the later edge in the file.

A key keeps only its writes that no other has followed, each as `[edge index, value, reach]`. The reach is a
bit mask of the steps whose next turn comes after the write.
"""

from __future__ import annotations

from .activations import Frame
from .plan import Loop, Step
from .values import MISSING, Values


def write_outputs(frame: Frame, step: Step) -> None:
    below = frame.plan.below
    for link in step.writes:
        ports = frame.carrying[link.index]
        for lookup, key in link.mapping if ports is not None else ():
            if (value := lookup.find(ports or {})) is MISSING:
                continue
            standing = []
            reach = -1  # every step follows a write from $in
            if below and step.index >= 0:
                reach = below[step.index]
                standing = [
                    write for write in frame.written.get(key.name, ()) if not write[2] >> step.index & 1
                ]
            frame.written[key.name] = [*standing, [link.index, value, reach]]


def extend_reach(frame: Frame, loop: Loop, next_steps: list[int]) -> None:
    """A loop's decision follows every write of its pass, and so does whatever the decision leads to."""
    below = frame.plan.below
    members = sum(1 << member for member in loop.members)
    for writes in frame.written.values():
        for write in writes:
            if write[2] & members:
                for index in next_steps:
                    write[2] |= below[index]


def final_outputs(frame: Frame) -> Values:
    written = frame.written
    return {
        key: max(written[key], key=lambda write: write[0])[1] for key in frame.plan.outputs if key in written
    }
