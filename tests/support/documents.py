"""Short ways to write workflow documents in tests."""

import json
import textwrap
from itertools import pairwise

from flow_schema import parse_workflow

INT = {"type": "integer"}
TEXT = {"type": "string"}
BOOL = {"type": "boolean"}
ANY = {}


def array(items):
    return {"type": "array", "items": items}


def ports(schemas):
    """`{"x": INT, "note?": TEXT}`; a question mark makes a port optional."""
    return [
        {"name": name.removesuffix("?"), "schema": schema, "required": not name.endswith("?")}
        for name, schema in (schemas or {}).items()
    ]


def script(id, body, inputs=None, outputs=None, *, is_async=False, **fields):
    """A script node whose function has the given body."""
    parameters = ", ".join(["ctx", *(name.removesuffix("?") for name in inputs or ())])
    indented = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    code = f"{'async ' * is_async}def step({parameters}):\n{indented}\n"
    return {
        "id": id,
        "type": "script",
        "code": code,
        "inputs": ports(inputs),
        "outputs": ports(outputs),
        **fields,
    }


def increment(id, **fields):
    return script(id, "return x + 1", {"x": INT}, {"x": INT}, **fields)


def agent(id, prompt="Go", inputs=None, outputs=None, **fields):
    outputs = {"r": TEXT} if outputs is None else outputs
    return {"id": id, "prompt": prompt, "inputs": ports(inputs), "outputs": ports(outputs), **fields}


def human(id, signal="go", inputs=None, outputs=None, **fields):
    outputs = {"answer": TEXT} if outputs is None else outputs
    return {
        "id": id,
        "type": "human",
        "signal": signal,
        "inputs": ports(inputs),
        "outputs": ports(outputs),
        **fields,
    }


def subflow(id, child, **fields):
    return {"id": id, "type": "subflow", "subflow": child, **fields}


def edge(source, target, mapping="", **fields):
    """`mapping` is a dict, or text such as `"x xs:item"`."""
    if isinstance(mapping, str):
        mapping = {pair.partition(":")[0]: pair.rpartition(":")[2] for pair in mapping.split()}
    return {"from": source, "to": target, "map": mapping, **fields}


def when(port, operator, operand):
    return {operator: {"value": "{{ $." + port + " }}", "text": operand}}


def document(nodes, edges=(), **fields):
    return {"name": "case", "nodes": list(nodes), "edges": list(edges), **fields}


def alone(node, **fields):
    """A workflow of one node, with all its outputs going to `$output`."""
    names = " ".join(port["name"] for port in node["outputs"])
    return document([node], [edge(node["id"], "$output", names)], **fields)


def chain(*nodes):
    """A workflow that passes `x` from `$in` through the nodes to `$output`."""
    names = ["$in", *(node["id"] for node in nodes), "$output"]
    return document(nodes, [edge(*ends, "x") for ends in pairwise(names)], state={"x": 0})


def fan(worker, items, port="x", output="x", **fields):
    """A workflow that runs `worker` for each of `items` and gives the results as `results`."""
    edges = [
        edge("$in", worker["id"], f"items:{port}", fan_out="items"),
        edge(worker["id"], "$output", f"{output}:results"),
    ]
    return document([worker], edges, state={"items": items}, in_schema={"items": {"type": "array"}}, **fields)


def save(folder, content, name="flow.json"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=2))
    return path


def load(folder, content):
    return parse_workflow(content, folder=folder)
