"""Flow's benchmark: `nox -s bench`. It writes workflows and serves a model with the tests' helpers."""

import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent

sys.path.append(str(ROOT / "tests"))
