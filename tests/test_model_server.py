"""The scripted server is only worth trusting if the providers' real clients understand it."""

import asyncio
import json
import threading

import openai
import pydantic_ai
import pytest
from pydantic_ai import Agent, NativeOutput, StructuredDict, ToolOutput
from pydantic_ai.exceptions import ModelHTTPError

from support.model_server import Hang, HttpError, Message, ModelServer, Reply, ToolCall, Usage, call

MODELS = {
    "chat": "openai-chat:gpt-4.1",
    "responses": "openai-responses:gpt-4.1",
    "anthropic": "anthropic:claude-sonnet-5-5",
    "gemini": "google:gemini-3.5-flash-lite",
}
SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}

every_wire = pytest.mark.parametrize("wire", MODELS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def ask(monkeypatch):
    monkeypatch.setattr(pydantic_ai, "BANNER_ENABLED", False)
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")

    async def drain(_context, events):
        async for _ in events:
            pass

    async def converse(wire, stream, **options):
        async with Agent(MODELS[wire], instructions="Be brief.", **options) as agent:
            return await agent.run("Hello", event_stream_handler=drain if stream else None)

    def ask(server, wire, stream=False, **options):
        server.configure(monkeypatch)
        return asyncio.run(converse(wire, stream, **options))

    return ask


def double(number: int) -> str:
    return f"got {2 * number}"


@every_wire
@both_ways
def test_tool_loop_with_usage(ask, wire, stream):
    last = Reply("It is  42.\n", usage=Usage(input=7, output=3, cache_read=100, cache_write=20))
    with ModelServer([call("double", number=21), last]) as server:
        result = ask(server, wire, stream, tools=[double])

    assert result.output == "It is  42.\n"
    assert (result.usage.total_tokens, result.usage.cache_read_tokens) == (15 + 130, 100)
    request = server.requests[1]
    assert (request.wire, request.model, request.system) == (wire, MODELS[wire].split(":")[1], "Be brief.")
    assert request.stream or not stream
    assert request.tools["double"]["required"] == ["number"]
    assert request.messages == [
        Message("user", "Hello"),
        Message("assistant", "", (ToolCall("double", {"number": 21}),)),
        Message("tool", "got 42"),
    ]


@every_wire
@both_ways
@pytest.mark.parametrize("native", [False, True], ids=["tool", "native"])
def test_structured_result(ask, wire, stream, native):
    shape = StructuredDict(SCORE)
    output_type = NativeOutput(shape) if native else ToolOutput(shape, name="submit_result")
    with ModelServer(lambda request: request.result({"score": 9})) as server:
        assert ask(server, wire, stream, output_type=output_type).output == {"score": 9}
    assert (server.requests[0].output_schema is not None) == native


@every_wire
@both_ways
def test_truncated_reply(ask, wire, stream):
    with ModelServer([Reply("Once upon", truncated=True)]) as server:
        assert ask(server, wire, stream).response.finish_reason == "length"


@every_wire
@pytest.mark.parametrize("status", [429, 500])
def test_http_error(ask, wire, status):
    with ModelServer(lambda _: HttpError(status, "try later")) as server:
        with pytest.raises(ModelHTTPError, match="try later") as raised:
            ask(server, wire)
        assert raised.value.status_code == status


def test_hang():
    with ModelServer([Hang()]) as server:
        client = openai.OpenAI(base_url=server.url, api_key="test-key", timeout=0.2, max_retries=0)
        with client, pytest.raises(openai.APITimeoutError):
            client.responses.create(model="any", input="Hello")
        server.wait_for_requests(1)


def test_script_that_runs_out_fails_the_test(ask):
    with pytest.raises(AssertionError, match="no reply is left"), ModelServer([]) as server:
        ask(server, "chat")


@pytest.mark.slow
def test_holds_a_thousand_calls():
    everyone = threading.Barrier(1000, timeout=60)

    def echo_together(request):
        everyone.wait()
        return request.prompt

    async def post(port, text):
        body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})
        head = f"POST /v1/chat/completions HTTP/1.1\r\nconnection: close\r\ncontent-length: {len(body)}"
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"{head}\r\n\r\n{body}".encode())
        answer = await reader.read()
        writer.close()
        return json.loads(answer.partition(b"\r\n\r\n")[2])["choices"][0]["message"]["content"]

    async def post_all(port):
        return await asyncio.gather(*(post(port, str(number)) for number in range(1000)))

    with ModelServer(echo_together) as server:
        assert asyncio.run(post_all(server.server_port)) == [str(number) for number in range(1000)]
    assert server.most_at_once == 1000
