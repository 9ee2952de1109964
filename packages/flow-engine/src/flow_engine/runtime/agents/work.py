"""Agent nodes: put the instructions together, ask the backend, and keep secrets out of what comes back."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from ..activations import Activation
from ..environment import Environment
from ..errors import NodeError, describe_error
from ..modules import FolderModules
from ..plan import ModelChoice, Step
from ..ports import read_outputs
from ..values import Values
from .calls import Backend, Call, missing_sdk
from .secrets import expand_variables
from .skills import read_skill


class AgentWork:
    def __init__(
        self, step: Step, modules: FolderModules, manifest: Mapping[str, str], skills: Mapping[str, str]
    ) -> None:
        self.lane = "process" if "backend" in step.fields else "loop"
        self._step, self._modules, self._given_skills = step, modules, skills
        self._manifest = {name: manifest[name] for name in step.fields.get("tools", ()) if name in manifest}
        self._backend: Backend | None = None

    @cached_property
    def _skills(self) -> list[str]:
        given, folder = self._given_skills, self._modules.folder
        return [
            given[name] if name in given else read_skill(name, folder)
            for name in self._step.fields.get("skills", ())
        ]

    def sources(self) -> list[str]:
        references = list(self._manifest.values())
        return (
            self._skills
            + references
            + [text for each in references for text in self._modules.sources_of(each)]
        )

    def prepare(self, environment: Environment, defaults: ModelChoice) -> None:
        _ = self._skills
        expand_variables(self._step.fields.get("mcp_servers"))
        self._backend = self._backend or self._make_backend()
        self._backend.prepare(environment, defaults)

    def _make_backend(self) -> Backend:
        if self._step.fields.get("backend") == "claude-cli":
            from .claude import ClaudeBackend

            return ClaudeBackend(self._step)
        if self._step.fields.get("backend") == "codex-cli":
            from .codex import CodexBackend

            return CodexBackend(self._step)
        try:
            from .sdk import SdkBackend

            return SdkBackend(self._step, self._modules, self._manifest)
        except ImportError as error:
            raise missing_sdk(error) from None

    async def perform(self, activation: Activation, environment: Environment) -> Values:
        assert self._backend
        environment.require_budget()
        call = Call(
            activation, environment, "\n\n".join(filter(None, [activation.system_prompt, *self._skills]))
        )
        try:
            outputs = await self._backend.ask(call)
            if (hidden := call.secrets.hide(outputs)) != outputs:
                outputs = read_outputs(self._step.outputs, hidden)
        except Exception as error:
            raise NodeError(call.secrets.hide(describe_error(error))) from None
        finally:
            call.end_text()
            activation.details = call.secrets.hide(call.details | {"transcript": call.transcript})
        return outputs
