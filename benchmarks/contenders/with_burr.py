"""Apache Burr."""

import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from burr.core import ApplicationBuilder, Condition, GraphBuilder, State, action
from burr.core.parallelism import MapActions, MapStates, RunnableGraph
from burr.core.persistence import SQLitePersister


@action(reads=["x"], writes=["x"])
def add(state):
    return state.update(x=state["x"] + 1)


@action(reads=["x"], writes=["x"])
async def add_async(state):
    return state.update(x=state["x"] + 1)


@action(reads=[], writes=[])
def finish(state):
    return state


def _in_a_row(steps):
    names = [f"n{k}" for k in range(len(steps))]
    graph = GraphBuilder().with_actions(**dict(zip(names, steps, strict=True)))
    return RunnableGraph(graph.with_transitions(*pairwise(names)).build(), names[0], [names[-1]])


def _runner(builder, runnable, is_async=False):
    """An application keeps its place and state, so each run resets them."""
    app = builder.with_graph(runnable.graph).with_entrypoint(runnable.entrypoint).with_state(x=0).build()

    def reset():
        app.update_state(app.state.update(x=0))
        app.reset_to_entrypoint()

    def run():
        reset()
        return app.run(halt_after=runnable.halt_after)[2]["x"]

    async def run_async():
        reset()
        return (await app.arun(halt_after=runnable.halt_after))[2]["x"]

    return run_async if is_async else run


def _loop(size):
    again = Condition.lmda(lambda state: state["x"] < size, ["x"])
    graph = GraphBuilder().with_actions(add=add, finish=finish)
    return RunnableGraph(
        graph.with_transitions(("add", "add", again), ("add", "finish")).build(), "add", ["finish"]
    )


def chain(size):
    return {"run": _runner(ApplicationBuilder(), _in_a_row([add] * size))}


def loop(size):
    return {"run": _runner(ApplicationBuilder(), _loop(size))}


def _persisted_loop(size, persister):
    persister.initialize()
    return {"SQLitePersister": _runner(ApplicationBuilder().with_state_persister(persister), _loop(size))}


def durable_loop(size):
    return _persisted_loop(size, SQLitePersister("burr.sqlite"))


def durable_loop_with_wal(size):
    connection = sqlite3.connect("burr-wal.sqlite")
    connection.execute("PRAGMA journal_mode = WAL")
    return _persisted_loop(size, SQLitePersister("burr-wal.sqlite", connection=connection))


class _Gathering:
    """The part that every parallel action here shares: it gives `combine` of the branches' `x`."""

    reads = writes = ("x",)

    def __init__(self, branches, combine, is_async):
        super().__init__()
        self._branches, self._combine, self._is_async = branches, combine, is_async

    def is_async(self):
        return self._is_async

    def reduce(self, state, states):
        if self._is_async:
            return self._reduce_async(state, states)
        return state.update(x=self._combine(each["x"] for each in states))

    async def _reduce_async(self, state, states):
        return state.update(x=self._combine([each["x"] async for each in states]))


class _AddToEach(_Gathering, MapStates):
    def action(self, state, inputs):
        return add_async if self._is_async else add

    def states(self, state, context, inputs):
        return (State({"x": item}) for item in self._branches)


class _FollowEach(_Gathering, MapActions):
    def actions(self, state, inputs, context):
        yield from self._branches

    def state(self, state, inputs):
        return state


def fan_out(size):
    return {
        style: _runner(ApplicationBuilder(), _in_a_row([_AddToEach(range(size), list, is_async)]), is_async)
        for style, is_async in (("run", False), ("arun", True))
    }


def _nap(seconds, blocking):
    def block(state):
        time.sleep(seconds)
        return state.update(x=state["x"] + 1)

    async def wait(state):
        await asyncio.sleep(seconds)
        return state.update(x=state["x"] + 1)

    return action(reads=["x"], writes=["x"])(block if blocking else wait)


def sleeps(naps, blocking):
    chains = [_in_a_row([_nap(seconds, blocking) for seconds in row]) for row in naps]
    builder = ApplicationBuilder().with_parallel_executor(lambda: ThreadPoolExecutor(len(naps)))
    return {"MapActions": _runner(builder, _in_a_row([_FollowEach(chains, sum, not blocking)]), not blocking)}
