"""A node, its model's replies and what must come of them, from a real program and from its recording."""

import json
from dataclasses import dataclass, field

from support.documents import BOOL, INT, TEXT, agent, alone, array
from support.model_server import HttpError, Reply, ToolCall, Usage, call

MODELS = {"claude": "claude-sonnet-4-5", "codex": "test-model"}
POINT = {"type": "object", "properties": {"x": INT, "label": TEXT}, "required": ["x"]}
PAIR = {"type": "array", "prefixItems": [INT, TEXT], "items": False, "x-note": "beyond draft 7"}
LEVEL = {"$schema": "https://json-schema.org/draft/2020-12/schema", "enum": ["low", "high"]}
BIG = 12345678901234567891


def cli_node(program, prompt="Go", **fields):
    return agent("a", prompt, **{"backend": f"{program}-cli", "model": MODELS[program], **fields})


def submit(program, value):
    return call("StructuredOutput", **value) if program == "claude" else Reply(json.dumps(value))


def shell(program, command):
    return call("Bash", command=command) if program == "claude" else call("exec_command", cmd=command)


@dataclass
class Scenario:
    """The last reply is repeated as often as needed. `outcome` is the output, or part of the error."""

    program: str
    name: str
    replies: list
    outcome: dict | str
    fields: dict = field(default_factory=dict)
    tokens: int | None = None
    cost: float | None = None
    transcript: list | None = None

    def __str__(self):
        return f"{self.program}-{self.name}"

    @property
    def workflow(self):
        return alone(cli_node(self.program, **self.fields))

    def reply_to(self, request):
        return self.replies[min(request.index, len(self.replies) - 1)]

    def check(self, result, entry):
        """`result` is that of `flow run`, and `entry` is the node's in the record."""
        if isinstance(self.outcome, dict):
            assert result.output == self.outcome
        else:
            assert result.exit_code == 1 and self.outcome in result.envelope["message"], str(result)
        assert self.tokens in (None, result.context["tokensUsed"])
        assert self.cost is None or abs(result.context["costUsd"] - self.cost) < 1e-6
        assert self.transcript in (None, entry.get("transcript"))


def _for_both(program):
    def structured(name, outputs, submitted, outcome=None):
        return Scenario(
            program, name, [submit(program, submitted)], outcome or submitted, {"outputs": outputs}
        )

    cost = (1000 * 3 + 500 * 15 + 10_000 * 0.3 + 2000 * 3.75) / 1e6 if program == "claude" else None
    reply = Reply("Grüße\u2028世界", usage=Usage(1000, 500, 10_000, 2000))
    yield Scenario(program, "text", [reply], {"r": reply.text}, tokens=13_500, cost=cost)
    yield structured("ports", {"ok": BOOL, "note?": TEXT, "level": LEVEL}, {"ok": True, "level": "low"})
    yield structured("object", {"r": POINT}, {"x": 1, "label": "a"}, {"r": {"x": 1, "label": "a"}})
    yield structured("array", {"r": array(INT)}, {"r": [1, 2]})
    yield structured("scalar", {"r": INT}, {"r": BIG})
    yield structured("newer-keywords", {"r": PAIR}, {"r": [1, "a"]})
    yield structured("invalid", {"r": PAIR}, {"r": ["a", "a"]}, "output 'r': at $[0]: ")
    unsubmitted = f"{program} gave no structured result; it said: I cannot."
    yield Scenario(program, "unsubmitted", ["I cannot."], unsubmitted, {"outputs": {"r": INT}})
    yield Scenario(program, "api-error", [HttpError(400, "Your credit is used up")], "Your credit is used up")

    (command,) = shell(program, "echo hi").calls
    tool, shown, printed = ("Bash", "echo hi", "hi")
    if program == "codex":
        tool, shown = "shell", "/bin/bash -lc 'echo hi'"
    yield Scenario(
        program,
        "tool",
        [Reply("Let me look.", (command,)), "Done."],
        {"r": "Done."},
        {"allowed_tools": ["Bash"]},
        tokens=30,
        transcript=[
            {"text": "Let me look."},
            {"tool": tool, "arguments": {"command": shown}},
            {"tool": tool, "result": printed},
            {"text": "Done."},
        ],
    )


_CUT = [Reply("The first half", truncated=True), "and the second."]
_WRONG = Reply(calls=(ToolCall("StructuredOutput", {"r": "many"}),))
_NUMBER = {"outputs": {"r": INT}}
_BROKEN_SERVER = {"mcp_servers": {"vault": {"command": "false"}}}

SCENARIOS = [
    *_for_both("claude"),
    *_for_both("codex"),
    Scenario("claude", "cut-off", _CUT, "claude's reply was cut off", tokens=30),
    Scenario("codex", "cut-off", _CUT, "max_output_tokens"),
    Scenario("claude", "corrected", [_WRONG, submit("claude", {"r": 3})], {"r": 3}, _NUMBER, tokens=30),
    Scenario("claude", "never-valid", [_WRONG], "/r: must be integer", _NUMBER, tokens=75),
    Scenario("claude", "unknown-tool", ["Guessed."], "no tool 'Bsh'", {"allowed_tools": ["Read", "Bsh"]}),
    Scenario("claude", "broken-server", ["Guessed."], "the MCP server 'vault' (failed)", _BROKEN_SERVER),
    Scenario("codex", "broken-server", ["Guessed."], "failed to initialize: vault", _BROKEN_SERVER),
    Scenario("codex", "null", ['{"x": 1, "label": null}'], {"r": {"x": 1}}, {"outputs": {"r": POINT}}),
    Scenario(
        "codex", "only-commentary", [Reply("Let me look.", shell("codex", "true").calls), ""], {"r": ""}
    ),
]
