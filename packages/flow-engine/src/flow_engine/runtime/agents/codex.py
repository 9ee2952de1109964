"""The `codex-cli` backend."""

from __future__ import annotations

import json
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..environment import Environment
from ..errors import NodeError
from ..plan import ModelChoice
from ..values import Values, parse_json_text, value_text
from .calls import Call
from .programs import CliBackend
from .secrets import VARIABLE, expand_variables

_CODEX_SETTINGS = {
    "approval_policy": "never",
    "analytics.enabled": False,
    "shell_environment_policy.inherit": "core",  # or the model's shell would see every secret
}
_WRITING_TOOLS = ("Write", "Edit", "Bash")
_STRICT_KEYWORDS = (
    "type",
    "description",
    "enum",
    "const",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "pattern",
)


class CodexBackend(CliBackend):
    program, provider = "codex", "openai"

    def prepare(self, environment: Environment, defaults: ModelChoice) -> None:
        super().prepare(environment, defaults)
        self._server_settings({})

    async def ask(self, call: Call) -> Values:
        variables: dict[str, str] = {}
        settings = _CODEX_SETTINGS | self._server_settings(variables)
        writes = any(
            name.partition("(")[0] in _WRITING_TOOLS for name in self.fields.get("allowed_tools", ())
        )
        arguments = [
            "exec",
            "--json",
            "--skip-git-repo-check",
            "-s",
            "workspace-write" if writes else "read-only",
        ]
        arguments += [word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")]
        arguments += ["-m", self.fields["model"]] if "model" in self.fields else []
        prompt = [call.instructions, call.activation.prompt]
        with tempfile.TemporaryDirectory(prefix="flow-") as folder:
            if not self.form.is_text:
                prompt.append(
                    f"Answer with only a JSON object that fits this JSON Schema: {value_text(self.form.schema)}"
                )
                with suppress(_NotStrictError):
                    (file := Path(folder, "schema.json")).write_text(
                        json.dumps(_strict_schema(self.form.schema))
                    )
                    arguments += ["--output-schema", str(file)]
            result = await self.run(call, [*arguments, "-"], "\n\n".join(filter(None, prompt)), variables)
        answer, failure = _read_codex_events(call, result.stdout)
        if result.exit_code or failure or answer is None:
            raise self.failure(result, failure)
        if self.form.is_text:
            return self.form.read(answer)
        try:
            submitted = parse_json_text(answer.strip().removeprefix("```json").strip("`"))
        except ValueError:
            raise NodeError(f"codex gave no structured result; it said: {answer[:500]}") from None
        return self.form.read(_without_left_out(submitted, self.form.schema))

    def _server_settings(self, variables: dict[str, str]) -> dict[str, Any]:
        """Values go into `variables`, for the environment; only their names go on the command line."""
        settings = {}
        for number, (name, server) in enumerate(self.servers.items()):
            entry = {key: value for key, value in server.items() if key not in ("env", "headers", "type")}
            if VARIABLE.search(json.dumps(entry)):
                raise NodeError(
                    f"codex takes a ${{VAR}} of the MCP server {name!r} only in 'env' or 'headers'"
                )
            for variable, value in expand_variables(server.get("env", {})).items():
                if variables.setdefault(variable, value) != value:
                    raise NodeError(f"codex cannot give two MCP servers different values of {variable}")
                entry.setdefault("env_vars", []).append(variable)
            for index, (header, value) in enumerate(expand_variables(server.get("headers", {})).items()):
                variables[variable := f"FLOW_MCP_HEADER_{number}_{index}"] = value
                entry.setdefault("env_http_headers", {})[header] = variable
            # Without approval each call fails, and the run still looks like a success.
            settings[f"mcp_servers.{name}"] = {
                "required": True,
                "default_tools_approval_mode": "approve",
            } | entry
        return settings


def _read_codex_events(call: Call, output: str) -> tuple[str | None, str | None]:
    """The last message, and why the turn failed if it did. Plain `error` events occur in good runs too."""
    answer = failure = None
    for line in output.split("\n"):
        event = None
        with suppress(ValueError):
            event = json.loads(line)
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(answer)}}:
                call.said(answer)
            case {
                "type": "item.completed",
                "item": {"type": "command_execution", "command": command} as item,
            }:
                call.called("shell", {"command": command})
                call.returned("shell", str(item.get("aggregated_output", ""))[-4000:])
            case {"type": "turn.completed", "usage": dict(usage)}:
                call.environment.spend(
                    call.activation, usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
                )
            case {"type": "turn.failed", "error": {"message": str(failure)}}:
                pass
    return answer, failure


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


class _NotStrictError(Exception):
    """A schema cannot be put in the API's strict form, so only the prompt can describe it."""


def _strict_schema(schema: Any) -> dict[str, Any]:
    """Objects are closed and need every property, so an optional one is made nullable."""
    if not isinstance(schema, dict) or "type" not in schema or schema.keys() & {"$ref", "prefixItems"}:
        raise _NotStrictError
    strict = {key: value for key, value in schema.items() if key in _STRICT_KEYWORDS}
    if "array" in schema["type"]:
        strict["items"] = _strict_schema(schema.get("items"))
    if "object" in schema["type"]:
        if (
            not schema.get("properties")
            or schema.get("additionalProperties")
            or "patternProperties" in schema
        ):
            raise _NotStrictError
        properties = {name: _strict_schema(inner) for name, inner in schema["properties"].items()}
        for name in properties.keys() - set(schema.get("required", ())):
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
