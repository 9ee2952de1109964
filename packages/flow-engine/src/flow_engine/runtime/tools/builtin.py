"""The tools that every workflow may name. Their docstrings are what the model reads."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from pydantic_ai import Tool

from ..agents.secrets import secrets_of
from ..environment import Environment
from ..subprocesses import ChildTimeoutError, run_child
from .files import WorkspaceFiles

MAX_TOOL_OUTPUT = 30_000


def built_in_tools(environment: Environment) -> dict[str, Any]:
    async def echo(text: str) -> str:
        """Return the text unchanged."""
        return text

    async def current_time() -> str:
        """The current date and time, in ISO 8601."""
        return datetime.now().astimezone().isoformat(timespec="seconds")

    async def bash(command: str, timeout: float = 60) -> str:
        """Run a bash command in the workspace. Processes that it leaves running are ended.

        Args:
            command: The command line.
            timeout: Seconds after which it is stopped.
        """
        try:
            result = await run_child(
                ["bash", "-c", command],
                cwd=environment.workspace,
                env=secrets_of(environment).child_environment(),
                limit=4 * MAX_TOOL_OUTPUT,  # the last cut comes after secrets are hidden, so it halves none
                timeout=timeout,
            )
            ending = f"[exit code {result.exit_code}]" if result.exit_code else ""
        except ChildTimeoutError as error:
            result, ending = error.result, f"[timed out after {timeout:g} s]"
        return "\n".join(filter(None, (result.stdout, result.stderr, ending))) or "[no output]"

    # A model often writes a file and uses it within one reply, so these calls keep their order.
    ordered: dict[str, Any] = {"bash": bash, "filesystem": WorkspaceFiles(environment).filesystem}
    tools = {name: Tool[Any](function, sequential=True) for name, function in ordered.items()}
    return {"echo": echo, "current_time": current_time, **tools}
