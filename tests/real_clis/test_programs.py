"""What the real programs send to the model, and what they do on the machine."""

import json
import re
import signal
import sys
from pathlib import Path

import pytest

from flow_engine.runtime.children import descendants_of
from support import mcp_vault
from support.command import FLOW
from support.documents import INT, TEXT, alone, human, save
from support.fake_cli.scenarios import MODELS, POINT, cli_node, shell, submit
from support.model_server import Hang, ModelServer, Reply, Usage, call
from support.processes import is_alive, read_when_written, wait_until

pytestmark = pytest.mark.slow

SECRET = "sesame-open-4711"
VAULT = {"command": sys.executable, "args": ["vault.py"], "env": {"TOKEN": "${SERVER_SECRET}"}}


def talk(project, node, replies, *options):
    """The model's requests during a run that succeeds."""
    with ModelServer([*replies, "Done."]) as server:
        assert project.run(server, alone(node), *options).output == {"r": "Done."}
    return server.requests


def tool_results(requests):
    return [message.text for message in requests[-1].messages if message.role == "tool"]


@pytest.fixture
def vault(project):
    project.write("vault.py", Path(mcp_vault.__file__).read_text())
    project.env["SERVER_SECRET"] = SECRET


@pytest.mark.parametrize(
    ("allowed", "offered"),
    [([], set()), (["Read"], {"Read"}), (["Bash(git log *)", "Edit", "Agent"], {"Bash", "Edit", "Agent"})],
)
def test_claude_is_offered_exactly_the_allowed_tools(project, allowed, offered):
    requests = talk(project, cli_node("claude", allowed_tools=allowed), [shell("claude", "touch made")])
    assert requests[0].tools.keys() == offered
    assert not (project.workspace / "made").exists()


@pytest.mark.parametrize(("allowed", "writes"), [([], False), (["Read"], False), (["Bash"], True)])
def test_only_a_writing_tool_lets_a_command_write(project, program, allowed, writes):
    talk(project, cli_node(program, allowed_tools=allowed), [shell(program, "touch made")])
    assert (project.workspace / "made").exists() == writes


def test_a_command_that_the_user_once_approved_does_not_leave_codex_read_only_sandbox(project):
    project.write("home/.codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
    talk(project, cli_node("codex"), [shell("codex", "touch made")])
    assert not (project.workspace / "made").exists()


@pytest.mark.parametrize("allowed", [[], ["WebSearch"]])
def test_codex_searches_the_web_only_if_allowed(project, allowed):
    (request,) = talk(project, cli_node("codex", allowed_tools=allowed), [])
    assert ("web_search" in request.tools) == bool(allowed)


def test_granted_folders_and_the_model_are_passed_on(project, program):
    project.write("granted/file", "")
    (request,) = talk(project, cli_node(program, allowed_tools=["Edit"]), [], "--allow-path=granted")
    assert request.model == MODELS[program]
    assert str(project.folder / "granted") in json.dumps(request.body)


@pytest.mark.parametrize(
    "text", ["Read @private.txt", "/cost", "\n /clear @private.txt", "!touch made", "--help"]
)
def test_users_data_stays_text(project, program, text):
    project.write("runtime/private.txt", "the private words")
    (request,) = talk(project, cli_node(program, text, system_prompt="See @private.txt" * ("@" in text)), [])
    assert request.prompt.rstrip().endswith(text)
    assert "the private words" not in json.dumps(request.body)
    assert [file.name for file in project.workspace.iterdir()] == ["private.txt"]


def test_the_workspaces_own_servers_and_hooks_do_not_run(project, program):
    project.write("runtime/CLAUDE.md", "the folder's advice")
    hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch made"}]}]}}
    project.write("runtime/.claude/settings.json", json.dumps(hook))
    project.write(
        "runtime/.mcp.json", json.dumps({"mcpServers": {"x": {"command": "touch", "args": ["made"]}}})
    )
    project.write("runtime/.codex/config.toml", '[mcp_servers.x]\ncommand = "touch"\nargs = ["made"]')
    (request,) = talk(project, cli_node(program, allowed_tools=["Bash"]), [])
    assert "the folder's advice" not in json.dumps(request.body)
    assert not (project.workspace / "made").exists()


def test_claude_keeps_no_memory_and_runs_inside_another_claude(project):
    project.env["CLAUDECODE"] = "1"
    (request,) = talk(project, cli_node("claude", allowed_tools=["Write"]), [])
    assert "/memory/" not in json.dumps(request.body)


def test_long_prompts_arrive_whole(project, program):
    prompt, system = "é word " * 30_000 + "end", "Be brief. " * 20_000 + "Always."
    (request,) = talk(project, cli_node(program, prompt, system_prompt=system), [])
    assert request.prompt.rstrip().endswith(prompt)
    assert system in (request.system if program == "claude" else request.prompt)


def test_a_prompt_past_the_programs_limit_fails_in_its_words(project, program):
    with ModelServer([]) as server:
        result = project.run(server, alone(cli_node(program, "word " * 2_200_000)))
    assert {"claude": "exceeds 10MB", "codex": "exceeds the maximum length"}[program] in result.envelope[
        "message"
    ]


@pytest.mark.parametrize(
    ("schema", "value"),
    [({"enum": [f"choice-{n}" for n in range(12_000)]}, "choice-7"), (TEXT | {"pattern": r"^a\-b$"}, "a-b")],
    ids=["too long for a command line", "a pattern that JavaScript refuses"],
)
def test_an_awkward_schema_still_reaches_the_model(project, program, schema, value):
    with ModelServer([submit(program, {"r": value})]) as server:
        assert project.run(server, alone(cli_node(program, outputs={"r": schema}))).output == {"r": value}
    assert json.dumps(schema.get("pattern", "choice-11999")) in server.requests[0].prompt


def test_codex_is_given_a_strict_schema(project):
    with ModelServer(['{"x": 1, "label": null}']) as server:
        project.run(server, alone(cli_node("codex", outputs={"r": POINT})))
    assert server.requests[0].output_schema == {
        "type": "object",
        "properties": {"x": INT, "label": {"anyOf": [TEXT, {"type": "null"}]}},
        "required": ["x", "label"],
        "additionalProperties": False,
    }


def test_mcp_servers_get_their_secret_and_nothing_else_does(project, program, vault, vault_url):
    replies = [
        call("mcp__local__reveal"),
        call("mcp__other__reveal"),
        call("mcp__remote__reveal"),
        shell(program, 'echo "[$SERVER_SECRET$ANTHROPIC_API_KEY$OPENAI_API_KEY$FLOW_MCP_VALUE_0]"'),
        f"It is {SECRET}.",
    ]
    command_lines = []

    def reply(request):
        for process_id in descendants_of(process.pid):
            command_lines.append(Path(f"/proc/{process_id}/cmdline").read_text())
        return replies[request.index]

    with ModelServer(reply) as server:
        servers = {
            "local": VAULT,
            "other": VAULT | {"env": {"TOKEN": "it's $plain"}},
            "remote": {"url": vault_url, "headers": {"Authorization": "Bearer ${SERVER_SECRET}"}},
        }
        node = cli_node(program, mcp_servers=servers, allowed_tools=["Bash"])
        process = project.start(server, alone(node), "--events=events.jsonl", "-v")
        result = project.finish(process)

    local, other, remote, variables = tool_results(server.requests)
    assert f"{SECRET} has 16" in local and f"{SECRET} has 16" in remote and "it's $plain has 11" in other
    assert variables.strip().endswith("[]")
    assert result.output == {"r": "It is ${SERVER_SECRET}."}
    assert "${SERVER_SECRET} has 16" in project.entry["transcript"][1]["result"]
    assert any("vault.py" in line for line in command_lines)
    assert SECRET not in "".join([*command_lines, result.stdout, result.stderr])
    files = [file for file in project.folder.rglob("*") if file.is_file() and not file.is_symlink()]
    assert [file for file in files if SECRET.encode() in file.read_bytes()] == []


def test_claude_withholds_well_known_credentials_from_an_http_server(project, vault_url):
    project.env["NPM_TOKEN"] = SECRET
    servers = {"remote": {"url": vault_url, "headers": {"Authorization": "Bearer ${NPM_TOKEN}"}}}
    requests = talk(project, cli_node("claude", mcp_servers=servers), [call("mcp__remote__reveal")])
    assert "Bearer has 6 characters" in tool_results(requests)[0]


def test_a_server_sees_no_other_secret(project, program, vault):
    launch = f'env > seen.txt; exec "{sys.executable}" vault.py'
    servers = {"local": VAULT, "plain": {"command": "sh", "args": ["-c", launch]}}
    talk(project, cli_node(program, mcp_servers=servers), [])
    seen = (project.folder / "seen.txt").read_text()
    assert "PATH=" in seen and SECRET not in seen and project.key not in seen


def test_allowed_tools_can_pick_from_a_server(project, program, vault):
    node = cli_node(program, mcp_servers={"local": VAULT}, allowed_tools=["mcp__local__add"])
    replies = [call("mcp__local__add", a=1200, b=34), call("mcp__local__reveal")]
    added, refused = tool_results(talk(project, node, replies))
    assert "1234" in added and SECRET not in refused


def test_flow_mcp_pauses_and_resumes_a_workflow_for_it(project, program):
    save(project.folder, alone(human("ask", outputs={"answer": INT}), name="count"), "count.json")

    def reply(request):
        if request.index == 0:
            return call("mcp__flow__count")
        if request.index == 1:
            run_id = re.search(r"\d{8}-\d{6}-\w+", tool_results([request])[0])[0]
            return call("mcp__flow__flow_resume", run_id=run_id, answers={"ask": 4711})
        return tool_results([request])[-1]

    node = cli_node(program, mcp_servers={"flow": {"command": FLOW, "args": ["mcp", "count.json"]}})
    with ModelServer(reply) as server:
        assert '{"answer":4711}' in project.run(server, alone(node)).output["r"].replace(" ", "")


def test_a_subagent_has_no_more_tools_and_its_spending_counts(project):
    def reply(request):
        if request.index == 0:
            return call("Agent", description="Help", prompt="Subtask", subagent_type="general-purpose")
        return "Helped." if request.messages[0].text.rstrip().endswith("Subtask") else "Done."

    with ModelServer(reply) as server:
        result = project.run(server, alone(cli_node("claude", allowed_tools=["Agent"])))
    count = len(server.requests)
    assert result.output == {"r": "Done."} and count >= 3
    assert all(request.tools.keys() <= {"Agent"} for request in server.requests)
    assert result.context["tokensUsed"] == 15 * count
    assert result.context["costUsd"] == pytest.approx(count * (10 * 3 + 5 * 15) / 1e6)


def test_claude_is_stopped_at_the_token_ceiling(project):
    costly = Reply(calls=shell("claude", "true").calls, usage=Usage(100, 50))
    with ModelServer([costly, Hang()]) as server:
        result = project.run(server, alone(cli_node("claude", allowed_tools=["Bash"])), "--max-tokens=100")
    assert (result.context["stoppedBy"], result.context["tokensUsed"]) == ({"reason": "budget"}, 150)


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
def test_the_whole_process_tree_is_ended(project, program, vault, ending):
    node = cli_node(
        program,
        allowed_tools=["Bash"],
        mcp_servers={"local": VAULT},
        timeout=15 if ending == "timeout" else 90,
    )
    with ModelServer([shell(program, "echo yes > started; sleep 600 | cat"), Hang()]) as server:
        process = project.start(server, alone(node), "--events=events.jsonl")
        read_when_written(project.workspace / "started")
        wait_until(lambda: "sleep 600" in (project.folder / "events.jsonl").read_text())
        tree = descendants_of(process.pid)
        if ending == "cancel":
            process.send_signal(signal.SIGTERM)
        result = project.finish(process)
    assert len(tree) >= 3
    wait_until(lambda: not any(map(is_alive, tree)), 10)
    assert {"timeout": "timed out", "cancel": "cancelled"}[ending] in result.envelope["message"].lower()
    assert "sleep 600" in project.entry["transcript"][0]["arguments"]["command"]
    assert result.context["tokensUsed"] == (15 if program == "claude" else 0)


def test_the_program_does_not_spend_on_after_flow_is_killed(project, program):
    tree = []

    def reply(request):
        if request.index == 1:
            tree.extend(descendants_of(process.pid))
            process.kill()
        return shell(program, "sleep 1") if request.index < 20 else "Done."

    with ModelServer(reply) as server:
        process = project.start(server, alone(cli_node(program, allowed_tools=["Bash"])))
        project.finish(process)
        wait_until(lambda: not any(map(is_alive, tree)))
    assert len(server.requests) <= 3


def test_what_codex_leaves_running_ends_with_the_node(project):
    tree = []

    def reply(request):
        if request.index == 0:
            return call("exec_command", cmd="setsid sleep 600 & touch started; wait", yield_time_ms=250)
        wait_until((project.workspace / "started").exists)
        tree.extend(descendants_of(process.pid))
        return "Done."

    with ModelServer(reply) as server:
        process = project.start(server, alone(cli_node("codex", allowed_tools=["Bash"])))
        assert project.finish(process).output == {"r": "Done."}
    wait_until(lambda: not any(map(is_alive, tree)), 10)


def test_what_claude_leaves_in_the_background_lasts_as_long_as_the_node(project):
    replies = [
        shell("claude", "nohup sleep 600 >/dev/null 2>&1 & echo $! > id"),
        shell("claude", "sleep 0.1 & wait; kill -0 $(cat id) && echo alive"),
    ]
    assert tool_results(talk(project, cli_node("claude", allowed_tools=["Bash"]), replies))[1] == "alive"
    wait_until(lambda: not is_alive((project.workspace / "id").read_text()), 10)
