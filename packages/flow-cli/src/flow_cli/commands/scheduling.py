"""`flow scheduling`."""

from __future__ import annotations

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from flow_scheduling import Report

_dry_run_option = click.option("--dry-run", is_flag=True, help="Print every action, and change nothing.")
_LIMIT = click.IntRange(1)
_MOST_FAILED_SHOWN = 3
_Command = Callable[..., None]


@click.group()
def scheduling() -> None:
    """Fire workflows by timers and hooks, as their `schedule` says."""


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Being terminated is like Ctrl-C, so that a change that is under way is undone."""
    from flow_scheduling import SchedulingError

    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except SchedulingError as error:
        raise click.ClickException(str(error)) from None
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _off_switch(name: str, help: str) -> Callable[[_Command], _Command]:
    return click.option(f"--no-{name}", name, flag_value=False, default=True, help=help)


@scheduling.command()
@click.argument("file", type=click.Path(readable=False))
@click.option("--name", help="The schedule's name; the workflow's by default.")
@_dry_run_option
@_off_switch("start", "Enable it, but do not arm it now.")
@_off_switch("systemd", "Install a hook for `flow scheduling listen` in the foreground.")
@_off_switch("venv", "Make no environment; run the bundle with --python.")
@click.option("--python", metavar="PATH", help="The interpreter; Flow's own by default.")
@click.option("--env-file", type=click.Path(), help="NAME=value lines with keys, read at each firing.")
@click.option("--workspace", type=click.Path(file_okay=False), help="Where firings work.")
@click.option("--confined", is_flag=True, help="Keep scripts to the workspace and the allowed paths.")
@click.option("--allow-path", "allow_paths", multiple=True, type=click.Path(), help="Another folder to use.")
@click.option("--include", multiple=True, type=click.Path(), help="A file or folder to add to the bundle.")
@click.option("--new-token", is_flag=True, help="Replace an HTTP hook's bearer token.")
@_off_switch("secret", "Let anyone on this machine send to an HTTP hook.")
def install(file: str, dry_run: bool, **options: Any) -> None:
    """Build a workflow's bundle and arm its schedule, replacing an earlier install."""
    import flow_scheduling
    from flow_scheduling.listing import trigger_of

    with _plain_errors():
        report = flow_scheduling.install(file, flow_scheduling.InstallOptions(**options), dry_run=dry_run)
    schedule = report.schedule
    lines = [
        f"Installed {schedule.name!r}{'' if options['start'] else ', not started'}: {trigger_of(schedule)}",
        f"Workspace: {schedule.workspace}",
    ]
    if report.token:
        lines.append(f"Bearer token, shown only now: {report.token}")
    elif "token_digest" in schedule.listen:
        lines.append("Its bearer token is unchanged; --new-token replaces it.")
    _show(report, dry_run, "\n".join(lines))


@scheduling.command()
@click.argument("name")
@_dry_run_option
def start(name: str, dry_run: bool) -> None:
    """Arm a schedule."""
    import flow_scheduling

    with _plain_errors():
        _show(flow_scheduling.start(name, dry_run=dry_run), dry_run, f"Started {name!r}.")


@scheduling.command()
@click.argument("name")
@_dry_run_option
def stop(name: str, dry_run: bool) -> None:
    """Disarm a schedule until it is started again, and end its running firings."""
    import flow_scheduling

    with _plain_errors():
        _show(flow_scheduling.stop(name, dry_run=dry_run), dry_run, f"Stopped {name!r}.")


@scheduling.command()
@click.argument("name")
@_dry_run_option
def uninstall(name: str, dry_run: bool) -> None:
    """Stop and remove a schedule. Its recorded runs and its workspace stay."""
    import flow_scheduling

    with _plain_errors():
        report = flow_scheduling.uninstall(name, dry_run=dry_run)
    _show(report, dry_run, f"Uninstalled {name!r}. Its runs stay, and so does {report.schedule.workspace}")


def _show(report: Report, dry_run: bool, summary: str) -> None:
    from flow_engine.runtime.terminal import printable

    lines = ["Nothing was changed. Without --dry-run, this would:", *report.actions] if dry_run else [summary]
    click.echo(printable("\n".join(lines)))
    for note in report.notes:
        click.echo(printable(note), err=True)


@scheduling.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_command(as_json: bool) -> None:
    """Show each schedule's state, next firing and last result."""
    from flow_scheduling import list_schedules

    with _plain_errors():
        schedules = list_schedules()
    if as_json:
        click.echo(json.dumps(schedules))
    else:
        click.echo(_describe(schedules) if schedules else "No schedules are installed.")


def _describe(schedules: list[dict[str, Any]]) -> str:
    from flow_engine.runtime.terminal import printable

    from ..reports import text_table

    rows, remarks = [["NAME", "TRIGGER", "STATE", "NEXT", "LAST", "RUN"]], []
    for each in schedules:
        name, last = each["name"], each["last"]
        upcoming = f"{each['waiting']:,} in the queue" if each["waiting"] else _local(each["next"])
        result = [f"{last['status']} {_local(last['started'])}", last["run"] or "-"] if last else ["-", "-"]
        rows.append(
            [cell.replace("\n", "\\n") for cell in (name, each["trigger"], each["state"], upcoming, *result)]
        )
        reasons = [each["problem"], last and last["status"] != "succeeded" and last["message"]]
        reasons += _about_failed(each["failed"])
        remarks += [printable(f"{name}: {reason}") for reason in reasons if reason]
    return "\n\n".join(filter(None, [text_table(rows), "\n".join(remarks)]))


def _about_failed(events: list[dict[str, str]]) -> list[str]:
    hidden, shown = events[:-_MOST_FAILED_SHOWN], events[-_MOST_FAILED_SHOWN:]
    lines = [f"{len(hidden):,} earlier events failed to start; --json lists them"] if hidden else []
    return lines + [f"the event {each['file']} failed to start: {each['message']}" for each in shown]


def _local(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S %Z}" if moment else "-"


@scheduling.command()
@click.option("--max-firings", type=_LIMIT, metavar="N", help="Firings at once, over all hooks (4).")
@click.option("--max-queue", type=_LIMIT, metavar="N", help="Unfinished events of one hook (1000).")
@click.option("--max-body", type=_LIMIT, metavar="BYTES", help="The size of an event (1048576).")
def listen(**limits: int | None) -> None:
    """Serve every installed hook in the foreground."""
    from flow_scheduling.hooks import listener
    from flow_scheduling.hooks.limits import limits_from

    with _plain_errors():
        listener.listen(limits_from(**limits))
