"""`flow schema`."""

import json

import click

from flow_schema import workflow_json_schema


@click.command()
def schema() -> None:
    """Print the JSON Schema of the workflow format, for editors."""
    click.echo(json.dumps(workflow_json_schema(), indent=2))
