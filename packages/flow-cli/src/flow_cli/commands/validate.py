"""`flow validate`."""

from __future__ import annotations

import json
import os
import sys

import click

from flow_schema import Diagnostic, WorkflowValidationError, load_workflow


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each file.")
@click.option("--provider", help="Check as if the run were given this provider.")
def validate(files: tuple[str, ...], as_json: bool, provider: str | None) -> None:
    """Check workflows and report every problem. No user code runs."""
    provider = provider or os.environ.get("FLOW_PROVIDER")
    results = [_validate_file(file, as_json, provider) for file in files]
    sys.exit(0 if all(results) else 1)


def _validate_file(file: str, as_json: bool, provider: str | None) -> bool:
    errors: tuple[Diagnostic, ...] = ()
    name: str | None
    try:
        workflow = load_workflow(file, provider=provider)
        name, warnings = workflow.name, workflow.warnings
    except WorkflowValidationError as error:
        name, errors, warnings = error.workflow_name, error.errors, error.warnings
    if as_json:
        findings = {
            "errors": [each.to_json() for each in errors],
            "warnings": [each.to_json() for each in warnings],
        }
        click.echo(
            json.dumps({"ok": not errors, "path": file, "workflow": name, **findings}, ensure_ascii=False)
        )
        return not errors
    if errors or warnings:
        from ..diagnostics import show_diagnostics

        show_diagnostics(errors + warnings)
    if errors:
        click.echo(f"{file}: {len(errors)} error{'s' * (len(errors) > 1)}", err=True)
    else:
        click.echo(f"OK: {name}")
    return not errors
