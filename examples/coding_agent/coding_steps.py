"""The scripts of the coding agent."""

import hashlib
import os
import shlex
import subprocess
from fnmatch import fnmatch
from pathlib import Path

# The tests run code that a model wrote, so provider keys stay out of their environment.
KEPT_VARIABLES = ("PATH", "HOME", "LANG", "TMPDIR", "VIRTUAL_ENV")
NOT_THE_PROJECT = ("__pycache__", "node_modules", "site-packages")


def prepare(ctx, starter, protected):
    if not any(ctx.workspace.iterdir()):
        for name, text in starter.items():
            (ctx.workspace / name).write_text(text, encoding="utf-8")
    if not (digests := _digests(ctx.workspace, protected)):
        raise ValueError(f"no file in {ctx.workspace} matches {protected}: name the tests in `protected`")
    return digests


def run_tests(ctx, test_command, protected, digests):
    now = _digests(ctx.workspace, protected)
    if changed := sorted({name for name, _ in now.items() ^ digests.items()}):
        return _failure(
            "You may not change, delete or add test files. Put these back as they were, and repair the code.",
            "\n".join(changed),
        )
    try:
        done = subprocess.run(
            shlex.split(test_command),
            cwd=ctx.workspace,
            env={name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=300,
        )
    except subprocess.TimeoutExpired:
        return _failure("The tests did not finish in five minutes. Repair the code.")
    if done.returncode:
        return _failure("The tests fail. Repair the code.", done.stdout)
    return {"passed": True, "feedback": ""}


def _failure(advice, details=""):
    return {"passed": False, "feedback": f"{advice}\n\n{details[-8000:]}".strip()}


def _digests(workspace, patterns):
    """Of each file whose name, or the name of a folder that it is in, matches."""
    digests = {}
    for folder, folders, names in os.walk(workspace):
        folders[:] = [name for name in folders if name[0] != "." and name not in NOT_THE_PROJECT]
        for file in (Path(folder, name) for name in names):
            place = file.relative_to(workspace)
            if any(fnmatch(part, pattern) for part in place.parts for pattern in patterns) and file.is_file():
                digests[place.as_posix()] = hashlib.sha256(file.read_bytes()).hexdigest()
    return digests
