"""The error that this package raises."""


class SchedulingError(Exception):
    """Something could not be done. The message names the cause."""
