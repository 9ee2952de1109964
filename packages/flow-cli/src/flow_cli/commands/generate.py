"""`flow generate`."""

from __future__ import annotations

import os
import shlex
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from flow_codegen import Bundle, Module


@click.command()
@click.argument("file", type=click.Path(readable=False))
@click.option("-o", "--output", type=click.Path(), help="The file to write, or with --portable the folder.")
@click.option("--portable", is_flag=True, help="Write a folder with the module and the code that it needs.")
@click.option("--include", multiple=True, type=click.Path(), help="A file or folder to add to the bundle.")
@click.option("--offline", is_flag=True, help="Add wheels, so that the bundle installs with no index.")
@click.option("--provider", help="Check as if each run were given this provider.")
def generate(
    file: str,
    output: str | None,
    portable: bool,
    include: tuple[str, ...],
    offline: bool,
    provider: str | None,
) -> None:
    """Turn a workflow into Python that needs no Flow package. Without -o, it goes to standard output."""
    from flow_codegen import BundleError, make_module, write_bundle, write_module
    from flow_schema import load_workflow

    output = None if output == "-" else output
    if portable and not output:
        raise click.UsageError("--portable needs a folder to write: add -o DIR")
    if (offline or include) and not portable:
        raise click.UsageError(f"{'--offline' if offline else '--include'} is for bundles: add --portable")
    workflow = load_workflow(file, provider=provider or os.environ.get("FLOW_PROVIDER"))
    if workflow.warnings:
        from ..diagnostics import show_diagnostics

        show_diagnostics(workflow.warnings)
    try:
        if output and portable:
            _report_bundle(write_bundle(workflow, output, include=include, offline=offline), output)
        elif output:
            _report_module(write_module(workflow, output), output)
        else:
            module = make_module(workflow)
            sys.stdout.buffer.write(module.text.encode())
            sys.stdout.flush()
            _report_module(module, None)
    except BundleError as error:
        raise click.ClickException(str(error)) from None


def _report_module(module: Module, output: str | None) -> None:
    if output:
        runner = "uv run" if module.requirements else "python"
        _say(f"Wrote {output}. Run it with: {runner} {shlex.quote(output)}")
    if module.local_files:
        files = ", ".join(os.path.relpath(file) for file in module.local_files)
        advice = "It imports" if output else "Save it beside the workflow, as it imports"
        _say(f"{advice} {files}. Use --portable to carry that code along.")
    _warn_of(module, "the module's header")


def _report_bundle(bundle: Bundle, output: str) -> None:
    steps = [f"pip install -r {shlex.quote(os.path.join(output, 'requirements.txt'))}"]  # noqa: PTH118
    steps = [*(steps if bundle.requirements else []), f"python {shlex.quote(output)}"]
    _say(f"Wrote {output}. Run it with: {' && '.join(steps)}")
    _say(f"Third-party imports: {', '.join(bundle.third_party) or 'none'}")
    _warn_of(bundle, "requirements.txt")


def _warn_of(made: Module | Bundle, place: str) -> None:
    for warning in made.warnings:
        _say(f"warning: {warning}")
    for module in made.unresolved:
        _say(f"warning: no package to install is known for `import {module}`; add one to {place}")


def _say(message: str) -> None:
    click.echo(message, err=True)
