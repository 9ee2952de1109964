"""Git repositories for tests, unaffected by the user's own git settings."""

import os

from support.command import run_program


def git(repository, *arguments):
    identity = ["-c", "user.name=Flow tests", "-c", "user.email=tests@flow.invalid"]
    result = run_program("git", *identity, *arguments, cwd=repository, env={"GIT_CONFIG_GLOBAL": os.devnull})
    assert result.exit_code == 0, str(result)
    return result.stdout


def commit(repository, files=None):
    """Write `files` (path → text) and commit everything, making the repository if there is none."""
    for name, text in (files or {}).items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text, encoding="utf-8")
    git(repository, "init")
    git(repository, "add", "--all")
    git(repository, "commit", "--message=Change files")
