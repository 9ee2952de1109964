"""The listener, as systemd starts it."""

import sys

from .errors import SchedulingError
from .hooks.listener import listen

try:
    listen()
except SchedulingError as error:
    sys.exit(str(error))
