"""The entry point of `flow`, `xdog-flow` and `python -m flow_cli`."""

from __future__ import annotations

import sys


def main() -> None:
    # These share their parser with generated modules, and start faster without click.
    if sys.argv[1:2] in (["run"], ["resume"], ["rerun"]):
        from .running import run_command

        sys.exit(run_command(sys.argv[1], sys.argv[2:]))
    from .group import cli

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    cli(prog_name="flow")
