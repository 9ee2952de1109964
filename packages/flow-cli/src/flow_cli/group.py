"""The list of commands. Each one's module is imported only when it is used."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

COMMANDS = {
    "init": ("init", "Write a starter workflow with its tests."),
    "validate": ("validate", "Check workflows without running anything."),
    "run": ("run", "Run a workflow."),
    "resume": ("run", "Continue a paused, failed or interrupted run."),
    "rerun": ("run", "Run today's file again, reusing what is unchanged."),
    "runs": ("runs", "List, show and prune recorded runs."),
    "test": ("test", "Test workflows without a model."),
    "graph": ("graph", "Draw a workflow."),
    "build": ("build", "Edit a workflow in the terminal."),
    "ui": ("ui", "See runs, answer requests and edit in the browser."),
    "generate": ("generate", "Turn a workflow into standalone Python."),
    "scheduling": ("scheduling", "Fire workflows by timers and hooks."),
    "schema": ("schema", "Print the format's JSON Schema, for editors."),
    "mcp": ("mcp", "Serve Flow, or workflows, as MCP tools."),
    "worker": ("worker", "Serve workflows to a Temporal server."),
}
"""Each command's module in `flow_cli.commands`, which defines it under the same name, and its summary."""


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"flow_cli.commands.{COMMANDS[cmd_name][0]}"), cmd_name
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(name, help=COMMANDS[name][1]) for name in names] + options

    def invoke(self, ctx: click.Context) -> Any:
        """Any command may let these errors through: they already name their cause."""
        from flow_schema import WorkflowValidationError

        try:
            return super().invoke(ctx)
        except WorkflowValidationError as error:
            from .diagnostics import show_diagnostics

            show_diagnostics([*error.errors, *error.warnings])
            ctx.exit(1)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from None
        except Exception as error:
            from flow_engine import WorkflowError

            if isinstance(error, WorkflowError):
                raise click.ClickException(str(error)) from None
            raise


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="flow-cli")
def cli() -> None:
    """Typed, durable workflows for LLM agents."""
