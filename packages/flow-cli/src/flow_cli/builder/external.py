"""Hand text to the user's own editor."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App


def edit_externally(app: App[Any], text: str, suffix: str) -> str:
    """Raises `OSError` if the editor fails. What it wrote then stays in a file, which the error names."""
    command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
    handle, name = tempfile.mkstemp(suffix, "flow-build-")
    os.close(handle)
    file, is_kept = Path(name), False
    try:
        file.write_bytes(text.encode())
        with app.suspend():
            failure = _run(command, file)  # an exception here would leave the screen suspended
        written = file.read_bytes()
        try:
            edited = written.decode("utf-8-sig")
        except UnicodeDecodeError:
            failure = "the file is not UTF-8"
        if failure:
            is_kept = written != text.encode()
            raise OSError(f"{shlex.join(command)}: {failure}" + f". Your edit is in {file}" * is_kept)
    finally:
        if not is_kept:
            file.unlink(missing_ok=True)
    # Editors end the last line, which would be a change to a text that had no such ending.
    return edited if text.endswith("\n") else edited.removesuffix("\n").removesuffix("\r")


def _run(command: list[str], file: Path) -> str | None:
    try:
        code = subprocess.run([*command, file]).returncode
    except OSError as error:
        return error.strerror
    return f"exit code {code}" if code else None
