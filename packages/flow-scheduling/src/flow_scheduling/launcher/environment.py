"""The variables that a firing runs with."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .env_files import EnvFileError, read_env_file
from .schedule import Schedule

_OF_ONE_RUN = ("FLOW_INPUTS", "FLOW_RUN_ID", "FLOW_SIGNALS")


def firing_environment(schedule: Schedule) -> dict[str, str]:
    """The env file is read each time, so a changed key needs no reinstall."""
    variables = {**os.environ, **schedule.variables, **read_env_file(schedule.env_file)}
    withheld = {*hook_secrets(schedule), *_OF_ONE_RUN}
    return {name: value for name, value in variables.items() if name not in withheld}


def hook_secrets(schedule: Schedule) -> set[str]:
    """The `secret_env` of this schedule and of each hook with the same env file, whenever installed."""
    listens = [schedule.listen]
    if schedule.env_file:
        try:
            others = schedule.all_installed().values()
            listens += [each["listen"] for each in others if _is_same(each["env_file"], schedule.env_file)]
        except FileNotFoundError:
            pass
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise EnvFileError(
                f"cannot tell which variables of {schedule.env_file} are the secrets of hooks, "
                f"as the registry {schedule.registry} cannot be read ({error})"
            ) from None
    return {listen["secret_env"] for listen in listens if "secret_env" in listen}


def _is_same(other: str | None, file: str) -> bool:
    with suppress(OSError):
        return bool(other and Path(other).samefile(file))
    return False
