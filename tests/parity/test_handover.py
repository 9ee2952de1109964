"""A run that is paused or killed in one engine finishes in another."""

import subprocess
from collections import Counter

import pytest

from parity.harness import interpreter, writing
from support.command import flow, run_program
from support.documents import INT, TEXT, agent, array, document, edge, human, ports, script, subflow
from support.model_server import ModelServer
from support.processes import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]

STEPS = """\
import time


def square(ctx, n):
    with (ctx.workspace / "calls").open("a") as calls:
        print(n, file=calls)
    while n == 3 and (ctx.workspace / "hold").exists():
        (ctx.workspace / "held").touch()
        time.sleep(0.01)
    return n * n
"""
SQUARE = document(
    [
        {
            "id": "square",
            "type": "script",
            "run": "steps:square",
            "inputs": ports({"n": INT}),
            "outputs": ports({"n": INT}),
        }
    ],
    [edge("$in", "square", "n"), edge("square", "$output", "n")],
    in_schema={"n": INT},
)
SQUARES = document(
    [
        subflow("each", SQUARE),
        human("approve"),
        script("total", "return f'{sum(ns)} {answer}'", {"ns": array(INT), "answer": TEXT}, {"r": TEXT}),
    ],
    [
        edge("$in", "each", "ns:n", fan_out="ns"),
        edge("each", "approve"),
        edge("each", "total", "n:ns"),
        edge("approve", "total", "answer"),
        edge("total", "$output", "r"),
    ],
    in_schema={"ns": array(INT)},
    state={"ns": [1, 2, 3, 4]},
    fan_max_concurrency=1,
)
CONVERSATION = document(
    [
        agent("first", "One", skills=["tone"]),
        human("approve"),
        agent("second", "Two", inherit={"from": "first"}),
    ],
    [edge("first", "approve"), edge("approve", "second"), edge("second", "$output", "r")],
    provider="openai",
    defaults={"model": "m"},
)
HANDOVERS = [
    ("interpreter", "module"),
    ("module", "interpreter"),
    ("interpreter", "bundle"),
    ("bundle", "interpreter"),
]


@pytest.fixture
def commands(generated, tmp_path):
    def commands(content, *names):
        files = {"steps.py": STEPS, "skills/tone/SKILL.md": "---\nname: tone\ndescription: d\n---\nBe brief."}
        workflow = writing(content, files)(tmp_path / "source")
        engines = {"interpreter": interpreter, **generated}
        return [[*engines[name](workflow), "--run-id=shared"] for name in names]

    return commands


def calls_in(workspace):
    return Counter((workspace / "calls").read_text().split())


@pytest.mark.parametrize("names", HANDOVERS, ids="-to-".join)
def test_paused_run(names, commands, tmp_path):
    first, second = commands(SQUARES, *names)
    assert run_program(*first, f"--workspace={tmp_path}/workspace").exit_code == 3
    assert run_program(*second, "--signal=go=fine").output == {"r": "30 fine"}
    assert calls_in(tmp_path / "workspace") == Counter("1234")


@pytest.mark.parametrize("names", HANDOVERS, ids="-to-".join)
def test_killed_run(names, commands, tmp_path):
    first, second = commands(SQUARES, *names)
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    (workspace / "hold").touch()
    with subprocess.Popen([*first, f"--workspace={workspace}", "--signal=go=fine"]) as process:
        try:
            wait_until((workspace / "held").exists)
            assert "running" in run_program(*second).envelope["message"]
        finally:
            process.kill()
    (workspace / "hold").unlink()
    assert run_program(*second).output == {"r": "30 fine"}
    assert calls_in(workspace) == Counter("12334")


@pytest.mark.parametrize("names", HANDOVERS[:2], ids="-to-".join)
def test_conversation_is_handed_over(names, commands):
    first, second = commands(CONVERSATION, *names)
    with ModelServer(["Uno", "Dos"]) as server:
        assert run_program(*first, env=server.env).exit_code == 3
        assert run_program(*second, "--signal=go", env=server.env).output == {"r": "Dos"}
    assert [message.text for message in server.requests[1].messages] == ["One", "Uno", "Two"]


@pytest.mark.parametrize("name", ["module", "bundle"])
def test_flow_resume_finds_generated_code(name, commands, tmp_path):
    [command] = commands(SQUARES, name)
    assert run_program(*command, f"--workspace={tmp_path}/workspace").exit_code == 3
    (tmp_path / "source/flow.json").unlink()
    assert flow("resume", "shared", "--signal=go").output == {"r": "30 approved"}


def test_changed_code_is_refused(commands, tmp_path):
    first, second = commands(SQUARES, "bundle", "interpreter")
    assert run_program(*first).exit_code == 3
    (tmp_path / "source/steps.py").write_text(STEPS.replace("n * n", "n + n"))
    assert "has changed" in run_program(*second, "--signal=go").envelope["message"]
