"""The `claude-cli` backend."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path
from typing import Any

from ..errors import NodeError
from ..values import Values
from .calls import Call
from .programs import CliBackend

# Without the last three, it would load the workspace's own MCP servers and hooks, and wait for approvals.
_CLAUDE_ARGUMENTS = (
    "-p",
    "--output-format",
    "json",
    "--strict-mcp-config",
    "--setting-sources",
    "",
    "--permission-mode",
    "dontAsk",
)
# Prompts hold users' data, in which `@file` would otherwise send that file.
_CLAUDE_VARIABLES = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
_CLAUDE_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class ClaudeBackend(CliBackend):
    program, provider = "claude", "anthropic"

    async def ask(self, call: Call) -> Values:
        prompt = call.activation.prompt
        if prompt.lstrip().startswith("/"):  # it would be taken for a command
            prompt = f"Message:\n{prompt}"
        with tempfile.TemporaryDirectory(prefix="flow-") as folder:
            result = await self.run(call, self._arguments(call, Path(folder)), prompt, _CLAUDE_VARIABLES)
        try:
            reply = json.loads(result.stdout)
            tokens = sum(reply.get("usage", {}).get(name) or 0 for name in _CLAUDE_TOKENS)
        except (ValueError, AttributeError):
            raise self.failure(result, None) from None
        call.environment.spend(call.activation, tokens, reply.get("total_cost_usd"))
        if result.exit_code or reply.get("is_error") or "result" not in reply:
            raise self.failure(
                result, reply.get("result") or "; ".join(reply.get("errors", ())) or reply.get("subtype")
            )
        call.said(reply["result"])
        return self._outputs(reply)

    def _outputs(self, reply: dict[str, Any]) -> Values:
        if reply.get("stop_reason") == "max_tokens":
            raise NodeError("claude's reply was cut off (its output limit)")
        if self.form.is_text:
            return self.form.read(reply["result"])
        if reply.get("structured_output") is None:
            raise NodeError(f"claude gave no structured result; it said: {reply['result'][:500]}")
        return self.form.read(reply["structured_output"])

    def _arguments(self, call: Call, folder: Path) -> list[str]:
        allowed: list[str] = list(self.fields.get("allowed_tools", ()))
        # --allowedTools only spares the approval; --tools is what takes the others away.
        offered = dict.fromkeys(name.partition("(")[0] for name in allowed if not name.startswith("mcp__"))
        arguments = [*_CLAUDE_ARGUMENTS, "--no-session-persistence", "--tools", ",".join(offered)]
        for server in self.servers:
            if not any(f"{name}__".startswith(f"mcp__{server}__") for name in allowed):
                allowed.append(f"mcp__{server}")
        if allowed:
            arguments.append(f"--allowedTools={','.join(allowed)}")
        if self.servers:  # it expands ${VAR} itself, so no secret is written
            servers = {
                name: ({"type": "http"} if "url" in server else {}) | server
                for name, server in self.servers.items()
            }
            (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
            arguments += ["--mcp-config", str(folder / "mcp.json")]
        if call.instructions:  # a long one does not fit on a command line
            (folder / "system.txt").write_text(call.instructions, "utf-8", errors="replace")
            arguments += ["--append-system-prompt-file", str(folder / "system.txt")]
        if "model" in self.fields:
            arguments += ["--model", self.fields["model"]]
        if not self.form.is_text:
            arguments += ["--json-schema", json.dumps(self.form.schema)]
        return arguments
