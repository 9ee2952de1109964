"""The CLI backends against the real programs."""

import os
import shutil
import subprocess

import nox

from tasks.common import group, install_project

PROGRAMS = ("@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.4")


@nox.session(default=False, tags=["ci"])
def real_clis(session: nox.Session) -> None:
    """Run workflows through Claude Code and Codex, against a scripted model. Needs npm."""
    folder = session.cache_dir.resolve() / "clis"
    options = [f"--prefix={folder}", "--no-audit", "--no-fund"]
    session.run("npm", "install", *options, *PROGRAMS, external=True, silent=True)
    install_project(session, *group("test"), extras=())

    session.env["REAL_CLIS"] = str(folder / "node_modules/.bin")
    pytest = ["pytest", "-m", "slow", "tests/real_clis", *session.posargs]
    session.run(*_without_network(session), *pytest, external=True)


def _without_network(session: nox.Session) -> list[str]:
    """The words that run a command with loopback alone, where the system allows that."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if shutil.which("unshare") and subprocess.run([*unshare, "true"]).returncode == 0:
        return [*unshare, "env", "REAL_CLIS_OWN_NETWORK=1"]
    session.warn("No network namespace can be made here, so the programs run with the network in reach.")
    return []
