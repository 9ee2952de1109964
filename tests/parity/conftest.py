"""The module and the bundle as engines, each in an environment that has only what it asks for."""

import re
import shutil
import sys
import tomllib
from functools import cache

import pytest

from flow_codegen import write_bundle, write_module
from flow_schema import load_workflow
from support.command import run_program


@pytest.fixture(scope="session")
def python_with(tmp_path_factory):
    """Gives the Python of a new environment, from the text of a requirements file."""
    if not (uv := shutil.which("uv")):
        pytest.skip("uv is not installed")

    @cache
    def python_with(requirements):
        folder = tmp_path_factory.mktemp("environment")
        python = folder / "bin/python"
        for command in (
            ["venv", f"--python={sys.executable}", folder],
            ["pip", "install", f"--python={python}", "--requirement=-"],
        ):
            done = run_program(uv, *command, stdin=requirements, timeout=300)
            assert done.exit_code == 0, str(done)
        assert "No module named 'flow_schema'" in run_program(python, "-c", "import flow_schema").stderr
        return python

    return python_with


@pytest.fixture(autouse=True)
def _cached_bytecode(monkeypatch):
    """Without it, each run with an agent would compile the model clients afresh."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture
def generated(python_with, tmp_path):
    def module(workflow):
        path = workflow.with_name("generated.py")
        header = re.match(
            r"# /// script\n(.*?)# ///\n", write_module(load_workflow(workflow), path).text, re.S
        )
        dependencies = tomllib.loads(re.sub("(?m)^# ", "", header[1]))["dependencies"]
        return [python_with("\n".join(dependencies)), path]

    def bundle(workflow):
        made = write_bundle(load_workflow(workflow), tmp_path / "bundle")
        return [python_with(made.requirements_file.read_text()), made.folder]

    return {"module": module, "bundle": bundle}
