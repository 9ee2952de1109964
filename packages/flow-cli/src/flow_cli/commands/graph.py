"""`flow graph`."""

from __future__ import annotations

import gc
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flow_schema import Workflow, load_workflow, write_atomically

if TYPE_CHECKING:
    from ..diagrams.text import Piece

_FORMAT_BY_SUFFIX = {".svg": "svg", ".mmd": "mermaid", ".mermaid": "mermaid"}
_OTHER_FORMATS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".dot", ".gv", ".py")


@click.command()
@click.argument("file", type=click.Path(readable=False))
@click.option("--list", is_flag=True, help="List each node with the edges that leave it.")
@click.option("--mermaid", is_flag=True, help="Write a Mermaid flowchart.")
@click.option("--svg", is_flag=True, help="Write a picture that is also the workflow.")
@click.option("--no-graphviz", is_flag=True, help="Use Flow's own SVG layout even if Graphviz is installed.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False), help="The file to write; .svg and .mmd set the format."
)
def graph(file: str, output: str | None, no_graphviz: bool, **formats: bool) -> None:
    """Draw a workflow: as a text diagram, unless another format is chosen."""
    target = None if output in (None, "-", "/dev/stdout") else Path(output or "")
    chosen = _format_of([name for name, is_on in formats.items() if is_on], target)
    if target:
        _spare_workflows(target, Path(file), chosen)
    gc.disable()  # it would find nothing to free, and its searches grow faster than the workflow
    workflow = load_workflow(file, provider="any")  # a picture needs none, and a run may be given one
    if chosen == "svg":
        text = _svg(workflow, Path(file), target, graphviz=not no_graphviz)
    elif chosen == "mermaid":
        from ..diagrams.mermaid import mermaid_text

        text = mermaid_text(workflow.document, workflow.name)
    else:
        text = _text(workflow.document, chosen == "list", on_screen=not target and sys.stdout.isatty())
    if not target:
        sys.stdout.write(text)
    elif target.exists() and not target.is_file():
        target.write_bytes(text.encode())  # a pipe or a device must not be replaced
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, text.encode())


def _format_of(flags: list[str], target: Path | None) -> str:
    suffix = target.suffix.lower() if target else ""
    if len(flags) > 1:
        raise click.UsageError("choose one of --list, --mermaid and --svg")
    if suffix in _OTHER_FORMATS:
        raise click.UsageError(f"a diagram cannot be a {suffix} file; write it to a .svg, .mmd or .txt file")
    return flags[0] if flags else _FORMAT_BY_SUFFIX.get(suffix, "diagram")


def _spare_workflows(target: Path, source: Path, chosen: str) -> None:
    """A link counts as the file that it leads to."""
    real = os.path.realpath(target)
    suffixes = {target.suffix.lower(), Path(real).suffix.lower()}
    is_picture = chosen == "svg" and real.lower().endswith(".svg")
    if suffixes & {".json", ".toml"} or (
        not is_picture and (".svg" in suffixes or real == os.path.realpath(source))
    ):
        raise click.UsageError(f"{target} is a workflow's name; write the diagram to a .txt or .mmd file")


def _redirected_output() -> Path | None:
    """The file after the shell's `>`, where the system tells."""
    file = Path("/dev/stdout").resolve()
    return file if file.is_file() and not file.is_relative_to("/dev/fd") else None


def _svg(workflow: Workflow, source: Path, target: Path | None, *, graphviz: bool) -> str:
    from ..diagrams.overwriting import mark_for
    from ..diagrams.relocation import relocated
    from ..diagrams.svg import workflow_svg

    picture = target or _redirected_output()
    document = relocated(workflow, source.parent.resolve(), picture.parent.resolve() if picture else None)
    if not picture and document != workflow.document:
        _note("the picture names other files by absolute paths; with -o FILE they stay relative")
    mark = mark_for(document, source, picture) if picture else ""
    return workflow_svg(document, graphviz=graphviz, drawn=workflow.document) + mark


def _text(document: dict[str, Any], as_list: bool, *, on_screen: bool) -> str:
    from ..diagrams.layout import grid_layout
    from ..diagrams.text import WIDEST, Drawing, listing

    coloured = on_screen and not os.environ.get("NO_COLOR")
    if not as_list:
        picture = grid_layout(document)
        if picture.width < WIDEST:
            if on_screen and picture.width >= shutil.get_terminal_size().columns:
                _note("the diagram is wider than the terminal; pipe it to `less -S`, or use --list")
            drawing = Drawing(picture)
            return _joined(map(drawing.line, range(drawing.height)), coloured)
        _note(f"the diagram would be over {WIDEST:,} columns wide, so this is the listing")
    return _joined(listing(document), coloured)


def _joined(lines: Iterable[list[Piece]], coloured: bool) -> str:
    if coloured:
        from rich.style import Style

        lines = ([(Style.parse(style).render(text), "") for text, style in line] for line in lines)
    return "".join("".join(text for text, _ in line) + "\n" for line in lines)


def _note(message: str) -> None:
    click.echo(f"note: {message}", err=True)
