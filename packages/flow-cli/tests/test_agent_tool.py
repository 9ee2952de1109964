import asyncio
import json
import sys

import pytest

from flow_cli.agent_tool import ALLOWED, OUTPUT_LIMIT, flow_tool
from flow_cli.group import COMMANDS
from support.command import flow, run_program
from support.documents import TEXT, agent, alone, human, save, script
from support.model_server import ModelServer, call
from support.processes import is_alive, read_when_written, wait_until


def use(folder, *arguments):
    return asyncio.run(flow_tool(list(arguments), str(folder)))


def test_arguments_reach_this_environments_flow_with_no_shell(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "click.py").write_text("raise SystemExit('shadowed')")
    name = "a b; $(touch made).json"
    save(tmp_path, alone(script("a", "return 'x'", outputs={"r": TEXT})), name)
    assert use(tmp_path, "validate", name) == {"exit_code": 0, "stdout": "OK: case\n", "stderr": ""}
    assert not (tmp_path / "made").exists()


def test_only_commands_that_need_a_terminal_or_never_end_are_left_out():
    assert COMMANDS.keys() - ALLOWED == {"build", "ui", "mcp", "worker"}
    assert all(command in flow_tool.__doc__ for command in COMMANDS.keys() & ALLOWED)


@pytest.mark.parametrize("arguments", [[], ["build", "a.json"], ["ui"], ["--", "mcp"], ["flow", "schema"]])
def test_other_commands_are_refused(tmp_path, arguments):
    result = use(tmp_path, *arguments)
    assert result["exit_code"] == 2 and "must be one of init, validate" in result["stderr"]


@pytest.mark.parametrize("arguments", [["scheduling", "listen"], ["scheduling", "--", "listen"]])
def test_the_hook_listener_is_refused(tmp_path, arguments):
    result = use(tmp_path, *arguments)
    assert result["exit_code"] == 2 and "serves until it is stopped" in result["stderr"]


@pytest.mark.parametrize("cwd", [".", "", "/no/such/folder", "/\0", "/" + "x" * 5000], ids=range(5))
def test_cwd_must_be_an_absolute_folder(cwd):
    result = use(cwd, "schema")
    assert result["exit_code"] == 2 and "cwd must be" in result["stderr"]


@pytest.mark.parametrize("argument", ["a\0b", "x" * 3_000_000], ids=["NUL", "huge"])
def test_an_impossible_argument_is_a_result(tmp_path, argument):
    assert "could not be started" in use(tmp_path, "validate", argument)["stderr"]


def test_output_is_bounded(tmp_path):
    save(tmp_path, alone(script("a", "print('e' * 10**6)\nreturn 'o' * 10**6", outputs={"r": TEXT})))
    result = use(tmp_path, "run", "flow.json")
    for stream in (result["stdout"], result["stderr"]):
        assert len(stream) < OUTPUT_LIMIT + 100 and "left out" in stream
    assert result["stdout"].startswith('{"success": true') and '"runId"' in result["stdout"]


def test_a_run_pauses_and_takes_no_signal_meant_for_its_caller(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOW_SIGNALS", "go")
    save(tmp_path, alone(human("ask")))
    assert use(tmp_path, "run", "flow.json")["exit_code"] == 3


def test_cancelling_ends_every_process(tmp_path):
    body = """
        import os, pathlib, subprocess
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        pathlib.Path("ids").write_text(f"{os.getpid()} {child.pid}")
        child.wait()
    """
    save(tmp_path, alone(script("a", body)))

    async def start_and_cancel():
        task = asyncio.create_task(flow_tool(["run", "flow.json"], str(tmp_path)))
        ids = await asyncio.to_thread(read_when_written, tmp_path / "ids")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return ids.split()

    ids = asyncio.run(start_and_cancel())
    wait_until(lambda: not any(map(is_alive, ids)))


def test_importing_it_loads_no_sdk():
    code = "import sys, flow_cli.agent_tool; print({'pydantic_ai', 'pydantic', 'mcp'} & set(sys.modules))"
    assert run_program(sys.executable, "-c", code).stdout == "set()\n"


def test_an_agent_that_lists_it_can_call_it(tmp_path):
    path = save(tmp_path, alone(agent("a", tools=["flow"]), provider="anthropic", defaults={"model": "m"}))
    with ModelServer([call("flow", arguments=["validate", path.name], cwd=str(tmp_path)), "fine"]) as server:
        assert flow("run", path, env=server.env).output == {"r": "fine"}
    assert json.loads(server.requests[1].last.text) == {"exit_code": 0, "stdout": "OK: case\n", "stderr": ""}
