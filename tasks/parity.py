"""Parity between the interpreter and generated code."""

import nox

from tasks.common import run_pytest


@nox.session(default=False, tags=["ci"])
def parity(session: nox.Session) -> None:
    """Run the conformance cases, examples and random graphs on the interpreter, the module and the bundle."""
    temporal = "--ignore=tests/parity/test_temporal_parity.py"  # it needs a server, and has its own session
    run_pytest(session, "-n", "2", "-m", "slow", "tests/parity", temporal, more=["uv"])
