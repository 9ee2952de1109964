"""The `codex-cli` backend."""

from __future__ import annotations

import json
import shlex
from contextlib import suppress
from typing import Any

from ..environment import Environment
from ..errors import NodeError
from ..plan import ModelChoice
from ..ports import schema_types
from ..values import Values, parse_json_text, value_text
from .calls import Call
from .programs import CliBackend, CliListener, cli_launch, launched_by_shell
from .secrets import expand_variables, variables_in

_CODEX_ARGUMENTS = ("exec", "--json", "--skip-git-repo-check", "--ephemeral", "-")
_CODEX_SETTINGS: dict[str, Any] = {
    "approval_policy": "never",
    "analytics.enabled": False,
    "shell_environment_policy.inherit": "core",  # or the model's shell would see every secret
}
# Without approval each call fails, and the run still looks like a success.
_CODEX_SERVER_SETTINGS: dict[str, Any] = {"required": True, "default_tools_approval_mode": "approve"}
_WRITING_TOOLS = frozenset(("Write", "Edit", "Bash"))
_WEB_TOOLS = frozenset(("WebSearch", "WebFetch"))
_STRICT_KEYWORDS = ("type", "description", "enum", "const", "minimum", "maximum", "minItems", "maxItems")
# With one of these, `properties` or `items` do not tell all that a value may hold.
_WIDENING_KEYWORDS = frozenset(
    (
        *("$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "prefixItems"),
        *("additionalProperties", "patternProperties", "unevaluatedProperties"),
    )
)


class CodexBackend(CliBackend):
    program, provider = "codex", "openai"

    def prepare(self, environment: Environment, defaults: ModelChoice) -> None:
        super().prepare(environment, defaults)
        for name, server in self.servers.items():
            if variables_in([value for key, value in server.items() if key not in ("env", "headers")]):
                raise NodeError(
                    f"codex takes a ${{VAR}} of the MCP server {name!r} only in 'env' or 'headers': "
                    "anywhere else, its value would show in the list of processes"
                )

    async def ask(self, call: Call) -> Values:
        prompt = "\n\n".join(filter(None, [call.instructions, call.activation.prompt]))
        listener = _CodexListener(call)
        with cli_launch() as launch:
            launch.arguments += self._arguments(call, launch.variables)
            if not self.form.is_text:
                prompt = self.asking_for_schema(prompt)
                with suppress(_NotStrictError):
                    schema = json.dumps(_strict_schema(self.form.schema))
                    launch.arguments += ["--output-schema", launch.file("schema.json", schema)]
            await self.run(launch, listener, prompt)
        if (answer := listener.answer) is None:
            raise NodeError("codex ended without an answer")
        if self.form.is_text:
            return self.form.read(answer)
        try:
            submitted = parse_json_text(answer.strip().removeprefix("```json").strip("`"))
        except ValueError:
            raise NodeError(f"codex gave no structured result; it said: {listener.excerpt(answer)}") from None
        return self.form.read(_without_left_out(submitted, self.form.schema))

    def _arguments(self, call: Call, variables: dict[str, str]) -> list[str]:
        arguments = list(_CODEX_ARGUMENTS)
        if _WRITING_TOOLS.isdisjoint(self.tools):
            # A command that the user once approved for good would run outside the sandbox.
            arguments += ["-s", "read-only", "--ignore-rules"]
        else:
            arguments += ["-s", "workspace-write"]
        settings = _CODEX_SETTINGS | ({"web_search": "disabled"} if _WEB_TOOLS.isdisjoint(self.tools) else {})
        for name in self.servers:
            settings[f"mcp_servers.{name}"] = self._server_settings(call, name, variables)
        for key, value in settings.items():
            arguments += ["-c", f"{key}={_inline_toml(value)}"]
        return arguments

    def _server_settings(self, call: Call, name: str, variables: dict[str, str]) -> dict[str, Any]:
        """Values travel in `variables`, under names that clash with neither Codex's nor another server's."""
        server = self.servers[name]
        carriers = {}
        for key, value in expand_variables(server.get("headers" if "url" in server else "env", {})).items():
            carriers[key] = f"FLOW_MCP_VALUE_{len(variables)}"
            variables[carriers[key]] = value
        entry = {key: value for key, value in server.items() if key not in ("env", "headers", "type")}
        if "url" in server:
            entry["env_http_headers"] = entry.get("env_http_headers", {}) | carriers
        else:
            setup = "".join(f'export {shlex.quote(key)}="${carrier}"; ' for key, carrier in carriers.items())
            entry = launched_by_shell(call, entry, setup)
            entry["env_vars"] = [*entry.get("env_vars", ()), *carriers.values()]
        if picked := self.tools_named_of(name):
            entry["enabled_tools"] = picked
        return _CODEX_SERVER_SETTINGS | entry


class _CodexListener(CliListener):
    """Events and items of the type `error` occur in good runs too, so only `turn.failed` counts."""

    answer: str | None = None
    _commentary: str | None = None  # what it said before its latest tool call

    def hear(self, event: Any) -> None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                if (self.answer, text) != ("", self._commentary):  # which Codex repeats after an empty answer
                    self.answer = text
                    self.call.said(text)
            case {"type": "item.started", "item": item} if use := _codex_tool_use(item):
                self.answer, self._commentary = None, self.answer or self._commentary
                self.call.called(*use[:2])
            case {"type": "item.completed", "item": item} if use := _codex_tool_use(item):
                self.call.returned(use[0], self.excerpt(use[2]))
            case {"type": "turn.completed"}:
                usage, self.has_finished = event.get("usage", {}), True
                tokens = usage.get("input_tokens", 0) + usage.get("output_tokens", 0)  # with the cached ones
                self.call.environment.spend(self.call.activation, tokens)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.failure = message


def _codex_tool_use(item: Any) -> tuple[str, Any, str] | None:
    """The tool, its arguments and its result so far, if the item is a tool's."""
    match item:
        case {"type": "command_execution", "command": command}:
            return "shell", {"command": command}, item.get("aggregated_output") or ""
        case {"type": "file_change", "changes": changes}:
            return "apply_patch", {"changes": changes}, item.get("status", "")
        case {"type": "web_search"}:
            return "web_search", {"query": item.get("query")}, item.get("query") or ""
        case {"type": "mcp_tool_call", "server": server, "tool": tool}:
            result = item.get("error") or (item.get("result") or {}).get("content", "")
            return f"mcp__{server}__{tool}", item.get("arguments"), value_text(result)
    return None


def _inline_toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{" + ",".join(f"{_inline_toml(key)}={_inline_toml(item)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list):
        return f"[{','.join(map(_inline_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


class _NotStrictError(Exception):
    """A schema cannot be put in the API's strict form, so only the prompt can describe it."""


def _strict_schema(schema: Any) -> dict[str, Any]:
    """Objects are closed and need every property, so an optional one is made nullable."""
    if not isinstance(schema, dict) or "type" not in schema:
        raise _NotStrictError
    if any(schema.get(keyword, False) is not False for keyword in _WIDENING_KEYWORDS):
        raise _NotStrictError
    strict = {key: value for key, value in schema.items() if key in _STRICT_KEYWORDS}
    if "array" in schema_types(schema):
        strict["items"] = _strict_schema(schema.get("items"))
    if "object" in schema_types(schema):
        properties = {name: _strict_schema(inner) for name, inner in schema.get("properties", {}).items()}
        required = set(schema.get("required", ()))
        if not properties or required - properties.keys():
            raise _NotStrictError
        for name in properties.keys() - required:
            properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
        strict |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return strict


def _without_left_out(value: Any, schema: Any) -> Any:
    """Undo `_strict_schema`: a null for an optional property that admits none means that it was left out."""
    if isinstance(value, list) and isinstance(schema, dict):
        return [_without_left_out(item, schema.get("items")) for item in value]
    if not (isinstance(value, dict) and isinstance(schema, dict)):
        return value
    kept = {}
    for name, item in value.items():
        inner = schema.get("properties", {}).get(name)
        admits_null = not isinstance(inner, dict) or "null" in inner.get("type", "null")
        if item is not None or admits_null or name in schema.get("required", ()):
            kept[name] = _without_left_out(item, inner)
    return kept
