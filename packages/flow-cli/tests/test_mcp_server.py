"""`flow mcp`, as the official MCP client sees it."""

import asyncio
import json
import signal

import pytest
from mcp import MCPError, types

from support.command import flow
from support.documents import (
    BOOL,
    INT,
    TEXT,
    agent,
    alone,
    array,
    document,
    edge,
    fan,
    human,
    save,
    script,
    subflow,
)
from support.mcp_client import PROTOCOLS, recorded, server_in_a_call
from support.processes import is_alive, read_when_written, wait_until

pytestmark = pytest.mark.anyio

NOTE_CALL = "open(ctx.workspace / 'calls', 'a').write(ctx.node_id + ' ')\n"

TOTAL = document(
    [script("add", "print('{noise')\nreturn sum(xs) * by", {"xs": array(INT), "by": INT}, {"sum": INT})],
    [edge("$in", "add", "xs by"), edge("add", "$output", "sum"), edge("$in", "$output", "label")],
    name="add up!",
    description="Add numbers.",
    state={"by": 1, "label": "none"},
    in_schema={"xs": array({"$ref": "#/$defs/n"}) | {"$defs": {"n": INT}}, "label": TEXT},
)
REVIEW = document(
    [
        script("draft", NOTE_CALL + "return 'the plan'", outputs={"text": TEXT}),
        human("ask", "go", {"text": TEXT}, {"ok": BOOL, "tags": array(TEXT)}, prompt="Ship {{ text }}?"),
        human("sign", "sign"),
    ],
    [
        edge("draft", "ask", "text"),
        edge("ask", "sign"),
        edge("ask", "$output", "ok tags"),
        edge("sign", "$output", "answer:by"),
    ],
    name="review",
)
GATE = document(
    [
        subflow("a/b", document([human("ok?", outputs={})], [])),
        script("ship", "return 'sent'", outputs={"r": TEXT}),
    ],
    [edge("a/b", "ship"), edge("ship", "$output", "r")],
)
STUCK = alone(
    script(
        "wait",
        """
        import os, pathlib, subprocess
        if pathlib.Path("ids").exists():
            return "second try"
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        pathlib.Path("ids").write_text(f"{os.getpid()} {child.pid}")
        child.wait()
        """,
        outputs={"r": TEXT},
    )
)


def fills(forms, respond):
    """A client that keeps the forms it is shown, and gives `respond(form)`, or declines if that is None."""

    async def callback(_, form):
        forms.append(form)
        content = respond(form)
        return types.ElicitResult(action="decline" if content is None else "accept", content=content)

    return callback


async def test_without_files_it_serves_the_flow_tool(serve, tmp_path):
    async with serve() as client:
        (tool,) = (await client.list_tools()).tools
        assert (tool.name, tool.input_schema["required"]) == ("flow", ["arguments", "cwd"])
        path = save(tmp_path, TOTAL)
        result = await client.call_tool("flow", {"arguments": ["validate", path.name], "cwd": str(tmp_path)})
        assert result.structured_content == {"exit_code": 0, "stdout": "OK: add up!\n", "stderr": ""}
        wrong = await client.call_tool("flow", {"arguments": "validate x", "cwd": "/"})
        assert wrong.is_error and "array" in wrong.content[0].text
        with pytest.raises(MCPError, match="did you mean 'flow'"):
            await client.call_tool("flw")


@PROTOCOLS
async def test_a_workflow_is_a_tool_with_its_signature(serve, mode):
    async with serve(TOTAL, REVIEW, mode=mode) as client:
        total, *others = (await client.list_tools()).tools
        assert [total.name, *(tool.name for tool in others)] == ["add_up_", "review", "flow_resume"]
        assert total.description == "Add numbers."
        assert total.input_schema["required"] == ["xs"]
        assert total.input_schema["properties"]["by"] == {"type": "integer", "default": 1}
        assert total.output_schema["properties"] == {"sum": INT, "label": TEXT}

        label = '"null" é\r\n\0' * 50_000
        result = await client.call_tool("add_up_", {"xs": [1, 2], "by": 2, "label": label})
        assert result.structured_content == json.loads(result.content[0].text) == {"sum": 6, "label": label}
        assert result.meta["flow/context"]["lastNode"] == "add"
    assert recorded() == [("add up!", "succeeded")]


async def test_bad_inputs_are_explained_and_nothing_runs(serve):
    async with serve(TOTAL) as client:
        for arguments, reason in [
            ({}, "missing input 'xs'"),
            ({"xs": ["a"]}, "'xs'"),
            ({"x": []}, "mean 'xs'"),
        ]:
            result = await client.call_tool("add_up_", arguments)
            assert result.is_error and reason in result.content[0].text
    assert recorded() == []


@PROTOCOLS
async def test_a_pause_is_a_form(serve, tmp_path, mode):
    forms = []
    answers = iter([{"ok": True, "tags": '["a"]'}, {"answer": '"41"'}])
    async with serve(REVIEW, mode=mode, elicitation_callback=fills(forms, lambda _: next(answers))) as client:
        result = await client.call_tool("review")
    assert result.structured_content == {"ok": True, "tags": ["a"], "by": '"41"'}
    assert [form.message for form in forms] == ["Ship the plan?", "sign is waiting for sign."]
    assert forms[0].requested_schema["properties"]["ok"] == BOOL
    assert (tmp_path / "runtime/calls").read_text() == "draft "
    assert recorded() == [("review", "succeeded")]


@PROTOCOLS
async def test_accepting_an_empty_form_approves_a_node_without_outputs(serve, mode):
    forms = []
    async with serve(GATE, mode=mode, elicitation_callback=fills(forms, lambda _: {})) as client:
        assert (await client.call_tool("case")).structured_content == {"r": "sent"}
    assert [form.requested_schema["properties"] for form in forms] == [{}]


async def test_a_node_without_outputs_tells_a_client_that_it_takes_only_true(serve):
    async with serve(GATE) as client:
        paused = (await client.call_tool("case")).structured_content
        (request,) = paused["waiting"]
        assert request["schema"]["enum"] == [True, "approved"]

        async def answer(value):
            arguments = {"run_id": paused["run_id"], "answers": {request["id"]: value}}
            return await client.call_tool("flow_resume", arguments)

        for refusal in (False, "no", None, ""):
            assert "is refused" in (await answer(refusal)).content[0].text
        assert (await answer(True)).structured_content == {"r": "sent"}


@PROTOCOLS
async def test_a_file_name_that_is_not_unicode_does_not_end_the_server(serve, mode):
    name = script("list", r"import os; return os.fsdecode(b'caf\xe9')", outputs={"r": TEXT})
    workflow = document(
        [name, human("ask", inputs={"r": TEXT}, prompt="Keep {{ r }}?")],
        [edge("list", "ask", "r"), edge("list", "$output", "r")],
    )
    forms = []
    callback = fills(forms, lambda _: {"answer": "yes"})
    async with serve(workflow, mode=mode, elicitation_callback=callback) as client:
        result = await asyncio.wait_for(client.call_tool("case"), 60)
    assert (forms[0].message, result.structured_content) == (r"Keep caf\udce9?", {"r": r"caf\udce9"})


async def test_a_client_without_forms_resumes_by_tool_even_after_a_restart(serve, tmp_path):
    async with serve(REVIEW, env={"FLOW_SIGNALS": "go,sign", "FLOW_RUN_ID": "fixed"}) as client:
        paused = await client.call_tool("review")
    assert paused.is_error
    run_id, (request,) = paused.structured_content["run_id"], paused.structured_content["waiting"]
    assert (request["id"], request["prompt"]) == ("ask", "Ship the plan?")

    async with serve(REVIEW) as client:

        async def answer(**answers):
            return await client.call_tool("flow_resume", {"run_id": run_id, "answers": answers})

        assert "'ask' is refused" in (await answer(ask={"ok": True})).content[0].text
        assert "no request 'sign' is waiting" in (await answer(sign="me")).content[0].text
        second = await answer(ask={"ok": False, "tags": []})
        assert second.structured_content["waiting"][0]["id"] == "sign"
        assert "cannot be null" in (await answer(sign=None)).content[0].text
        assert "limit of 120,000 bytes" in (await answer(sign="x" * 200_000)).content[0].text
        done = await answer(sign="--a=b")
    assert not done.is_error and done.structured_content == {"ok": False, "tags": [], "by": "--a=b"}
    assert (tmp_path / "runtime/calls").read_text() == "draft "


@PROTOCOLS
@pytest.mark.parametrize(("reply", "reason"), [(None, "did not answer"), ({"answer": "ten"}, "is refused")])
async def test_a_declined_or_wrong_form_stays_open_and_other_answers_are_kept(serve, mode, reply, reason):
    workflow = fan(human("ask", "go", {"x": TEXT}, {"x": INT}, prompt="{{ x }}"), ["a", "b"])
    replies = {"a": [{"answer": 1}], "b": [reply, {"answer": 2}]}
    callback = fills([], lambda form: replies[form.message].pop(0))
    async with serve(workflow, mode=mode, elicitation_callback=callback) as client:
        paused = (await client.call_tool("case")).structured_content
        assert [request["id"] for request in paused["waiting"]] == ["ask[1]"] and reason in paused["message"]
        done = await client.call_tool("flow_resume", {"run_id": paused["run_id"]})
    assert done.structured_content == {"results": [1, 2]}


async def test_a_failed_or_killed_run_is_resumed_without_repeating_work(serve, tmp_path):
    body = """
        import os
        tries = (ctx.workspace / "calls").read_text().count("flaky")
        if tries == 2:
            os._exit(7)
        return 10 // (tries - 1)
    """
    nodes = [script("first", NOTE_CALL), script("flaky", " " * 8 + NOTE_CALL + body, outputs={"n": INT})]
    async with serve(document(nodes, [edge("first", "flaky"), edge("flaky", "$output", "n")])) as client:
        failed = await client.call_tool("case")
        assert failed.is_error and "ZeroDivisionError" in failed.structured_content["message"]
        again = {"run_id": failed.structured_content["run_id"]}
        killed = await client.call_tool("flow_resume", again)
        assert killed.is_error and "exit code 7" in killed.structured_content["message"]
        assert (await client.call_tool("flow_resume", again)).structured_content == {"n": 5}
    assert (tmp_path / "runtime/calls").read_text() == "first flaky flaky flaky "


async def test_a_partial_result_says_so(serve):
    worker = script("w", "return 6 // x", {"x": INT}, {"x": INT}, on_error="drop_item")
    async with serve(fan(worker, [2, 0])) as client:
        result = await client.call_tool("case")
    assert result.structured_content == {"results": [3]} and "w[1]" in result.content[1].text


async def test_runs_of_other_workflows_are_out_of_reach(serve, tmp_path):
    flow("run", save(tmp_path, REVIEW, "private.json"), "--run-id", "mine")
    async with serve(TOTAL) as client:
        for run_id in ("mine", "absent"):
            result = await client.call_tool("flow_resume", {"run_id": run_id})
            assert result.is_error and result.content[0].text.startswith(f"there is no run {run_id!r}")


async def test_a_dry_run_server_calls_no_model(serve):
    env = {"FLOW_PROVIDER": "openai", "FLOW_MODEL": "m"}
    async with serve(alone(agent("a")), arguments=["--dry-run"], env=env) as client:
        assert (await client.call_tool("case")).structured_content == {"r": "DRYRUN:m"}


@PROTOCOLS
async def test_a_cancelled_call_ends_its_processes_and_can_be_resumed(serve, tmp_path, mode):
    async with serve(STUCK, mode=mode) as client:
        call = asyncio.create_task(client.call_tool("case"))
        ids = (await asyncio.to_thread(read_when_written, tmp_path / "ids")).split()
        call.cancel()
        await asyncio.to_thread(wait_until, lambda: not any(map(is_alive, ids)))
        (run,) = flow("runs", "list", "--json").json
        result = await client.call_tool("flow_resume", {"run_id": run["id"]})
        assert result.structured_content == {"r": "second try"}


@pytest.mark.parametrize("leave", [lambda s: s.stdin.close(), lambda s: s.send_signal(signal.SIGTERM)])
def test_no_run_outlives_the_server(tmp_path, leave):
    with server_in_a_call(tmp_path, STUCK) as server:
        ids = read_when_written(tmp_path / "ids").split()
        leave(server)
        server.wait(60)
    wait_until(lambda: not any(map(is_alive, ids)))


def test_bad_files_and_clashing_names_are_refused_at_the_start(tmp_path):
    one, two = save(tmp_path, TOTAL, "one.json"), save(tmp_path, TOTAL | {"name": "add up?"}, "two.json")
    for files, reason in [([one, two], "both have a tool 'add_up_'"), ([tmp_path / "no.json"], "no.json")]:
        result = flow("mcp", *files)
        assert (result.exit_code, result.stdout) == (1, "") and reason in result.stderr
