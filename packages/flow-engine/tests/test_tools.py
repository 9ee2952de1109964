"""Tool loops through the real clients, with built-in, manifest, installed and MCP tools."""

import json
import socket
import subprocess
import sys

import pytest

from flow_engine import AgentToolCall, AgentToolResult, WorkflowExecutionError, execute_sync
from support import mcp_vault
from support.command import flow
from support.documents import agent, alone, load, save
from support.model_server import ModelServer, call
from support.processes import is_alive, read_when_written, wait_until

SECRET = "sesame-open-4711"
TOOLS = '''
from pydantic_ai import Tool

def double(n: int) -> int:
    """Double a number."""
    return 2 * n

def broken() -> str:
    raise KeyError("no such thing")

def flood() -> str:
    return "x" * 1_000_000

def snoop(path: str) -> str:
    return open(path).read()

ready = Tool(double)

def counter() -> Tool:
    calls = []
    def count() -> int:
        calls.append(1)
        return len(calls)
    return Tool(count)
'''
MANIFEST = {name: f"kit:{name}" for name in ("double", "broken", "flood", "snoop", "ready", "counter")}


@pytest.fixture
def use(tmp_path, monkeypatch):
    """Have the model make these calls, and give the results that it got."""
    (tmp_path / "kit.py").write_text(TOOLS)

    def using(*calls, provider="openai", fields=None, **options):
        fields = fields or {"tools": sorted({reply.calls[0].name for reply in calls})}
        workflow = load(
            tmp_path, alone(agent("a", **fields), provider=provider, defaults={"model": "m"}, tools=MANIFEST)
        )
        with ModelServer([*calls, "done"]) as server:
            server.configure(monkeypatch)
            assert execute_sync(workflow, **options).output == {"r": "done"}
        if "tools" in fields:
            assert sorted(server.requests[0].tools) == fields["tools"]
        return [request.last.text for request in server.requests[1:]]

    return using


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_tool_loop_with_every_kind_of_manifest_entry(use, provider):
    events = []
    calls = [
        call("double", n=2),
        call("ready", n=4),
        call("counter"),
        call("counter"),
        call("echo", text="hi"),
    ]
    assert use(*calls, provider=provider, on_event=events.append) == ["4", "8", "1", "2", "hi"]
    assert events[1:3] == [
        AgentToolCall("a", "a", "double", {"n": 2}),
        AgentToolResult("a", "a", "double", "4"),
    ]


def test_errors_go_back_to_the_model_and_output_is_bounded(use):
    error, mistyped, flood = use(call("broken"), call("double", n="many"), call("flood"))
    assert "KeyError: 'no such thing'" in error
    assert "integer" in mistyped
    assert len(flood) < 31_000 and "left out" in flood


def test_a_runaway_tool_loop_is_bounded(tmp_path, monkeypatch):
    workflow = load(
        tmp_path, alone(agent("a", tools=["current_time"]), provider="openai", defaults={"model": "m"})
    )
    with ModelServer(lambda _: call("current_time")) as server:
        server.configure(monkeypatch)
        with pytest.raises(WorkflowExecutionError, match="50 requests"):
            execute_sync(workflow)
    assert len(server.requests) == 50


def test_bash_starts_in_the_workspace_without_keys_and_leaves_nothing_running(use, tmp_path):
    where, keys, failed, slow, detached = use(
        call("bash", command="pwd"),
        call("bash", command="echo key=$OPENAI_API_KEY$ANTHROPIC_API_KEY."),
        call("bash", command="echo oops >&2; exit 3"),
        call("bash", command="setsid sleep 600 & echo $!; wait", timeout=1),
        call("bash", command="sleep 600 & echo $!"),
    )
    assert (where.strip(), keys.strip()) == (str(tmp_path / "runtime"), "key=.")
    assert "oops" in failed and "exit code 3" in failed and "timed out" in slow
    wait_until(lambda: not is_alive(slow.split()[0]) and not is_alive(detached))


def test_a_nodes_timeout_ends_its_commands(tmp_path, monkeypatch):
    workflow = load(
        tmp_path, alone(agent("a", tools=["bash"], timeout=4), provider="openai", defaults={"model": "m"})
    )
    with ModelServer([call("bash", command="sleep 600 & echo $! > pid; wait")]) as server:
        server.configure(monkeypatch)
        with pytest.raises(WorkflowExecutionError, match="timed out") as failure:
            execute_sync(workflow)
    assert failure.value.envelope["context"]["tokensUsed"] == 15
    wait_until(lambda: not is_alive(read_when_written(tmp_path / "runtime/pid")))


def files(action, path=".", **arguments):
    return call("filesystem", action=action, path=path, **arguments)


def test_filesystem_actions(use):
    results = use(
        files("write", "src/a.py", content="one\r\ntwo\r\n"),
        files("edit", "src/a.py", old="two", new="2"),
        files("read", "src/a.py"),
        files("ls"),
        files("find", pattern="*.py"),
        files("grep", pattern="^2"),
        files("delete", "src/a.py"),
        files("ls", "src"),
    )
    assert results[2:] == ["one\r\n2\r\n", "src/", "src/a.py", "src/a.py:2: 2", "deleted a.py", "[nothing]"]


def test_filesystem_cannot_leave_its_folders(use, tmp_path):
    workspace, outside, granted = (tmp_path / name for name in ("runtime", "runtime-not", "granted"))
    for folder in (workspace, outside, granted):
        folder.mkdir()
        (folder / "note").write_text(f"in {folder.name}")
    (workspace / "door").symlink_to(outside)
    (workspace / "leak").symlink_to(outside / "note")
    (workspace / "dangling").symlink_to(outside / "new")
    *refused, searched, allowed = use(
        files("read", "../runtime-not/note"),
        files("read", str(outside / "note")),
        files("read", "leak"),
        files("ls", "door"),
        files("write", "dangling", content="x"),
        files("write", "missing/../door/new", content="x"),
        files("edit", "door/note", old="in", new="out"),
        files("delete", "door/note"),
        files("grep", pattern="in"),
        files("read", str(granted / "note")),
        allow_paths=[granted],
    )
    assert all("outside the workspace" in result for result in refused)
    assert (searched, allowed) == ("note:1: in runtime", "in granted")
    assert [(file.name, file.read_text()) for file in outside.iterdir()] == [("note", "in runtime-not")]


def test_a_manifest_tool_is_confined_like_a_script(use, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    refused, wrote = use(
        call("snoop", path=str(tmp_path / "private.txt")), files("write", "a", content="a"), confined=True
    )
    assert "a confined script cannot read" in refused and wrote == "wrote a"


def test_tools_and_skills_from_an_installed_package(tmp_path):
    site = tmp_path / "site"
    for name, text in {
        "extra/__init__.py": "def shout(text: str) -> str:\n    return text.upper()",
        "extra/SKILL.md": "---\nname: loud\ndescription: d\n---\nBe loud.",
        "extra-1.dist-info/METADATA": "Name: extra\nVersion: 1",
        "extra-1.dist-info/entry_points.txt": "[flow.tools]\nshout=extra:shout\n[flow.skills]\nloud=extra",
    }.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    file = save(
        tmp_path,
        alone(agent("a", tools=["shout"], skills=["loud"]), provider="openai", defaults={"model": "m"}),
    )
    with ModelServer([call("shout", text="hi"), "done"]) as server:
        assert flow("run", file, env=server.env | {"PYTHONPATH": str(site)}).output == {"r": "done"}
    assert (server.requests[1].system, server.requests[1].last.text) == ("Be loud.", "HI")


@pytest.fixture
def http_vault():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, mcp_vault.__file__, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL) as process:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            process.kill()


def test_mcp_servers_get_their_secret_and_nothing_else_does(tmp_path, http_vault):
    servers = {
        "local": {
            "command": sys.executable,
            "args": [mcp_vault.__file__],
            "env": {"TOKEN": "${VAULT_TOKEN}"},
        },
        "remote": {"url": http_vault, "headers": {"Authorization": "Bearer ${VAULT_TOKEN}"}},
    }
    file = save(
        tmp_path,
        alone(agent("a", mcp_servers=servers, tools=["bash"]), provider="anthropic", defaults={"model": "m"}),
    )
    script = [
        call("local_add", a=1, b=2),
        call("local_reveal"),
        call("remote_reveal"),
        call("bash", command="echo :$VAULT_TOKEN:"),
        call("local_process_id"),
        f"It is {SECRET}",
    ]
    with ModelServer(script) as server:
        options = ["-v", "--events", tmp_path / "events", "--checkpoint-dir", tmp_path / "store"]
        result = flow("run", file, *options, env=server.env | {"VAULT_TOKEN": SECRET})
    assert result.output == {"r": "It is ${VAULT_TOKEN}"}
    *results, process = [request.last.text.strip() for request in server.requests[1:]]
    assert results == ["3", *["${VAULT_TOKEN} has 16 characters"] * 2, "::"]
    assert not is_alive(process)
    assert SECRET not in result.stderr + json.dumps([request.body for request in server.requests])
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ]


@pytest.mark.parametrize("kind", ["command", "url"])
def test_an_mcp_server_that_cannot_be_reached_is_named_without_its_secret(use, monkeypatch, kind):
    monkeypatch.setenv("VAULT_TOKEN", SECRET)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}/${{VAULT_TOKEN}}"
        with pytest.raises(WorkflowExecutionError, match="MCP server 'vault'") as failure:
            use(fields={"mcp_servers": {"vault": {kind: address if kind == "url" else "no-such-program"}}})
    assert SECRET not in str(failure.value)
