"""The `claude-cli` backend."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ..errors import NodeError
from ..values import Values
from .calls import Call
from .programs import CliBackend, CliLaunch, CliListener, cli_launch, launched_by_shell

_CLAUDE_ARGUMENTS = (
    *("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"),
    *("--strict-mcp-config", "--setting-sources", ""),  # or it loads the folder's own MCP servers and hooks
    *("--permission-mode", "dontAsk", "--no-session-persistence"),
)
_CLAUDE_VARIABLES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # prompts hold users' data, in which `@file` would send that file
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # or one run's notes would steer the next
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}
_CLAUDE_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CLAUDE_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_CLAUDE_SUBMIT = "StructuredOutput"
_CLAUDE_SCHEMA_REFUSAL = "--json-schema is not a valid JSON Schema"
_LONGEST_ARGUMENT = 120_000


class ClaudeBackend(CliBackend):
    program, provider = "claude", "anthropic"

    async def ask(self, call: Call) -> Values:
        prompt = call.activation.prompt
        if prompt.lstrip().startswith("/"):  # it would be taken for a command
            prompt = f"Message:\n{prompt}"
        if self.form.is_text:
            return self.form.read((await self._converse(call, prompt)).text())
        return self.form.read((await self._converse_with_schema(call, prompt)).submission())

    async def _converse_with_schema(self, call: Call, prompt: str) -> _ClaudeListener:
        """Claude refuses much that is valid, such as `prefixItems`, but does so before it calls a model."""
        if len(schema := json.dumps(self.form.schema)) <= _LONGEST_ARGUMENT:
            try:
                return await self._converse(call, prompt, "--json-schema", schema)
            except NodeError as error:
                if _CLAUDE_SCHEMA_REFUSAL not in str(error) or call.transcript:
                    raise
        return await self._converse(
            call, self.asking_for_schema(prompt), "--json-schema", '{"type":"object"}'
        )

    async def _converse(self, call: Call, prompt: str, *options: str) -> _ClaudeListener:
        built_in = [name for name in self.tools if not name.startswith("mcp__")]
        whole_servers = [f"mcp__{server}" for server in self.servers if not self.tools_named_of(server)]
        picked = [f"mcp__{server}__{name}" for server in self.servers for name in self.tools_named_of(server)]
        listener = _ClaudeListener(call, built_in + picked)
        secrets = set(self.own_secrets) - call.secrets.child_environment().keys()
        with cli_launch() as launch:
            # --allowedTools only spares the approval; --tools is what takes the others away.
            launch.arguments += [*_CLAUDE_ARGUMENTS, *options, "--tools", ",".join(built_in)]
            if approved := self.allowed + whole_servers:
                launch.arguments += ["--allowedTools", ",".join(approved)]
            if self.servers:
                config = json.dumps(self._mcp_config(call, secrets))
                launch.arguments += ["--mcp-config", launch.file("mcp.json", config)]
            if call.instructions:  # long ones do not fit on a command line
                launch.arguments += [
                    "--append-system-prompt-file",
                    launch.file("system.txt", call.instructions),
                ]
            launch.variables |= _CLAUDE_VARIABLES | {"CLAUDE_ENV_FILE": _command_setup(launch, secrets)}
            await self.run(launch, listener, prompt)
        return listener

    def _mcp_config(self, call: Call, secrets: set[str]) -> dict[str, Any]:
        """Claude expands `${VAR}` itself, so no secret is written. A server sees only its own."""
        servers = {
            name: {"type": "http"} | server
            if "url" in server
            else launched_by_shell(call, server, _unsetting(secrets - server.get("env", {}).keys()))
            for name, server in self.servers.items()
        }
        return {"mcpServers": servers}


def _unsetting(variables: Iterable[str]) -> str:
    return "".join(f"unset {name}; " for name in sorted(variables))


def _command_setup(launch: CliLaunch, secrets: set[str]) -> str:
    """A script that Claude runs before each command.

    Each has a process group of its own, in which only a watcher can find what it leaves in the background.
    """
    users_own = f". {shlex.quote(file)}; " if (file := os.environ.get("CLAUDE_ENV_FILE")) else ""
    return launch.file("setup.sh", f"{users_own}{_unsetting(secrets)}{launch.watcher}\n")


class _ClaudeListener(CliListener):
    def __init__(self, call: Call, wanted_tools: list[str]) -> None:
        super().__init__(call)
        self._wanted_tools = wanted_tools
        self._result: dict[str, Any] = {}
        self._tool_names: dict[str, str] = {}
        self._tokens = 0
        self._usage: dict[str, int] = {}  # of the reply that is arriving
        self._has_text = self._was_cut = False
        self._written: list[str] = []  # the arguments of the latest tool call, as the model wrote them

    def hear(self, event: Any) -> None:
        match event:
            case {"type": "system", "subtype": "init"}:
                self._require_tools(event)
            case {"type": "system", "status": "requesting"}:
                self.call.environment.require_budget()
            case {"type": "stream_event", "event": part, "parent_tool_use_id": None}:
                self._hear_stream(part)
            case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._hear_block(role, block)
            case {"type": "result"}:
                self._hear_result(event)

    def _require_tools(self, start: dict[str, Any]) -> None:
        """Claude would go on without them, and the model would answer as best it could."""
        for server in start.get("mcp_servers", ()):
            if (status := server["status"]) != "connected":
                raise NodeError(f"claude cannot connect to the MCP server {server['name']!r} ({status})")
        offered = set(start.get("tools", self._wanted_tools))
        for name in self._wanted_tools:
            if name not in offered and not (name == "Agent" and "Task" in offered):  # one tool, two names
                raise NodeError(f"claude has no tool {name!r}, which 'allowed_tools' names")

    def _hear_stream(self, event: Any) -> None:
        match event:
            case {"type": "message_start", "message": message}:
                self.call.details["model"] = message.get("model")
                self._usage, self._has_text = {}, False
                self._count(message.get("usage", {}))
            case {"type": "content_block_start", "content_block": {"type": "tool_use"}}:
                self._written = []
            case {"type": "content_block_delta", "delta": {"partial_json": piece}}:
                self._written.append(piece)
            case {"type": "message_delta", "delta": {"stop_reason": reason}}:
                self._count(event.get("usage", {}))
                # Claude lets the model go on after its output limit, but gives only the last piece.
                self._was_cut |= reason == "max_tokens" and self._has_text
                self._was_cut &= reason != "tool_use"

    def _count(self, usage: dict[str, Any]) -> None:
        before = sum(self._usage.values())
        self._usage |= {name: usage[name] for name in _CLAUDE_TOKENS if usage.get(name)}
        self._spend(sum(self._usage.values()) - before)

    def _spend(self, tokens: int, cost: float | None = None) -> None:
        self._tokens += tokens
        self.call.environment.spend(self.call.activation, tokens, cost)

    def _hear_block(self, role: str, block: Any) -> None:
        match block:
            case {"type": "text", "text": text} if role == "assistant":
                self._has_text = True
                self.call.said(text)
            case {"type": "tool_use", "id": key, "name": name, "input": arguments} if name != _CLAUDE_SUBMIT:
                self._tool_names[key] = name
                self.call.called(name, arguments)
            case {"type": "tool_result", "tool_use_id": key, "content": content} if key in self._tool_names:
                if isinstance(content, list):
                    content = "\n".join(part.get("text", f"[{part['type']}]") for part in content)
                self.call.returned(self._tool_names[key], self.excerpt(content))

    def _hear_result(self, result: dict[str, Any]) -> None:
        """Its totals also hold what subagents and other side calls have spent. They run on across results."""
        by_model = result.get("modelUsage", {}).values()
        total = max(
            sum(usage.get(name) or 0 for usage in by_model for name in _CLAUDE_TOTALS),
            sum(result.get("usage", {}).get(name) or 0 for name in _CLAUDE_TOKENS),
        )
        if (cost := result.get("total_cost_usd")) is not None:
            cost -= self._result.get("total_cost_usd") or 0
        self._spend(max(total - self._tokens, 0), cost)
        self._result, self.has_finished = result, "result" in result
        if result.get("is_error") or not self.has_finished:
            self.failure = (
                result.get("result") or "; ".join(result.get("errors", ())) or result.get("subtype")
            )

    def text(self) -> str:
        if self._was_cut:
            raise NodeError("claude's reply was cut off (its output limit)")
        return str(self._result["result"])

    def submission(self) -> Any:
        if (submitted := self._result.get("structured_output")) is None:
            raise NodeError(
                f"claude gave no structured result; it said: {self.excerpt(self._result['result'])}"
            )
        # Claude rounds integers beyond 2**53, so the model's own text is taken if that is all that differs.
        with suppress(ValueError):
            written = "".join(self._written)
            if json.loads(written, parse_int=float) == json.loads(json.dumps(submitted), parse_int=float):
                return json.loads(written)
        return submitted
