"""Scenarios for what the conformance cases leave out: local code, agents, confinement and bad options."""

import json
import sys

from parity.scenarios import case, ends_with, gives
from support.documents import INT, TEXT, agent, alone, document, edge, fan, increment, ports, script, subflow
from support.model_server import HttpError, call


def running(reference, **fields):
    return alone({"id": "a", "type": "script", "run": reference, "outputs": ports({"r": TEXT})}, **fields)


def asking(provider="openai", manifest=None, **fields):
    return alone(agent("a", **fields), provider=provider, defaults={"model": "m"}, tools=manifest or {})


def step(body):
    return {"steps.py": f"def go(ctx):\n    {body}\n"}


def repeat_tool(name, **arguments):
    return lambda request: request.last.text if request.last.role == "tool" else call(name, **arguments)


def add_by_tool(request):
    return repeat_tool(next(iter(request.tools)), a=2, b=3)(request)


def program(*events):
    """A stand-in for a coding CLI, which prints these expressions as JSON Lines."""
    lines = [f"#!{sys.executable}", "import json, sys", "prompt = sys.stdin.read()"]
    return {"cli": "\n".join([*lines, *(f"print(json.dumps({event}))" for event in events)])}


ADDS_ONE = document([increment("a")], [edge("$in", "a", "x"), edge("a", "$output", "x")], state={"x": 1})
WRITES_OUTSIDE = "open('outside.txt', 'w').close(); return 'wrote'"
CHILD = """{"nodes": [{"id": "a", "type": "script", "run": "steps:go", "outputs": ["r"]}],
"edges": [{"from": "a", "to": "$output", "map": {"r": "r"}}]}"""
TWO_FOLDERS = document(
    [*running("steps:go")["nodes"], subflow("b", "../shared/child.json")],
    [edge("a", "$output", "r:parent"), edge("b", "$output", "r:child")],
)
TOOL = 'def double(n: int) -> int:\n    """Double it."""\n    return 2 * n\n'
SKILL = '---\nname: tone\ndescription: A tone\n---\nBe "brief" \\ kind.\n'
MCP_SERVER = f"""#!{sys.executable}
from mcp.server.mcpserver import MCPServer
from sums import add

server = MCPServer("sums")
server.tool()(add)
server.run()
"""
SUMS = "def add(a: int, b: int) -> int:\n    return a + b\n"
CLAUDE = program("{'type': 'result', 'result': prompt.upper(), 'usage': {'input_tokens': 3}}")
CODEX = program(
    "{'type': 'item.completed', 'item': {'type': 'agent_message', 'text': prompt.lower()}}",
    "{'type': 'turn.completed', 'usage': {'input_tokens': 3}}",
)
CLI = {"FLOW_CLI_BIN": "source/cli"}

LOCAL_CODE = [
    case(
        "two-folders",
        TWO_FOLDERS,
        gives(parent="mine", child="shared"),
        files={
            **step("from kit.words import WORD; return WORD"),
            "kit/__init__.py": "",
            "kit/words.py": "WORD = 'mine'\n",
            "../shared/child.json": CHILD,
            "../shared/steps.py": "def go(ctx):\n    return 'shared'\n",
        },
    ),
    case(
        "neighbours-named-like-python-modules",
        running("steps:go"),
        gives(r="local"),
        files={
            **step("import queue; return queue.KIND"),
            "queue.py": "KIND = 'local'\n",
            "json.py": "1 / 0\n",
        },
    ),
    case("error-in-module", running("steps:go"), ends_with(1, "steps.py, line 2"), files=step("1 / 0")),
    case(
        "failed-import",
        running("steps:go"),
        ends_with(1, "steps.py, line 2"),
        files=step("from json import nothing"),
    ),
    case("missing-function", running("steps:stop"), ends_with(1, "cannot load"), files=step("pass")),
    case("exit", running("steps:go"), ends_with(1, "SystemExit"), files=step("raise SystemExit(0)")),
    case("printing", alone(script("a", "print('hi'); return 1", outputs={"x": INT})), gives(x=1)),
    case(
        "timeout", alone(script("a", "import time; time.sleep(60)", timeout=0.1)), ends_with(1, "timed out")
    ),
]

CONFINEMENT = [
    case("unconfined", running("steps:go"), gives(r="wrote"), files=step(WRITES_OUTSIDE)),
    case(
        "confined",
        running("steps:go"),
        ends_with(1, "cannot write"),
        "--confined",
        files=step(WRITES_OUTSIDE),
    ),
    case(
        "confined-by-variable",
        alone(script("a", WRITES_OUTSIDE, outputs={"r": TEXT})),
        ends_with(1, "cannot write"),
        env={"FLOW_CONFINED": "1"},
    ),
    case(
        "confined-workspace",
        running("steps:go"),
        gives(r="2"),
        "--confined",
        files=step("import fractions; return (ctx.workspace / 'a').write_text('hi')"),
    ),
    case("confined-bash", asking(tools=["bash"]), ends_with(1, "confined"), "--confined"),
]

OPTIONS = [
    case("input-variable", ADDS_ONE, gives(x=8), env={"FLOW_INPUTS": '{"x": 7}'}),
    case("flag-beats-variable", ADDS_ONE, gives(x=4), "--input=x=3", env={"FLOW_INPUTS": '{"x": 7}'}),
    case("unknown-input", ADDS_ONE, ends_with(1, "'y'"), "--input=y=3"),
    case("wrong-input", ADDS_ONE, ends_with(1, "'x'"), "--input=x=three"),
    case("bad-usage", ADDS_ONE, ends_with(2, "NAME=VALUE"), "--input=x"),
    case("verbose", fan(increment("a"), [1, 2]), gives(results=[2, 3]), "-v", "--events=events.jsonl"),
]

AGENTS = [
    case("dry-run", asking(), gives(r="DRYRUN:other"), "--dry-run", "--model=other"),
    case("no-key", asking(), ends_with(1, "OPENAI_API_KEY")),
    case("refused", asking(), ends_with(1, "no credit"), model=[HttpError(400, "no credit")]),
    case("budget", asking(), ends_with(1, "token"), "--max-tokens=3", model=["Hi"]),
    case(
        "other-provider", asking(), gives(r="gemini"), "--provider=google", model=lambda request: request.wire
    ),
    case(
        "corrected-result",
        asking("anthropic", outputs={"n": {"type": "integer", "minimum": 5}}),
        gives(n=7),
        model=[call("submit_result", n=1), call("submit_result", n=7)],
    ),
    case(
        "manifest-tool",
        asking(manifest={"double": "kit:double"}, tools=["double", "echo", "current_time"]),
        gives(r="42"),
        files={"kit.py": TOOL},
        model=repeat_tool("double", n=21),
    ),
    case(
        "skill",
        asking(skills=["tone"]),
        gives(r='Be "brief" \\ kind.'),
        files={"skills/tone/SKILL.md": SKILL},
        model=lambda request: request.system,
    ),
    case(
        "mcp-server",
        asking(mcp_servers={"sums": {"command": "./server.py"}}),
        gives(r="5"),
        files={"server.py": MCP_SERVER, "sums.py": SUMS},
        model=add_by_tool,
    ),
    case(
        "mcp-server-of-a-subflow",
        document([subflow("b", "child/flow.json")], [edge("b", "$output", "r")]),
        gives(r="5"),
        files={
            "child/flow.json": json.dumps(asking(mcp_servers={"sums": {"command": "tools/server.py"}})),
            "child/tools/server.py": MCP_SERVER,
            "child/tools/sums.py": SUMS,
        },
        model=add_by_tool,
    ),
    case("claude", alone(agent("a", backend="claude-cli")), gives(r="GO"), files=CLAUDE, env=CLI),
    case("codex", alone(agent("a", backend="codex-cli")), gives(r="go"), files=CODEX, env=CLI),
]

FEATURES = [*LOCAL_CODE, *CONFINEMENT, *OPTIONS, *AGENTS]
