"""`flow init`."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

import click


@click.command()
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option(
    "--skill",
    "skills",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy the flow skill into this folder of skills, such as .claude/skills or .agents/skills.",
)
def init(path: Path | None, skills: Path | None) -> None:
    """Write a starter workflow, its tests and the schema for editors. Nothing is ever overwritten.

    PATH is a .json or .toml file, or a folder for workflow.json: this one by default. With --skill and no
    PATH, only the skill is written.
    """
    from ..starter import schema_files, skill_files, starter_files

    texts = skill_files(skills) if skills else {}
    if skills and not path:
        _create(texts)
        return
    workflow, name = _workflow_at(path or Path())
    texts |= starter_files(workflow, name)
    # Workflows in one folder share the schema.
    texts |= {file: text for file, text in schema_files(workflow.parent).items() if not os.path.lexists(file)}
    _create(texts)
    file = shlex.quote(f"./{workflow}" if str(workflow).startswith("-") else str(workflow))
    click.echo(
        f"\nTry it, with no model or key:\n  flow test {file}\n  flow run {file} --dry-run\n"
        f"Then set OPENAI_API_KEY, or choose another --provider and --model:\n  flow run {file}"
    )


def _workflow_at(path: Path) -> tuple[Path, str]:
    """The workflow's file and its name."""
    if path.is_dir() or path.suffix.lower() not in (".json", ".toml", ".svg", ".yaml", ".yml"):
        return path / "workflow.json", path.resolve().name or "workflow"
    if path.suffix.lower() not in (".json", ".toml"):
        raise click.BadParameter("a starter is a .json or .toml file", param_hint="PATH")
    if path.stem.lower().endswith(".test") or path.name.lower() == "flow.schema.json":
        raise click.BadParameter(f"{path.name} is the name of a suite or of the schema", param_hint="PATH")
    return path, path.stem


def _create(texts: dict[Path, str]) -> None:
    """Write every file or, if one is in the way, none."""
    contents = {path: text.encode() for path, text in texts.items()}
    present = [path for path in contents if os.path.lexists(path)]
    for path in present:
        if not (path.is_file() and path.read_bytes() == contents[path]):
            raise click.ClickException(f"{path} already exists, so nothing was written")
    for path in contents:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        if path not in present:
            with path.open("xb") as stream:
                stream.write(content)
        click.echo(f"{'Unchanged' if path in present else 'Wrote'} {path}")
