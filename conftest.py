"""Keeps tests, and the processes that they start, away from real models and the user's own state."""

import os
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

# Seeded, and blind to how fast the machine is.
settings.register_profile(
    "flow", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("flow")

OUTSIDE_SETTINGS = re.compile(
    r"(FLOW|OPENAI|ANTHROPIC|CLAUDE|CODEX|GOOGLE|GEMINI|OLLAMA|OPENROUTER|COPILOT|GITHUB_COPILOT|AZURE_OPENAI"
    r"|PYDANTIC_AI|LOGFIRE|OTEL|TEMPORAL)_.*|.*_API_KEY|CLAUDECODE|GITHUB_TOKEN|GH_TOKEN|DBUS_SESSION_BUS_ADDRESS"
)
USER_FOLDERS = ("XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR")


def redirect_user_folders(patch, root):
    for name in USER_FOLDERS:
        folder = Path(root, name.split("_")[1].lower())
        folder.mkdir(mode=0o700)
        patch.setenv(name, str(folder))


def pytest_configure(config):
    """Runs before collection, so it also covers module-level code and fixtures of any scope."""
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for name in list(filter(OUTSIDE_SETTINGS.fullmatch, os.environ)):
        patch.delenv(name)
    for name in ("NO_PROXY", "no_proxy"):
        patch.setenv(name, "127.0.0.1,localhost,::1", prepend=",")

    # Installers keep their real caches, or each test that builds an environment would download it afresh.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name, tool in (("UV_CACHE_DIR", "uv"), ("PIP_CACHE_DIR", "pip")):
        patch.setenv(name, os.environ.get(name, str(cache / tool)))

    root = tempfile.TemporaryDirectory(prefix="flow-tests-")
    config.add_cleanup(root.cleanup)
    redirect_user_folders(patch, root.name)


@pytest.fixture(autouse=True)
def _own_user_folders():
    """Each test starts with no recorded runs and no schedules."""
    with (
        tempfile.TemporaryDirectory(prefix="flow-", ignore_cleanup_errors=True) as root,
        pytest.MonkeyPatch.context() as patch,
    ):
        redirect_user_folders(patch, root)
        yield
