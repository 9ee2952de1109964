"""The listener's limits."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..errors import SchedulingError


class Limits(NamedTuple):
    max_firings: int = 4  # at once, over all hooks
    max_queue: int = 1000  # unfinished events of one hook
    max_body: int = 1024 * 1024  # bytes


def limits_from(**given: int | None) -> Limits:
    """A limit that is not given comes from its variable, such as `FLOW_HOOK_MAX_QUEUE`, or is the default."""
    chosen = {}
    for name, default in Limits._field_defaults.items():
        variable = f"FLOW_HOOK_{name.upper()}"
        text = str(given.get(name) or os.environ.get(variable) or default)
        if not text.isdecimal() or not int(text):
            raise SchedulingError(f"{variable} must be a whole number above 0, not {text!r}")
        chosen[name] = int(text)
    return Limits(**chosen)
