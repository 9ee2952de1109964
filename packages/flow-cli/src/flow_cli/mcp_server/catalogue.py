"""The served workflows: their tool names, and their signatures as JSON Schemas."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import click

from flow_engine.runtime.ports import JsonSchema, ValuePort
from flow_engine.runtime.results import object_schema
from flow_schema import Port, Workflow, load_workflow

RESUME_TOOL = "flow_resume"


def load_catalogue(files: Iterable[str]) -> dict[str, Workflow]:
    """Each workflow by the name of its tool, in the characters that every model provider accepts."""
    catalogue: dict[str, Workflow] = {}
    for file in files:
        workflow = load_workflow(file, provider=os.environ.get("FLOW_PROVIDER"))
        name = re.sub(r"[^A-Za-z0-9_-]", "_", workflow.name)[:64]
        if name in catalogue or name == RESUME_TOOL:
            other = catalogue[name].path if name in catalogue else "the server itself"
            raise click.ClickException(
                f"{file} and {other} both have a tool {name!r}: change a workflow's name"
            )
        catalogue[name] = workflow
    return catalogue


def input_schema(workflow: Workflow) -> JsonSchema:
    return _schema_of(workflow.signature.inputs, workflow.state)


def output_schema(workflow: Workflow) -> JsonSchema:
    return _schema_of(workflow.signature.outputs, {})


def _schema_of(ports: Mapping[str, Port], defaults: Mapping[str, Any]) -> JsonSchema:
    schema = object_schema({name: ValuePort(*port) for name, port in ports.items()})
    for name, value in defaults.items():
        schema["properties"][name]["default"] = value
    return schema
