"""Test Flow workflows without a model.

pytest imports this package for its plugin whenever it starts, so each name is loaded on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .cases import Case as Case
    from .coverage import Coverage as Coverage
    from .discovery import find_suites as find_suites
    from .errors import SuiteError as SuiteError
    from .from_run import append_case_from_run as append_case_from_run
    from .junit import JUnitReport as JUnitReport
    from .running import CaseResult as CaseResult
    from .running import run_case as run_case
    from .suites import Suite as Suite
    from .suites import load_suite as load_suite

SUITE_ENDINGS = (".test.json", ".test.toml")

_MODULES = {
    "Case": "cases",
    "CaseResult": "running",
    "Coverage": "coverage",
    "JUnitReport": "junit",
    "Suite": "suites",
    "SuiteError": "errors",
    "append_case_from_run": "from_run",
    "find_suites": "discovery",
    "load_suite": "suites",
    "run_case": "running",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
