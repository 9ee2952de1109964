"""The long crash test."""

import nox

from tasks.common import run_pytest


@nox.session(default=False)
def kills(session: nox.Session) -> None:
    """Kill recorded runs 200 times at random moments, and resume them."""
    run_pytest(session, "-m", "slow", "tests/durability")
