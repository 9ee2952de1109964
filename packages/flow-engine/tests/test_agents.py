"""SDK agents, through the real pydantic-ai clients, against a scripted model on loopback."""

from contextlib import contextmanager

import pytest

from flow_engine import (
    AgentText,
    MemoryCheckpointStore,
    WorkflowBudgetExceeded,
    WorkflowExecutionError,
    WorkflowPaused,
    execute_sync,
)
from support.documents import INT, TEXT, agent, alone, array, document, edge, fan, human, load, subflow, when
from support.model_server import Hang, HttpError, ModelServer, Reply, Usage, call

MODELS = {
    "openai": "gpt-4o",
    "anthropic": "claude-sonnet-5-5",
    "google": "gemini-3.5-flash-lite",
    "copilot": "gpt-4o",
    "ollama": "llama3",
    "openrouter": "openai/gpt-4o",
}
LEVEL = {"type": "string", "enum": ["low", "high"]}


@pytest.fixture
def serve(monkeypatch):
    @contextmanager
    def serving(script):
        with ModelServer(script) as server:
            server.configure(monkeypatch)
            monkeypatch.setenv("OPENROUTER_API_KEY", "test-key")
            monkeypatch.setenv("OPENROUTER_BASE_URL", f"{server.url}/v1")
            yield server

    return serving


@pytest.fixture
def run(tmp_path):
    def running(content, provider="openai", **options):
        content = {"provider": provider, "defaults": {"model": MODELS[provider]}, **content}
        return execute_sync(load(tmp_path, content), **options)

    return running


@pytest.mark.parametrize("provider", MODELS)
def test_every_provider_streams_text_and_counts_cache_tokens(serve, run, provider):
    events = []
    with serve([Reply("one two three", usage=Usage(10, 5, 100, 20))]) as server:
        result = run(alone(agent("a", "Count", system_prompt="Be brief")), provider, on_event=events.append)
    assert result.output == {"r": "one two three"}
    assert result.runtime["tokens_used"] == 135
    assert [event.text for event in events if isinstance(event, AgentText)] == ["one ", "two ", "three"]
    assert (server.requests[0].system, server.requests[0].prompt, server.requests[0].tools) == (
        "Be brief",
        "Count",
        {},
    )


def test_cost_is_reported_only_for_a_known_model(serve, run):
    with serve(lambda _: "hi"):
        assert run(alone(agent("a")), "anthropic").envelope["context"]["costUsd"] == pytest.approx(70e-6)
        assert "costUsd" not in run(alone(agent("a", model="home-made"))).envelope["context"]


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
@pytest.mark.parametrize(
    ("outputs", "wrong", "right", "expected"),
    [
        ({"level": LEVEL}, {"level": "medium"}, {"level": "low"}, {"level": "low"}),
        ({"xs": array(INT)}, {"xs": [1, "b"]}, {"xs": [1]}, {"xs": [1]}),
        ({"n": INT, "note?": TEXT}, {"note": "n"}, {"n": 2}, {"n": 2}),
        ({"o": {"type": "object", "properties": {"n": INT}}}, {"n": 1.5}, {"n": 1}, {"o": {"n": 1}}),
    ],
)
def test_an_invalid_result_goes_back_for_correction(serve, run, provider, outputs, wrong, right, expected):
    with serve([call("submit_result", **wrong), call("submit_result", **right)]) as server:
        result = run(alone(agent("a", outputs=outputs)), provider)
    assert (result.output, result.runtime["tokens_used"]) == (expected, 30)
    assert "The result is invalid" in server.requests[1].last.text


def test_a_result_that_stays_invalid_fails_with_the_reason(serve, run):
    with (
        serve(lambda request: request.result({"level": "medium"})) as server,
        pytest.raises(WorkflowExecutionError, match="medium") as failure,
    ):
        run(alone(agent("a", outputs={"level": LEVEL})))
    assert failure.value.envelope["context"]["tokensUsed"] == 15 * len(server.requests) == 60


@pytest.mark.parametrize("provider", ["openai", "ollama", "anthropic"])
def test_native_output(serve, run, provider):
    with serve(['{"level": "middling"}', '{"level": "high"}']) as server:
        result = run(alone(agent("a", outputs={"level": LEVEL}, output_mode="native")), provider)
    assert result.output == {"level": "high"}
    assert server.requests[0].output_schema["properties"]["level"]["enum"] == ["low", "high"]
    assert not server.requests[0].tools


def test_schemas_with_references_and_recursion(serve, run):
    tree = {"type": "object", "properties": {"kids": array({"$ref": "#"})}, "required": ["kids"]}
    named = {"$defs": {"level": LEVEL}, **array({"$ref": "#/$defs/level"})}
    with serve(
        [
            call("submit_result", kids=[{}]),
            call("submit_result", kids=[{"kids": []}]),
            call("submit_result", levels=["low"]),
        ]
    ):
        assert run(alone(agent("a", outputs={"tree": tree}))).output == {"tree": {"kids": [{"kids": []}]}}
        assert run(alone(agent("a", outputs={"levels": named}))).output == {"levels": ["low"]}


@pytest.mark.parametrize(("provider", "model"), [*MODELS.items(), ("openai", "gpt-6.1-sol")])
def test_a_stream_that_breaks_off_is_not_a_result(serve, run, provider, model):
    reply = Reply("a long answer " * 20, breaks_off=True)
    with serve(lambda _: reply), pytest.raises(WorkflowExecutionError, match=r"cut off|ended"):
        run(alone(agent("a", model=model)), provider)


@pytest.mark.parametrize(("model", "wire"), [("gpt-6.1-sol", "responses"), ("home-made", "chat")])
def test_models_behind_a_gateway_can_use_tools(serve, run, model, wire):
    with serve([call("submit_result", n=1)]) as server:
        assert run(alone(agent("a", outputs={"n": INT}, model=model))).output == {"n": 1}
    assert server.requests[0].wire == wire


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_reply_that_was_cut_off_is_not_a_result(serve, run, provider):
    with serve([Reply("half a sen", truncated=True)]), pytest.raises(WorkflowExecutionError, match="cut off"):
        run(alone(agent("a")), provider)


@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_http_error_is_ridden_out(serve, run, status):
    with serve([HttpError(status), "fine"]):
        assert run(alone(agent("a"))).output == {"r": "fine"}


@pytest.mark.parametrize(("fields", "requests"), [({}, 3), ({"retry": {"max": 1}}, 2)])
def test_the_clients_retries_do_not_multiply_with_the_nodes(serve, run, fields, requests):
    with (
        serve(lambda _: HttpError(500, "on fire")) as server,
        pytest.raises(WorkflowExecutionError, match=r"500.*on fire"),
    ):
        run(alone(agent("a", **fields)))
    assert len(server.requests) == requests


def test_a_hang_times_out_and_is_retried(serve, run):
    with serve([Hang(), "late"]):
        assert run(alone(agent("a", timeout=3, retry={"max": 1}))).output == {"r": "late"}


def test_the_budget_stops_a_tool_loop_and_cannot_be_isolated(serve, run):
    with serve(lambda _: call("echo", text="again")) as server, pytest.raises(WorkflowBudgetExceeded) as stop:
        run(alone(agent("a", tools=["echo"], on_error="isolate", retry={"max": 3})), max_tokens=40)
    assert len(server.requests) == 3
    assert stop.value.envelope["context"]["tokensUsed"] == 45
    assert stop.value.envelope["context"]["stoppedBy"] == {"reason": "budget"}


@pytest.mark.parametrize(("ceiling", "most_requests"), [(30, 12), (900, 70)])
def test_a_wide_fan_out_keeps_close_to_its_budget(serve, run, ceiling, most_requests):
    with serve(lambda _: "hi") as server, pytest.raises(WorkflowBudgetExceeded):
        run(fan(agent("w", inputs={"x": INT}), [*range(200)], output="r"), max_tokens=ceiling)
    assert ceiling / 15 < len(server.requests) <= most_requests


def test_a_rerun_keeps_each_conversation_with_its_item(serve, run):
    nodes = [agent("read", "{{ x }}", {"x": TEXT}), agent("title", inherit={"from": "read"})]
    worker = subflow(
        "s",
        document(
            nodes,
            [edge("$in", "read", "x"), edge("read", "title"), edge("title", "$output", "r")],
            state={"x": ""},
        ),
    )
    options = {"checkpoint": MemoryCheckpointStore()}
    with serve(lambda request: f"about {request.messages[0].text}") as server:
        run(fan(worker, [*"ABC"], output="r"), run_id="r", **options)
        again = run(fan(worker, [*"XCA"], output="r"), rerun_of="r", **options)
    assert (again.output, len(server.requests)) == ({"results": ["about X", "about C", "about A"]}, 8)


def test_a_run_stopped_by_its_budget_resumes_without_paying_again(serve, run):
    content = fan(agent("a", "{{ x }}", {"x": INT}), list(range(6)), output="r", fan_max_concurrency=1)
    options = {"checkpoint": MemoryCheckpointStore(), "run_id": "r"}
    with serve(lambda request: request.prompt) as server:
        with pytest.raises(WorkflowBudgetExceeded):
            run(content, max_tokens=40, **options)
        assert run(content, max_tokens=1000, **options).output == {"results": list("012345")}
    assert len(server.requests) == 6


def test_providers_and_models_are_chosen_from_the_inside_out(serve, run):
    child = document([agent("plain", "child"), agent("own", "own", provider="anthropic", model="claude-x")])
    with serve(lambda _: "ok") as server:
        run(document([subflow("s", child)]), model="chosen")
    assert {request.prompt: (request.wire, request.model) for request in server.requests} == {
        "child": ("chat", "chosen"),
        "own": ("anthropic", "claude-x"),
    }


def test_a_conversation_is_inherited_across_a_loop_a_resume_and_providers(serve, run):
    content = document(
        [
            agent("first", "A", system_prompt="S"),
            human("ask"),
            agent("second", "B", inherit={"from": "first"}, provider="anthropic", model="claude-x"),
            agent("looper", "C", inherit={"from": "looper"}),
        ],
        [
            edge("first", "ask"),
            edge("ask", "second"),
            edge("second", "looper"),
            edge("looper", "looper", when=when("r", "equals", "re3"), loop={"max": 3}),
        ],
    )
    options = {"checkpoint": MemoryCheckpointStore(), "run_id": "r"}
    with serve(["re1", "re2", "re3", "re4"]) as server:
        with pytest.raises(WorkflowPaused):
            run(content, **options)
        run(content, signals=["go"], **options)
    assert [[message.text for message in request.messages] for request in server.requests] == [
        ["A"],
        ["A", "re1", "B"],
        ["C"],
        ["C", "re3", "C"],
    ]
    assert (server.requests[1].wire, server.requests[1].system) == ("anthropic", "S")


@pytest.mark.parametrize(
    ("provider", "wire"), [("openai", "responses"), ("copilot", "responses"), ("anthropic", "anthropic")]
)
def test_web_search_uses_the_providers_own(serve, run, provider, wire):
    with serve(["found"]) as server:
        assert run(alone(agent("a", web_search=True)), provider).output == {"r": "found"}
    assert server.requests[0].wire == wire
    assert [name for name in server.requests[0].tools if "web_search" in name]


def test_web_search_through_another_model(serve, run):
    with serve([call("web_search", query="tides"), "the moon", "done"]) as server:
        result = run(alone(agent("a", web_search=True, web_search_model="gpt-6.1-sol")))
    assert [(request.model, request.wire) for request in server.requests] == [
        ("gpt-4o", "chat"),
        ("gpt-6.1-sol", "responses"),
        ("gpt-4o", "chat"),
    ]
    assert (server.requests[2].last.text, result.runtime["tokens_used"]) == ("the moon", 45)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"provider": "anthropic"}, "set ANTHROPIC_API_KEY"),
        ({"provider": "google"}, "set GOOGLE_API_KEY"),
        ({}, "set OPENAI_API_KEY"),
        ({"provider": "ollama", "web_search": True}, "has no web search"),
        ({"backend": "claude-cli"}, "FLOW_CLI_BIN_CLAUDE_CLI"),
        ({"mcp_servers": {"s": {"command": "x", "env": {"A": "${NOT_SET_ANYWHERE}"}}}}, "NOT_SET_ANYWHERE"),
    ],
)
def test_what_is_missing_is_named_before_the_first_node(run, monkeypatch, fields, message):
    monkeypatch.setenv("FLOW_CLI_BIN", "no-such-program")
    events = []
    with pytest.raises(WorkflowExecutionError, match=message):
        run(document([human("first"), agent("a", **fields)], [edge("first", "a")]), on_event=events.append)
    assert not events


def test_only_listed_skills_reach_the_instructions(serve, run, tmp_path):
    for name in ("tone", "other"):
        (tmp_path / "skills" / name).mkdir(parents=True)
        text = f"\ufeff---\r\nname: {name}\r\ndescription: d\r\n---\r\nBody of {name}\r\n"
        (tmp_path / "skills" / name / "SKILL.md").write_text(text, "utf-8")
    with serve(["ok"]) as server:
        run(alone(agent("a", system_prompt="S", skills=["tone"])))
    assert server.requests[0].system == "S\n\nBody of tone"


@pytest.mark.parametrize(
    "schema",
    [
        LEVEL,
        {"type": "integer", "exclusiveMinimum": 10, "multipleOf": 4},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "integer", "maximum": -3},
        {"type": "string", "pattern": r"^[A-Z]{2}-\d+(x|y)$"},
        {"type": "string", "format": "date"},
        {"type": "string", "maxLength": 2},
        {"type": "array", "items": INT, "minItems": 3, "uniqueItems": True},
        {"type": "array", "prefixItems": [INT, LEVEL]},
        {"anyOf": [{"type": "null"}, INT]},
        {
            "allOf": [
                {"properties": {"a": INT}, "required": ["a"]},
                {"properties": {"b": LEVEL}, "required": ["b"]},
            ]
        },
        {"type": "object", "properties": {"kids": array({"$ref": "#"})}, "required": ["kids"]},
        {
            "$defs": {"l": LEVEL},
            "type": "object",
            "properties": {"l": {"$ref": "#/$defs/l"}},
            "required": ["l"],
        },
    ],
)
def test_a_dry_run_gives_valid_samples(run, schema):
    import jsonschema

    output = run(alone(agent("a", outputs={"text": TEXT, "value": schema})), dry_run=True).output
    assert output["text"] == "DRYRUN:gpt-4o"
    jsonschema.validate(output["value"], schema)
