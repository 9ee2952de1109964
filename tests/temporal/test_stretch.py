"""Wherever a workflow continues as new, and however its attempts interleave, it gives the local result."""

import asyncio
import random

import pytest

from flow_engine import MemoryCheckpointStore
from flow_engine.lowering import lower
from flow_engine.runtime.environment import Environment
from flow_engine.runtime.execution import Execution
from flow_engine.temporal.jobs import outcome_from, pack_attempt, unpack_attempt
from flow_engine.temporal.opening import replies_in
from flow_engine.temporal.shelf import Shelf, Storage
from flow_engine.temporal.stretch import Stretch
from support.documents import load
from support.random_graphs import random_workflow


def next_entry(stretch, plan, shelf, chance):
    choices = [["sent", ticket] for ticket in stretch.waiting] + [
        ["ended", ticket] for ticket in stretch.sent
    ]
    entry = chance.choice(choices + [["fired"]] * (stretch.next_timer is not None))
    if entry[0] != "ended":
        return entry
    activation = unpack_attempt(pack_attempt(stretch.sent[entry[1]], shelf), plan, shelf)
    environment = Environment(plan, stretch.run.environment.settings, "r")
    try:
        outputs = activation.step.work.perform(activation, environment)
        outcome = outcome_from(asyncio.run(outputs) if asyncio.iscoroutine(outputs) else outputs, None)
    except Exception as error:
        outcome = outcome_from(None, error)
    return [*entry, shelf.pack(outcome)]


def comparable(envelope):
    return envelope["success"], envelope["output"], envelope["success"] and envelope["context"].get("failed")


@pytest.mark.parametrize("seed", range(40))
def test_a_log_restores_the_run(seed, tmp_path):
    plan, store, chance = (
        lower(load(tmp_path, random_workflow(seed))),
        MemoryCheckpointStore(),
        random.Random(seed),
    )
    expected = Execution(plan, {"checkpoint": store, "run_id": "r"}).run_sync().envelope
    shelf = Shelf(Storage(str(tmp_path)), "r")
    start = {"info": store.get("r"), "earlier": [], "replies": replies_in({})}
    start = {name: shelf.pack(value) for name, value in start.items()} | {"log": []}
    stretch, log = Stretch(plan, start, shelf), [[1.0, "began"]]
    stretch.apply(log[0])
    while not stretch.run.is_idle:
        log.append([1.0 + len(log), *next_entry(stretch, plan, shelf, chance)])
        stretch.apply(log[-1])
        if chance.random() < 0.1:
            before, stretch = stretch, Stretch(plan, start | {"log": [shelf.pack(log, 10**6)]}, shelf)
            assert stretch.next_timer == before.next_timer and list(stretch.sent) == list(before.sent)
            assert [event[:2] for event in stretch.events] == [event[:2] for event in before.events]
    assert comparable(stretch.close()[0]["envelope"]) == comparable(expected)
