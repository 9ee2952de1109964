"""The variables that a firing runs with."""

from __future__ import annotations

import os

from .env_files import read_env_file
from .schedule import Schedule


def firing_environment(schedule: Schedule) -> dict[str, str]:
    """The env file is read each time, so a changed key needs no reinstall."""
    variables = {**os.environ, **schedule.variables, **read_env_file(schedule.env_file)}
    withheld = (schedule.listen.get("secret_env"), "FLOW_INPUTS", "FLOW_RUN_ID", "FLOW_SIGNALS")
    return {name: value for name, value in variables.items() if name not in withheld}
