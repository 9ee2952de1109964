"""What the sessions share."""

from collections.abc import Iterable
from pathlib import Path

import nox

ROOT = Path(__file__).parent.parent
PACKAGES = sorted(path.parent for path in ROOT.glob("packages/*/pyproject.toml"))
ENGINE_EXTRAS = ("agents", "otel", "temporal")


def group(*names: str) -> tuple[str, ...]:
    """The requirements in these dependency groups of the root pyproject.toml."""
    return nox.project.dependency_groups(nox.project.load_toml(ROOT / "pyproject.toml"), *names)


def install_project(session: nox.Session, *more: str, extras: Iterable[str] = ENGINE_EXTRAS) -> None:
    """Install every package in editable mode, with the engine's `extras` and `more` requirements.

    One command names them all, so that no sibling is looked up on an index.
    """
    suffix = {"flow-engine": f"[{','.join(extras)}]" if extras else ""}
    editables = [f"--editable={package}{suffix.get(package.name, '')}" for package in PACKAGES]
    session.install(*editables, *more)


def run_pytest(session: nox.Session, *arguments: str, more: Iterable[str] = ()) -> None:
    """Install the project with its test dependencies, then run pytest. Arguments after `--` are added."""
    install_project(session, *group("test"), *more)
    session.run("pytest", *arguments, *session.posargs)
