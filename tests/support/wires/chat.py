"""OpenAI Chat Completions."""

import json

from support.wires.neutral import Message, Request, ToolCall, pieces, split_system, text_of


def read(path, headers, body):
    system, messages = split_system([_message(message) for message in body["messages"]])
    tools = {tool["function"]["name"]: tool["function"].get("parameters") for tool in body.get("tools", ())}
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    streamed = bool(body.get("stream"))
    return Request("chat", body["model"], system, messages, tools, schema, streamed, path, headers, body)


def _message(message):
    functions = [one["function"] for one in message.get("tool_calls") or ()]
    calls = tuple(ToolCall(function["name"], json.loads(function["arguments"])) for function in functions)
    return Message(message["role"], text_of(message.get("content")), calls)


def whole(request, reply):
    message = {
        "role": "assistant",
        "content": reply.text or None,
        "tool_calls": _calls(request, reply) or None,
    }
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(reply)}
    return {**_head(request, "chat.completion"), "choices": [choice], "usage": _usage(reply.usage)}


def stream(request, reply):
    head = _head(request, "chat.completion.chunk")
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces(reply.text))]
    deltas += [{"tool_calls": [{"index": index, **one}]} for index, one in enumerate(_calls(request, reply))]
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": _finish_reason(reply)}]}
    if request.body.get("stream_options", {}).get("include_usage"):
        yield {**head, "choices": [], "usage": _usage(reply.usage)}
    yield "[DONE]"


def _head(request, kind):
    return {
        "id": f"chatcmpl-{request.index}",
        "object": kind,
        "created": 1_800_000_000,
        "model": request.model,
    }


def _calls(request, reply):
    return [
        {
            "id": key,
            "type": "function",
            "function": {"name": one.name, "arguments": json.dumps(one.arguments)},
        }
        for key, one in request.identified(reply.calls)
    ]


def _finish_reason(reply):
    return "length" if reply.truncated else "tool_calls" if reply.calls else "stop"


def _usage(usage):
    return {
        "prompt_tokens": usage.prompt,
        "completion_tokens": usage.output,
        "total_tokens": usage.total,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    }
