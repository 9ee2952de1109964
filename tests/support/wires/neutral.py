"""Requests and replies in a form that is the same for every provider."""

import json
import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict


@dataclass(frozen=True)
class Usage:
    """Four separate counts: `input` leaves out cache tokens. Only Anthropic's format reports `cache_write`
    apart; the others count it as plain input, so `total` is the same everywhere."""

    input: int = 10
    output: int = 5
    cache_read: int = 0
    cache_write: int = 0

    @property
    def prompt(self):
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self):
        return self.prompt + self.output


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()
    usage: Usage = Usage()
    truncated: bool = False  # The model stopped at its output limit.
    breaks_off: bool = False  # The stream ends halfway, as if a proxy had dropped it.


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str = "scripted failure"
    # The OpenAI and Anthropic clients retry by themselves; this header spares a test their back-off.
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})


class Hang:
    """No answer until the server closes."""


def call(tool, /, **arguments):
    """A reply that calls one tool."""
    return Reply(calls=(ToolCall(tool, arguments),))


@dataclass(frozen=True)
class Message:
    role: str  # "user", "assistant", or "tool" for a tool's result
    text: str
    calls: tuple = ()


@dataclass
class Request:
    wire: str  # "chat", "responses", "anthropic" or "gemini"
    model: str
    system: str
    messages: list
    tools: dict  # Name → parameter schema, which is None for a tool that the provider runs itself.
    output_schema: dict | None  # Set when native structured output is asked for.
    stream: bool
    path: str
    headers: dict = field(repr=False)  # Names are in lower case.
    body: dict = field(repr=False)
    index: int = 0  # Order of arrival.

    @property
    def last(self):
        return self.messages[-1]

    @property
    def prompt(self):
        """The latest message from the user."""
        return next(message.text for message in reversed(self.messages) if message.role == "user")

    def result(self, value, usage=None):
        """A reply with the object `value` as the structured result, the way this request asks for it."""
        if "submit_result" in self.tools:
            return Reply(calls=(ToolCall("submit_result", value),), usage=usage or Usage())
        return Reply(json.dumps(value), usage=usage or Usage())

    def identified(self, calls):
        """Each call of a reply, with an id that is unique in the conversation."""
        return [(f"call_{self.index}_{position}", one) for position, one in enumerate(calls)]


def text_of(content):
    """The text in a string or in a list of content blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""


def pieces(text):
    """Text cut into words, as a stream delivers it."""
    return re.findall(r"\S+\s*|\s+", text)


def split_system(messages):
    """The system prompt and the conversation, for formats that keep both in one list."""
    system = [message for message in messages if message.role in ("system", "developer") and message.text]
    rest = [message for message in messages if message.role not in ("system", "developer")]
    return "\n".join(message.text for message in system), rest
