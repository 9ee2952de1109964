"""Why an event or an answer is not accepted."""

from __future__ import annotations

import json
from typing import Any

QUEUE_FULL = 429
UNAVAILABLE = 503


class Refusal(Exception):
    """`status` is an HTTP status, however the event arrived."""

    def __init__(self, status: int, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.reply = {"error": message, **details}

    @property
    def is_passing(self) -> bool:
        """Whether the same event may be accepted later."""
        return self.status in (QUEUE_FULL, UNAVAILABLE)


def too_large(limit: int) -> Refusal:
    return Refusal(413, f"the event is larger than the limit of {limit:,} bytes")


def reply_text(reply: dict[str, Any]) -> bytes:
    return json.dumps(reply).encode() + b"\n"
