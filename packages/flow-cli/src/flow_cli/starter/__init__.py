"""The files that `flow init` writes. The starter is kept as TOML, and its JSON form is made from that."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from flow_schema import dump_document, parse_source, workflow_json_schema

SCHEMA_FILE = "flow.schema.json"


def starter_files(workflow: Path, name: str) -> dict[Path, str]:
    """The text of a workflow and of its suite, in the syntax that the workflow's extension names."""
    heading = dump_document({"$schema": f"./{SCHEMA_FILE}", "name": name}, "toml")
    texts = {
        workflow: heading + _text_of(__name__, "workflow.toml"),
        workflow.with_suffix(f".test{workflow.suffix.lower()}"): _text_of(__name__, "suite.toml"),
    }
    if workflow.suffix.lower() == ".toml":
        return texts
    return {path: dump_document(parse_source(text, "toml").document) for path, text in texts.items()}


def schema_files(folder: Path) -> dict[Path, str]:
    return {folder / SCHEMA_FILE: dump_document(workflow_json_schema())}


def skill_files(folder: Path) -> dict[Path, str]:
    """`folder` holds a folder for each skill, unless it is plainly this skill's own."""
    own = folder if folder.absolute().match("skills/flow") else folder / "flow"
    return {own / "SKILL.md": _text_of("flow_cli.skills.flow", "SKILL.md")}


def _text_of(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")
