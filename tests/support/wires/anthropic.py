"""Anthropic Messages."""

import json

from support.wires.neutral import Message, Request, ToolCall, pieces, text_of


def read(path, headers, body):
    system = text_of(body.get("system"))
    messages = [message for turn in body["messages"] for message in _messages(turn)]
    tools = {tool["name"]: tool.get("input_schema") for tool in body.get("tools", ())}
    schema = body.get("output_config", {}).get("format", {}).get("schema")
    streamed = bool(body.get("stream"))
    return Request("anthropic", body["model"], system, messages, tools, schema, streamed, path, headers, body)


def _messages(turn):
    blocks = turn["content"] if isinstance(turn["content"], list) else []
    results = [Message("tool", text_of(one.get("content"))) for one in blocks if one["type"] == "tool_result"]
    calls = tuple(ToolCall(one["name"], one["input"]) for one in blocks if one["type"] == "tool_use")
    text = text_of(turn["content"])
    return [*results, Message(turn["role"], text, calls)] if text or not results else results


def whole(request, reply):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    for key, one in request.identified(reply.calls):
        content.append({"type": "tool_use", "id": key, "name": one.name, "input": one.arguments})
    return {
        "id": f"msg_{request.index}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.usage.input,
            "output_tokens": reply.usage.output,
            "cache_read_input_tokens": reply.usage.cache_read,
            "cache_creation_input_tokens": reply.usage.cache_write,
        },
    }


def stream(request, reply):
    message = whole(request, reply)
    opening = {"content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 0}}
    yield {"type": "message_start", "message": {**message, **opening}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        else:
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": reply.usage.output}}
    yield {"type": "message_stop"}
