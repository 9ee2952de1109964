"""What the CLI backends share: finding the program, and running it in the workspace."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..environment import Environment
from ..errors import NodeError
from ..plan import ModelChoice, Step
from ..subprocesses import ChildResult, run_child
from .calls import Call, ResultForm
from .secrets import PROVIDER_KEYS, variables_in


class CliBackend:
    program: str
    provider: str  # whose keys it may see

    def __init__(self, step: Step) -> None:
        self.fields = step.fields
        self.form = ResultForm(step.outputs)
        self.servers = step.fields.get("mcp_servers", {})

    def prepare(self, environment: Environment, defaults: ModelChoice) -> None:
        self._binary()

    def _binary(self) -> str:
        variable = f"FLOW_CLI_BIN_{self.program.upper()}_CLI"
        name = os.environ.get(variable) or os.environ.get("FLOW_CLI_BIN") or self.program
        if not (found := shutil.which(name)):
            raise NodeError(f"cannot find the program {name!r}: install it, or set {variable}")
        return str(Path(found).absolute())

    async def run(
        self, call: Call, arguments: Sequence[str], prompt: str, variables: dict[str, str]
    ) -> ChildResult:
        call.details |= {"provider": self.fields["backend"], "model": self.fields.get("model")}
        keep = (*PROVIDER_KEYS[self.provider], *variables_in(self.servers))
        return await run_child(
            [self._binary(), *arguments],
            cwd=call.environment.workspace,
            env=call.secrets.child_environment(keep) | variables,
            stdin=prompt.encode(errors="replace"),
        )

    def failure(self, result: ChildResult, reason: str | None) -> NodeError:
        detail = (
            reason or result.stderr.strip()[-2000:] or result.stdout.strip()[-2000:] or "it printed nothing"
        )
        return NodeError(
            f"{self.program} failed{f' with exit code {result.exit_code}' if result.exit_code else ''}: {detail}"
        )
