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
from pydantic_ai.exceptions import (
    ModelAPIError,
    ModelConnectionError,
    UnexpectedModelBehavior,
    UsageLimitExceeded,
    UserError,
)
from pydantic_ai.messages import (
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)

from ..environment import Environment
from ..errors import NodeError, describe_error
from ..modules import FolderModules
from ..plan import ModelChoice, Step
from ..tools.guarding import ToolUnavailableError, tool_capabilities, wait_for_stray_tools
from ..tools.registry import tools_for
from ..values import Values, value_text
from .calls import Call, ResultForm
from .conversations import Conversation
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
        if servers := self._step.fields.get("mcp_servers"):
            from .mcp_clients import require_programs

            require_programs(self._modules.folder, servers)

    def _agent(self, environment: Environment, choice: ModelChoice) -> Any:
        try:
            return environment.shared((self, choice), lambda: self._make_agent(environment, choice))
        except UserError as error:
            raise NodeError(str(error)) from None

    def _make_agent(self, environment: Environment, choice: ModelChoice) -> Any:
        fields = self._step.fields
        resends = not self._step.retries  # or the client's own retries would multiply with the node's
        tools = tools_for(environment, fields.get("tools", ()), self._manifest, self._modules)
        search_model = fields.get("web_search_model") if fields.get("web_search") else None
        searches = bool(fields.get("web_search")) and not search_model
        if search_model:
            searcher = model_for(
                environment, choice._replace(model=search_model), searches=True, resends=resends
            )
            tools.append(_search_tool(Agent(searcher, capabilities=[_web_search(searcher)])))
        model = model_for(environment, choice, searches=searches, resends=resends)
        has_tools = bool(tools or fields.get("mcp_servers"))
        capabilities = tool_capabilities(environment) if has_tools else []
        # Anthropic caches only when asked, and charges extra for it: worth it where messages are sent again.
        caches = choice.provider == "anthropic" and (has_tools or "inherit" in fields)
        settings: Any = {"anthropic_cache_messages": True} if caches else None
        agent: Agent[Any, Any] = Agent(
            model,
            name=self._step.id,
            output_type=self._output_type(),
            tools=tools,
            model_settings=settings,
            capabilities=[*capabilities, *([_web_search(model)] if searches else [])],
            retries={"output": MAX_CORRECTIONS, "tools": MAX_MODEL_REQUESTS},
        )
        if self._step.outputs:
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

    def _send_back_if_invalid(self, context: Any, result: Any) -> Any:
        if isinstance(result, str) and not result.strip():
            raise ModelRetry("The reply is empty.")
        if not context.partial_output and len(getattr(context.messages[-1], "tool_calls", ())) > 1:
            raise ModelRetry("Submit once, with no other call, after you have seen your tools' results.")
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
        agent, conversation = self._agent(call.environment, choice), Conversation(activation)
        options = {"message_history": conversation.history or None, "instructions": call.instructions or None}
        try:
            await wait_for_stray_tools(call.environment.key_of(activation))
            result = await _converse(
                agent, call, conversation.prompt, conversation, toolsets=toolsets, **options
            )
        except BaseException as error:
            if len(conversation.turns) > 1 and _can_go_on(error, conversation):
                call.details["so_far"] = conversation.stored()
            raise
        conversation.reach(result.new_messages())
        call.details["conversation"] = conversation.stored()
        return self._form.read(result.output)


def _can_go_on(error: BaseException, conversation: Conversation) -> bool:
    """Whether a tool loop stopped through no fault of its own, so that what was paid for is worth keeping."""
    if isinstance(error, ModelAPIError):
        return conversation.has_advanced or getattr(error, "status_code", None) not in (400, 413, 422)
    return isinstance(error, ToolUnavailableError) or not isinstance(error, Exception)


async def _converse(
    agent: Any, call: Call, prompt: str | None, conversation: Conversation | None = None, **options: Any
) -> Any:
    """Take the agent through its requests and tool calls, counting tokens after each and before the next.

    Only the node's own `conversation` is reported, and not that of a model which searches for it.
    """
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
                    if conversation:
                        conversation.reach([*run.new_messages(), node.request])
                    call.environment.require_budget()
                elif Agent.is_call_tools_node(node):
                    _require_whole(node.model_response)
                else:
                    continue
                async with node.stream(run.ctx) as events:
                    async for event in events:
                        if conversation:
                            _report(call, event)
    except UsageLimitExceeded:
        raise NodeError(f"the model made {MAX_MODEL_REQUESTS} requests without giving a result") from None
    except ModelConnectionError as error:
        error.message = f"cannot reach {agent.model.base_url}: {_first_cause(error)}"
        raise
    except UnexpectedModelBehavior as error:
        raise NodeError(f"{error.message}{f': {error.__cause__}' if error.__cause__ else ''}") from None
    finally:
        count()
    return run.result


def _first_cause(error: BaseException) -> str:
    while cause := error.__cause__:
        error = cause
    return describe_error(error)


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
        try:
            return str((await _converse(searcher, context.deps, prompt)).output)
        except Exception as error:
            raise ToolUnavailableError(f"the web search failed: {describe_error(error)}") from None

    schema = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    return Tool.from_schema(web_search, "web_search", web_search.__doc__, schema, takes_ctx=True)
