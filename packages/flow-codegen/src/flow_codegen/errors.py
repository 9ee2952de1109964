"""What this package raises."""


class BundleError(Exception):
    """A module or bundle cannot be written. The message names the cause."""
