"""Time whole processes, and check what they print."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.stopwatch import LIMIT_SECONDS
from benchmarks.harness.workflows import Case
from support.command import FLOW

HERE = Path(__file__).parent
REPEATS = 3
ENOUGH_SECONDS = 4


class BenchmarkError(Exception):
    """What was being timed failed, or gave a wrong answer."""


class TooSlow(BenchmarkError):
    """A process was ended at the stopwatch's limit."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise BenchmarkError(problem)


def clean_environment(home: Path) -> dict[str, str]:
    """No key, Flow setting or Python setting of the caller's reaches what is timed."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        yield Path(folder)


class Project:
    """A case saved in a folder, which is also the home of every command that is run on it."""

    def __init__(self, folder: Path, case: Case, env: dict[str, str]) -> None:
        self.folder, self.case = folder, case
        self.store = folder / "store"
        self.input_options = case.save(folder)
        self._env = clean_environment(folder) | {"FLOW_CHECKPOINT_DIR": str(self.store)} | env

    def time(self, *command: str, exit_code: int = 0) -> tuple[Cost, str]:
        """The cost of a command, and its standard output."""
        report = self.folder / "cost.txt"
        watched = [sys.executable, "-I", "-S", HERE / "stopwatch.py", report, *command]
        done = subprocess.run(watched, cwd=self.folder, env=self._env, capture_output=True, encoding="utf-8")
        require(done.returncode == 0, done.stderr)
        seconds, peak, code = map(float, report.read_text().split())
        if seconds >= LIMIT_SECONDS:
            raise TooSlow(f"stopped after {LIMIT_SECONDS} s")
        problem = f"exit code {code:.0f}: {done.stdout[:500]} {done.stderr[-500:]}"
        require(code == exit_code, f"{' '.join(command)}: {problem}")
        return Cost(seconds, peak / 1e6), done.stdout

    def time_run(self, *command: str, runs: int = 1) -> Cost:
        """The cost of a command that prints the envelope of a run, or of several with one on each line."""
        cost, text = self.time(*command)
        outputs = [json.loads(each)["output"] for each in (text.splitlines() if runs > 1 else [text])]
        require(outputs == [{"result": self.case.result}] * runs, f"wrong answer: {outputs!r:.300}")
        return cost

    def through_api(self, runs: int = 1, record: bool = False) -> Cost:
        program = (sys.executable, "-P", str(HERE / "api_run.py"))
        return self.time_run(*program, str(runs), str(self.store) * record, *self.case.inputs, runs=runs)

    def through_command(self, *options: str) -> Cost:
        return self.time_run(FLOW, "run", "flow.json", *self.input_options, *options)

    def generate(self) -> Cost:
        return self.time(FLOW, "generate", "flow.json", "-o", "module.py")[0]

    def through_module(self, *options: str) -> Cost:
        if not (self.folder / "module.py").exists():
            self.generate()
        return self.time_run(sys.executable, "module.py", *self.input_options, *options)


@contextmanager
def project_for(case: Case, env: dict[str, str] | None = None) -> Iterator[Project]:
    with scratch_folder() as folder:
        yield Project(folder, case, env or {})


def median_costs(*timers: Callable[[], Cost], repeats: int = REPEATS) -> list[Cost]:
    """Each timer's median. They take turns, so that drift falls on all alike; slow ones get fewer turns."""
    rounds: list[list[Cost]] = []
    while len(rounds) < repeats and sum(max(costs).seconds for costs in rounds) < ENOUGH_SECONDS:
        rounds.append([timer() for timer in timers])
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]
