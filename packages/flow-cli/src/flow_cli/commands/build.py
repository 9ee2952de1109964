"""`flow build`."""

from __future__ import annotations

import sys

import click


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False))
def build(file: str) -> None:
    """Edit a workflow in the terminal. FILE is .json, .toml or .svg, and is created if it is missing."""
    from ..editing import Editor

    editor = Editor(file)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.UsageError("flow build needs a terminal")
    if not editor.path.exists():
        editor.save()
    from ..builder.app import Builder

    sys.setswitchinterval(0.0002)  # or each step of handling a key waits 5 ms for a check in the background
    builder = Builder(editor)
    builder.run()
    sys.exit(builder.return_code)
