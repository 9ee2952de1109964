"""The scheduling tests that take long or download packages."""

import nox

from tasks.common import run_pytest


@nox.session(default=False, tags=["ci"])
def scheduling(session: nox.Session) -> None:
    """Send 500 events through three kills of the listener; fire an agent from its own environment."""
    run_pytest(session, "-m", "slow", "packages/flow-scheduling/tests")
