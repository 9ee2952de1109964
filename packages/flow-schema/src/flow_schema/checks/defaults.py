"""Checks of the inputs' default values."""

from __future__ import annotations

from ..draft import Draft
from ..inference import types_of

_FITTING_TYPES = {
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"integer", "number"},
    list: {"array"},
    dict: {"object"},
}


def check_defaults(draft: Draft) -> None:
    """Only a warning: the run converts a default if it can, and checks it against the whole schema."""
    for name, value in draft.fields.get("state", {}).items():
        wanted = types_of(draft.in_schema.get(name))
        if wanted and not wanted & _FITTING_TYPES.get(type(value), wanted):
            message = f"the default of {name!r} is not of its declared type, {' or '.join(sorted(wanted))}"
            draft.report.warn("type-mismatch", ("state", name), message)
