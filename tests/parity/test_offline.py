"""Generated code installs and runs as its own instructions say."""

import shutil
import sys

import pytest

from parity.harness import writing
from support.command import flow, run_program
from support.documents import TEXT, agent, alone, document, edge, ports, script, subflow
from support.model_server import ModelServer

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

GREET = alone({"id": "greet", "type": "script", "run": "steps:greet", "outputs": ports({"text": TEXT})})
WORKFLOW = document(
    [subflow("child", "child/flow.json"), agent("ask", "Say {{ text }}", {"text": TEXT})],
    [edge("child", "ask", "text"), edge("ask", "$output", "r")],
    provider="openai",
    defaults={"model": "m"},
)
FILES = {
    "steps.py": "import words\n\n\ndef greet(ctx):\n    return words.HELLO\n",
    "words.py": "from packaging.version import Version\n\nHELLO = f'hello {Version(\"01.0\")}'\n",
}


def run_step(*command, **options):
    result = run_program(*command, timeout=500, **options)
    assert result.exit_code == 0, str(result)
    return result


def test_offline_bundle_needs_neither_its_sources_nor_an_index(tmp_path):
    writing(GREET, FILES)(tmp_path / "source/child")
    workflow = writing(WORKFLOW)(tmp_path / "source")
    made = flow("generate", workflow, "--portable", "--offline", "-o", tmp_path / "made", timeout=500)
    assert made.exit_code == 0 and "Third-party imports: packaging" in made.stderr, str(made)
    shutil.rmtree(tmp_path / "source")
    bundle = shutil.move(tmp_path / "made", tmp_path / "moved here")

    run_step(sys.executable, "-m", "venv", tmp_path / "environment")
    python = tmp_path / "environment/bin/python"
    requirements = bundle / "requirements.txt"
    installed = run_step(python, "-m", "pip", "--isolated", "install", "--no-compile", "-r", requirements)
    assert "Looking in indexes" not in installed.stdout and "Downloading" not in installed.stdout
    assert "flow" not in run_step(python, "-m", "pip", "freeze").stdout

    with ModelServer(lambda request: request.prompt.upper()) as server:
        assert run_program(python, bundle, cwd="/", env=server.env).output == {"r": "SAY HELLO 1.0"}


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not installed")
def test_uv_runs_a_module_from_its_header(tmp_path):
    node = script("a", "import packaging; return [1, 5]", outputs={"ns": {"type": "array", "minItems": 2}})
    content = document([node], [edge("a", "$output", {"$.ns[?(@ > 2)]": "large"})])
    flow("generate", writing(content)(tmp_path), "-o", tmp_path / "wf.py")
    command = ["uv", "run", f"--python={sys.executable}", "wf.py"]
    assert run_step(*command, cwd=tmp_path).output == {"large": [5]}
