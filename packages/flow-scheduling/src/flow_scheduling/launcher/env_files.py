"""Read an `--env-file`. systemd's own reader would drop `export` lines, and keep comments in values."""

from __future__ import annotations

import io
import json
from pathlib import Path


class EnvFileError(Exception):
    """Its message names the file and the line, but never a value."""


def read_env_file(path: str | None) -> dict[str, str]:
    if path is None:
        return {}
    from dotenv.parser import parse_stream

    try:
        data = Path(path).read_bytes()
        text = io.StringIO(data.decode(json.detect_encoding(data)), newline=None)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or "it is not UTF-8 text"
        raise EnvFileError(f"cannot read the env file {path}: {reason}") from None
    variables = {}
    for binding in parse_stream(text):
        key, value, original = binding.key, binding.value, binding.original
        if binding.error or (key and (value is None or "=" in key or "\0" in key + value)):
            blank_lines = original.string.removesuffix(original.string.lstrip()).count("\n")
            raise EnvFileError(f"{path}, line {original.line + blank_lines}: expected NAME=value")
        if key and value is not None:
            variables[key] = value
    return variables
