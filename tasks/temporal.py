"""Workflows on a real Temporal server. The `parity` session has the conformance cases."""

import nox

from tasks.common import run_pytest


@nox.session(default=False, tags=["ci"])
def temporal(session: nox.Session) -> None:
    """Kill workers, restart the server and cross Temporal's limits, at sizes that take minutes."""
    session.run("temporal", "--version", external=True)
    run_pytest(session, "-n", "2", "-m", "slow", "-k", "not full", "tests/temporal")


@nox.session(default=False)
def temporal_full(session: nox.Session) -> None:
    """Run 5,000 fan items, a loop that continues as new under Temporal's own settings, and a busy worker."""
    session.run("temporal", "--version", external=True)
    run_pytest(session, "-m", "slow", "-k", "full", "tests/temporal")
