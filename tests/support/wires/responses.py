"""OpenAI Responses."""

import json

from support.wires.neutral import Message, Request, ToolCall, pieces, split_system, text_of


def read(path, headers, body):
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    instructions = Message("system", body.get("instructions") or "")
    system, messages = split_system([instructions, *filter(None, map(_message, items))])
    tools = {tool.get("name", tool["type"]): tool.get("parameters") for tool in body.get("tools", ())}
    schema = (body.get("text") or {}).get("format", {}).get("schema")
    streamed = bool(body.get("stream"))
    return Request("responses", body["model"], system, messages, tools, schema, streamed, path, headers, body)


def _message(item):
    match item.get("type", "message"):
        case "message":
            return Message(item["role"], text_of(item["content"]))
        case "function_call":
            return Message("assistant", "", (ToolCall(item["name"], json.loads(item["arguments"])),))
        case "function_call_output":
            return Message("tool", text_of(item["output"]))
    return None


def whole(request, reply):
    usage = reply.usage
    return {
        "id": f"resp_{request.index}",
        "object": "response",
        "created_at": 1_800_000_000,
        "model": request.model,
        "status": "incomplete" if reply.truncated else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.truncated else None,
        "output": list(_items(request, reply)),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": usage.prompt,
            "output_tokens": usage.output,
            "total_tokens": usage.total,
            "input_tokens_details": {"cached_tokens": usage.cache_read},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def _items(request, reply):
    if reply.text or not reply.calls:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        key = f"msg_{request.index}"
        yield {"type": "message", "id": key, "role": "assistant", "status": "completed", "content": content}
    for key, one in request.identified(reply.calls):
        function = {"name": one.name, "arguments": json.dumps(one.arguments)}
        yield {"type": "function_call", "id": f"fc_{key}", "call_id": key, "status": "completed", **function}


def stream(request, reply):
    for number, (kind, fields) in enumerate(_events(whole(request, reply))):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(response):
    yield "created", {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            (part,) = item["content"]
            yield "output_item.added", {"output_index": index, "item": {**item, "content": []}}
            place["content_index"] = 0
            yield "content_part.added", {**place, "part": {**part, "text": ""}}
            for piece in pieces(part["text"]):
                yield "output_text.delta", {**place, "delta": piece, "logprobs": []}
            yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**place, "part": part}
        else:
            yield "output_item.added", {"output_index": index, "item": {**item, "arguments": ""}}
            yield "function_call_arguments.delta", {**place, "delta": item["arguments"]}
            yield "function_call_arguments.done", {**place, "arguments": item["arguments"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}
