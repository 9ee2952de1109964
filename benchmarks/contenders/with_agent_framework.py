"""Microsoft Agent Framework. Its executors are `async`, because it sends plain functions to a thread."""

import logging
from typing import Never

from agent_framework import (
    FileCheckpointStorage,
    FunctionExecutor,
    WorkflowBuilder,
    WorkflowContext,
    WorkflowExecutor,
)

from benchmarks.contenders.work import nap

logging.getLogger("agent_framework").setLevel(logging.ERROR)  # it warns of every self-loop


async def add(x: int, ctx: WorkflowContext[int]) -> None:
    await ctx.send_message(x + 1)


async def finish(x: int, ctx: WorkflowContext[Never, int]) -> None:
    await ctx.yield_output(x)


def _builder(start, last, **options):
    return WorkflowBuilder(start_executor=start, output_from=[last], max_iterations=10_000, **options)


def _in_a_row(steps):
    executors = [FunctionExecutor(step, id=f"n{k}") for k, step in enumerate([*steps, finish])]
    return _builder(executors[0], executors[-1]).add_chain(executors).build()


def _styles(workflow):
    async def run():
        return (await workflow.run(0)).get_outputs()[0]

    return {"run": run}


def _loop(size, **options):
    step, last = FunctionExecutor(add), FunctionExecutor(finish)
    builder = _builder(step, last, **options).add_edge(step, step, lambda x: x < size)
    return builder.add_edge(step, last, lambda x: x >= size).build()


def chain(size):
    return _styles(_in_a_row([add] * size))


def loop(size):
    return _styles(_loop(size))


def durable_loop(size):
    return _styles(_loop(size, checkpoint_storage=FileCheckpointStorage("checkpoints")))


def _side_by_side(branches, combine):
    async def scatter(x: int, ctx: WorkflowContext[int]) -> None:
        await ctx.send_message(x)

    async def gather(results: list[int], ctx: WorkflowContext[Never, object]) -> None:
        await ctx.yield_output(combine(results))

    start, last = FunctionExecutor(scatter), FunctionExecutor(gather)
    return _builder(start, last).add_fan_out_edges(start, branches).add_fan_in_edges(branches, last).build()


def fan_out(size):
    """An executor for each item: one executor would take its messages one after another."""

    def worker(item):
        async def add_to_item(x: int, ctx: WorkflowContext[int]) -> None:
            await ctx.send_message(item + 1)

        return FunctionExecutor(add_to_item, id=f"add{item}")

    return _styles(_side_by_side(list(map(worker, range(size))), list))


def _nap(seconds, blocking):
    async def step(x: int, ctx: WorkflowContext[int]) -> None:
        await nap(seconds, blocking)
        await ctx.send_message(x + 1)

    return step


def sleeps(naps, blocking):
    """Each chain is a sub-workflow; in one flat graph, every step would wait for the slowest of its round."""
    chains = [
        WorkflowExecutor(_in_a_row([_nap(seconds, blocking) for seconds in lengths]), id=f"chain{row}")
        for row, lengths in enumerate(naps)
    ]
    return _styles(_side_by_side(chains, sum))
