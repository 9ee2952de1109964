"""Have pytest collect each case of each suite as a test.

Every pytest run in the environment imports this, so the engine is imported only once there is a suite.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import SUITE_ENDINGS

if TYPE_CHECKING:
    from .cases import Case
    from .suites import Suite

_ALLOW_SCRIPT_STUB = "flow_allow_script_stub"


def pytest_addoption(parser: pytest.Parser) -> None:
    purpose = "let the cases of Flow suites stub script nodes"
    parser.getgroup("flow").addoption(
        "--allow-script-stub", dest=_ALLOW_SCRIPT_STUB, action="store_true", help=purpose
    )
    parser.addini(_ALLOW_SCRIPT_STUB, purpose, type="bool", default=False)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> SuiteFile | None:
    if not file_path.name.lower().endswith(SUITE_ENDINGS):
        return None
    from .discovery import looks_like_suite

    is_ours = parent.session.isinitpath(file_path) or looks_like_suite(file_path)
    return SuiteFile.from_parent(parent, path=file_path) if is_ours else None


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[CaseItem]:
        from flow_engine.runtime.terminal import printable

        from . import SuiteError, load_suite

        try:
            suite = load_suite(self.path)
        except SuiteError as error:
            # An error of collection would keep every other test from running.
            fail = partial(pytest.fail, printable(str(error)), pytrace=False)
            yield CaseItem.from_parent(self, name="load", check=fail)
            return
        for case in suite.cases:
            yield CaseItem.from_parent(
                self, name=printable(case.name), check=partial(self._check, suite, case)
            )

    def _check(self, suite: Suite, case: Case) -> None:
        from . import run_case

        allowed = self.config.getoption(_ALLOW_SCRIPT_STUB) or self.config.getini(_ALLOW_SCRIPT_STUB)
        result = run_case(suite, case, allow_script_stub=allowed)
        if not result.passed:
            pytest.fail(result.report(whole_trace=self.config.get_verbosity() > 0), pytrace=False)


class CaseItem(pytest.Item):
    def __init__(self, *, check: Callable[[], object], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._check = check

    def runtest(self) -> None:
        self._check()

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"
