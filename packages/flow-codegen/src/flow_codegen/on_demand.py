"""Python compiles a whole script at every start. So the parts below, which only some runs need, stand as text
and are compiled on first use. Their line numbers in a traceback are those of this file.
"""

from __future__ import annotations

import sys
import threading
from typing import Any

_sources_by_name: dict[str, str] = {}
_compiling = threading.RLock()


def define_on_demand(source: str, *names: str) -> None:
    padded = "\n" * (sys._getframe(1).f_lineno - 1) + source
    _sources_by_name.update(dict.fromkeys(names, padded))


def on_demand(name: str) -> Any:
    with _compiling:
        if name not in globals():
            if name not in _sources_by_name:
                raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
            exec(compile(_sources_by_name[name], __file__, "exec"), globals())
        return globals()[name]


__getattr__ = on_demand
