"""LangGraph."""

import asyncio
import operator
import sqlite3
import time
import uuid
from itertools import pairwise
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

CONFIG = {"recursion_limit": 10_000}


class Count(TypedDict):
    x: int


class Gathered(TypedDict):
    items: list
    results: Annotated[list, operator.add]


def add(state):
    return {"x": state["x"] + 1}


def _in_a_row(steps):
    graph = StateGraph(Count)
    names = [f"n{k}" for k in range(len(steps))]
    for name, step in zip(names, steps, strict=True):
        graph.add_node(name, step)
    for source, target in pairwise([START, *names, END]):
        graph.add_edge(source, target)
    return graph.compile()


def _loop(size):
    graph = StateGraph(Count).add_node(add).add_edge(START, "add")
    return graph.add_conditional_edges("add", lambda state: "add" if state["x"] < size else END)


def chain(size):
    app = _in_a_row([add] * size)
    return {"invoke": lambda: app.invoke({"x": 0}, CONFIG)["x"]}


def loop(size):
    app = _loop(size).compile()
    return {"invoke": lambda: app.invoke({"x": 0}, CONFIG)["x"]}


def durable_loop(size):
    app = _loop(size).compile(SqliteSaver(sqlite3.connect("langgraph.sqlite", check_same_thread=False)))

    def run():
        config = CONFIG | {"configurable": {"thread_id": uuid.uuid4().hex}}
        return app.invoke({"x": 0}, config, durability="sync")["x"]

    return {"SqliteSaver": run}


def _fan_out(worker):
    graph = StateGraph(Gathered).add_node("worker", worker).add_edge("worker", END)
    graph.add_conditional_edges(START, lambda state: [Send("worker", item) for item in state["items"]])
    return graph.compile()


def fan_out(size):
    async def add_async(x):
        return {"results": [x + 1]}

    plain, awaited = _fan_out(lambda x: {"results": [x + 1]}), _fan_out(add_async)
    inputs = {"items": list(range(size))}

    async def run_async():
        return (await awaited.ainvoke(inputs))["results"]

    return {"invoke": lambda: plain.invoke(inputs)["results"], "ainvoke": run_async}


def _nap(seconds, blocking):
    def block(state):
        time.sleep(seconds)
        return add(state)

    async def wait(state):
        await asyncio.sleep(seconds)
        return add(state)

    return block if blocking else wait


def sleeps(naps, blocking):
    """Each chain is a subgraph; in one flat graph, every step would wait for the slowest of its round."""
    chains = [_in_a_row([_nap(seconds, blocking) for seconds in row]) for row in naps]

    async def follow(row):
        return {"results": [(await chains[row].ainvoke({"x": 0}))["x"]]}

    inputs = {"items": list(range(len(naps)))}
    awaited = _fan_out(follow)
    plain = _fan_out(lambda row: {"results": [chains[row].invoke({"x": 0})["x"]]})

    def run():
        return sum(plain.invoke(inputs, {"max_concurrency": len(naps)})["results"])

    async def run_async():
        return sum((await awaited.ainvoke(inputs))["results"])

    return {"invoke": run} if blocking else {"ainvoke": run_async}
