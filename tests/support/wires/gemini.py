"""Gemini generateContent."""

import json
import re

from support.wires.neutral import Message, Request, ToolCall, pieces, text_of


def read(path, headers, body):
    model, method = re.search(r"/models/([^:]+):(\w+)", path).groups()
    system = text_of(body.get("systemInstruction", {}).get("parts"))
    messages = [message for turn in body["contents"] for message in _messages(turn)]
    tools = dict(tool for group in body.get("tools", ()) for tool in _tools(group))
    schema = body.get("generationConfig", {}).get("responseJsonSchema")
    streamed = method == "streamGenerateContent"
    return Request("gemini", model, system, messages, tools, schema, streamed, path, headers, body)


def _tools(group):
    if "functionDeclarations" not in group:
        return [(name, None) for name in group]
    return [
        (function["name"], function.get("parametersJsonSchema", function.get("parameters_json_schema")))
        for function in group["functionDeclarations"]
    ]


def _messages(turn):
    parts = turn["parts"]
    results = [_result(part["functionResponse"]["response"]) for part in parts if "functionResponse" in part]
    functions = [part["functionCall"] for part in parts if "functionCall" in part]
    calls = tuple(ToolCall(function["name"], function.get("args", {})) for function in functions)
    message = Message("assistant" if turn["role"] == "model" else "user", text_of(parts), calls)
    return [*results, message] if message.text or not results else results


def _result(response):
    """This format takes only objects as results, so clients wrap text in one."""
    values = list(response.values())
    return Message(
        "tool", values[0] if len(values) == 1 and isinstance(values[0], str) else json.dumps(response)
    )


def whole(request, reply):
    return _closing(request, reply, [{"text": reply.text}] if reply.text else [])


def stream(request, reply):
    words = [{"text": piece} for piece in pieces(reply.text)]
    for word in words[:-1]:
        yield _chunk(request, [word])
    yield _closing(request, reply, words[-1:])


def _chunk(request, parts, **candidate):
    return {
        "responseId": f"resp_{request.index}",
        "modelVersion": request.model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **candidate}],
    }


def _closing(request, reply, parts):
    calls = [
        {"functionCall": {"id": key, "name": one.name, "args": one.arguments}}
        for key, one in request.identified(reply.calls)
    ]
    usage = {
        "promptTokenCount": reply.usage.prompt,
        "candidatesTokenCount": reply.usage.output,
        "cachedContentTokenCount": reply.usage.cache_read,
        "totalTokenCount": reply.usage.total,
    }
    chunk = _chunk(request, parts + calls, finishReason="MAX_TOKENS" if reply.truncated else "STOP")
    return {**chunk, "usageMetadata": usage}
