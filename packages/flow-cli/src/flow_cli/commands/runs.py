"""`flow runs`."""

from __future__ import annotations

import json
from typing import Any

import click

from flow_engine import RunInfo, SQLiteCheckpointStore
from flow_engine.inspection import STATUSES, Timeline, delete_runs, list_runs, runs_to_prune, still_needed
from flow_engine.runtime.errors import name_hint
from flow_engine.runtime.plan import path_of
from flow_schema.schedules import duration_seconds

from ..reports import describe_activations, describe_run, describe_runs

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_folder_option = click.option(
    "--checkpoint-dir", "folder", type=click.Path(file_okay=False), help="Where runs are recorded."
)
_temporal_option = click.option("--temporal", metavar="HOST:PORT", help="Look on this Temporal server.")


@click.group()
def runs() -> None:
    """List, show and prune recorded runs."""


def _print_json(value: Any) -> None:
    click.echo(json.dumps(value, ensure_ascii=False))


def _read_run(folder: str | None, run_id: str) -> tuple[RunInfo, Timeline]:
    with SQLiteCheckpointStore(folder) as store:
        if not (run := store.get(run_id)):
            raise click.ClickException(
                f"there is no run {run_id!r} in {store.folder}; a run on Temporal needs --temporal"
            )
        return run, Timeline(store.records(run_id))


@runs.command("list")
@click.option("--limit", type=click.IntRange(0), default=50, show_default=True, help="How many; 0 for all.")
@click.option("--status", type=click.Choice(STATUSES), help="Only runs in this state.")
@click.option("--workflow", metavar="NAME", help="Only runs of this workflow.")
@_json_option
@_folder_option
@_temporal_option
def list_command(
    limit: int,
    status: str | None,
    workflow: str | None,
    as_json: bool,
    folder: str | None,
    temporal: str | None,
) -> None:
    """List runs, newest first."""
    filters: dict[str, Any] = {"limit": limit + 1 if limit else None, "status": status, "workflow": workflow}
    if temporal is not None:
        from ..remote import list_remote_runs

        found, place = list_remote_runs(temporal, **filters), f"at {temporal}"
    else:
        with SQLiteCheckpointStore(folder) as store:
            found, place = list_runs(store, **filters), f"in {store.folder}"
    if limit and len(found) > limit:
        del found[limit:]
        click.echo(f"These are the newest {limit}; --limit 0 lists all.", err=True)
    if as_json:
        _print_json(found)
    else:
        click.echo(describe_runs(found) if found else f"No such runs are recorded {place}.")


@runs.command()
@click.argument("run_id", metavar="RUN")
@click.argument("node", required=False)
@_json_option
@_folder_option
@_temporal_option
def show(run_id: str, node: str | None, as_json: bool, folder: str | None, temporal: str | None) -> None:
    """Show a run's timeline or, for a NODE or an address such as 'audit[3]', all that is known about it."""
    if temporal is not None:
        from ..remote import read_remote_run

        run, timeline = read_remote_run(temporal, run_id)
    else:
        run, timeline = _read_run(folder, run_id)
    timeline.mark_unfinished(run["status"])
    entries = timeline.entries if node is None else timeline.find(node)
    if node is not None and not entries:
        known = dict.fromkeys(entry["node"] for entry in timeline.entries)
        hint = ", so it never finished" if path_of(node) in known else name_hint(node, known)
        raise click.ClickException(f"run {run_id!r} has no record of {node!r}{hint}")
    if as_json:
        _print_json({**run, "activations": entries})
    else:
        click.echo(describe_run(run, entries) if node is None else describe_activations(entries))


@runs.command()
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@click.option("--older-than", metavar="AGE", help="Such as 12h or 7d. 30d, unless --keep is given.")
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Spare the newest N runs.")
@click.option("--include-paused", "paused", is_flag=True, help="Delete runs that wait for an answer too.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@_json_option
@_folder_option
def prune(
    run_ids: tuple[str, ...],
    older_than: str | None,
    keep: int | None,
    paused: bool,
    dry_run: bool,
    as_json: bool,
    folder: str | None,
) -> None:
    """Delete the records of old runs, or of those named. Live runs and all workspaces are left alone."""
    try:
        age = duration_seconds(older_than or ("30d" if keep is None and not run_ids else "0s"))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--older-than") from None
    with SQLiteCheckpointStore(folder) as store:
        chosen = runs_to_prune(store, older_than=age, keep=keep or 0, paused=paused)
        for run_id in set(run_ids).difference(chosen):
            run = store.get(run_id)
            reason = f"is {run['status']}, and is spared" if run else "does not exist"
            raise click.ClickException(f"run {run_id!r} {reason}; nothing was deleted")
        needed = still_needed(store, set(run_ids or chosen))
        for run_id in needed.keys() & run_ids:
            reason = f"holds results for its unfinished rerun {needed[run_id]!r}"
            raise click.ClickException(f"run {run_id!r} {reason}; nothing was deleted")
        chosen = [run_id for run_id in run_ids or chosen if run_id not in needed]
        if not dry_run:
            chosen = delete_runs(store, chosen, paused=paused)
    if as_json:
        _print_json({"would_delete" if dry_run else "deleted": chosen})
    else:
        for run_id in chosen if dry_run else ():
            click.echo(run_id)
        click.echo(f"{'Would delete' if dry_run else 'Deleted'} {len(chosen)} run{'s' * (len(chosen) != 1)}.")
