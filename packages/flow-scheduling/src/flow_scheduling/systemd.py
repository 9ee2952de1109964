"""Talk to the user's systemd."""

from __future__ import annotations

import os
import subprocess
from contextlib import suppress

from .errors import SchedulingError

_PATIENCE_SECONDS = 120


def systemctl(*arguments: str) -> None:
    _output_of("systemctl", "--user", *arguments)


def unit_is(state: str, unit: str) -> bool:
    """`state` is `active` or `enabled`."""
    with suppress(SchedulingError):
        systemctl(f"is-{state}", "--quiet", unit)
        return True
    return False


def require_systemd(advice: str) -> None:
    try:
        systemctl("show-environment")
    except SchedulingError as error:
        raise SchedulingError(f"there is no systemd user manager to use ({error}). {advice}") from None


def is_lingering() -> bool:
    with suppress(SchedulingError):
        answer = _output_of("loginctl", "show-user", str(os.getuid()), "--property=Linger")
        return answer.strip().endswith("yes")
    return False


def _output_of(*command: str) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except OSError as error:
        raise SchedulingError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SchedulingError(f"`{' '.join(command)}` did not end within {_PATIENCE_SECONDS} s") from None
    if done.returncode:
        reason = done.stderr.strip() or f"exit code {done.returncode}"
        raise SchedulingError(f"`{' '.join(command)}` failed: {reason}")
    return done.stdout
