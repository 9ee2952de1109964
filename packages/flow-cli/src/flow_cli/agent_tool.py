"""The `flow` tool, with which an agent runs this environment's `flow` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from flow_engine.runtime.flags import NOT_FOR_CHILDREN
from flow_engine.runtime.process import EXIT_USAGE
from flow_engine.runtime.subprocesses import ChildResult, run_child

OUTPUT_LIMIT = 24_000
"""Bytes of each stream."""

ALLOWED = (
    *("init", "validate", "test", "run", "resume", "rerun", "runs"),
    *("graph", "generate", "schema", "scheduling"),
    *("--help", "-h", "--version"),
)
"""The first arguments allowed. The other commands need a terminal, or serve until they are stopped."""


async def flow_tool(arguments: list[str], cwd: str) -> dict[str, int | str]:
    """Run the `flow` command, to validate, test, run and inspect Flow workflows.

    Gives exit_code (0 done, 1 failed or invalid, 2 usage, 3 paused), stdout and stderr. Long output is cut.

    Args:
        arguments: The words after `flow`, such as ["validate", "workflow.json", "--json"]. There is no shell.
            The commands are init, validate, test, run, resume, rerun, runs, graph, generate, schema and
            scheduling; each takes --help.
        cwd: The absolute path of the folder to run in.
    """
    if problem := _problem_with(arguments, cwd):
        return {"exit_code": EXIT_USAGE, "stdout": "", "stderr": problem}
    try:
        ended = await run_flow(arguments, Path(cwd), OUTPUT_LIMIT)
    except (OSError, ValueError) as error:
        return {"exit_code": EXIT_USAGE, "stdout": "", "stderr": f"flow could not be started: {error}"}
    return {"exit_code": ended.exit_code, "stdout": ended.stdout, "stderr": ended.stderr}


def _problem_with(arguments: list[str], cwd: str) -> str | None:
    if not arguments or arguments[0] not in ALLOWED:
        given = f", not {arguments[0]!r}" if arguments else ""
        return f"the first argument must be one of {', '.join(ALLOWED)}{given}"
    if [word for word in arguments if word != "--"][:2] == ["scheduling", "listen"]:
        return "`scheduling listen` serves until it is stopped, so it cannot be run from here"
    if not (Path(cwd).is_absolute() and os.path.isdir(cwd)):  # noqa: PTH112 (Path.is_dir can raise)
        return f"cwd must be the absolute path of an existing folder, not {cwd!r}"
    return None


async def run_flow(arguments: Sequence[str], cwd: Path, limit: int | None = None) -> ChildResult:
    # With -P, a file such as click.py in the folder is not taken for the library.
    command = [sys.executable, "-P", "-m", "flow_cli", *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in NOT_FOR_CHILDREN}
    return await run_child(command, cwd=cwd, env=environment, limit=limit)
