"""Connect to a provider's models through pydantic-ai, configured by the provider's usual variables."""

from __future__ import annotations

import os
from typing import Any

from ..environment import Environment
from ..errors import NodeError
from ..plan import ModelChoice
from .calls import missing_sdk
from .secrets import PROVIDER_KEYS

_PYDANTIC_NAMES = {"copilot": "github-copilot"}
_LOCAL_OLLAMA = "http://localhost:11434/v1"


def model_for(environment: Environment, choice: ModelChoice, *, searches: bool, resends: bool) -> Any:
    """With `resends`, the client tries a request twice more after a 429, a 5xx or a lost connection."""
    provider, name = choice
    if provider not in PROVIDER_KEYS:
        problem = f"there is no provider {provider!r}" if provider else "it has no provider"
        raise NodeError(f"{problem}; choose from {', '.join(PROVIDER_KEYS)}")
    if not name:
        raise NodeError("it has no model; set 'model' on the node or in 'defaults', or pass --model")
    if searches and provider == "ollama":
        raise NodeError("the provider 'ollama' has no web search")

    def make() -> Any:
        client = environment.shared((provider, resends), lambda: _connect(environment, provider, resends))
        return _make_model(provider, name, client, searches)

    try:
        return environment.shared((choice, searches, resends), make)
    except ImportError as error:
        raise missing_sdk(error) from None


def _connect(environment: Environment, provider: str, resends: bool) -> Any:
    from pydantic_ai.exceptions import UserError
    from pydantic_ai.providers import infer_provider_class

    _check_keys(provider)
    options: dict[str, Any] = {}
    if provider == "ollama":
        options["base_url"] = os.environ.get("OLLAMA_BASE_URL") or _LOCAL_OLLAMA
    elif provider == "google" and resends:
        from google.genai.types import HttpRetryOptions

        options["retry_options"] = HttpRetryOptions(attempts=3)
    try:
        connected: Any = infer_provider_class(_PYDANTIC_NAMES.get(provider, provider))(**options)
    except UserError:
        raise NodeError(f"the provider {provider!r} needs a key: set {PROVIDER_KEYS[provider][0]}") from None
    if provider == "openrouter" and os.environ.get("OPENROUTER_BASE_URL"):
        connected.client.base_url = os.environ["OPENROUTER_BASE_URL"]
    if provider != "google":
        connected.client.max_retries = 2 if resends else 0

    async def close() -> None:
        async with connected:  # leaving closes its connections
            pass

    environment.closers.append(close)
    return connected


def _check_keys(provider: str) -> None:
    """The clients' own messages for these slips do not name them."""
    keys = {name: os.environ[name] for name in PROVIDER_KEYS[provider] if name in os.environ}
    for name, key in keys.items():
        if key != key.strip():
            raise NodeError(f"{name} starts or ends with a space or a line break")
        if not any(keys.values()) and provider != "ollama":
            raise NodeError(f"the provider {provider!r} needs a key, and {name} is empty")


def _make_model(provider: str, name: str, client: Any, searches: bool) -> Any:
    from pydantic_ai.models import infer_model

    kind = _PYDANTIC_NAMES.get(provider, provider)
    if provider == "openai":
        # Compatible servers usually speak only Chat Completions. That has no search, and OpenAI's own newer
        # models, which a gateway may serve, take no tools through it.
        lacks_tools = client.model_profile(name).get("openai_chat_function_tools_require_reasoning_off")
        is_compatible = os.environ.get("OPENAI_BASE_URL") and not searches and not lacks_tools
        kind = "openai-chat" if is_compatible else "openai-responses"
    elif provider == "copilot" and searches:
        kind = "openai-responses"
    return infer_model(f"{kind}:{name}", provider_factory=lambda _: client)
