"""Every field of the workflow format: its form and what it is for."""

from __future__ import annotations

from typing import Any

from .conditions import COMPARISONS
from .diagnostics import Place, Report
from .shapes import Choice, Defined, Either, ListOf, MapOf, Name, Number, OneField, Record, Shape

PROVIDERS = ("openai", "anthropic", "google", "copilot", "ollama", "openrouter")
BUILT_IN_TOOLS = ("echo", "current_time", "submit_result", "bash", "filesystem")

_TEXT = Shape("text", "string")
_FLAG = Shape("true or false", "boolean")
_OBJECT = Shape("an object", "object")
_NAME = Name()
_NAMES = ListOf(_NAME)
_COUNT = Number(0, whole=True)
_BOUND = Number(1, whole=True)
_DESCRIPTION = {"description": (_TEXT, "A note for readers. Flow ignores it.")}

_OPERAND = Shape("text, a number, true or false", "string", "number", "integer", "boolean")
_OPERANDS = Record(
    {"value": (_OPERAND, "The left side; a template."), "text": (_OPERAND, "The right side; a template.")},
    required=("value", "text"),
)
_OPERATORS = OneField({name: (_OPERANDS, f"Holds when: value {name} text.") for name in COMPARISONS})
CONDITION = Defined("condition", _OPERATORS)
_OPERATORS.fields |= {
    "and": (ListOf(CONDITION, filled=True), "Holds when all of these do."),
    "or": (ListOf(CONDITION, filled=True), "Holds when any of these does."),
    "not": (CONDITION, "Holds when this does not."),
}


class _While(Shape):
    """A bare condition, or one with a bound. Both are read as the second."""

    _BOUNDED = Record(
        {"cond": (CONDITION, "Repeat while this holds."), "max": (_BOUND, "Most firings; 100 by default.")},
        required=("cond",),
    )

    def read_content(self, value: Any, place: Place, report: Report) -> Any:
        if "cond" in value or "max" in value:
            return self._BOUNDED.read(value, place, report)
        condition = CONDITION.read(value, place, report)
        return {"cond": condition} if isinstance(condition, dict) else condition

    def json_schema(self) -> dict[str, Any]:
        return {"anyOf": [CONDITION.json_schema(), self._BOUNDED.json_schema()]}


PORT = Record(
    {
        "name": (_NAME, "The port's name."),
        "schema": (_OBJECT, "A JSON Schema for its values; a string by default."),
        "required": (_FLAG, "Whether it must have a value; true by default."),
        **_DESCRIPTION,
    },
    required=("name",),
)
_PORTS = ListOf(Either("a name or a port object", _NAME, PORT))
_RETRY = Record(
    {
        "max": (_COUNT, "Retries after the first attempt."),
        "backoff": (Number(0), "Retry k waits backoff times k seconds; 0 by default."),
    },
    required=("max",),
)
_MCP_SERVER = Record(
    {
        "command": (_NAME, "The program of a stdio server."),
        "args": (ListOf(_TEXT), "Its arguments."),
        "env": (MapOf(_TEXT), "Its environment; ${VAR} is read at run time."),
        "cwd": (_NAME, "The folder that it starts in; the workflow's by default."),
        "url": (_NAME, "The address of an HTTP server."),
        "headers": (MapOf(_TEXT), "Its request headers; ${VAR} is read at run time."),
    },
    extensible=True,
)
_INLINE_WORKFLOW = Defined("workflow", _OBJECT)  # the loader reads it as a workflow of its own

_COMMON_FIELDS: dict[str, tuple[Shape, str]] = {
    "id": (_NAME, "The node's name: any text but $in and $output."),
    "type": (Choice("agent", "script", "human", "subflow"), "What the node does; agent by default."),
    "join": (Choice("all", "any"), "Run when all predecessors are done (the default), or any."),
    "retry": (_RETRY, "Try again after a failure."),
    "timeout": (Number(0.001), "Seconds for each attempt."),
    "on_error": (Choice("fail", "isolate", "drop_item"), "What a failure does to the run; fail by default."),
    "deterministic": (_FLAG, "Reuse the output for equal inputs within the run."),
    **_DESCRIPTION,
}
_PORT_FIELDS = {"inputs": (_PORTS, "The values it takes."), "outputs": (_PORTS, "The values it gives.")}
_PROMPT = {"prompt": (_TEXT, "What to ask; a template over the inputs.")}
SDK_FIELDS: dict[str, tuple[Shape, str]] = {
    "provider": (Choice(*PROVIDERS), "Who serves the model; the workflow's by default."),
    "tools": (_NAMES, "The tools that the model may call."),
    "web_search": (_FLAG, "Let the model use its provider's web search."),
    "web_search_model": (_NAME, "The model that does the searching."),
    "output_mode": (Choice("tool", "native"), "How a structured result is asked for; tool by default."),
    "inherit": (Record({"from": (_NAME, "An earlier agent.")}, ("from",)), "Continue a conversation."),
}
FIELDS_BY_TYPE: dict[str, dict[str, tuple[Shape, str]]] = {
    "agent": {
        **_COMMON_FIELDS,
        **_PORT_FIELDS,
        **_PROMPT,
        "system_prompt": (_TEXT, "The model's instructions; a template over the inputs."),
        "model": (_NAME, "The model; the workflow's by default."),
        "skills": (_NAMES, "Skills to add to the instructions."),
        "mcp_servers": (MapOf(_MCP_SERVER), "MCP servers whose tools the model may call."),
        **SDK_FIELDS,
        "backend": (Choice("claude-cli", "codex-cli"), "Run a coding agent's CLI instead of the SDK."),
        "allowed_tools": (_NAMES, "The CLI's tools that it may use."),
    },
    "script": {
        **_COMMON_FIELDS,
        **_PORT_FIELDS,
        "code": (_TEXT, "Python with one top-level function that takes ctx and the inputs."),
        "run": (_NAME, "module:function, imported from the workflow's folder."),
    },
    "human": {**_COMMON_FIELDS, **_PORT_FIELDS, **_PROMPT, "signal": (_NAME, "The signal that answers it.")},
    "subflow": {
        **_COMMON_FIELDS,
        "subflow": (Either("a path or a workflow", _NAME, _INLINE_WORKFLOW), "The workflow to run."),
    },
}
NODE = Record(
    {key: field for fields in FIELDS_BY_TYPE.values() for key, field in fields.items()}, ("id",), lenient=True
)
EDGE = Record(
    {
        "from": (_NAME, "The source: a node or $in."),
        "to": (_NAME, "The destination: a node or $output."),
        "map": (MapOf(_NAME), "Source port or JSONPath, to destination port."),
        "when": (
            Either("a condition, 'else' or 'failed'", CONDITION, Choice("else", "failed")),
            "The guard.",
        ),
        "loop": (Record({"max": (_BOUND, "Most firings.")}, ("max",)), "Go back, at most this often."),
        "while": (_While("a condition", "object"), "Go back while a condition holds; fail at the bound."),
        "fan_out": (_NAME, "Run the destination once for each element of this key of map."),
        "fan_in": (Choice("list", "concat"), "How a worker's results are gathered."),
        **_DESCRIPTION,
    },
    required=("from", "to"),
    lenient=True,
)
_LISTEN = Record(
    {
        "type": (Choice("http", "file", "socket"), "How events arrive."),
        "path": (_NAME, "The URL's path, or the socket's."),
        "port": (Number(1, 65535, whole=True), "The HTTP port; 8787 by default."),
        "secret_env": (_NAME, "The variable that holds the HTTP secret."),
        "dir": (_NAME, "The folder to watch."),
    },
    required=("type",),
)
_DURATION = Shape("a duration such as '15m'", "string")
SCHEDULE = Record(
    {
        "mode": (Choice("timer", "hook"), "Fire by the clock or on an event."),
        "every": (_DURATION, "The interval: 30s, 15m, 2h or 1d."),
        "cron": (_NAME, "Five cron fields, or a name such as @daily."),
        "timezone": (_NAME, "The IANA time zone of cron."),
        "jitter": (_DURATION, "A random delay of at most this."),
        "signal": (_NAME, "The signal that an event delivers."),
        "listen": (_LISTEN, "Where events arrive."),
        "inputs": (_OBJECT, "Inputs for each firing; stored in clear."),
        "timeout": (_DURATION, "The limit for one firing; 1h by default."),
    },
    required=("mode",),
)
WORKFLOW = Record(
    {
        "name": (_NAME, "The file's stem by default."),
        "nodes": (ListOf(NODE, gaps=True), "The steps."),
        "edges": (ListOf(EDGE, gaps=True), "What feeds what."),
        "state": (_OBJECT, "Default values of the inputs."),
        "in_schema": (MapOf(_OBJECT), "A JSON Schema for each input."),
        "entry": (_NAME, "The single start node."),
        "provider": (Choice(*PROVIDERS), "The provider of SDK agent nodes."),
        "defaults": (Record({"model": (_NAME, "The model of SDK agent nodes.")}), "Defaults for nodes."),
        "home": (_NAME, "The folder of its modules, skills and MCP servers; the file's own by default."),
        "tools": (MapOf(_NAME), "Tool name, to module:attribute."),
        "max_concurrency": (_COUNT, "Nodes running at once; 0 is no limit."),
        "fan_max_concurrency": (_COUNT, "Instances running at once in one fan-out; 0 is no limit."),
        "schedule": (SCHEDULE, "When `flow scheduling` fires it."),
        **_DESCRIPTION,
    },
    required=("nodes",),
    lenient=True,
)


def workflow_json_schema() -> dict[str, Any]:
    """The format as a JSON Schema, for editors. It covers the form; only loading checks the graph."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Flow workflow",
        "$ref": "#/$defs/workflow",
        "$defs": {"workflow": WORKFLOW.json_schema(), "condition": _OPERATORS.json_schema()},
    }
