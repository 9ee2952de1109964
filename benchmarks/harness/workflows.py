"""The workflows that are timed, each with its inputs and its right answer."""

from __future__ import annotations

import json
import zlib
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from support.documents import INT, TEXT, agent, array, document, edge, human, increment, script, subflow, when

Json = dict[str, Any]
MODEL = {"provider": "openai", "defaults": {"model": "scripted"}}


class Case(NamedTuple):
    document: Json
    inputs: Json
    result: Any

    def save(self, folder: Path) -> list[str]:
        """Write `flow.json` and a file for each input; returns the options that name those files."""
        (folder / "flow.json").write_text(json.dumps(self.document, indent=2))
        for name, value in self.inputs.items():
            (folder / f"{name}.json").write_text(json.dumps(value))
        return [f"--input-file={name}={name}.json" for name in self.inputs]


def _in_a_row(nodes: list[Json], schema: Json, key: str = "result") -> Json:
    ids = ["$in", *(node["id"] for node in nodes)]
    edges = [*(edge(*pair, "x") for pair in pairwise(ids)), edge(ids[-1], "$output", f"x:{key}")]
    return document(nodes, edges, in_schema={"x": schema})


def _passed_along(size: int, body: str, schema: Json) -> Json:
    """Each function has its own name, as in a real workflow, so that no cache can stand in for the work."""
    nodes = [script(f"n{k}", body, {"x": schema}, {"x": schema}) for k in range(size)]
    for node in nodes:
        node["code"] = node["code"].replace("def step", f"def step_{node['id']}")
    return _in_a_row(nodes, schema)


def _fanned(worker: Json, **fields: Any) -> Json:
    edges = [edge("$in", worker["id"], "items:x", fan_out="items"), edge(worker["id"], "$output", "x:result")]
    return document([worker], edges, in_schema={"items": array(INT)}, **fields)


def chain(size: int) -> Case:
    return Case(_passed_along(size, "return x + 1", INT), {"x": 0}, size)


def loop(size: int) -> Case:
    content = _in_a_row([increment("add")], INT)
    content["edges"].append(edge("add", "add", "x", when=when("x", "lt", str(size)), loop={"max": size}))
    return Case(content, {"x": 0}, size)


def fan_out(size: int) -> Case:
    return Case(_fanned(increment("add")), {"items": list(range(size))}, list(range(1, size + 1)))


def fan_out_then_pause(size: int) -> Case:
    """Waits for the signal `go` once every item is done."""
    case = fan_out(size)
    case.document["nodes"].append(human("approve"))
    case.document["edges"].append(edge("add", "approve"))
    return case


def sleeps(naps: list[list[float]], blocking: bool) -> Case:
    module, call = ("time", "time.sleep") if blocking else ("asyncio", "await asyncio.sleep")
    ends = {f"x{row}": INT for row in range(len(naps))}
    nodes = [script("total", f"return {' + '.join(ends)}", ends, {"x": INT})]
    edges = [edge("total", "$output", "x:result")]
    for row, lengths in enumerate(naps):
        ids = [f"nap{row}_{k}" for k in range(len(lengths))]
        for id, seconds in zip(ids, lengths, strict=True):
            body = f"import {module}\n{call}({seconds})\nreturn x + 1"
            nodes.append(script(id, body, {"x": INT}, {"x": INT}, is_async=not blocking))
        edges += [
            *(edge(*pair, "x") for pair in pairwise(["$in", *ids])),
            edge(ids[-1], "total", f"x:x{row}"),
        ]
    return Case(document(nodes, edges, in_schema={"x": INT}), {"x": 0}, sum(map(len, naps)))


def waiting_chain() -> Case:
    """Three steps that each wait 0.1 s, so that runs which start together do overlap."""
    body, port = "import asyncio\nawait asyncio.sleep(0.1)\nreturn x + 1", {"x": INT}
    nodes = [script(f"n{k}", body, port, port, is_async=True) for k in range(3)]
    return Case(_in_a_row(nodes, INT), {"x": 0}, 3)


def large_text(steps: int) -> Case:
    text = "0123456789" * 100_000
    return Case(_passed_along(steps, "return x + '.'", TEXT), {"x": text}, text + "." * steps)


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def large_list(steps: int) -> Case:
    """10,000 records, which are 1 MB as JSON."""
    records = [{"id": k, "title": f"{k:050}", "tags": ["alpha", "beta"]} for k in range(10_000)]
    schema = array(_object(id=INT, title=TEXT, tags=array(TEXT)))
    content = _passed_along(steps, "x[0]['id'] += 1\nreturn x", schema)
    return Case(content, {"x": records}, [records[0] | {"id": steps}, *records[1:]])


def nested_schemas(steps: int, depth: int) -> Case:
    schema, value = _object(count=INT), {"count": 0}
    for _ in range(depth - 1):
        schema = _object(count=INT, tags=array(TEXT), inner=schema)
        value = {"count": 0, "tags": ["alpha", "beta"], "inner": value}
    content = _passed_along(steps, "x['count'] += 1\nreturn x", schema)
    return Case(content, {"x": value}, value | {"count": steps})


def _adding_subflow(id: str) -> Json:
    return subflow(id, _in_a_row([increment("first"), increment("second")], INT, key="x"))


def subflow_chain(size: int) -> Case:
    return Case(_in_a_row([_adding_subflow(f"n{k}") for k in range(size)], INT), {"x": 0}, 2 * size)


def subflow_fan_out(size: int) -> Case:
    return Case(_fanned(_adding_subflow("add")), {"items": list(range(size))}, list(range(2, size + 2)))


def model_reply(prompt: str) -> str:
    """What the scripted model says, which proves that it got the right prompt."""
    return f"{zlib.crc32(prompt.encode()):08x}"


def long_template(calls: int, placeholders: int) -> Case:
    words = [f"word{k}" for k in range(placeholders)]
    template = "{{ x }}: " + ", ".join(f"{{{{ $.words[{k}] }}}}" for k in range(placeholders))
    content = _fanned(agent("ask", template, {"x": INT, "words": array(TEXT)}, {"x": TEXT}), **MODEL)
    content["in_schema"]["words"] = array(TEXT)
    content["edges"].append(edge("$in", "ask", "words"))
    replies = [model_reply(f"{k}: {', '.join(words)}") for k in range(calls)]
    return Case(content, {"items": list(range(calls)), "words": words}, replies)


def model_calls(size: int) -> Case:
    content = _fanned(agent("ask", "Item {{ x }}", {"x": INT}, {"x": TEXT}), **MODEL)
    return Case(content, {"items": list(range(size))}, [model_reply(f"Item {k}") for k in range(size)])
