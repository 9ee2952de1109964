"""Run the installed `flow` command, or any program that prints an envelope."""

import json
import os
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

FLOW = str(Path(sysconfig.get_path("scripts"), "flow"))
REPOSITORY = Path(__file__).parents[2]


@dataclass(frozen=True)
class Result:
    exit_code: int
    stdout: str
    stderr: str

    def __str__(self):
        return f"exit code {self.exit_code}\n--- stdout\n{self.stdout}\n--- stderr\n{self.stderr}"

    @property
    def json(self):
        """Standard output, which must be exactly one JSON value."""
        try:
            return json.loads(self.stdout)
        except ValueError:
            raise AssertionError(f"standard output is not JSON: {self}") from None

    @property
    def envelope(self):
        envelope = self.json
        assert set(envelope) == {"success", "message", "output", "context"}, str(self)
        return envelope

    @property
    def context(self):
        return self.envelope["context"]

    @property
    def output(self):
        """The output of a run, which must have succeeded."""
        assert self.exit_code == 0 and self.envelope["success"] is True, str(self)
        return self.envelope["output"]


def run_program(*command, cwd=None, env=None, stdin="", timeout=100):
    """Run `command` to its end. `env` adds to the test's environment."""
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def flow(*arguments, **options):
    """`flow("run", path, "--input", "x=1", cwd=folder).output`; the options are those of `run_program`."""
    return run_program(FLOW, *arguments, **options)
