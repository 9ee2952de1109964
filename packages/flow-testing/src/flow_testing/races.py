"""What about a failed run is a matter of timing, so that a case must not expect it.

A failure stops the other branches wherever they happen to be, and of several failures any may come first.
"""

from __future__ import annotations

from collections.abc import Iterable

from flow_engine import Record
from flow_engine.runtime.plan import Plan, Step, path_of

from .drafting import last_attempts
from .matching import shared_length


def fatal_failures(records: Iterable[Record]) -> dict[str, str]:
    """The message with which each could have ended the run, by address."""
    ended = [attempts[-1] for attempts in last_attempts(records).values()]
    fatal = {
        record["address"]: f"node {record['address']!r} failed: {record['error']}"
        for record in ended
        if record["status"] == "failed" and not record.get("contained")
    }
    owners = {address.rpartition("/")[0] for address in fatal}
    return {address: message for address, message in fatal.items() if address not in owners}


def in_line_with(plan: Plan, failed: Iterable[str]) -> set[Step]:
    """The steps that come before or after every one of these addresses, and so ran beside none of them."""
    before: dict[Step, list[Step]] = {step: [] for step in plan.steps}
    after: dict[Step, list[Step]] = {step: [] for step in plan.steps}
    for step in plan.steps:
        for source in (link.source for link in step.incoming if link.source):
            before[step].append(source)
            after[source].append(step)
    culprits = {plan.by_name[path_of(address).partition("/")[0]] for address in failed}
    lines = [_reach(step, before) | _reach(step, after) for step in culprits]
    return set.intersection(*lines) if lines else set()


def _reach(start: Step, neighbours: dict[Step, list[Step]]) -> set[Step]:
    found, pending = {start}, [start]
    while pending:
        new = set(neighbours[pending.pop()]) - found
        found |= new
        pending += new
    return found


def common_end(messages: Iterable[str]) -> str:
    """The words that they all start with, or those that they all end with, whichever say more."""
    texts = [message.split(" ") for message in messages]
    first = texts[0]
    start = min(shared_length(first, words) for words in texts)
    end = min(shared_length(first[::-1], words[::-1]) for words in texts)
    return max(" ".join(first[:start]), " ".join(first[len(first) - end :]), key=len)
