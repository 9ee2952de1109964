"""The benchmarks of single features: each `benchmarks/NAME.py` with `measure() -> [(label, figure)]`."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

from benchmarks import ROOT
from benchmarks.harness.processes import clean_environment, require, scratch_folder
from benchmarks.harness.sections import Section, table

SCRIPTS = {path.stem: path for path in sorted(ROOT.glob("benchmarks/[!_]*.py"))}
_MEASURE = """
import json, pathlib, runpy, sys
script, report = map(pathlib.Path, sys.argv[1:])
sys.path[:1] = [str(script.parent), str(script.parent.parent)]
try:
    result = {"rows": runpy.run_path(str(script))["measure"]()}
except (FileNotFoundError, ModuleNotFoundError) as error:
    result = {"missing": str(error)}
report.write_text(json.dumps(result))
"""


class Skipped(Exception):
    """A program or library that the benchmark needs is not installed."""


def report(script: Path) -> Section:
    with scratch_folder() as home:
        command = [sys.executable, "-c", _MEASURE, script, home / "result.json"]
        done = subprocess.run(command, cwd=home, env=clean_environment(home), stdout=sys.stderr)
        require(done.returncode == 0, f"{script.name} ended with exit code {done.returncode}")
        result = json.loads((home / "result.json").read_text())
    if "missing" in result:
        raise Skipped(result["missing"])
    return Section(table(["What", "Figure"], result["rows"]))
