"""Retries, timeouts, concurrency, the token ceiling and cancelling mean what they mean locally."""

import json
import signal

import pytest

from support.documents import INT, TEXT, agent, alone, document, edge, fan, increment, script, subflow
from support.model_server import Hang, HttpError, ModelServer, call
from support.processes import is_alive, wait_until
from temporal.cluster import await_file, lines, note, result_of

pytestmark = pytest.mark.slow
MODEL = {"provider": "openai", "defaults": {"model": "m"}}
AWAIT_ANOTHER = "while len((ctx.workspace / 'notes').read_text().split()) < 2: time.sleep(0.02)"


def test_a_concurrency_limit_holds_across_workers(serve):
    body = lines("import time", note("1"), AWAIT_ANOTHER, "time.sleep(0.2)", note("-1"), "return x")
    worker = script("w", body, {"x": INT}, {"x": INT})
    cluster = serve(fan(worker, list(range(12)), fan_max_concurrency=3), workers=2)
    assert cluster.run().output == {"results": list(range(12))}
    changes = list(map(int, cluster.notes))
    assert 1 < max(sum(changes[:end]) for end in range(len(changes))) <= 3


def test_waiting_for_a_worker_is_no_part_of_the_timeout(serve):
    worker = script("w", "import time; time.sleep(0.5); return x", {"x": INT}, {"x": INT}, timeout=6)
    cluster = serve(fan(worker, list(range(16))), "--concurrency=1")
    assert cluster.run().output == {"results": list(range(16))}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_script_that_is_still_running_is_not_retried_over_itself(serve, is_async):
    body = lines(note("ctx.attempt"), await_file("never"))
    retry = {"max": 2, "backoff": 0}
    cluster = serve(alone(script("a", body, timeout=3, retry=retry, is_async=is_async)))
    message = "node 'a' failed: timed out after 3 s; it is still running, so it was not retried"
    assert cluster.run().envelope["message"] == message and cluster.notes == ["1"]


def test_an_async_script_is_retried_after_its_timeout(serve):
    body = "import asyncio; await asyncio.sleep(99 if ctx.attempt == 1 else 0); return ctx.attempt"
    node = script("a", body, outputs={"x": INT}, is_async=True, timeout=4, retry={"max": 1, "backoff": 0.1})
    assert serve(alone(node)).run().output == {"x": 2}


def test_a_subflows_timeout_runs_on_while_the_workflow_continues_as_new(serve):
    edges = [edge("$in", "a", "x"), edge("a", "a", "x", loop={"max": 10**6}), edge("a", "$output", "x")]
    cluster = serve(
        document([subflow("child", document([increment("a")], edges, state={"x": 0}), timeout=15)])
    )
    assert cluster.run().envelope["message"] == "node 'child' failed: timed out after 15 s"
    assert cluster.has_continued_as_new()


def test_after_a_failure_what_is_running_finishes_and_nothing_new_starts(serve):
    body = lines(
        "import os, time",
        note("x"),
        AWAIT_ANOTHER,
        "try: os.mkdir(ctx.workspace / 'first')",
        "except FileExistsError:",
        "    " + await_file("go"),
        "    return x",
        "raise ValueError('no')",
    )
    cluster = serve(fan(script("w", body, {"x": INT}, {"x": INT}), list(range(50))), "--concurrency=2")
    client = cluster.begin()
    wait_until(lambda: cluster.notes and "failed" in cluster.statuses().values())
    cluster.touch("go")
    assert "ValueError: no" in result_of(client).envelope["message"]
    # The failure frees its place a moment before the workflow hears of it.
    assert len(cluster.notes) <= 3
    assert list(cluster.statuses().values()).count("done") == len(cluster.notes) - 1


def test_the_token_ceiling_counts_attempts_that_are_running_on_other_workers(serve):
    def keep_calling(request):
        model.wait_for_requests(2)
        return call("echo", text="again")

    with ModelServer(keep_calling) as model:
        workflow = fan(agent("a", inputs={"x": INT}, tools=["echo"]), [1, 2], output="r", **MODEL)
        cluster = serve(workflow, "--concurrency=1", workers=2, env=model.env)
        result = cluster.run("--max-tokens=200")
    assert result.context["stoppedBy"] == {"reason": "budget"}
    # The 14th reply of 15 tokens passes the ceiling, when the other worker may have a request under way.
    assert len(model.requests) in (14, 15) and result.context["tokensUsed"] == 15 * len(model.requests)


def test_a_conversation_is_inherited_on_another_worker(serve):
    nodes = [
        agent("a", "One", system_prompt="Be brief"),
        {"id": "h", "type": "human", "signal": "go"},
        agent("b", "Two", inherit={"from": "a"}),
    ]
    edges = [edge("a", "h"), edge("h", "b"), edge("b", "$output", "r")]
    with ModelServer(["first", "second"]) as model:
        cluster = serve(document(nodes, edges, **MODEL), env=model.env)
        assert cluster.run().exit_code == 3
        cluster.kill_workers()
        cluster.add_workers(1, env=model.env)
        result = cluster.resume("--signal=go")
    assert result.output == {"r": "second"} and result.context["tokensUsed"] == 30
    assert [message.text for message in model.requests[1].messages] == ["One", "first", "Two"]
    assert model.requests[1].system == "Be brief"


def test_ctrl_c_reaches_long_calls_and_leaves_the_run_resumable(serve):
    done = "if (ctx.workspace / 'resumed').exists(): return 'done'"
    waits = lines("import asyncio", done, note("'waits'"), "try: await asyncio.sleep(999)", "finally:")
    spins = lines(done, note("'spins'"), "try:", "    " + await_file("never"), "finally:")
    shell = "subprocess.run('sleep 999 & echo $! > child; wait', shell=True, cwd=ctx.workspace)"
    nodes = [
        script("waits", lines(waits, "    " + note("'stopped'")), outputs={"r": TEXT}, is_async=True),
        script("spins", lines(spins, "    " + note("'stopped'")), outputs={"r": TEXT}),
        script("spawns", lines("import subprocess", done, shell), outputs={"r": TEXT}),
    ]
    cluster = serve(document(nodes, [edge("spawns", "$output", "r")]))
    client, child = cluster.begin(), cluster.workspace / "child"
    wait_until(lambda: len(cluster.notes) == 2 and child.exists() and child.read_text())
    client.send_signal(signal.SIGINT)
    result = result_of(client)
    assert result.exit_code == 130 and result.context["stoppedBy"] == {"reason": "cancelled"}
    wait_until(lambda: cluster.notes.count("stopped") == 2 and not is_alive(child.read_text()))
    assert cluster.statuses() == dict.fromkeys(("waits", "spins", "spawns"), "cancelled")
    cluster.touch("resumed")
    assert cluster.resume().output == {"r": "done"}


def test_a_tool_loop_goes_on_from_its_last_request_after_a_retry_and_a_resume(serve, tmp_path):
    replies = [call("echo", text="1"), HttpError(500), call("echo", text="2"), "done"]
    with ModelServer(replies) as model:
        node = agent("a", tools=["echo"], retry={"max": 1})
        cluster = serve(alone(node, **MODEL), env=model.env)
        events = f"--events={tmp_path / 'events'}"
        assert cluster.run("--max-tokens=20", events).context["stoppedBy"] == {"reason": "budget"}
        result = cluster.resume("--max-tokens=100", events)
    assert [len(request.messages) for request in model.requests] == [1, 3, 3, 5]
    assert result.output == {"r": "done"} and result.context["tokensUsed"] == 45
    told = map(json.loads, (tmp_path / "events").read_text().splitlines())
    assert [each["arguments"] for each in told if "arguments" in each] == [{"text": "1"}, {"text": "2"}]


def test_a_resume_does_not_inherit_a_workers_own_token_count(serve):
    loop = [call("echo", text="again")] * 3
    with ModelServer([*loop, Hang(), *loop, "done"]) as model:
        cluster = serve(alone(agent("a", tools=["echo"]), **MODEL), env=model.env)
        cluster.run("--max-tokens=60", "--detach")
        model.wait_for_requests(4)
        assert cluster.server.cli("workflow", "terminate", f"--workflow-id={cluster.id}").exit_code == 0
        assert cluster.resume().output == {"r": "done"}
    log = cluster.file.with_name("workers-0.log")
    assert "Traceback" not in wait_until(lambda: "no longer waits" in (text := log.read_text()) and text)
