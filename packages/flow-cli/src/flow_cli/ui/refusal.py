"""The error that the page shows to its user."""

from __future__ import annotations


class Refusal(Exception):
    """A request that cannot be met. The message names the cause."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
