"""`${VAR}` values: read at run time, passed only to their own server, and hidden everywhere else."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection
from typing import Any

from ..environment import Environment
from ..errors import NodeError

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
PROVIDER_KEYS = {
    "openai": ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "CODEX_API_KEY"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "copilot": ("GITHUB_COPILOT_API_KEY", "GITHUB_COPILOT_API_TOKEN", "COPILOT_GITHUB_TOKEN"),
    "ollama": ("OLLAMA_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
}
# A shorter value is no secret worth the name, and hiding it would garble every text that it occurs in.
_SHORTEST_SECRET = 6
_SHORTEST_KEY = 16  # local servers take any word as a key
_NO_SECRETS = ("HOME", "PATH", "PWD", "USER", "TMPDIR", "LANG")
_SETTING_NAME = re.compile(
    r"(.*_)?(STAGE|ENV|ENVIRONMENT|MODE|LEVEL|REGION|ZONE|DIR|FOLDER|ROOT|PATH|USER|USERNAME|OWNER|ORG|TEAM"
    r"|PROJECT|REPO|BRANCH|NAME|HOST|DB|DATABASE|SCHEMA|TABLE|BUCKET)"
)
_SETTING_VALUE = re.compile(r"[A-Za-z][A-Za-z._/-]{0,30}[0-9]{0,4}")


def variables_in(config: Any) -> list[str]:
    return VARIABLE.findall(json.dumps(config))


def expand_variables(config: Any) -> Any:
    if isinstance(config, dict):
        return {key: expand_variables(value) for key, value in config.items()}
    if isinstance(config, list):
        return [expand_variables(item) for item in config]
    return VARIABLE.sub(_variable_value, config) if isinstance(config, str) else config


def _variable_value(found: re.Match[str]) -> str:
    if found[1] not in os.environ:
        raise NodeError(f"the environment variable {found[1]}, which an MCP server needs, is not set")
    return os.environ[found[1]]


def _is_setting(name: str) -> bool:
    """Hiding a word such as `production` would garble results. Both name and value must look plain."""
    value = os.environ.get(name, "")
    is_plain = _SETTING_VALUE.fullmatch(value) or os.access(value, os.F_OK)
    return name in _NO_SECRETS or bool(_SETTING_NAME.fullmatch(name) and is_plain)


class Secrets:
    """Those of one run."""

    def __init__(self, environment: Environment) -> None:
        servers = [step.fields.get("mcp_servers") for step in environment.plan.steps_of("agent")]
        named = {name: _SHORTEST_SECRET for name in variables_in(servers) if not _is_setting(name)}
        shortest = {name: _SHORTEST_KEY for names in PROVIDER_KEYS.values() for name in names} | named
        self._names = set(shortest)
        values = {
            value: name for name in shortest if len(value := os.environ.get(name, "")) >= shortest[name]
        }
        self._stand_ins = {
            form: f"${{{name}}}"
            for value, name in values.items()
            for form in (value, json.dumps(value)[1:-1])
        }
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._stand_ins, key=len, reverse=True))))

    def hide(self, value: Any) -> Any:
        """A JSON value with each secret replaced by `${ITS_NAME}`."""
        if not self._stand_ins:
            return value
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._stand_ins[found[0]], value)
        if isinstance(value, dict):
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        return [self.hide(item) for item in value] if isinstance(value, list) else value

    def excerpt(self, text: str, limit: int) -> str:
        """The start and the end of a long text. Secrets go first, as one cut in two would not be found."""
        safe: str = self.hide(text)
        if len(safe) <= limit:
            return safe
        half = limit // 2
        return f"{safe[:half]}\n[... {len(safe) - 2 * half:,} characters left out ...]\n{safe[-half:]}"

    def safe_length(self, text: str) -> int:
        """How much of a text cannot be the start of a secret, whatever follows."""
        starts = [
            start
            for secret in self._stand_ins
            for start in range(max(0, len(text) - len(secret)), len(text))
            if secret.startswith(text[start:])
        ]
        return min(starts, default=len(text))

    def child_environment(self, keep: Collection[str] = ()) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name in keep or name not in self._names}


def secrets_of(environment: Environment) -> Secrets:
    secrets: Secrets = environment.shared("secrets", lambda: Secrets(environment))
    return secrets
