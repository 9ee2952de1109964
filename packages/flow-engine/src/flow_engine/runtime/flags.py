"""The options of `flow run` and of a generated module, and the variables that stand in for them."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .humans import BARE_ANSWER
from .options import RunOptions
from .ports import TypedText
from .values import Values, parse_json_text

MAX_INPUT_BYTES = 64 * 1024 * 1024
NOT_FOR_CHILDREN = ("FLOW_INPUTS", "FLOW_RUN_ID", "FLOW_SIGNALS")


class UsageError(Exception):
    """The command line, or a variable that stands in for part of it, is wrong."""


class RunParser(argparse.ArgumentParser):
    def __init__(self, prog: str | None, description: str) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, formatter_class=_help_formatter)
        add, switch = self.add_argument, argparse.BooleanOptionalAction
        add("--input", action="append", default=[], metavar="K=V", help="an input: JSON, or text as typed")
        add(
            "--input-file",
            action="append",
            default=[],
            metavar="K=PATH",
            help="an input from JSON, JSON Lines or text",
        )
        add("--provider", help="replace the default provider")
        add("--model", help="replace the default model")
        add("--dry-run", action=switch, help="call no model and no CLI; scripts still run")
        add(
            "--timeout",
            type=float,
            metavar="SECONDS",
            help="for each attempt of a node without its own (120)",
        )
        add("--max-tokens", type=int, metavar="N", help="stop once the run has used more")
        add("--signal", action="append", default=[], metavar="NAME[=VALUE]", help="answer requests by signal")
        add("--answer", action="append", default=[], metavar="ID=VALUE", help="answer one request")
        add("--all", action="store_true", help="let a signal answer every request that is waiting for it")
        add("--run-id", metavar="ID", help="name the run; one that exists is resumed")
        add("--checkpoint-dir", metavar="DIR", help="where runs are recorded")
        add("--no-record", action="store_true", help="record nothing, so the run cannot be resumed")
        add("--workspace", metavar="DIR", help="where nodes work (runtime/ beside the workflow)")
        add("--confined", action=switch, help="keep scripts to the workspace and the allowed paths")
        add("--allow-path", action="append", metavar="DIR", help="another folder that nodes may use")
        add("--events", metavar="FILE", help="append the run's events to a file, as JSON Lines")
        add("-v", "--verbose", action="store_true", help="log nodes and loop firings to standard error")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def _help_formatter(prog: str) -> argparse.HelpFormatter:
    # With a fixed width, argparse does not import shutil, which is slow, just to add an argument.
    return argparse.HelpFormatter(prog, max_help_position=32, width=100)


def options_from(arguments: argparse.Namespace) -> RunOptions:
    """A flag beats its variable. Variables that describe one run are kept from its child processes."""
    own = {name: os.environ.pop(name, "") for name in NOT_FOR_CHILDREN}
    inputs = _from_variable("FLOW_INPUTS", own["FLOW_INPUTS"], _json_object) or {}
    inputs |= {
        name: _read_input_file(path) for name, path in _pairs("--input-file", arguments.input_file).items()
    }
    signals = [name.strip() for name in own["FLOW_SIGNALS"].split(",") if name.strip()] + arguments.signal

    def chosen(flag: Any, variable: str, read: Callable[[str], Any] = str) -> Any:
        return _from_variable(variable, os.environ.get(variable), read) if flag is None else flag

    return {
        "inputs": inputs | _pairs("--input", arguments.input),
        "signals": {
            name: TypedText(value) if equals else BARE_ANSWER for name, equals, value in map(_split, signals)
        },
        "answers": _pairs("--answer", arguments.answer),
        "answer_all": arguments.all,
        "run_id": arguments.run_id or own["FLOW_RUN_ID"] or None,
        "provider": chosen(arguments.provider, "FLOW_PROVIDER"),
        "model": chosen(arguments.model, "FLOW_MODEL"),
        "dry_run": arguments.dry_run,
        "timeout": arguments.timeout,
        "max_tokens": chosen(arguments.max_tokens, "FLOW_MAX_TOKENS", int),
        "workspace": chosen(arguments.workspace, "FLOW_WORKSPACE"),
        "confined": chosen(arguments.confined, "FLOW_CONFINED", _switch_value),
        "allow_paths": chosen(arguments.allow_path, "FLOW_ALLOW_PATHS", _path_list),
    }


def _split(pair: str) -> tuple[str, str, str]:
    return pair.partition("=")


def _pairs(flag: str, pairs: list[str]) -> Values:
    for pair in pairs:
        if "=" not in pair:
            raise UsageError(f"{flag} takes NAME=VALUE, and {pair!r} has no '='")
    return {name: TypedText(value) for name, _, value in map(_split, pairs)}


def _from_variable(name: str, text: str | None, read: Callable[[str], Any]) -> Any:
    try:
        return read(text) if text else None
    except ValueError as error:
        raise UsageError(f"{name} is not valid: {error}") from None


def _json_object(text: str) -> Any:
    if not isinstance(value := parse_json_text(text), dict):
        raise ValueError("it must be a JSON object")
    return value


def _switch_value(text: str) -> bool:
    if (word := text.strip().lower()) not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("it must be 1 or 0")
    return word in ("1", "true", "yes", "on")


def _path_list(text: str) -> list[str]:
    return [path for path in text.split(os.pathsep) if path]


def _read_input_file(name: str) -> Any:
    """The extension decides: `.json`, `.jsonl` or `.ndjson`, or else text."""
    import json

    path, place = Path(name).expanduser(), ""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_INPUT_BYTES + 1)
        if len(data) > MAX_INPUT_BYTES:
            raise ValueError("it is larger than the file size limit of 64 MiB")
        text = data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
        if path.suffix.lower() == ".json":
            return parse_json_text(text)
        if path.suffix.lower() not in (".jsonl", ".ndjson"):
            return text
        items = []
        for number, line in enumerate(text.replace("\r", "\n").split("\n"), 1):
            place = f", line {number}"
            items += [parse_json_text(line)] if line.strip() else []
        return items
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or (place and getattr(error, "msg", None)) or error
        raise UsageError(f"cannot read --input-file {name}{place}: {reason}") from None
