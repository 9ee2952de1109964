"""Flow's development tasks. `nox` runs lint, types and tests; `nox --list` shows the rest.

Every module in tasks/ is loaded, so a new session is a new file there. Give it `default=False` to keep it out
of a plain `nox`, and `tags=["ci"]` to have CI run it after the default sessions.
"""

import importlib
import pkgutil
import sys
from pathlib import Path

import nox

ROOT = Path(__file__).parent

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"

sys.path.insert(0, str(ROOT))
for module in pkgutil.iter_modules([str(ROOT / "tasks")]):
    importlib.import_module(f"tasks.{module.name}")
