"""The page of `flow ui`, in a real browser."""

import shutil

import nox

from tasks.common import ROOT, group, install_project, run_pytest


def require_chromium(session: nox.Session) -> None:
    if not any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        session.error("Chromium is not on PATH; on Debian: apt-get install chromium")


@nox.session(default=False, tags=["ci"])
def browser(session: nox.Session) -> None:
    """Test `flow ui` in headless Chromium."""
    require_chromium(session)
    run_pytest(session, "-m", "slow", "tests/browser", more=group("browser"))


@nox.session(default=False)
def screenshot(session: nox.Session) -> None:
    """Take docs/images/ui.png afresh."""
    require_chromium(session)
    install_project(session, *group("browser"))
    session.env["PYTHONPATH"] = str(ROOT / "tests")
    session.run("python", "tests/browser/screenshot.py", "docs/images/ui.png")
