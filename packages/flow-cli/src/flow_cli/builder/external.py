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
    command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
    with tempfile.TemporaryDirectory(prefix="flow-build-") as folder:
        file = Path(folder, f"field{suffix}")
        file.write_bytes(text.encode())
        with app.suspend():
            failure = _run(command, file)  # an exception here would leave the screen suspended
        if failure:
            raise OSError(f"{shlex.join(command)}: {failure}")
        edited = file.read_bytes().decode("utf-8-sig")
    # Editors end the last line, which would be a change to a text that had no such ending.
    return edited if text.endswith("\n") else edited.removesuffix("\n").removesuffix("\r")


def _run(command: list[str], file: Path) -> str | None:
    try:
        code = subprocess.run([*command, file]).returncode
    except OSError as error:
        return error.strerror
    return f"exit code {code}" if code else None
