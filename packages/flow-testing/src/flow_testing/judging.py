"""Compare what happened in a case with what it expects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from flow_engine import Record
from flow_engine.runtime.plan import path_of
from flow_engine.runtime.values import brief

from .cases import Case, Expectation
from .matching import WIDTH, counted, differences
from .observing import Observation, count_calls

_MOST_OF_A_KIND = 10


def judge(case: Case, seen: Observation) -> list[str]:
    """Why the case fails; nothing if it passes. What merely follows from an earlier problem is left out."""
    expect = case.expect
    if seen.stubs.unanswered:
        return _first_few(seen.stubs.unanswered.values())
    if wrong := _wrong_outcome(expect, seen.envelope):
        return [wrong]
    in_output = sorted(differences(expect.output, seen.envelope["output"]), key=lambda each: -len(each.place))
    return [
        *_first_few(each.describe("output") for each in in_output),
        *_first_few(_wrong_counts(expect, seen.records)),
        *_first_few(_wrong_prompts(expect, seen.records)),
        *_first_few(seen.stubs.stale_selectors()),
        *_first_few(_unused_answers(case, seen)),
    ]


def _first_few(problems: Iterable[str]) -> list[str]:
    found = list(problems)
    more = len(found) - _MOST_OF_A_KIND
    return [*found[:_MOST_OF_A_KIND], f"and {more:,} more like these"] if more > 1 else found


def _wrong_outcome(expect: Expectation, envelope: dict[str, Any]) -> str | None:
    message = envelope["message"]
    waiting = dict.fromkeys(request["node"] for request in envelope["context"].get("waiting", ()))
    if expect.error:
        wanted = f"an error containing {brief(expect.error, WIDTH)}"
        holds = not envelope["success"] and not waiting and expect.error in message
    elif expect.paused:
        wanted, holds = f"a pause at {expect.paused!r}", expect.paused in waiting
    else:
        wanted, holds = "success", envelope["success"]
    if holds:
        return None
    if waiting:
        return f"expected {wanted}, but the run paused at {', '.join(map(repr, waiting))}"
    return f"expected {wanted}, but the run {'succeeded' if envelope['success'] else f'failed: {message}'}"


def _wrong_counts(expect: Expectation, records: list[Record]) -> Iterator[str]:
    calls = count_calls(records if expect.calls else ())
    for path, wanted in expect.calls.items():
        if calls[path] != wanted:
            yield f"calls.{path}: expected {wanted}, got {calls[path]}"


def _wrong_prompts(expect: Expectation, records: list[Record]) -> Iterator[str]:
    rendered: dict[str, list[Record]] = {path: [] for path in expect.prompts}
    for record in records if rendered else ():
        if "prompt" in record and (path := path_of(record["address"])) in rendered:
            rendered[path].append(record)
    for path, wanted in expect.prompts.items():
        prompts = list(dict.fromkeys("".join(record["prompt"]) for record in rendered[path]))
        system_prompts = ["".join(record.get("system_prompt", ())) for record in rendered[path]]
        if not any(wanted in prompt for prompt in (*prompts, *system_prompts)):
            got = ", ".join(brief(prompt, 4 * WIDTH) for prompt in prompts[:3]) or "no prompt"
            others = f" and {counted(len(prompts) - 3, 'other')}" if len(prompts) > 3 else ""
            yield f"prompts.{path}: expected a prompt containing {brief(wanted, WIDTH)}, got {got}{others}"


def _unused_answers(case: Case, seen: Observation) -> Iterator[str]:
    if case.answers and seen.records:
        done = {record["address"] for record in seen.records if record["status"] == "done"}
        used = done - {address for address, _ in seen.stubs.answered}
        yield from (
            f"the answer to {request!r} was never asked for"
            for request in case.answers
            if request not in used
        )
