"""Run the suites of some targets, reporting in plain text as each case ends."""

from __future__ import annotations

import math
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from textwrap import indent
from typing import TextIO

from flow_engine.runtime.errors import name_hint
from flow_engine.runtime.terminal import printable

from .coverage import Coverage, percent_covered
from .discovery import FoundSuite, SuiteFinder
from .errors import SuiteError
from .junit import JUnitReport
from .matching import counted
from .running import CaseResult, run_case
from .suites import load_suite

_COLOURS = {"PASS": 32, "FAIL": 31, "ERROR": 31}


class ConsoleRun:
    def __init__(
        self,
        stream: TextIO,
        names: Sequence[str] = (),
        *,
        allow_script_stub: bool = False,
        verbose: bool = False,
    ) -> None:
        """With `names`, only the cases of those names run."""
        self._stream, self._names = stream, names
        self._allow_script_stub, self._verbose = allow_script_stub, verbose
        self._is_coloured = stream.isatty() and not os.environ.get("NO_COLOR")
        self._tally: Counter[str] = Counter()
        self._known_names: dict[str, None] = {}
        self._coverage: Coverage | None = None
        self._junit: JUnitReport | None = None
        self.has_abandoned = False  # a script that timed out may still be running

    def test(
        self,
        targets: Iterable[Path],
        *,
        coverage: bool = False,
        fail_under: float | None = None,
        junit: str | None = None,
    ) -> bool:
        """Whether all is well."""
        started = time.perf_counter()
        self._coverage = Coverage() if coverage or fail_under is not None else None
        self._junit = JUnitReport() if junit else None
        for found in self._find(targets):
            self._run_suite(found)
        for name in self._names:
            if name not in self._known_names:
                self._error(Path("--case"), f"there is no case {name!r}{name_hint(name, self._known_names)}")
        if self._coverage:
            self._show_coverage(self._coverage, fail_under or 0)
        tally = self._tally
        errors = f", {counted(tally['ERROR'], 'error')}" if tally["ERROR"] else ""
        seconds = time.perf_counter() - started
        self._print(f"\n{tally['PASS']} passed, {tally['FAIL']} failed{errors} in {seconds:.2f} s")
        if self._junit and junit:
            self._junit.write(junit)
        return not tally["FAIL"] and not tally["ERROR"]

    def _find(self, targets: Iterable[Path]) -> list[FoundSuite]:
        found: dict[tuple[str, Path | None], FoundSuite] = {}
        finder = SuiteFinder()
        for target in targets:
            try:
                for each in finder.find(target):
                    found.setdefault((os.path.realpath(each.path), each.workflow_file), each)
            except SuiteError as error:
                self._error(target, str(error))
        return list(found.values())

    def _run_suite(self, found: FoundSuite) -> None:
        try:
            suite = load_suite(*found)
        except SuiteError as error:
            self._print(str(found.path))
            self._error(found.path, str(error), "  ")
            return
        self._known_names |= dict.fromkeys(case.name for case in suite.cases)
        cases = [case for case in suite.cases if not self._names or case.name in self._names]
        if cases:
            self._print(str(suite.path))
        for case in cases:
            result = run_case(suite, case, allow_script_stub=self._allow_script_stub)
            self._show_case(result)
            self.has_abandoned |= bool(result.seen and result.seen.has_abandoned)
            if self._coverage:
                self._coverage.add(suite, result)
            if self._junit:
                self._junit.add(suite.path, result)

    def _show_case(self, result: CaseResult) -> None:
        self._verdict("PASS" if result.passed else "FAIL", result.case.name, "  ")
        if (self._verbose or not result.passed) and (report := result.report(whole_trace=self._verbose)):
            self._print(indent(report, " " * 8))

    def _show_coverage(self, coverage: Coverage, least: float) -> None:
        self._print(f"\nCoverage: {_percent(coverage.percent)}")
        for each in coverage.workflows:
            within = f", subflow {each.within!r}" if each.within else ""
            self._print(f"  {_percent(percent_covered([each])):>5} {_shown(each.file)}{within}")
            for gap in each.gaps:
                self._print(" " * 8 + gap)
        if coverage.percent < least:
            self._error(
                Path("--fail-under"), f"coverage is {_percent(coverage.percent)}, which is under {least:g}%"
            )

    def _error(self, place: Path, reason: str, margin: str = "") -> None:
        self._verdict("ERROR", reason.replace("\n", f"\n{margin}      "), margin)
        if self._junit:
            self._junit.add_broken(place, reason)

    def _verdict(self, verdict: str, text: str, margin: str) -> None:
        self._tally[verdict] += 1
        label = f"\x1b[{_COLOURS[verdict]}m{verdict:<5}\x1b[0m" if self._is_coloured else f"{verdict:<5}"
        self._print(text, f"{margin}{label} ")

    def _print(self, text: str, prefix: str = "") -> None:
        print(prefix + printable(text), file=self._stream, flush=True)


def _percent(value: float) -> str:
    """Rounded down, so that only full coverage reads 100%."""
    return f"{math.floor(round(value * 10, 6)) / 10:g}%"


def _shown(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
