"""Diagrams against the programs that read them."""

import nox

from tasks.common import run_pytest


@nox.session(default=False, tags=["ci"])
def mermaid(session: nox.Session) -> None:
    """Parse the output of `flow graph --mermaid` with Mermaid itself. Needs npm."""
    session.run("npm", "--version", external=True)  # fail here rather than skip the test
    run_pytest(session, "-m", "slow", "packages/flow-cli/tests/test_mermaid_parser.py")
