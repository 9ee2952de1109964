"""A tool loop keeps its order, its secrets and the work that it has paid for."""

import json
import socket
import sys

import pytest

from flow_engine import (
    AgentText,
    SQLiteCheckpointStore,
    WorkflowBudgetExceeded,
    WorkflowExecutionError,
    execute_sync,
)
from support.documents import BOOL, agent, alone, document, edge, load, script
from support.model_server import Hang, HttpError, ModelServer, Reply, call

KEY = "sk-one two three-0123456789"
TOOLS = """
import os, time
from pydantic_ai import ToolReturn

def wrapped():
    return ToolReturn(os.environ["OPENAI_ADMIN_KEY"] + "x" * 100_000)

def slow(log: str):
    print("start", file=open(log, "a"))
    while not os.path.exists(log + ".release"):
        time.sleep(0.01)
    print("end", file=open(log, "a"))
"""
DYING_SERVER = """
import os, sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("frail")

@server.tool()
def look() -> str:
    if not os.path.exists("died"):
        open("died", "w")
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(1)
    return "found"

server.run()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run one agent, or a whole document, against a server."""
    (tmp_path / "kit.py").write_text(TOOLS)
    monkeypatch.setenv("OPENAI_ADMIN_KEY", KEY)

    def running(server, content, provider="anthropic", **options):
        server.configure(monkeypatch)
        fields = {
            "provider": provider,
            "defaults": {"model": "m"},
            "tools": {"wrapped": "kit:wrapped", "slow": "kit:slow"},
        }
        return execute_sync(
            load(tmp_path, (content if "nodes" in content else alone(content)) | fields), **options
        )

    return running


def together(*replies):
    return Reply(calls=tuple(reply.calls[0] for reply in replies))


def results_in(request):
    return [message.text for message in request.messages if message.role == "tool"]


def four_steps(request):
    return (
        call("bash", command="echo step >> log")
        if len(results_in(request)) < 4
        else f"did {request.messages[0].text}"
    )


def test_the_calls_of_one_reply_keep_their_order(run, tmp_path):
    edits = [call("filesystem", action="edit", path="f", old=f"<{n}>\n", new=f"{n}\n") for n in range(20)]
    write = call("bash", command=r"sleep 0.1; printf '<%d>\r\n' {0..19} > f")
    with ModelServer([together(write, *edits), "done"]) as server:
        run(server, agent("a", tools=["bash", "filesystem"]))
    assert (tmp_path / "runtime/f").read_bytes().decode() == "".join(f"{n}\r\n" for n in range(20))


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_loop_stopped_by_its_budget_goes_on_from_there(run, tmp_path, provider):
    nodes = [
        agent("a", "the task", tools=["bash"], system_prompt="Be brief"),
        agent("b", "Next", inherit={"from": "a"}),
    ]
    content = document(nodes, [edge("a", "b"), edge("a", "$output", "r")])
    with ModelServer(four_steps) as server, SQLiteCheckpointStore(tmp_path) as store:
        options = {"checkpoint": store, "run_id": "r"}
        for ceiling in (20, 40):
            with pytest.raises(WorkflowBudgetExceeded):
                run(server, content, provider, max_tokens=ceiling, **options)
        assert run(server, content, provider, max_tokens=999, **options).output == {"r": "did the task"}
    assert (len(server.requests), (tmp_path / "runtime/log").read_text()) == (6, "step\n" * 4)
    assert {request.system for request in server.requests[:5]} == {"Be brief"}
    assert [message.role for message in server.requests[-1].messages] == [
        "user",
        *["assistant", "tool"] * 4,
        "assistant",
        "user",
    ]


@pytest.mark.parametrize("mishap", [HttpError(429), Hang()])
def test_a_retry_goes_on_from_the_request_that_failed(run, tmp_path, mishap):
    with ModelServer(lambda request: mishap if request.index == 3 else four_steps(request)) as server:
        run(server, agent("a", tools=["bash"], retry={"max": 3}, timeout=3))
    assert (tmp_path / "runtime/log").read_text() == "step\n" * 4


def test_a_conversation_that_is_refused_twice_is_given_up(run):
    with ModelServer([call("echo", text="x"), HttpError(400), HttpError(400), "done"]) as server:
        run(server, agent("a", tools=["echo"], retry={"max": 2}))
    assert [len(request.messages) for request in server.requests] == [1, 3, 3, 1]


def test_a_retry_waits_for_a_tool_that_is_still_running(run, tmp_path):
    log = tmp_path / "log"

    def release(event):
        if getattr(event, "attempt", 0) == 2:
            (tmp_path / "log.release").touch()

    with ModelServer(lambda request: "done" if results_in(request) else call("slow", log=str(log))) as server:
        run(server, agent("a", tools=["slow"], retry={"max": 3}, timeout=3), on_event=release)
    assert log.read_text().split() == ["start", "end", "start", "end"]


def test_a_submission_beside_other_calls_is_sent_back(run):
    hasty = together(call("bash", command="exit 1"), call("submit_result", ok=True))
    with ModelServer([hasty, call("submit_result", ok=False)]) as server:
        assert run(server, agent("a", outputs={"ok": BOOL}, tools=["bash"])).output == {"ok": False}
    assert "[exit code 1]" in results_in(server.requests[1])


def test_a_blank_reply_is_no_result(run):
    with ModelServer([" \n", "text"]) as server:
        assert run(server, agent("a"), "openai").output == {"r": "text"}


def test_a_lost_mcp_server_fails_the_attempt_and_is_started_again(run, tmp_path):
    (tmp_path / "frail.py").write_text(DYING_SERVER)
    node = agent("a", mcp_servers={"frail": {"command": sys.executable, "args": ["frail.py"]}})
    with ModelServer(lambda request: (results_in(request) or [call("look")])[-1]) as server:
        with pytest.raises(WorkflowExecutionError, match=r"lost the MCP server 'frail'.*out of memory"):
            run(server, node)
        (tmp_path / "died").unlink()
        assert run(server, node | {"retry": {"max": 1}}).output == {"r": "found"}


def test_a_missing_mcp_program_is_found_before_the_first_node(run):
    nodes = [script("first", "1 / 0"), agent("a", mcp_servers={"s": {"command": "no-such-program"}})]
    with ModelServer([]) as server, pytest.raises(WorkflowExecutionError, match="needs the program"):
        run(server, document(nodes, [edge("first", "a")]))


def test_a_failed_search_is_not_answered_from_memory(run):
    node = agent("a", tools=["echo"], web_search=True, web_search_model="searcher")
    with (
        ModelServer([call("web_search", query="q"), HttpError(404)]) as server,
        pytest.raises(WorkflowExecutionError, match="web search failed"),
    ):
        run(server, node)


def test_a_key_is_hidden_in_streams_in_wrapped_results_and_at_a_cut(run, tmp_path):
    (tmp_path / "key").write_text("x" * 14_990 + KEY + "x" * 200_000)
    events = []
    with ModelServer([call("wrapped"), call("bash", command="cat ../key"), f"It is {KEY}, sk"]) as server:
        run(server, agent("a", tools=["bash", "wrapped"]), on_event=events.append)
    assert (
        "".join(event.text for event in events if isinstance(event, AgentText))
        == "It is ${OPENAI_ADMIN_KEY}, sk"
    )
    assert all(KEY[:6] not in result and len(result) < 31_000 for result in results_in(server.requests[-1]))


def test_a_file_is_not_overwritten_with_a_secrets_stand_in(run, tmp_path):
    (tmp_path / "config").write_text(KEY)
    write = call("filesystem", action="write", path="config", content="${OPENAI_ADMIN_KEY}")
    with ModelServer([write, "done"]) as server:
        run(server, agent("a", tools=["filesystem"]), workspace=tmp_path)
    assert (tmp_path / "config").read_text() == KEY


def test_a_plain_setting_is_not_taken_for_a_secret(run, monkeypatch):
    monkeypatch.setenv("STAGE", "production")
    monkeypatch.setenv("DB_PASSWORD", "swordfish")
    servers = {"s": {"command": "true", "env": {"A": "${STAGE}", "B": "${DB_PASSWORD}"}}}
    nodes = [agent("a"), agent("never", mcp_servers=servers)]
    with ModelServer(["production swordfish"]) as server:
        result = run(server, document(nodes, [edge("a", "never", when="failed"), edge("a", "$output", "r")]))
    assert result.output == {"r": "production ${DB_PASSWORD}"}


def test_anthropic_is_asked_to_cache_only_what_will_be_sent_again(run):
    with ModelServer(lambda _: "done") as server:
        run(server, agent("a"))
        run(server, agent("a", tools=["echo"]))
    assert ["cache_control" in json.dumps(request.body) for request in server.requests] == [False, True]


def test_a_server_that_is_down_and_a_key_with_a_slip_are_named(tmp_path, monkeypatch):
    workflow = load(tmp_path, alone(agent("a", model="m", retry={"max": 1}), provider="openai"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", address := f"http://127.0.0.1:{closed.getsockname()[1]}")
        for key, message in [("key", f"cannot reach {address}"), ("", "is empty"), ("key\n", "line break")]:
            monkeypatch.setenv("OPENAI_API_KEY", key)
            with pytest.raises(WorkflowExecutionError, match=message):
                execute_sync(workflow)
