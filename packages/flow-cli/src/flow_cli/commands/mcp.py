"""`flow mcp`."""

from __future__ import annotations

import click


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(readable=False))
@click.option("--dry-run", is_flag=True, help="Run the workflows without calling a model or a CLI.")
def mcp(files: tuple[str, ...], dry_run: bool) -> None:
    """Serve each workflow as an MCP tool over stdio or, with no FILE, the flow tool.

    The runs are recorded, and take their options from FLOW_PROVIDER, FLOW_MODEL, FLOW_MAX_TOKENS and the
    other variables that `flow run` reads.
    """
    if dry_run and not files:
        raise click.UsageError("--dry-run applies to workflows, so it needs a FILE")
    from ..mcp_server.catalogue import load_catalogue

    workflows = load_catalogue(files)  # before the slow import, so that a bad file is refused at once
    from ..mcp_server.serving import serve

    serve(workflows, dry_run=dry_run)
