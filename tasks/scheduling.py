"""The hook listener under load."""

import nox

from tasks.common import run_pytest


@nox.session(default=False, tags=["ci"])
def scheduling(session: nox.Session) -> None:
    """Send the hook listener 500 events, and kill it three times meanwhile."""
    run_pytest(session, "-m", "slow", "packages/flow-scheduling/tests")
