"""`flow worker`."""

from __future__ import annotations

import os
import signal
import sys
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

if TYPE_CHECKING:
    from flow_engine.runtime.plan import Plan
    from flow_engine.temporal.worker import WorkerOptions


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--temporal", "address", metavar="HOST:PORT", required=True, help="The Temporal server.")
@click.option("--queue", metavar="Q", help="Serve the runs that name this queue.  [default: flow]")
@click.option(
    "--storage",
    metavar="URL",
    envvar="FLOW_STORAGE",
    help="A folder or fsspec URL for large values, which all workers share.  [default: one on this machine]",
)
@click.option("--concurrency", type=click.IntRange(1), metavar="N", help="Nodes at once for each FILE (64).")
@click.option(
    "--workspace",
    type=click.Path(file_okay=False),
    envvar="FLOW_WORKSPACE",
    help="Where nodes work, unless their run says.  [default: runtime/ beside the workflow]",
)
@click.option("--confined", is_flag=True, envvar="FLOW_CONFINED", help="Confine every run, and all imports.")
def worker(
    files: tuple[str, ...],
    address: str,
    queue: str | None,
    storage: str | None,
    concurrency: int | None,
    workspace: str | None,
    confined: bool,
) -> None:
    """Serve workflows to a Temporal server, for `flow run --temporal`.

    SIGINT or SIGTERM lets the nodes that have begun finish. A second one leaves them to the other workers.
    """
    from flow_engine.lowering import lower
    from flow_schema import load_workflow

    from ..remote import require_extra

    require_extra()
    # Any name will do for `provider`: it only says that a run may bring its own.
    plans = [lower(load_workflow(file, provider="openai")) for file in files]
    import asyncio

    from flow_engine.temporal.messages import DEFAULT_QUEUE
    from flow_engine.temporal.worker import WorkerOptions

    options = WorkerOptions(
        address,
        queue or DEFAULT_QUEUE,
        _storage_url(storage),
        concurrency,
        {"workspace": workspace, "confined": confined},
    )
    sys.stdout = sys.stderr  # what scripts print joins the log
    asyncio.run(_serve_until_signalled(plans, options))
    _leave(0)


def _storage_url(given: str | None) -> str:
    from flow_engine.runtime.sqlite_store import default_store_folder

    url = given or str(default_store_folder() / "temporal")
    if "://" not in url:
        return os.path.realpath(os.path.expanduser(url))  # noqa: PTH111
    if any(urlsplit(part).password for part in url.split("::")):
        raise click.BadParameter(
            "the URL is recorded with every run, so give its password in fsspec's own settings",
            param_hint="--storage",
        )
    return url


async def _serve_until_signalled(plans: list[Plan], options: WorkerOptions) -> None:
    import asyncio

    from flow_engine.temporal.worker import serve

    stopping = asyncio.Event()

    def on_signal(number: int) -> None:
        if stopping.is_set():
            _leave(128 + number)
        click.echo("Stopping once the nodes that have begun are done; signal again to stop now.", err=True)
        stopping.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    await serve(plans, options, stopping)


def _leave(code: int) -> None:
    from flow_engine.runtime.children import end_own_descendants

    end_own_descendants()
    sys.stderr.flush()
    os._exit(code)  # a normal exit would wait for any thread that a script has started
