"""Run Flow workflows from systemd timers and hooks."""

from .control import Report, install, start, stop, uninstall
from .errors import SchedulingError
from .launcher.schedule import Schedule
from .listing import list_schedules
from .preparing import InstallOptions

__all__ = [
    "InstallOptions",
    "Report",
    "Schedule",
    "SchedulingError",
    "install",
    "list_schedules",
    "start",
    "stop",
    "uninstall",
]
