"""Building the distributions, and installing them as users do."""

import shutil

import nox

from tasks.common import PACKAGES, ROOT, group


@nox.session(default=False)
def build(session: nox.Session) -> None:
    """Build every package and the meta-package into dist/."""
    session.install("uv")
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    for project in (*PACKAGES, ROOT):
        session.run("uv", "build", "--out-dir=dist", str(project), env={"FLOW_RELEASE_BUILD": "1"})


@nox.session(default=False, tags=["ci"])
def install(session: nox.Session) -> None:
    """Install from a clone, a git URL and wheels, with pip and uv, outside the checkout."""
    session.install("uv", *group("test"))
    session.run("pytest", "-m", "slow", "tests/install", *session.posargs)
