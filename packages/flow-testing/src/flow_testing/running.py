"""Run one case and say how it went."""

from __future__ import annotations

import time
from textwrap import indent
from typing import NamedTuple

from flow_engine.runtime.terminal import printable

from .cases import Case
from .judging import judge
from .observing import Observation, observe
from .suites import Suite
from .tracing import trace_lines


class CaseResult(NamedTuple):
    case: Case
    problems: list[str]
    seconds: float
    seen: Observation | None  # None if the case was not allowed to run

    @property
    def passed(self) -> bool:
        return not self.problems

    def report(self, *, whole_trace: bool = False) -> str:
        """The problems, if there are any, and the trace."""
        lines = list(self.problems)
        if self.seen and (trace := trace_lines(self.seen, whole=whole_trace)):
            lines += ["trace:", indent("\n".join(trace), "  ")]
        return printable("\n".join(lines))


def run_case(suite: Suite, case: Case, *, allow_script_stub: bool = False) -> CaseResult:
    scripts = [path for path in case.stubs if suite.plan.by_name[path].kind == "script"]
    if scripts and case.runs_scripts and not allow_script_stub:
        names = ", ".join(map(repr, scripts))
        return CaseResult(case, [f"stubbing a script ({names}) needs --allow-script-stub"], 0, None)
    started = time.perf_counter()
    seen = observe(suite.plan, case)
    return CaseResult(case, judge(case, seen), time.perf_counter() - started, seen)
