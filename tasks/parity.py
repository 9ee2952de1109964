"""Parity between the interpreter, generated code and Temporal."""

import nox

from tasks.common import run_pytest


@nox.session(default=False, tags=["ci"])
def parity(session: nox.Session) -> None:
    """Run the conformance cases, examples and random graphs on every engine, and compare the results."""
    run_pytest(session, "-n", "2", "-m", "slow", "tests/parity", more=["uv"])
