"""Checks of each node's own fields."""

from __future__ import annotations

import re
from functools import cache

from ..diagnostics import Place
from ..draft import Draft
from ..fields import BUILT_IN_TOOLS, SDK_FIELDS
from ..model import IN, Node
from ..script_code import ScriptError, find_entry
from .expressions import check_template

_REFERENCE = re.compile(r"\w[\w-]*(\.\w+)*:\w+(\.\w+)*")


def check_nodes(draft: Draft, has_provider: bool) -> None:
    for name, reference in draft.fields.get("tools", {}).items():
        if not _REFERENCE.fullmatch(reference):
            draft.report.error("invalid-value", ("tools", name), f"{reference!r} is not 'module:attribute'")
        if name in BUILT_IN_TOOLS:
            draft.report.error("duplicate-or-reserved-id", ("tools", name), f"{name!r} is a built-in tool")
    for node in draft.nodes.values():
        place = ("nodes", node.position)
        for field in ("prompt", "system_prompt"):
            if field in node.settings and node.id not in draft.unknown_ports:
                check_template(draft, node, field)
        if node.settings.get("on_error") == "drop_item" and node.id not in draft.workers:
            message = f"node {node.id!r} has no items to drop: no edge fans out to it"
            draft.report.error("invalid-fanout", (*place, "on_error"), message, "use 'isolate'")
        if node.type == "script":
            _check_script(draft, node, place)
        elif node.type == "agent":
            _check_agent(draft, node, place, has_provider)
        elif node.type == "human" and "signal" not in node.settings:
            draft.report.error("missing-required", place, f"human node {node.id!r} has no 'signal'")


def _check_script(draft: Draft, node: Node, place: Place) -> None:
    code, reference = node.settings.get("code"), node.settings.get("run")
    if (code is None) == (reference is None):
        draft.report.error(
            "invalid-script", place, f"script {node.id!r} needs exactly one of 'code' and 'run'"
        )
    elif reference is not None and not _REFERENCE.fullmatch(reference):
        message = f"{reference!r} is not 'module:function'"
        draft.report.error("invalid-script", (*place, "run"), message, "for steps.py, write 'steps:name'")
    elif code is not None:
        try:
            find_entry(code).require_ports(node.inputs)
        except ScriptError as error:
            draft.report.error("invalid-script", (*place, "code"), f"script {node.id!r}: {error}")


def _check_agent(draft: Draft, node: Node, place: Place, has_provider: bool) -> None:
    report, settings = draft.report, node.settings
    for field in ("allowed_tools",) if node.is_sdk_agent else SDK_FIELDS:
        if settings.get(field):
            kind = "an SDK agent" if node.is_sdk_agent else "a CLI backend"
            hint: str | None = "an SDK agent names its 'tools'; a CLI backend, its 'allowed_tools'"
            report.error("node-kind-conflict", (*place, field), f"{kind} has no field {field!r}", hint)
    if node.is_sdk_agent and not (has_provider or "provider" in settings or "inherit" in settings):
        hint = "set 'provider' on the node or the workflow, or pass --provider"
        report.error("provider-required", place, f"agent {node.id!r} has no provider", hint)
    if "web_search_model" in settings and not settings.get("web_search"):
        report.warn("invalid-value", (*place, "web_search_model"), "this has no effect without 'web_search'")
    tools = [*BUILT_IN_TOOLS, "flow", *draft.fields.get("tools", ())]
    for index, name in enumerate(settings.get("tools", ())):
        if name not in tools and name not in _installed("flow.tools"):
            hint = report.suggest(name, [*tools, *_installed("flow.tools")])
            report.error("unknown-reference", (*place, "tools", index), f"there is no tool {name!r}", hint)
    for index, name in enumerate(settings.get("skills", ())):
        local = _local_skills(draft)
        if name not in ("flow", *local) and name not in _installed("flow.skills"):
            message = f"there is no skill {name!r} in skills/ beside the workflow, and none is installed"
            report.error("unknown-reference", (*place, "skills", index), message, report.suggest(name, local))
    for name, server in settings.get("mcp_servers", {}).items():
        _check_mcp_server(draft, server, (*place, "mcp_servers", name))
    if "inherit" in settings and node.is_sdk_agent:
        _check_inherit(draft, node, (*place, "inherit", "from"))


def _local_skills(draft: Draft) -> list[str]:
    return [file.parent.name for file in draft.folder.glob("skills/*/SKILL.md")]


@cache
def _installed(group: str) -> set[str]:
    from importlib.metadata import entry_points

    return entry_points(group=group).names


def _check_mcp_server(draft: Draft, server: dict[str, object], place: Place) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", str(place[-1])):
        draft.report.error("invalid-value", place, "an MCP server's name takes only letters, digits, - and _")
    if ("command" in server) == ("url" in server):
        draft.report.error(
            "missing-required", place, "an MCP server needs exactly one of 'command' and 'url'"
        )
    for field in ("command", "args"):
        if "${" in str(server.get(field)):
            message = f"a ${{VAR}} in {field!r} would show its value in the list of processes"
            draft.report.error("invalid-value", (*place, field), message, "pass it in 'env'")


def _check_inherit(draft: Draft, node: Node, place: Place) -> None:
    name = node.settings["inherit"]["from"]
    source = draft.nodes.get(name)
    if source is None:
        hint = draft.report.suggest(name, draft.nodes)
        draft.report.error("unknown-reference", place, f"there is no node {name!r}", hint)
        return
    if source.type == "unknown":
        return
    if not source.is_sdk_agent:
        reason = "it is not an SDK agent"
    elif name in draft.workers:
        reason = "a fan worker has many conversations"
    elif source.settings.get("deterministic"):
        reason = "a deterministic node may not have had a conversation"
    elif source is node:
        reason = "" if _is_downstream(draft, node.id, None) else "it is not in a loop"
    else:
        reason = "" if _is_downstream(draft, node.id, name) else "no edges lead from it to this node"
    if reason:
        draft.report.error("invalid-value", place, f"{node.id!r} cannot inherit from {name!r}: {reason}")


def _is_downstream(draft: Draft, name: str, ancestor: str | None) -> bool:
    """Whether forward edges lead to a node from `ancestor` or, if that is None, from a loop's head."""
    frontier, seen = [name], {name, IN}
    for current in frontier:
        for edge in draft.incoming[current]:
            if ancestor is None if edge.is_loop else edge.source == ancestor:
                return True
            if not edge.is_loop and edge.source not in seen:
                seen.add(edge.source)
                frontier.append(edge.source)
    return False
