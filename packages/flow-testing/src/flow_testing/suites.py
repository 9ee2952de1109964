"""Load a suite with its workflow, or say all that is wrong with them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from flow_engine.lowering import lower
from flow_engine.runtime.plan import Plan
from flow_schema import (
    Diagnostic,
    Source,
    WorkflowValidationError,
    load_workflow,
    parse_workflow,
    read_source,
)
from flow_schema.diagnostics import Report
from flow_schema.positions import locate
from flow_schema.shapes import INVALID

from .cases import Case, CaseReader
from .discovery import workflow_beside
from .errors import SuiteError
from .fields import SUITE

# No provider is ever used, so a file that takes its provider from a parent or a flag can be tested too.
_ANY_PROVIDER = "stub"


class Suite(NamedTuple):
    path: Path
    plan: Plan
    cases: list[Case]


def load_suite(path: str | os.PathLike[str], workflow_file: Path | None = None) -> Suite:
    """`workflow_file` chooses among workflows that share the suite's name. Raises `SuiteError`."""
    path = Path(path)
    source = read_suite(path)
    found: list[Diagnostic] = []
    report = Report(source.document, found, source.file)
    fields = SUITE.read(source.document, (), report)
    if fields is INVALID or INVALID in fields.values():
        raise _refusal(found, source)
    plan = _plan_for(path, fields.get("workflow"), workflow_file, source)
    reader = CaseReader(plan, report)
    cases = [
        reader.read(case, position) for position, case in enumerate(fields["cases"]) if case is not INVALID
    ]
    if found:
        raise _refusal(found, source)
    return Suite(path, plan, cases)


def read_suite(path: Path) -> Source:
    try:
        return read_source(path)
    except WorkflowValidationError as error:
        raise SuiteError.listing(error.errors) from None


def load_plan(workflow_file: Path) -> Plan:
    try:
        return lower(load_workflow(workflow_file, provider=_ANY_PROVIDER))
    except WorkflowValidationError as error:
        raise SuiteError.listing(error.errors) from None


def _plan_for(path: Path, named: Any, workflow_file: Path | None, source: Source) -> Plan:
    if not isinstance(named, dict):
        return load_plan(path.parent / named if named else workflow_beside(path, workflow_file))
    try:
        return lower(parse_workflow(named, path=path, provider=_ANY_PROVIDER))
    except WorkflowValidationError as error:
        own = [each for each in error.errors if each.file == source.file]
        moved = [each._replace(pointer=f"/workflow{each.pointer}") for each in own]
        others = [each for each in error.errors if each not in own]
        raise SuiteError.listing([*locate(moved, source.text, source.syntax), *others]) from None


def _refusal(found: list[Diagnostic], source: Source) -> SuiteError:
    return SuiteError.listing(
        sorted(locate(found, source.text, source.syntax), key=lambda each: each.line or 0)
    )
