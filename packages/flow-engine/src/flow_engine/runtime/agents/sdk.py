"""Ask a model through pydantic-ai, with its tool loop, streaming and correction of invalid results."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import pydantic_ai
from pydantic_ai import (
    Agent,
    ModelRetry,
    NativeOutput,
    RunUsage,
    StructuredDict,
    Tool,
    ToolOutput,
    UsageLimits,
)
from pydantic_ai.capabilities import WebSearch
from pydantic_ai.exceptions import UnexpectedModelBehavior, UsageLimitExceeded, UserError
from pydantic_ai.messages import (
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    ModelMessagesTypeAdapter,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)

from ..activations import Activation
from ..environment import Environment
from ..errors import NodeError
from ..modules import FolderModules
from ..plan import ModelChoice, Step
from ..tools.registry import tool_capabilities, tools_for
from ..values import Values, copy_value, value_text
from .calls import Call, ResultForm
from .providers import model_for

MAX_MODEL_REQUESTS = 50
MAX_CORRECTIONS = 3
_SUBMIT = "Submit the final result. Call this once, when the task is done."


class SdkBackend:
    def __init__(self, step: Step, modules: FolderModules, manifest: Mapping[str, str]) -> None:
        # Flow contacts nobody that the workflow does not name.
        pydantic_ai.BANNER_ENABLED = False
        os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
        self._step, self._modules, self._manifest = step, modules, manifest
        self._form = ResultForm(step.outputs)

    def prepare(self, environment: Environment, defaults: ModelChoice) -> None:
        self._agent(environment, self._step.model_choice(defaults))

    def _agent(self, environment: Environment, choice: ModelChoice) -> Any:
        try:
            return environment.shared((self, choice), lambda: self._make_agent(environment, choice))
        except UserError as error:
            raise NodeError(str(error)) from None

    def _make_agent(self, environment: Environment, choice: ModelChoice) -> Any:
        fields = self._step.fields
        resends = not self._step.retries  # or the client's own retries would multiply with the node's
        tools = tools_for(environment, fields.get("tools", ()), self._manifest, self._modules)
        capabilities = tool_capabilities(environment) if tools or fields.get("mcp_servers") else []
        search_model = fields.get("web_search_model") if fields.get("web_search") else None
        searches = bool(fields.get("web_search")) and not search_model
        if search_model:
            searcher = model_for(
                environment, choice._replace(model=search_model), searches=True, resends=resends
            )
            tools.append(_search_tool(Agent(searcher, capabilities=[_web_search(searcher)])))
        model = model_for(environment, choice, searches=searches, resends=resends)
        agent: Agent[Any, Any] = Agent(
            model,
            name=self._step.id,
            output_type=self._output_type(),
            tools=tools,
            capabilities=[*capabilities, *([_web_search(model)] if searches else [])],
            retries={"output": MAX_CORRECTIONS, "tools": MAX_MODEL_REQUESTS},
        )
        if not self._form.is_text:
            agent.output_validator(self._send_back_if_invalid)
        return agent

    def _output_type(self) -> Any:
        if self._form.is_text:
            return str
        description = _SUBMIT
        try:
            shape = StructuredDict(dict(self._form.schema))
        except UserError:  # pydantic-ai cannot pass on a recursive schema; Flow's own check still holds
            description += f" It must fit this JSON Schema: {value_text(self._form.schema)}"
            shape = StructuredDict({"type": "object", "additionalProperties": True}, description=description)
        if self._step.fields.get("output_mode") == "native":
            return NativeOutput(shape, name="result")
        return ToolOutput(shape, name="submit_result", description=description)

    def _send_back_if_invalid(self, result: Any) -> Any:
        try:
            self._form.read(result)
        except NodeError as error:
            raise ModelRetry(f"The result is invalid: {error}") from None
        return result

    async def ask(self, call: Call) -> Values:
        activation = call.activation
        choice = self._step.model_choice(activation.frame.defaults)
        call.details |= choice._asdict()
        toolsets = None
        if servers := self._step.fields.get("mcp_servers"):
            from .mcp_clients import mcp_toolsets

            toolsets = await mcp_toolsets(call.environment, self._modules.folder, servers)
        result = await _converse(
            self._agent(call.environment, choice),
            call,
            activation.prompt,
            message_history=_inherited_messages(activation),
            instructions=call.instructions or None,
            toolsets=toolsets,
        )
        call.details["conversation"] = _stored_messages(result.new_messages())
        return self._form.read(result.output)


async def _converse(agent: Any, call: Call, prompt: str, *, aloud: bool = True, **options: Any) -> Any:
    """Take the agent through its requests and tool calls, counting tokens after each and before the next."""
    usage = RunUsage()
    counted_tokens, counted_cost = 0, 0.0

    def count() -> None:
        nonlocal counted_tokens, counted_cost
        cost = None if usage.cost is None else float(usage.cost) - counted_cost
        call.environment.spend(call.activation, usage.total_tokens - counted_tokens, cost)
        counted_tokens, counted_cost = usage.total_tokens, float(usage.cost or 0)

    limits = UsageLimits(request_limit=MAX_MODEL_REQUESTS)
    try:
        async with agent.iter(prompt, deps=call, usage=usage, usage_limits=limits, **options) as run:
            async for node in run:
                count()
                if Agent.is_model_request_node(node):
                    call.environment.require_budget()
                elif Agent.is_call_tools_node(node):
                    _require_whole(node.model_response)
                else:
                    continue
                async with node.stream(run.ctx) as events:
                    async for event in events:
                        if aloud:
                            _report(call, event)
    except UsageLimitExceeded:
        raise NodeError(f"the model made {MAX_MODEL_REQUESTS} requests without giving a result") from None
    except UnexpectedModelBehavior as error:
        raise NodeError(f"{error.message}{f': {error.__cause__}' if error.__cause__ else ''}") from None
    finally:
        count()
    return run.result


def _require_whole(response: Any) -> None:
    """Part of a reply must never pass for a result, nor part of a tool call be carried out."""
    if (reason := response.finish_reason) in ("length", "content_filter", "error"):
        cause = "its output limit" if reason == "length" else reason
        raise NodeError(f"the model's reply was cut off ({cause})")
    if "finish_reason" not in (response.provider_details or {}):
        raise NodeError("the model's reply was cut off (the stream ended without a finish reason)")


def _report(call: Call, event: object) -> None:
    match event:
        case (
            PartStartEvent(part=TextPart(content=text))
            | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
        ):
            call.said(text)
        case FunctionToolCallEvent(part=part):
            call.called(part.tool_name, part.args_as_dict())
        case FunctionToolResultEvent(part=result):
            content = result.content
            call.returned(result.tool_name or "", content if isinstance(content, str) else str(content))


def _web_search(model: Any) -> Any:
    from pydantic_ai.native_tools import WebSearchTool

    if WebSearchTool not in model.profile.get("supported_native_tools", {WebSearchTool}):
        raise NodeError(f"the model {model.model_name!r} has no web search")
    return WebSearch(local=False)


def _search_tool(searcher: Any) -> Any:
    async def web_search(context: Any, query: str) -> str:
        """Search the web and summarise what is found, with sources."""
        prompt = f"Search the web and answer, naming your sources: {query}"
        return str((await _converse(searcher, context.deps, prompt, aloud=False)).output)

    schema = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    return Tool.from_schema(web_search, "web_search", web_search.__doc__, schema, takes_ctx=True)


def _stored_messages(messages: list[Any]) -> list[Any]:
    """One activation's own turns, less the prompt and instructions, which its record has already."""
    stored: list[Any] = ModelMessagesTypeAdapter.dump_python(messages, mode="json")
    for message in stored:
        message.pop("instructions", None)
    for part in _prompt_parts(stored):
        part["content"] = ""
    return stored


def _prompt_parts(messages: list[Any]) -> list[Any]:
    return (
        [part for part in messages[0]["parts"] if part["part_kind"] == "user-prompt"][:1] if messages else []
    )


def _inherited_messages(activation: Activation) -> list[Any] | None:
    messages = []
    for earlier in reversed(activation.lineage()):
        turns = copy_value((earlier.details or {}).get("conversation", []))
        for part in _prompt_parts(turns):
            part["content"] = earlier.prompt
        messages += turns
    return ModelMessagesTypeAdapter.validate_python(messages) if messages else None
