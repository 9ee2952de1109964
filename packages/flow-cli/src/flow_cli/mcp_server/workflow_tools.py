"""Workflows as MCP tools. A pause becomes a form if the client can show one, or else a result to act on."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from flow_engine.runtime.sessions import new_run_id
from flow_schema import Workflow

from .catalogue import RESUME_TOOL, input_schema, output_schema
from .forms import answer_from, form_for
from .replies import Reply, data_reply, error_reply, require_arguments
from .runs import Outcome, Request, Runs, answer_text, answer_texts, at_rest, recorded_run
from .tickets import Ticket, Tickets

_RESUME = types.Tool(
    name=RESUME_TOOL,
    description=(
        "Continue a paused or failed run of one of this server's workflows, and give its output. Finished "
        "work is not repeated. A paused run's requests are questions for the user: pass on their answers."
    ),
    input_schema={
        "type": "object",
        "properties": {
            "run_id": {"type": "string"},
            "answers": {"type": "object", "description": "Request id, to a value that fits its schema."},
        },
        "required": ["run_id"],
        "additionalProperties": False,
    },
)


class WorkflowTools:
    def __init__(self, workflows: Mapping[str, Workflow], *, dry_run: bool) -> None:
        self._workflows = workflows
        self._runs = Runs(workflows.values(), dry_run=dry_run)
        self._tickets = Tickets()
        self.tools = [*(_describe(name, workflow) for name, workflow in workflows.items()), _RESUME]

    async def call(self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Reply:
        if params.name != RESUME_TOOL:
            return await self._call_workflow(ctx, params)
        if run_id := params.request_state:  # the client is back with the forms that it was given
            return await self._take_forms(ctx, run_id, params.input_responses or {})
        require_arguments(_RESUME, arguments := params.arguments or {})
        run_id = arguments["run_id"]
        answers = answer_texts(arguments.get("answers", {}), self._runs.waiting(run_id))
        self._tickets.discard_for(run_id)  # the client knows of this run
        return await self._reply(ctx, await self._runs.resume(run_id, answers))

    async def _call_workflow(
        self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> Reply:
        """A call that is back with forms starts anew if an equal call has taken over its run meanwhile."""
        workflow, inputs = self._workflows[params.name], params.arguments or {}
        call = self._runs.call_digest(workflow, inputs)
        with await self._tickets.take(call, params.request_state) or self._tickets.issue(call) as ticket:
            if not recorded_run(ticket.run_id):
                reply = await self._reply(ctx, await self._runs.start(ticket.run_id, workflow, inputs))
            elif params.request_state:
                reply = await self._take_forms(ctx, ticket.run_id, params.input_responses or {})
            else:
                reply = await self._go_on(ctx, call, ticket)
            if isinstance(reply, types.InputRequiredResult):
                reply.request_state = ticket.reissue(call, ticket.run_id)
            else:
                ticket.discard()
        return reply

    async def _go_on(self, ctx: ServerRequestContext[Any], call: str, ticket: Ticket) -> Reply:
        run_id = ticket.run_id
        before = await at_rest(run_id)
        outcome = await self._runs.resume(run_id, {})
        if not outcome.envelope["success"] and recorded_run(run_id) == before:  # refused, as after an edit
            ticket.reissue(call, new_run_id())
            rerun = await self._runs.rerun(ticket.run_id, run_id)
            outcome = rerun if rerun.run_id else outcome
        reply = await self._reply(ctx, outcome)
        if isinstance(reply, types.CallToolResult):
            note = (
                f"An equal call was cut short, so this one went on with run {run_id} and its finished work."
            )
            reply.content.append(types.TextContent(text=note))
        return reply

    async def _reply(self, ctx: ServerRequestContext[Any], outcome: Outcome) -> Reply:
        envelope, run_id = outcome.envelope, outcome.run_id
        if envelope["success"]:
            return _success(outcome)
        if not run_id:
            return error_reply(envelope["message"])
        forms = {address: _form(request) for address, request in self._runs.waiting(run_id).items()}
        if not (outcome.is_waiting and forms and _shows_forms(ctx)):
            return self._stopped(run_id, envelope["message"])
        if ctx.session.protocol_version in MODERN_PROTOCOL_VERSIONS:
            asked: types.InputRequests = {
                key: types.ElicitRequest(params=form) for key, form in forms.items()
            }
            return types.InputRequiredResult(input_requests=asked, request_state=run_id)
        # Older protocols ask during the call. One at a time, so that each answer is recorded at once.
        address, form = next(iter(forms.items()))
        try:
            response = await ctx.session.elicit_form(form.message, form.requested_schema, ctx.request_id)
        except MCPError as error:
            if error.code == types.CONNECTION_CLOSED:
                raise  # no reply would arrive, so the call keeps its ticket
            return self._stopped(run_id, envelope["message"])
        return await self._take_forms(ctx, run_id, {address: response})

    async def _take_forms(
        self, ctx: ServerRequestContext[Any], run_id: str, responses: Mapping[str, object]
    ) -> Reply:
        """Good answers are recorded even if others are not. A form that was declined is not shown again."""
        answers, problems = {}, []
        for address, request in self._runs.waiting(run_id).items():
            response = responses.get(address)
            if isinstance(response, types.ElicitResult) and response.action == "accept":
                try:
                    answer = answer_from(request["schema"], response.content or {})
                    answers[address] = answer_text(answer, request)
                except ValueError as error:
                    problems.append(f"the answer to {address!r} is refused: {error}")
            elif response:
                problems.append(f"the user did not answer {address!r}")
        outcome = await self._runs.resume(run_id, answers)
        if outcome.is_waiting and (problems or not answers):
            return self._stopped(run_id, "; ".join([outcome.envelope["message"], *problems]))
        return await self._reply(ctx, outcome)

    def _stopped(self, run_id: str, message: str) -> types.CallToolResult:
        """Marked as an error, since only then may a result differ from the tool's output schema."""
        requests = list(self._runs.waiting(run_id).values())
        if requests:
            advice = f"Ask the user, then call {RESUME_TOOL} with this run_id and answers, by request id."
        else:
            advice = f"Finished work is kept: {RESUME_TOOL} with this run_id retries only the rest."
        return data_reply(
            {"message": message, "run_id": run_id, "waiting": requests, "next": advice}, is_error=True
        )


def _describe(name: str, workflow: Workflow) -> types.Tool:
    return types.Tool(
        name=name,
        title=workflow.name,
        description=workflow.document.get("description") or f"Run the workflow {workflow.name}.",
        input_schema=input_schema(workflow),
        output_schema=output_schema(workflow),
    )


def _success(outcome: Outcome) -> types.CallToolResult:
    reply, context = data_reply(outcome.envelope["output"]), outcome.envelope["context"]
    reply.meta = {"flow/context": context}
    # A model reads only the content, and must not take a partial result for a whole one.
    if caveats := {key: context[key] for key in ("failed", "stoppedBy") if key in context}:
        note = f"Run {outcome.run_id} completed, but note: {json.dumps(caveats, ensure_ascii=False)}"
        reply.content.append(types.TextContent(text=note))
    return reply


def _shows_forms(ctx: ServerRequestContext[Any]) -> bool:
    capabilities = ctx.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def _form(request: Request) -> types.ElicitRequestFormParams:
    message = request["prompt"] or f"{request['id']} is waiting for {request['signal']}."
    return types.ElicitRequestFormParams(message=message, requested_schema=form_for(request["schema"]))
