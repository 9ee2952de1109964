"""Start and continue runs as `flow` processes, so that they outlive the server, which runs no user code."""

from __future__ import annotations

import errno
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from flow_engine.runtime.flags import NOT_FOR_CHILDREN

from .journals import Journals
from .refusal import Refusal

_POLL_SECONDS = 0.03
_PATIENCE_SECONDS = 120
_LOG_TAIL = 2000


class Launcher:
    def __init__(self, journals: Journals, folder: Path) -> None:
        self._journals, self._folder = journals, folder

    def command(self, verb: str, target: str, flags: Sequence[str]) -> list[str]:
        return [verb, f"--checkpoint-dir={self._journals.store.folder}", *flags, "--", target]

    def launch(self, run_id: str, command: Sequence[str]) -> None:
        """Return once the run is under way. Raises `Refusal`, with the command's own words, if it is not."""
        position = self._position(run_id)
        with tempfile.TemporaryFile() as envelope, tempfile.TemporaryFile() as log:
            process = self._spawn(command, envelope, log)
            threading.Thread(target=process.wait, daemon=True).start()
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while process.returncode is None:
                if self._is_under_way(run_id, process.pid, position):
                    return
                if time.monotonic() > deadline:
                    process.terminate()
                    raise Refusal(f"the run did not begin within {_PATIENCE_SECONDS} s, and was stopped")
                time.sleep(_POLL_SECONDS)
            _require_accepted(process.returncode, envelope, log)

    def complete(self, command: Sequence[str]) -> str:
        """Wait for a command that starts no run, and give what it printed."""
        with tempfile.TemporaryFile() as report, tempfile.TemporaryFile() as log:
            if self._spawn(command, report, log).wait():
                raise Refusal(_tail(log).rpartition("\nError: ")[2].removeprefix("Error: "))
            return _tail(report)

    def _spawn(self, command: Sequence[str], envelope: IO[bytes], log: IO[bytes]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "flow_cli", *command],  # -P: the folder's files shadow no module
                cwd=self._folder,
                env={name: value for name, value in os.environ.items() if name not in NOT_FOR_CHILDREN},
                stdin=subprocess.DEVNULL,
                stdout=envelope,
                stderr=log,
                start_new_session=True,
            )
        except ValueError as error:
            raise Refusal(f"this text cannot be passed to a command: {error}") from None
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise Refusal("this is too long for a command line, which takes about 128 KiB") from None
            raise

    def _position(self, run_id: str) -> int:
        if not self._journals.store.get(run_id):
            return 0
        with self._journals.follow(run_id) as run:
            return run.position

    def _is_under_way(self, run_id: str, pid: int, position: int) -> bool:
        """A resume holds the run before it checks its answers, so only a new record shows they passed."""
        has_news = next(self._journals.store.commits(run_id, position), None) is not None
        return has_news and self._journals.info(run_id)["pid"] == pid


def _tail(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL))
    return log.read().decode(errors="replace").strip()


def _require_accepted(exit_code: int, envelope: IO[bytes], log: IO[bytes]) -> None:
    envelope.seek(0)
    try:
        result = json.load(envelope)
    except ValueError:
        raise Refusal(f"the run's process ended with exit code {exit_code}\n{_tail(log)}") from None
    if not result["success"] and "stoppedBy" not in result["context"]:
        raise Refusal(result["message"])
