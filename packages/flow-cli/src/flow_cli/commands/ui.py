"""`flow ui`."""

from __future__ import annotations

from pathlib import Path

import click


@click.command()
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port; a free one by default.")
@click.option("--open", "open_browser", is_flag=True, help="Open the page in the default browser.")
@click.option("--checkpoint-dir", type=click.Path(file_okay=False), help="Where runs are recorded.")
def ui(folder: Path, port: int, open_browser: bool, checkpoint_dir: str | None) -> None:
    """See runs, answer requests and edit FOLDER's workflows in the browser."""
    from ..ui.server import Site

    site = Site(folder, checkpoint_dir, port)
    click.echo(site.url)
    click.echo("Whoever has this address can run code as you. Ctrl-C stops the page; runs go on.", err=True)
    try:
        site.serve(open_browser=open_browser)
    finally:
        for command in site.inbox.undelivered():
            click.echo(
                f"An answer is kept until `flow ui` next runs. To give it yourself: {command}", err=True
            )
        for file in site.editors.unsaved():
            click.echo(f"The edits to {file} were not saved.", err=True)
