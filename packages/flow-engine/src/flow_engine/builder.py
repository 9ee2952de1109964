"""Put a plan together, a node and an edge at a time. Both the interpreter and generated modules call this.

It trusts its arguments: `flow_schema` is what checks a workflow.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flow_schema.expressions import ParsedPath, ParsedTemplate, compile_query, parse_path, parse_template
from flow_schema.topology import Arc, successors_of, topological_order

from .runtime.expressions import Lookup, Template
from .runtime.modules import FolderModules
from .runtime.plan import Link, Loop, Plan, Step
from .runtime.ports import JsonSchema, ValuePort
from .runtime.scripts import ScriptWork

if TYPE_CHECKING:
    from .runtime.conditions import Condition

Schemas = Mapping[str, JsonSchema]


class Builder:
    """Keyword arguments that are not spelt out here are the fields of the same name in a workflow document.

    `takes` and `gives` are the workflow's signature. Workflows in one folder should share their `modules`.
    `skills` holds the text of skills that are not to be looked up by name.
    """

    def __init__(
        self,
        name: str,
        modules: FolderModules,
        *,
        path: Path | None = None,
        workspace: Path | None = None,
        takes: Schemas | None = None,
        gives: Schemas | None = None,
        skills: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> None:
        self._plan = plan = Plan(name, modules.folder, path, {**fields, "edges": []})
        plan.workspace = workspace or plan.workspace
        self._modules, self._skills = modules, skills or {}
        self._steps: dict[str, Step] = {}
        schemas = {key: {} for key in plan.state} | dict(takes or {}) | fields.get("in_schema", {})
        plan.inputs = plan.start.outputs = _make_ports(schemas, plan.state)
        plan.outputs = _make_ports(gives or {}, gives or {})

    def script(self, node_id: str, /, *, function: str | None = None, **fields: Any) -> None:
        """`function` is the name of the function in inline `code`."""
        step = self._add(node_id, "script", **fields)
        step.work = ScriptWork(step, self._modules, function)

    def agent(self, node_id: str, /, **fields: Any) -> None:
        from .runtime.agents.work import AgentWork

        step = self._add(node_id, "agent", **fields)
        if step.prompt is None:  # the inputs speak for themselves, a line each
            lines = [(f"{name}: ", _make_lookup(ParsedPath(name, name)), "\n") for name in step.inputs]
            step.prompt = Template([part for line in lines for part in line])
        step.work = AgentWork(step, self._modules, self._plan.fields.get("tools", {}), self._skills)

    def human(self, node_id: str, /, **fields: Any) -> None:
        self._add(node_id, "human", **fields)

    def subflow(self, node_id: str, child: Plan, /, **fields: Any) -> None:
        step = self._add(node_id, "subflow", **fields)
        step.child, step.inputs, step.outputs = child, child.inputs, child.outputs

    def _add(
        self,
        node_id: str,
        kind: str,
        *,
        inputs: Schemas | None = None,
        outputs: Schemas | None = None,
        optional_inputs: Collection[str] = (),
        optional_outputs: Collection[str] = (),
        **fields: Any,
    ) -> Step:
        step = Step(len(self._steps), {"id": node_id, "type": kind, **fields})
        step.inputs = _make_ports(inputs or {}, optional_inputs)
        step.outputs = _make_ports(outputs or {}, optional_outputs)
        for side, ports in (("inputs", step.inputs), ("outputs", step.outputs)):
            if ports:
                step.fields[side] = [
                    {"name": p.name, "schema": p.schema, "required": p.required} for p in ports.values()
                ]
        if "prompt" in fields:
            step.prompt = _make_template(parse_template(fields["prompt"], step.inputs))
        if "system_prompt" in fields:
            step.system_prompt = _make_template(parse_template(fields["system_prompt"], step.inputs))
        self._steps[node_id] = step
        self._plan.steps.append(step)
        return step

    def edge(
        self,
        source: str,
        target: str,
        map: Mapping[str, str] | None = None,
        *,
        when: dict[str, Any] | str | None = None,
        loop: int = 0,
        strict: bool = False,
        fan_out: str | None = None,
        fan_in: str | None = None,
    ) -> None:
        """`loop` is the edge's most firings. A `strict` loop is a `while`. Add edges after their nodes."""
        plan, map = self._plan, dict(map or {})
        origin = plan.start if source == "$in" else self._steps[source]
        step = None if target == "$output" else self._steps[target]
        link = Link(len(plan.links), None if source == "$in" else origin, step, f"{source!r}->{target!r}")
        link.guard = _make_condition(when, origin.outputs) if isinstance(when, dict) else when
        link.loop_max, link.strict, link.concat = loop, strict, fan_in == "concat" and when != "failed"
        for key, name in map.items():
            port = (
                step.inputs[name] if step else plan.outputs.setdefault(name, _shared_port(name, "{}", False))
            )
            link.mapping.append((_make_lookup(parse_path(key, origin.outputs)), port))
        plan.links.append(link)
        origin.outgoing.append(link)
        origin.routes |= when is not None or link.concat
        origin.isolated |= when == "failed"
        if step is None:
            origin.writes.append(link)
        else:
            (step.loop_links if loop else step.incoming).append(link)
            if fan_out:
                step.item_port = step.inputs[map[fan_out]]
        bound = (
            {"while": {"cond": when, "max": loop}}
            if strict
            else {"when": when, "loop": loop and {"max": loop}}
        )
        fields = {"from": source, "to": target, "map": map, **bound, "fan_out": fan_out, "fan_in": fan_in}
        plan.fields["edges"].append({key: value for key, value in fields.items() if value})

    def build(self) -> Plan:
        plan = self._plan
        for step in plan.steps:
            step.gathered = _gathered_ports(step)
            if "inherit" in step.fields:
                step.inherits = self._steps[step.fields["inherit"]["from"]]
        joins = [
            (link.source.index, link.target.index, link.loop_max)
            for link in plan.links
            if link.source and link.target
        ]
        forward = successors_of(
            len(plan.steps), [(source, target) for source, target, loop in joins if not loop]
        )
        plan.successors = forward
        if backward := [(source, target) for source, target, loop in joins if loop]:
            _add_loops(plan, backward)
        waits = Counter(target for targets in plan.successors for target in targets)
        plan.wait_counts = [waits[vertex] for vertex in range(len(plan.successors))]
        plan.first = [vertex for vertex in range(len(plan.steps)) if not waits[vertex]]
        writers = Counter(port.name for link in plan.links if not link.target for _, port in link.mapping)
        if any(number > 1 for number in writers.values()):
            plan.below = _descendant_masks(forward)
        return plan


def _add_loops(plan: Plan, backward: list[Arc]) -> None:
    from flow_schema.loops import loop_regions, with_decisions

    regions, count = loop_regions(plan.successors, backward), len(plan.steps)
    for number, region in enumerate(regions):
        reruns = region.members + [count + other for other in region.nested + region.reopened]
        restarts = [link for inner in region.nested for link in plan.steps[regions[inner].head].loop_links]
        head = plan.steps[region.head]
        plan.loops.append(Loop(count + number, head, region.members, region.exits, reruns, restarts))
    plan.successors = with_decisions(plan.successors, regions)


def _gathered_ports(step: Step) -> list[ValuePort]:
    """An array or object that has just left a port with the same schema is not checked a second time."""
    unproven = {
        port
        for link in step.incoming + step.loop_links
        for lookup, port in link.mapping
        if not (port.exact or _is_proven(link, lookup, port))
    }

    def gathered(port: ValuePort) -> ValuePort:
        if port is step.item_port:
            return _shared_port(port.name, '{"type": "array"}', True)
        return port if port.exact or port in unproven else _shared_port(port.name, "{}", port.required)

    return list(map(gathered, step.inputs.values()))


def _is_proven(link: Link, lookup: Lookup, port: ValuePort) -> bool:
    source = link.source
    if not source or source.item_port or source.child or link.guard == "failed" or not lookup.is_whole_port:
        return False
    return json.dumps(source.outputs[lookup.root].schema) == json.dumps(port.schema)


def _descendant_masks(successors: list[list[int]]) -> list[int]:
    masks = [0] * len(successors)
    for node in reversed(topological_order(successors)):
        masks[node] = 1 << node
        for target in successors[node]:
            masks[node] |= masks[target]
    return masks


def _make_ports(schemas: Schemas, optional: Collection[str]) -> dict[str, ValuePort]:
    return {
        name: _shared_port(name, json.dumps(schema), name not in optional) for name, schema in schemas.items()
    }


@lru_cache(maxsize=4096)
def _shared_port(name: str, schema: str, required: bool) -> ValuePort:
    return ValuePort(name, json.loads(schema), required)


def _make_lookup(path: ParsedPath) -> Lookup:
    return Lookup(path.text, path.root, path.steps, path.query and compile_query(path.query), path.many)


def _make_template(parts: ParsedTemplate) -> Template:
    return Template([part if isinstance(part, str) else _make_lookup(part) for part in parts])


def _make_condition(when: dict[str, Any], ports: Collection[str]) -> Condition:
    from flow_schema.conditions import ParsedLogic, parse_condition

    from .runtime.conditions import combination, comparison

    def make(parsed: Any) -> Condition:
        if isinstance(parsed, ParsedLogic):
            return combination(parsed.operator, list(map(make, parsed.conditions)))
        sides = (_make_template(side) if isinstance(side, tuple) else side for side in parsed[1:])
        return comparison(parsed.operator, *sides)

    return make(parse_condition(when, ports))
