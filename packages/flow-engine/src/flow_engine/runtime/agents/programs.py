"""What the CLI backends share: finding the program, running it in the workspace, and hearing what it does."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..environment import Environment
from ..errors import NodeError
from ..plan import ModelChoice, Step
from ..subprocesses import run_child
from ..values import value_text
from .calls import Call, ResultForm
from .secrets import PROVIDER_KEYS, variables_in

_EXCERPT_LENGTH = 4000


class CliLaunch:
    """What one start of a program is given. The files, and the processes, last as long as `cli_launch`.

    `watcher` is shell code that ends its own process group when a pipe closes, which also happens if Flow is
    killed. Claude would otherwise go on spending with nobody listening.
    """

    def __init__(self, folder: Path, pipe: Path) -> None:
        self.arguments: list[str] = []
        self.variables: dict[str, str] = {}
        self._folder = folder
        # Opening the pipe for writing too, for a moment, spares a wait for a writer that is gone.
        opening = "4<>{0} 3<{0} 4>&-".format(shlex.quote(str(pipe)))
        self.watcher = f"( {{ read -r _ <&3; kill -s KILL 0; }} >/dev/null 2>&1 & ) {opening}"

    def file(self, name: str, text: str) -> str:
        (path := self._folder / name).write_text(text, "utf-8", errors="replace")
        return str(path)


@contextmanager
def cli_launch() -> Iterator[CliLaunch]:
    with tempfile.TemporaryDirectory(prefix="flow-") as folder:
        os.mkfifo(pipe := Path(folder, "lifeline"))
        with pipe.open("r+b", buffering=0):
            yield CliLaunch(Path(folder), pipe)


class CliListener:
    """Follows the events that a program prints, so that what it did is known even if it never finishes."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.failure: str | None = None
        self.has_finished = False
        self.other_output: list[str] = []

    def hear_line(self, line: bytes) -> None:
        text = line.decode(errors="replace")
        try:
            event = json.loads(text)
        except ValueError:
            self.other_output.append(text)
        else:
            self.hear(event)

    def hear(self, event: Any) -> None:
        raise NotImplementedError

    def excerpt(self, text: str) -> str:
        return self.call.secrets.excerpt(text.strip(), _EXCERPT_LENGTH)


class CliBackend:
    program: str
    provider: str  # whose keys it may see

    def __init__(self, step: Step) -> None:
        self.fields = step.fields
        self.form = ResultForm(step.outputs)
        self.servers: dict[str, dict[str, Any]] = step.fields.get("mcp_servers", {})
        self.allowed: list[str] = list(step.fields.get("allowed_tools", ()))
        # `Bash(git *)` is a rule for the tool `Bash`.
        self.tools = list(dict.fromkeys(rule.partition("(")[0] for rule in self.allowed))
        self.own_secrets = (*PROVIDER_KEYS[self.provider], *variables_in(self.servers))

    def prepare(self, environment: Environment, defaults: ModelChoice) -> None:
        self._binary()

    def _binary(self) -> str:
        variable = f"FLOW_CLI_BIN_{self.program.upper()}_CLI"
        name = os.environ.get(variable) or os.environ.get("FLOW_CLI_BIN") or self.program
        if not (found := shutil.which(name)):
            raise NodeError(f"cannot find the program {name!r}: install it, or set {variable}")
        return str(Path(found).absolute())

    def tools_named_of(self, server: str) -> list[str]:
        """The tools that `allowed_tools` picks from an MCP server. If it picks none, all are allowed."""
        prefix = f"mcp__{server}__"
        named = [name.removeprefix(prefix) for name in self.tools if name.startswith(prefix)]
        return [] if "*" in named or f"mcp__{server}" in self.tools else named

    def asking_for_schema(self, prompt: str) -> str:
        schema = value_text(self.form.schema)
        return f"{prompt}\n\nGive the result as only a JSON object that fits this JSON Schema: {schema}"

    async def run(self, launch: CliLaunch, listener: CliListener, prompt: str) -> None:
        """Raises `NodeError`, in the program's own words, unless it finishes well."""
        call, model = listener.call, self.fields.get("model")
        call.details |= {"provider": self.fields["backend"], "model": model}
        folders = [f"--add-dir={folder}" for folder in call.environment.settings.allow_paths]
        command = [self._binary(), *launch.arguments, *folders, *([f"--model={model}"] if model else [])]
        ended = await run_child(
            ["/bin/sh", "-c", f'{launch.watcher}; exec "$@"', self.program, *command],
            cwd=call.environment.workspace,
            env=call.secrets.child_environment(self.own_secrets) | launch.variables,
            stdin=prompt.encode(errors="replace"),
            on_line=listener.hear_line,
        )
        if ended.exit_code or listener.failure or not listener.has_finished:
            how = f" with exit code {ended.exit_code}" if ended.exit_code else ""
            reason = listener.failure or "\n".join([*listener.other_output, ended.stderr])
            raise NodeError(f"{self.program} failed{how}: {listener.excerpt(reason) or 'it gave no result'}")


def launched_by_shell(call: Call, server: Mapping[str, Any], setup: str) -> dict[str, Any]:
    """A stdio MCP server that runs `setup`, then starts in the workflow's folder, as an SDK node's does."""
    folder = Path(call.activation.frame.plan.folder, server.get("cwd", ""))
    script = f'{setup}cd "$0" && exec "$@"'
    arguments = ["-c", script, str(folder), server["command"], *server.get("args", ())]
    others = {key: value for key, value in server.items() if key != "cwd"}
    return others | {"command": "/bin/sh", "args": arguments}
