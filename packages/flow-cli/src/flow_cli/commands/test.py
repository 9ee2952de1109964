"""`flow test`."""

from __future__ import annotations

import math
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

import click

_SCRIPTS_NOTICE = "It runs the scripts for real in every test. A case made with --replay-scripts runs none."


@click.command()
@click.argument("targets", metavar="TARGET...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option(
    "--case", "names", metavar="NAME", multiple=True, help="Run only this case; or name the new one."
)
@click.option("--allow-script-stub", is_flag=True, help="Let cases stub script nodes.")
@click.option("-v", "--verbose", is_flag=True, help="Trace passing cases too, and long traces whole.")
@click.option("--coverage", is_flag=True, help="Name the nodes, guards and loops that no case exercised.")
@click.option("--fail-under", type=click.FloatRange(0, 100), metavar="N", help="Fail below N% coverage.")
@click.option("--junit", type=click.Path(dir_okay=False), metavar="FILE", help="Write JUnit XML too.")
@click.option(
    "--from-run", "run_id", metavar="RUN", help="Add a case from this run. Its scripts run once more."
)
@click.option(
    "--replay-scripts", is_flag=True, help="Have that case replay the scripts' results and run none."
)
@click.option("--checkpoint-dir", "folder", type=click.Path(file_okay=False), help="Where RUN is recorded.")
def test(
    targets: tuple[Path, ...],
    names: tuple[str, ...],
    allow_script_stub: bool,
    verbose: bool,
    coverage: bool,
    fail_under: float | None,
    junit: str | None,
    run_id: str | None,
    replay_scripts: bool,
    folder: str | None,
) -> None:
    """Test workflows without a model. TARGET is a workflow, a suite or a folder.

    With --from-run, TARGET is optional: the suite to add to, the workflow if it has moved, or both.

    Scripts run for real, in an empty workspace, unless they are stubbed. --from-run stubs agents and people,
    and tries the case, which runs the scripts once more: add --replay-scripts if they are not safe to repeat.
    """
    if fail_under and math.isnan(fail_under):
        raise click.UsageError("--fail-under takes a number from 0 to 100")
    if run_id is None and not targets:
        raise click.UsageError("name a workflow, a suite or a folder to test")
    if run_id is None and (replay_scripts or folder):
        raise click.UsageError("--replay-scripts and --checkpoint-dir go only with --from-run")
    if junit and Path(junit).suffix.lower() in (".json", ".toml", ".svg"):
        raise click.UsageError(f"--junit would overwrite {junit}; give it a name such as report.xml")
    if run_id is not None and (coverage or fail_under is not None or junit or len(names) > 1):
        raise click.UsageError(
            "--from-run adds one case, so it takes one --case at most and writes no reports"
        )
    from flow_engine.runtime.process import Signalled, take_stdout
    from flow_testing.console import ConsoleRun

    def interrupt(number: int, _: object) -> None:
        raise Signalled(number)

    stdout = take_stdout()
    stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[attr-defined]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        if run_id is not None:
            click.echo(_add_case(run_id, folder, targets, names, replay_scripts), stdout)
            return
        run = ConsoleRun(stdout, names, allow_script_stub=allow_script_stub, verbose=verbose)
        passed = run.test(targets, coverage=coverage, fail_under=fail_under, junit=junit)
    except Signalled as signalled:
        _leave_scripts_behind(128 + signalled.args[0])
    (_leave_scripts_behind if run.has_abandoned else sys.exit)(0 if passed else 1)


def _leave_scripts_behind(exit_code: int) -> NoReturn:
    """A normal exit would wait for a stuck script's threads, and its processes would live on."""
    from flow_engine.runtime.children import end_own_descendants

    end_own_descendants()
    sys.stderr.flush()
    os._exit(exit_code)


def _add_case(
    run_id: str, folder: str | None, targets: tuple[Path, ...], names: tuple[str, ...], replay_scripts: bool
) -> str:
    from flow_engine import SQLiteCheckpointStore
    from flow_engine.runtime.terminal import printable
    from flow_testing import SuiteError
    from flow_testing.discovery import is_suite_file
    from flow_testing.from_run import add_case

    suites = [target for target in targets if is_suite_file(target)]
    workflows = [target for target in targets if target not in suites]
    if len(suites) > 1 or len(workflows) > 1 or any(map(Path.is_dir, targets)):
        raise click.UsageError("--from-run takes at most one suite and one workflow, and no folder")
    try:
        with SQLiteCheckpointStore(folder) as store:
            added = add_case(
                store,
                run_id,
                name=next(iter(names), None),
                suite=next(iter(suites), None),
                workflow_file=next(iter(workflows), None),
                replay_scripts=replay_scripts,
            )
    except SuiteError as error:
        raise click.ClickException(printable(str(error))) from None
    lines = [f"Added the passing case {added.name!r} to {added.suite}", *added.notes]
    return printable("\n".join(lines + [_SCRIPTS_NOTICE] * added.runs_scripts))
