"""What a run says to a person on standard error, and asks of them."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections import Counter
from typing import Any

from .errors import WorkflowExecutionError
from .events import (
    AgentToolCall,
    Event,
    FanStarted,
    LoopFired,
    NodeCancelled,
    NodeFailed,
    NodeFinished,
    NodeRetrying,
    NodeReused,
    NodeSkipped,
    NodeStarted,
    NodeWaiting,
)
from .humans import BARE_ANSWER, checked_answer
from .outcome import ExecResult
from .plan import Plan, Step
from .ports import TypedText, ValuePort
from .values import MISSING, BadValueError, Values, brief, value_text

_MOST_EXAMPLES = 10
_PASTE_SECONDS = 0.05
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a model or a file must not be able to drive the terminal."""
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def describe_event(event: Event) -> str | None:
    match event:
        case NodeStarted(attempt=attempt):
            return "started" if attempt == 1 else f"started attempt {attempt}"
        case NodeFinished(duration_s=seconds, tokens=tokens):
            return f"done in {seconds:.2f} s" + (f", {tokens:,} tokens" if tokens else "")
        case NodeReused(source=source):
            return f"reused ({source})"
        case NodeRetrying(error=error) | NodeFailed(error=error):
            return f"{'failed' if isinstance(event, NodeFailed) else 'will be retried'}: {error}"
        case NodeCancelled():
            return "cancelled"
        case NodeSkipped(reason=reason):
            return f"skipped: {reason}"
        case NodeWaiting(request=request):
            return f"waiting for the signal {request['signal']!r}"
        case FanStarted(items=items):
            return f"fans out over {items:,} items"
        case LoopFired(edge=edge, firing=firing):
            return f"loop {edge} fired ({firing})"
        case AgentToolCall(tool=tool, arguments=arguments):
            return f"calls {tool} {brief(arguments)}"
    return None


def log_event(event: Event) -> None:
    if text := describe_event(event):
        tell(f"[{event.address}] {text}")


def ask_about(plan: Plan, requests: list[dict[str, Any]]) -> Values:
    """The answer to the first request, if one is given. It is recorded before the next question is asked."""
    answer = _ask_person(plan, requests[0])
    return {} if answer is MISSING else {requests[0]["id"]: answer}


def _ask_person(plan: Plan, request: dict[str, Any]) -> Any:
    """The answer to a request, or MISSING if the person leaves it for later."""
    step = plan.step_at(request["node"])
    assert step
    tell(f"\n{request['id']} asks: {request['prompt'] or request['signal']}\n(Ctrl-D leaves it for later)")
    try:
        if not step.outputs:
            is_approved = _read_line("go on? (yes / no)").lower() in ("yes", "y")
            return BARE_ANSWER if is_approved else MISSING
        fields = {
            name: value for name, port in step.outputs.items() if (value := _ask_port(port)) is not MISSING
        }
    except EOFError:
        tell("")
        return MISSING
    return fields if len(step.outputs) > 1 else next(iter(fields.values()), None)


def _ask_port(port: ValuePort) -> Any:
    choices = port.schema.get("enum", ["yes", "no"] if port.types == ["boolean"] else [])
    kind = " / ".join(map(str, choices)) or " or ".join(port.types) or "JSON or text"
    label = f"{port.name} ({kind}{'' if port.required else ', optional'})"
    while True:
        text = _read_line(label)
        if not text and not port.required:
            return MISSING
        try:
            if text and (value := port.accept(TypedText(text))) is not MISSING:
                return value
            tell("an answer is needed")
        except BadValueError as error:
            tell(f"refused: {error}")


def _read_line(label: str) -> str:
    """Nothing typed before the question answers it, and all the lines of a paste are one answer."""
    import select
    import termios
    import tty

    termios.tcflush(0, termios.TCIFLUSH)
    print(printable(label), end=": ", file=sys.stderr, flush=True)
    if not (typed := os.read(0, 65536)):
        raise EOFError
    by_lines = termios.tcgetattr(0)
    try:
        tty.setcbreak(0, termios.TCSANOW)  # a paste's last line need not be ended
        while select.select([0], [], [], _PASTE_SECONDS)[0] and (more := os.read(0, 65536)):
            typed += more
    finally:
        termios.tcsetattr(0, termios.TCSANOW, by_lines)
    return typed.decode(errors="replace").strip()


def explain_resuming(plan: Plan, result: ExecResult, command: list[str]) -> None:
    """Say how to go on with a run that stopped, with made-up values where an answer is needed."""
    if not result.requests:
        budget = ["--max-tokens", "N"] if result.failure and result.failure.reason == "budget" else []
        tell(f"{result.envelope['message']}\nFinished work is kept. To go on: {shlex.join(command + budget)}")
    signals = Counter(request["signal"] for request in result.requests)
    for request in result.requests[:_MOST_EXAMPLES]:
        step, signal = plan.step_at(request["node"]), request["signal"]
        assert step
        value = _example_answer(step)
        if signals[signal] == 1 and "=" not in signal:
            answer = ["--signal", signal if value == BARE_ANSWER else f"{signal}={value}"]
        else:
            answer = ["--answer", f"{request['id']}={value}"]
        tell(f"{request['id']} asks: {request['prompt'] or signal}\n  {shlex.join(command + answer)}")
    if len(result.requests) > _MOST_EXAMPLES:
        tell(f"{len(result.requests) - _MOST_EXAMPLES} more requests are listed in the envelope.")


def _example_answer(step: Step) -> str:
    from .samples import sample_of

    try:
        checked_answer(step, step.id, BARE_ANSWER)
    except WorkflowExecutionError:
        fields: Values = {name: sample_of(port.schema, "...") for name, port in step.outputs.items()}
        return value_text(fields if len(fields) > 1 else next(iter(fields.values())))
    return BARE_ANSWER
