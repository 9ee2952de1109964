"""pydantic-graph. Its steps are always `async`, and it has no store of its own."""

from itertools import pairwise

from pydantic_graph import GraphBuilder, reduce_list_append, reduce_sum

from benchmarks.contenders.work import nap


async def add(ctx):
    return ctx.inputs + 1


def _builder():
    return GraphBuilder(input_type=object, output_type=object, auto_instrument=False)


def _connect(builder, *nodes):
    for source, target in pairwise(nodes):
        builder.add_edge(source, target)


def _styles(builder, inputs, arrange=lambda output: output):
    graph = builder.build()

    async def run():
        return arrange(await graph.run(inputs=inputs, infer_name=False))

    return {"run": run}


def chain(size):
    builder = _builder()
    steps = [builder.step(add, node_id=f"n{k}") for k in range(size)]
    _connect(builder, builder.start_node, *steps, builder.end_node)
    return _styles(builder, 0)


def loop(size):
    builder = _builder()
    step = builder.step(add)
    again = builder.match(int, matches=lambda x: x < size).to(step)
    decision = builder.decision().branch(again).branch(builder.match(int).to(builder.end_node))
    _connect(builder, builder.start_node, step, decision)
    return _styles(builder, 0)


def fan_out(size):
    builder = _builder()
    step = builder.step(add)
    builder.add_mapping_edge(builder.start_node, step)
    _connect(builder, step, builder.join(reduce_list_append, initial_factory=list), builder.end_node)
    return _styles(builder, list(range(size)), sorted)  # it gathers in the order of finishing


def _nap(seconds, blocking):
    async def step(ctx):
        await nap(seconds, blocking)
        return ctx.inputs + 1

    return step


def sleeps(naps, blocking):
    builder = _builder()
    total = builder.join(reduce_sum, initial=0)
    for row, lengths in enumerate(naps):
        steps = [builder.step(_nap(each, blocking), node_id=f"n{row}_{k}") for k, each in enumerate(lengths)]
        _connect(builder, builder.start_node, *steps, total)
    _connect(builder, total, builder.end_node)
    return _styles(builder, 0)
