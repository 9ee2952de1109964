"""`kill -9` at random moments never loses a committed activation or changes a result."""

import random
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from flow_engine import SQLiteCheckpointStore
from support.command import FLOW, flow
from support.documents import INT, chain, edge, fan, save, script, subflow, when
from support.processes import result_of, started, wait_until

LOGGED = """
import time
with open(ctx.workspace / 'calls', 'a') as log:
    log.write(ctx.key.partition(':')[2] + '\\n')
time.sleep(0.002)
"""


def counter(id):
    return script(id, LOGGED + "return x + 1", {"x": INT}, {"x": INT})


def loop_fed_from_upstream():
    add = script("add", LOGGED + "return x + step", {"x": INT, "step": INT}, {"x": INT})
    content = chain(counter("first"), add, counter("check"), counter("last"))
    content["edges"] += [
        edge("first", "add", "x:step"),
        edge("check", "add", "x", **{"while": when("x", "lt", 60)}),
    ]
    return content


def nested_subflows():
    inner = chain(counter("a"), counter("b"))
    return fan(
        subflow("outer", chain(subflow("one", inner), subflow("two", inner))),
        [*range(15)],
        fan_max_concurrency=2,
    )


SHAPES = {
    "chain": (chain(*(counter(f"n{number}") for number in range(60))), 60, {"x": 60}),
    "loop": (loop_fed_from_upstream(), 62, {"x": 62}),
    "fan-out": (fan(counter("w"), [*range(200)], fan_max_concurrency=8), 200, {"results": [*range(1, 201)]}),
    "subflows": (nested_subflows(), 60, {"results": [*range(4, 19)]}),
}


def calls_in(folder):
    log = folder / "runtime/calls"
    return log.read_text().split() if log.exists() else []


def committed_in(folder):
    with SQLiteCheckpointStore(folder) as store:
        return {record["address"] for record in store.records("r") if record["status"] == "done"}


def kill_and_resume(folder, shape, dice):
    """Kill one run up to three times, then let it finish. Returns how many kills found it running."""
    content, activations, expected = SHAPES[shape]
    command = ["run", save(folder, content), "--run-id=r", f"--checkpoint-dir={folder}"]
    settled, kills = {}, 0
    for progress in sorted(dice.sample(range(activations), 3)):
        with started(FLOW, *command) as process:
            goal = max(progress, len(calls_in(folder)) + 1)
            wait_until(lambda: process.poll() is not None or len(calls_in(folder)) >= goal)  # noqa: B023
            time.sleep(dice.random() * 0.003)
        assert process.returncode in (0, -9)
        kills += process.returncode == -9
        calls = Counter(calls_in(folder))
        settled = {address: calls[address] for address in committed_in(folder)} | settled
    assert flow(*command).output == expected
    calls = Counter(calls_in(folder))
    assert len(calls) == activations
    assert {address: calls[address] for address in settled} == settled
    return kills


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("wanted", [3, pytest.param(50, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
def test_kills_repeat_nothing_that_was_committed(tmp_path_factory, shape, wanted):
    dice, kills = random.Random(wanted), 0
    while kills < wanted:
        kills += kill_and_resume(tmp_path_factory.mktemp("run"), shape, dice)


def test_twenty_processes_record_into_one_new_folder(tmp_path):
    command = [FLOW, "run", save(tmp_path, SHAPES["chain"][0]), f"--checkpoint-dir={tmp_path / 'store'}"]
    with ExitStack() as running:
        processes = [running.enter_context(started(*command, f"--input=x={x}")) for x in range(20)]
        assert [result_of(process).output for process in processes] == [{"x": x + 60} for x in range(20)]
    runs = flow("runs", "list", "--json", command[-1]).json
    assert [run["status"] for run in runs] == ["succeeded"] * 20
