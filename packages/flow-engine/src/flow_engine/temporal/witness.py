"""Tell whether a signal has reached a worker's child processes.

Ctrl-C and systemd signal them along with the worker, and a script may then return half a result. A plain
`kill` does not, and the worker's own signal handler cannot tell the two apart.
"""

from __future__ import annotations

import sys
from subprocess import DEVNULL, PIPE, Popen

_ECHO = "import os\nwhile os.write(1, os.read(0, 1)): pass"


class Witness:
    """An idle child process, which dies of whatever is sent to all of them."""

    def __init__(self) -> None:
        command = [sys.executable, "-I", "-S", "-c", _ECHO]
        self._process = Popen(command, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)

    def is_alive(self) -> bool:
        """It must answer, since a process that has been sent a signal may not have ended yet."""
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(b".")
        except BrokenPipeError:
            return False
        return bool(self._process.stdout.read(1))
