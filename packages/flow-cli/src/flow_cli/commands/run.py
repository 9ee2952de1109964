"""Describe `run`, `resume` and `rerun` to click, for shell completion. `flow_cli.running` does the work."""

from __future__ import annotations

import sys

import click

from ..running import make_parser, run_command

_PATHS = {"FILE": click.Path(), "DIR": click.Path(file_okay=False)}


def _describe(name: str) -> click.Command:
    parser = make_parser(name)
    parameters: list[click.Parameter] = []
    for action in parser._actions:
        kind = _PATHS.get(str(action.metavar))
        if not action.option_strings:
            parameters.append(click.Argument([action.dest], type=kind))
        elif action.dest != "help":
            parameters += [
                click.Option(
                    [flag], is_flag=action.nargs == 0, multiple=action.nargs != 0, type=kind, help=action.help
                )
                for flag in action.option_strings
            ]

    def hand_over(**_: object) -> None:
        sys.exit(run_command(name, sys.argv[sys.argv.index(name) + 1 :]))

    return click.Command(name, params=parameters, callback=hand_over, help=parser.description)


run, resume, rerun = map(_describe, ("run", "resume", "rerun"))
