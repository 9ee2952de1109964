"""A client that gave up on a call makes it again, and does not pay twice."""

import asyncio
import os
import signal
import time

import pytest
from mcp import types

from flow_engine.runtime.sqlite_store import default_store_folder
from support.command import flow
from support.documents import INT, TEXT, document, edge, human, save, script
from support.mcp_client import PROTOCOLS, recorded, server_in_a_call
from support.processes import wait_until

pytestmark = pytest.mark.anyio

PAY = script("pay", "open('paid', 'a').write('$')\nreturn ctx.run_id", outputs={"by": TEXT})
WAIT = """
    import pathlib, time
    open("waits", "a").write(".")
    while not pathlib.Path("go").exists():
        time.sleep(0.02)
    return 6 // n
"""


def slow(body=WAIT):
    nodes = [PAY, script("wait", body, {"n": INT}, {"r": INT})]
    edges = [edge("pay", "wait"), edge("$in", "wait", "n"), edge("wait", "$output", "r")]
    return document(nodes, edges, state={"n": 1, "note": ""})


ASKS = document(
    [PAY, human("ask", inputs={"by": TEXT}, prompt="{{ by }}")],
    [edge("pay", "ask", "by"), edge("pay", "$output", "by"), edge("ask", "$output", "answer")],
)


class Folder:
    """Where the runs leave their marks."""

    def __init__(self, path):
        self.path = path

    def count(self, name):
        return len((self.path / name).read_text()) if (self.path / name).exists() else 0

    def go(self):
        (self.path / "go").touch()

    async def call_until_it_waits(self, client, arguments=None):
        before = self.count("waits")
        call = asyncio.create_task(client.call_tool("case", arguments))
        await asyncio.to_thread(wait_until, lambda: self.count("waits") > before)
        return call

    async def give_up_on(self, client, arguments=None):
        call = await self.call_until_it_waits(client, arguments)
        call.cancel()
        await asyncio.wait([call])

    async def finish(self, client, arguments=None):
        call = await self.call_until_it_waits(client, arguments)
        self.go()
        return await call


@pytest.fixture
def folder(tmp_path):
    yield Folder(tmp_path)
    Folder(tmp_path).go()


def goes_on(result):
    return "went on with run" in result.content[-1].text


@PROTOCOLS
async def test_a_retry_goes_on_with_the_cancelled_run_and_the_next_call_is_fresh(serve, folder, mode):
    async with serve(slow(), mode=mode) as client:
        await folder.give_up_on(client, {"n": 2, "note": "a"})
        await folder.give_up_on(client, {"n": 2, "note": "a"})
        retry = await folder.finish(client, {"note": "a", "n": 2})
        assert (retry.structured_content, folder.count("paid")) == ({"r": 3}, 1)
        assert goes_on(retry) and retry.meta["flow/context"]["runId"] in retry.content[-1].text
        assert not goes_on(await client.call_tool("case", {"n": 2, "note": "a"}))
    assert (folder.count("paid"), recorded()) == (2, [("case", "succeeded")] * 2)


async def test_other_inputs_or_settings_make_another_call(serve, folder):
    async with serve(slow()) as client:
        await folder.give_up_on(client, {"n": 2})
        assert (await folder.finish(client, {"n": 3})).structured_content == {"r": 2}
    for settings in ({"arguments": ["--dry-run"]}, {"env": {"FLOW_MODEL": "another"}}):
        async with serve(slow(), **settings) as client:
            assert not goes_on(await client.call_tool("case", {"n": 2}))
    assert folder.count("paid") == 4


async def test_a_call_after_a_failure_that_was_reported_is_fresh(serve, folder):
    async with serve(slow()) as client:
        await folder.give_up_on(client, {"n": 0})
        retry = await folder.finish(client, {"n": 0})
        later = await client.call_tool("case", {"n": 0})
    assert retry.is_error and goes_on(retry) and later.is_error and not goes_on(later)
    assert folder.count("paid") == 2


async def test_a_call_after_the_run_was_resumed_by_its_id_is_fresh(serve, folder):
    async with serve(slow()) as client:
        await folder.give_up_on(client)
        await asyncio.to_thread(wait_until, lambda: recorded() == [("case", "interrupted")])
        folder.go()
        await client.call_tool("flow_resume", {"run_id": flow("runs", "list", "--json").json[0]["id"]})
        assert not goes_on(await client.call_tool("case"))
    assert folder.count("paid") == 2


async def test_a_call_long_after_is_fresh(serve, folder):
    async with serve(slow()) as client:
        await folder.give_up_on(client)
        await asyncio.to_thread(wait_until, lambda: recorded() == [("case", "interrupted")])
    (ticket,) = (default_store_folder() / "calls").iterdir()
    os.utime(ticket, (time.time() - 3700,) * 2)
    async with serve(slow()) as client:
        assert not goes_on(await folder.finish(client))
    assert folder.count("paid") == 2


async def test_a_retry_after_an_edit_runs_the_new_workflow_and_reuses_the_rest(serve, folder, tmp_path):
    async with serve(slow()) as client:
        await folder.give_up_on(client)
        save(tmp_path, slow("return 42"), "0.json")
        retry = await client.call_tool("case")
    assert (retry.structured_content, folder.count("paid")) == ({"r": 42}, 1) and goes_on(retry)


async def test_equal_calls_at_once_and_their_retries_each_have_a_run(serve, folder):
    async with serve(slow()) as one, serve(slow()) as another:
        clients = (one, one, another)
        first = [await folder.call_until_it_waits(client) for client in clients]
        for call in first:
            call.cancel()
        await asyncio.wait(first)
        retries = [await folder.call_until_it_waits(client) for client in clients]
        folder.go()
        results = await asyncio.gather(*retries)
    assert len({result.meta["flow/context"]["runId"] for result in results}) == folder.count("paid") == 3


@pytest.mark.parametrize("number", [None, signal.SIGTERM, signal.SIGKILL], ids=["leaves", "term", "kill"])
async def test_a_retry_goes_on_after_the_server_has_gone(serve, folder, number):
    """A server that is killed leaves its run going, and the retry takes that run's result."""
    with server_in_a_call(folder.path, slow()) as server:
        wait_until(lambda: folder.count("waits"))
        server.send_signal(number) if number else server.stdin.close()
        server.wait(60)
    async with serve(slow()) as client:
        call = asyncio.create_task(client.call_tool("case"))
        folder.go()
        retry = await call
    assert retry.structured_content == {"r": 6} and goes_on(retry)
    assert (folder.count("paid"), recorded()) == (1, [("case", "succeeded")])


class Person:
    """Answers each form with its own text, but leaves the first open until told."""

    def __init__(self):
        self.is_asked, self.may_answer = asyncio.Event(), asyncio.Event()

    async def answer(self, _, form):
        if not self.is_asked.is_set():
            self.is_asked.set()
            await self.may_answer.wait()
        return types.ElicitResult(action="accept", content={"answer": form.message})


@PROTOCOLS
async def test_a_retry_shows_the_form_that_was_open(serve, folder, mode):
    person = Person()
    async with serve(ASKS, mode=mode, elicitation_callback=person.answer) as client:
        call = asyncio.create_task(client.call_tool("case"))
        await person.is_asked.wait()
        call.cancel()
        await asyncio.wait([call])
        assert not (await client.call_tool("case")).is_error
    assert (folder.count("paid"), recorded()) == (1, [("case", "succeeded")])


@PROTOCOLS
async def test_equal_calls_with_forms_do_not_share_a_run_or_an_answer(serve, folder, mode):
    person = Person()
    async with serve(ASKS, mode=mode, elicitation_callback=person.answer) as client:
        call = asyncio.create_task(client.call_tool("case"))
        await person.is_asked.wait()
        second = (await client.call_tool("case")).structured_content
        person.may_answer.set()
        first = (await call).structured_content
    assert first["answer"] == first["by"] != second["by"] == second["answer"]
    assert (folder.count("paid"), recorded()) == (2, [("case", "succeeded")] * 2)
