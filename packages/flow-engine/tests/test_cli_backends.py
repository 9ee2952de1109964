"""The CLI backends, against fakes that replay what the real programs printed in tests/real_clis."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flow_engine import AgentToolCall, WorkflowBudgetExceeded, WorkflowExecutionError, execute, execute_sync
from support.command import FLOW, flow, run_program
from support.documents import INT, TEXT, alone, array, load, save
from support.fake_cli import FakeCli, recording
from support.fake_cli.scenarios import PAIR, POINT, SCENARIOS, cli_node
from support.processes import is_alive, read_when_written, wait_until

BOTH = pytest.mark.parametrize("program", ["claude", "codex"])
SECRET = "sesame-open-4711"
SERVERS = {
    "local": {"command": "python", "args": ["server.py"], "env": {"TOKEN": "${SERVER_SECRET}"}},
    "remote": {"url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": "Bearer ${SERVER_SECRET}"}},
}


@pytest.fixture
def fake(tmp_path_factory, monkeypatch):
    def install(starts):
        program = FakeCli(tmp_path_factory.mktemp("fake") / "cli", starts)
        monkeypatch.setenv("FLOW_CLI_BIN", program.path)
        return program

    return install


@pytest.fixture
def run(tmp_path):
    return lambda node, **options: execute_sync(load(tmp_path, alone(node)), **options)


@pytest.fixture
def started(fake, run):
    """How the program is started for a node. Claude is made to offer whatever tools the node names."""

    def start(program, scenario="text", options=None, **fields):
        starts = recording(f"{program}-{scenario}")
        starts[-1]["stdout"][0].pop("tools", None)
        cli = fake(starts)
        run(cli_node(program, **fields), **options or {})
        return cli.calls[-1]

    return start


def after(flag, call):
    return call["arguments"][call["arguments"].index(flag) + 1]


def codex_settings(call):
    words = call["arguments"]
    return tomllib.loads("\n".join(words[index + 1] for index, word in enumerate(words) if word == "-c"))


def stuck_in_its_tool(program):
    (start,) = recording(f"{program}-tool")
    last = "message_stop" if program == "claude" else "item.started"
    count = next(index for index, event in enumerate(start["stdout"], 1) if last in json.dumps(event))
    return [start | {"stdout": start["stdout"][:count], "hang": True}]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_recorded_scenario(fake, tmp_path, scenario):
    fake(recording(str(scenario)))
    result = flow("run", save(tmp_path, scenario.workflow), "--run-id=run")
    entry = scenario.transcript and flow("runs", "show", "run", "a", "--json").json["activations"][0]
    scenario.check(result, entry or {})


@BOTH
def test_a_generated_module_does_the_same(fake, tmp_path, program):
    fake(recording(f"{program}-array"))
    file = save(tmp_path, alone(cli_node(program, outputs={"r": array(INT)})))
    flow("generate", file, "-o", tmp_path / "module.py")
    assert run_program(sys.executable, tmp_path / "module.py").output == {"r": [1, 2]}


@BOTH
def test_the_programs_own_variable_beats_the_shared_one_and_the_path(
    fake, run, monkeypatch, tmp_path, program
):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(
        WorkflowExecutionError, match=f"install it, or set FLOW_CLI_BIN_{program.upper()}_CLI"
    ):
        run(cli_node(program))
    on_path = FakeCli(tmp_path / "on-path", recording(f"{program}-text"))
    (tmp_path / program).symlink_to(on_path.path)
    run(cli_node(program))
    own, shared = fake(recording(f"{program}-text")), fake(recording(f"{program}-text"))
    run(cli_node(program))
    monkeypatch.setenv(f"FLOW_CLI_BIN_{program.upper()}_CLI", own.path)
    run(cli_node(program))
    assert [len(each.calls) for each in (on_path, shared, own)] == [1, 1, 1]


@BOTH
def test_it_runs_in_the_workspace_with_long_texts_off_the_command_line(started, tmp_path, program):
    prompt, system = "é word " * 100_000, "Be brief. " * 30_000
    call = started(program, prompt=prompt, system_prompt=system, options={"allow_paths": [tmp_path]})
    assert call["cwd"] == str(tmp_path / "runtime") and f"--add-dir={tmp_path}" in call["arguments"]
    assert call["stdin"].endswith(prompt) and system in call["files"].get("system.txt", call["stdin"])
    assert len("".join(call["arguments"])) < 1000


@pytest.mark.parametrize(
    ("allowed", "offered", "approved"),
    [
        ([], "", "mcp__local,mcp__remote"),
        (
            ["Bash(git *)", "Bash(ls)", "mcp__local__add"],
            "Bash",
            "Bash(git *),Bash(ls),mcp__local__add,mcp__remote",
        ),
    ],
)
def test_claude_is_given_only_the_allowed_tools(started, monkeypatch, allowed, offered, approved):
    monkeypatch.setenv("SERVER_SECRET", SECRET)
    call = started("claude", allowed_tools=allowed, mcp_servers=SERVERS)
    assert (after("--tools", call), after("--allowedTools", call)) == (offered, approved)
    assert after("--setting-sources", call) == "" and "--strict-mcp-config" in call["arguments"]
    assert "--bare" not in call["arguments"]  # which would ignore the user's login


def test_claude_takes_no_data_for_a_command_or_an_attachment(started):
    call = started("claude", prompt="/clear @notes.txt")
    assert call["stdin"] == "Message:\n/clear @notes.txt"
    assert call["env"]["CLAUDE_CODE_DISABLE_ATTACHMENTS"] == "1"


def test_a_schema_that_claude_refuses_moves_to_the_prompt(started):
    call = started("claude", "newer-keywords", outputs={"r": PAIR})
    assert json.loads(after("--json-schema", call)) == {"type": "object"} and "prefixItems" in call["stdin"]


@pytest.mark.parametrize(
    ("allowed", "sandbox"),
    [
        ([], "read-only"),
        (["Read"], "read-only"),
        (["Edit"], "workspace-write"),
        (["Bash(ls)"], "workspace-write"),
    ],
)
def test_codex_writes_only_with_a_writing_tool(started, monkeypatch, allowed, sandbox):
    monkeypatch.setenv("CODEX_HOME", "holds the login")
    call = started("codex", allowed_tools=allowed)
    assert after("-s", call) == sandbox and call["env"]["CODEX_HOME"] == "holds the login"
    assert codex_settings(call)["shell_environment_policy"] == {"inherit": "core"}


@pytest.mark.parametrize(
    ("schema", "is_strict"),
    [
        (POINT, True),
        (POINT | {"additionalProperties": {}}, False),
        (POINT | {"allOf": [{"properties": {"y": INT}}]}, False),
        ({"type": "object"}, False),
    ],
)
def test_codex_gets_a_strict_schema_only_if_that_forbids_no_result(started, schema, is_strict):
    call = started("codex", "object", outputs={"r": schema})
    assert ("--output-schema" in call["arguments"]) == is_strict and "JSON Schema" in call["stdin"]
    if is_strict:
        strict = json.loads(call["files"]["schema.json"])
        assert (strict["required"], strict["additionalProperties"]) == (["x", "label"], False)
        assert strict["properties"]["label"] == {"anyOf": [TEXT, {"type": "null"}]}


def test_any_text_reaches_codex_as_a_servers_argument(started):
    characters = st.characters(exclude_categories=["Cs"], exclude_characters="$")

    @settings(max_examples=10)
    @given(st.lists(st.text(characters), max_size=20))
    def check(words):
        words = [*words, "\x7f\"'\\\n😀"]
        call = started("codex", mcp_servers={"s": {"command": "x", "args": words, "type": "stdio"}})
        server = codex_settings(call)["mcp_servers"]["s"]
        assert server["args"][-len(words) :] == words
        assert (server["required"], server["default_tools_approval_mode"]) == (True, "approve")

    check()


@BOTH
def test_secrets_travel_only_in_the_environment(started, monkeypatch, program):
    monkeypatch.setenv("SERVER_SECRET", SECRET)
    monkeypatch.setenv("GEMINI_API_KEY", "another-providers-key")
    call = started(program, mcp_servers=SERVERS)
    assert SECRET not in json.dumps([call["arguments"], call["files"], call["stdin"]])
    assert SECRET in call["env"].values() and "GEMINI_API_KEY" not in call["env"]


@BOTH
def test_an_error_shows_no_secret_even_where_it_is_cut(fake, monkeypatch, tmp_path, program):
    monkeypatch.setenv("SERVER_SECRET", SECRET)
    fake([{"stdout": ["Not logged in"], "stderr": f"{SECRET} " * 1000, "exit_code": 2}])
    result = flow("run", save(tmp_path, alone(cli_node(program, mcp_servers=SERVERS))), "--run-id=run")
    assert (
        f"{program} failed with exit code 2: Not logged in\n${{SERVER_SECRET}}" in result.envelope["message"]
    )
    shown = result.stdout + result.stderr + flow("runs", "show", "run", "--json").stdout
    assert "sesame" not in shown and "-4711" not in shown


def test_codex_refuses_a_secret_that_only_the_command_line_could_carry(fake, run, monkeypatch):
    monkeypatch.setenv("SERVER_SECRET", SECRET)
    cli = fake([])
    with pytest.raises(WorkflowExecutionError, match="only in 'env' or 'headers'"):
        run(cli_node("codex", mcp_servers={"s": {"url": "http://127.0.0.1:9/${SERVER_SECRET}"}}))
    assert cli.calls == []


@BOTH
def test_a_program_that_breaks_off_gives_no_result(fake, run, program):
    (start,) = recording(f"{program}-text")
    fake([start | {"stdout": start["stdout"][:-1]}])
    with pytest.raises(WorkflowExecutionError, match=f"{program} failed: it gave no result"):
        run(cli_node(program))


def test_claude_is_stopped_at_the_token_ceiling(fake, run):
    (start,) = recording("claude-tool")
    fake([start | {"hang": True}])
    with pytest.raises(WorkflowBudgetExceeded) as raised:
        run(cli_node("claude", allowed_tools=["Bash"]), max_tokens=10)
    assert raised.value.envelope["context"]["tokensUsed"] == 15


@BOTH
def test_a_timeout_ends_the_process_tree_and_keeps_what_is_known(fake, tmp_path, program):
    cli = fake(stuck_in_its_tool(program) * 3)
    for seconds in (1, 5, 30):  # on a busy machine, the fake may need longer to get stuck
        node = cli_node(program, allowed_tools=["Bash"], timeout=seconds)
        result = flow("run", save(tmp_path, alone(node)))
        if (cli.folder / "ids").exists():
            break
    assert "timed out" in result.envelope["message"]
    wait_until(lambda: not any(map(is_alive, (cli.folder / "ids").read_text().split())), 10)
    (entry,) = flow("runs", "show", result.context["runId"], "--json").json["activations"]
    assert "echo hi" in entry["transcript"][-1]["arguments"]["command"]
    assert result.context["tokensUsed"] == (15 if program == "claude" else 0)


def test_the_program_ends_when_flow_is_killed(fake, tmp_path):
    cli = fake(stuck_in_its_tool("claude"))
    file = save(tmp_path, alone(cli_node("claude", allowed_tools=["Bash"])))
    with subprocess.Popen([FLOW, "run", file], env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        program, its_daemon = read_when_written(cli.folder / "ids").split()
        process.kill()
    try:
        wait_until(lambda: not is_alive(program), 10)
    finally:
        os.kill(int(its_daemon), signal.SIGKILL)


@BOTH
def test_tool_calls_are_heard_at_once_and_cancelling_ends_the_process_tree(fake, tmp_path, program):
    cli, events = fake(stuck_in_its_tool(program)), []
    workflow = load(tmp_path, alone(cli_node(program, allowed_tools=["Bash"])))

    async def start_and_cancel():
        task = asyncio.create_task(execute(workflow, on_event=events.append))
        await asyncio.to_thread(wait_until, lambda: AgentToolCall in map(type, events))
        ids = await asyncio.to_thread(read_when_written, cli.folder / "ids")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return ids.split()

    ids = asyncio.run(start_and_cancel())
    wait_until(lambda: not any(map(is_alive, ids)), 10)
