"""Turn a checked workflow into a plan. The code generator prints these same builder calls."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from flow_schema import Edge, Node, Workflow
from flow_schema.script_code import find_entry

from .builder import Builder
from .runtime.modules import FolderModules
from .runtime.plan import Plan

_plans: WeakKeyDictionary[Workflow, Plan] = WeakKeyDictionary()
_lowering = threading.Lock()


def lower(workflow: Workflow) -> Plan:
    """The workflow's plan, prepared on first use. No user code runs until the plan does."""
    if not isinstance(workflow, Workflow):
        raise TypeError(
            f"expected a Workflow from load_workflow or parse_workflow, not {type(workflow).__name__}"
        )
    with _lowering:
        if (plan := _plans.get(workflow)) is None:
            plan = _plans[workflow] = _lower(workflow, {}, {})
        return plan


def _lower(workflow: Workflow, plans: dict[Workflow, Plan], modules: dict[Path, FolderModules]) -> Plan:
    if workflow in plans:
        return plans[workflow]
    if workflow.folder not in modules:
        modules[workflow.folder] = FolderModules(workflow.folder)
    builder = Builder(
        workflow.name, modules[workflow.folder], path=workflow.path, **workflow_arguments(workflow)
    )
    for node in workflow.nodes.values():
        child = [_lower(node.subflow, plans, modules)] if node.subflow else []
        getattr(builder, node.type)(node.id, *child, **node_arguments(node))
    for edge in workflow.edges:
        builder.edge(edge.source, edge.target, edge.map, **edge_arguments(edge))
    plan = plans[workflow] = builder.build()
    return plan


def workflow_arguments(workflow: Workflow) -> dict[str, Any]:
    """The keyword arguments of `Builder`."""
    inputs, outputs = workflow.signature
    return _given(
        state=dict(workflow.state),
        in_schema=dict(workflow.in_schema),
        takes={
            name: port.schema
            for name, port in inputs.items()
            if port.schema and name not in workflow.in_schema
        },
        gives={name: port.schema for name, port in outputs.items()},
        provider=workflow.provider,
        defaults=_given(model=workflow.model),
        tools=dict(workflow.tools),
        max_concurrency=workflow.max_concurrency,
        fan_max_concurrency=workflow.fan_max_concurrency,
    )


def node_arguments(node: Node) -> dict[str, Any]:
    """The keyword arguments of the builder's method that is named after the node's type."""
    if node.subflow:
        return dict(node.settings)
    arguments = _given(
        inputs={name: port.schema for name, port in node.inputs.items()},
        outputs={name: port.schema for name, port in node.outputs.items()},
        optional_inputs=[name for name, port in node.inputs.items() if not port.required],
        optional_outputs=[name for name, port in node.outputs.items() if not port.required],
        function=find_entry(node.settings["code"]).name if "code" in node.settings else None,
    )
    return arguments | dict(node.settings)


def edge_arguments(edge: Edge) -> dict[str, Any]:
    """The keyword arguments of `Builder.edge`."""
    return _given(
        when=edge.when, loop=edge.loop_max, strict=edge.strict, fan_out=edge.fan_out, fan_in=edge.fan_in
    )


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value}
