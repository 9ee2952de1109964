"""An SDK agent's messages: those that it inherits, those of an unfinished attempt, and its own."""

from __future__ import annotations

from itertools import dropwhile
from typing import Any

from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest

from ..activations import Activation
from ..values import copy_value


class Conversation:
    """`turns` are the activation's own, up to the last request that it was ready to send."""

    def __init__(self, activation: Activation) -> None:
        self._carried_on = _restored((activation.unfinished or {}).get("so_far", []), activation.prompt)
        inherited = [
            message
            for earlier in reversed(activation.lineage())
            for message in _restored((earlier.details or {}).get("conversation", []), earlier.prompt)
        ]
        self.history = inherited + self._carried_on
        self.prompt = None if self._carried_on else activation.prompt
        self.turns = self._carried_on

    @property
    def has_advanced(self) -> bool:
        return len(self.turns) > max(1, len(self._carried_on))

    def reach(self, new_messages: list[Any]) -> None:
        if self._carried_on:  # the request that it went on from is among the turns already
            new_messages = list(dropwhile(lambda message: isinstance(message, ModelRequest), new_messages))
        self.turns = self._carried_on + new_messages

    def stored(self) -> list[Any]:
        """The turns as JSON, less the prompt and instructions, which the record has already."""
        stored: list[Any] = ModelMessagesTypeAdapter.dump_python(self.turns, mode="json")
        for message in stored:
            message.pop("instructions", None)
        return _with_prompt(stored, "")


def _with_prompt(stored: list[Any], prompt: str) -> list[Any]:
    for part in stored[0]["parts"] if stored else ():
        if part["part_kind"] == "user-prompt":
            part["content"] = prompt
            break
    return stored


def _restored(stored: list[Any], prompt: str) -> list[Any]:
    return ModelMessagesTypeAdapter.validate_python(_with_prompt(copy_value(stored), prompt))
