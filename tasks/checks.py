"""The default sessions."""

import nox

from tasks.common import PACKAGES, group, install_project, run_pytest


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, formatting and the direction of imports."""
    session.install(*group("lint"))
    session.install("--no-deps", *(f"--editable={package}" for package in PACKAGES))
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Type-check the source of every package."""
    install_project(session, *group("types", "test"))
    session.run("mypy", *(str(package / "src") for package in PACKAGES))


@nox.session
def tests(session: nox.Session) -> None:
    """Run the test suite; `nox -s tests -- PATH` runs part of it."""
    run_pytest(session, "-n", "2")
