"""Running through the API: scripts, limits, failures, events and results."""

import asyncio
import sys
import threading
import types

import pytest

from flow_engine import (
    MetricsCollector,
    NodeFailed,
    NodeRetrying,
    NodeSkipped,
    WorkflowExecutionError,
    execute,
    execute_sync,
)
from flow_schema import load_workflow, parse_workflow
from support.command import run_program
from support.documents import (
    ANY,
    INT,
    TEXT,
    alone,
    array,
    document,
    edge,
    fan,
    increment,
    save,
    script,
    subflow,
    when,
)


@pytest.fixture(params=["sync", "async"])
def run(request):
    def running(content, **options):
        workflow = parse_workflow(content)
        if request.param == "sync":
            return execute_sync(workflow, **options)
        return asyncio.run(execute(workflow, **options))

    return running


@pytest.fixture
def shared(monkeypatch):
    """A module through which scripts and the test can meet."""
    module = types.ModuleType("shared")
    module.seen, module.gate = [], threading.Event()
    monkeypatch.setitem(sys.modules, "shared", module)
    yield module
    module.gate.set()


def meeting(id, body, inputs=None, outputs=None, **fields):
    return script(id, f"import shared, time, asyncio\n{body}", inputs, outputs, **fields)


def test_the_result_tells_what_happened(run):
    edges = [edge("$in", "a", "x"), edge("a", "b", "x"), edge("b", "$output", "x")]
    result = run(document([increment("a"), increment("b")], edges, state={"x": 0}), inputs={"x": 5})
    assert result.runtime == {
        "ctx": {"step": 1, "node_id": "b", "workflow_name": "case"},
        "stack": [
            {"step": 0, "node": "a", "in": {"x": 5}, "out": {"x": 6}},
            {"step": 1, "node": "b", "in": {"x": 6}, "out": {"x": 7}},
        ],
        "state": {"a": {"x": 6}, "b": {"x": 7}},
        "in": {"x": 5},
        "out": {"x": 7},
        "failed": {},
        "memo": {},
        "tokens_used": 0,
        "stopped_by": None,
    }


def test_the_context(run, tmp_path):
    fields = ["node_id", "workflow_name", "round", "index", "attempt", "key", "workspace.is_dir()"]
    body = f"return [ctx.{', ctx.'.join(fields)}]"
    content = fan(script("w", body, {"x": INT}, {"x": ANY}), [4, 5])
    results = run(content, run_id="r", workspace=tmp_path / "new").output["results"]
    assert results[1] == ["w", "case", 1, 1, 1, "r:w[1]", True]


def test_optional_inputs_fall_back_in_order(run):
    inputs = {
        "a?": INT | {"default": 2},
        "b?": {"type": ["integer", "null"]},
        "c?": array(INT),
        "d?": INT | {"default": 2},
    }
    node = script("n", "", inputs, {"all": ANY}) | {
        "code": "def step(ctx, a, b, c, d=1): return [a, b, c, d]"
    }
    assert run(alone(node)).output == {"all": [2, None, [], 1]}


def test_blocking_scripts_overlap_up_to_64(run, shared):
    shared.barrier = threading.Barrier(64, timeout=30)
    worker = meeting("w", "shared.barrier.wait()\nreturn x", {"x": INT}, {"x": INT})
    assert run(fan(worker, list(range(128)))).output == {"results": list(range(128))}


def test_a_higher_explicit_limit_raises_that(run, shared):
    shared.barrier = threading.Barrier(100, timeout=30)
    worker = meeting("w", "shared.barrier.wait()\nreturn x", {"x": INT}, {"x": INT})
    assert len(run(fan(worker, list(range(100)), fan_max_concurrency=100)).output["results"]) == 100


@pytest.mark.parametrize("limit", ["max_concurrency", "fan_max_concurrency"])
def test_limits_hold(run, shared, limit):
    shared.barrier = threading.Barrier(2, timeout=30)
    body = "shared.seen.append(1)\nshared.barrier.wait()\ntime.sleep(0.01)\nshared.seen.append(-1)\nreturn 0"
    if limit == "max_concurrency":
        run(document([meeting(f"n{number}", body) for number in range(6)], max_concurrency=2))
    else:
        run(fan(meeting("w", body, {"x": INT}, {"x": INT}), [0] * 6, fan_max_concurrency=2))
    assert max(sum(shared.seen[:end]) for end in range(13)) == 2


def test_a_blocking_script_does_not_stall_async_work(run, shared):
    waits = meeting("waits", "return shared.gate.wait(30)", None, {"opened": ANY})
    opens = meeting("opens", "await asyncio.sleep(0.01)\nshared.gate.set()", is_async=True)
    assert run(document([waits, opens], [edge("waits", "$output", "opened")])).output == {"opened": True}


@pytest.mark.parametrize("retried", ["script", "subflow"])
def test_a_script_that_is_still_running_is_not_retried_over_itself(run, shared, retried):
    node = meeting("a", "shared.seen.append(1)\nshared.gate.wait(30)", timeout=0.2)
    node = (node if retried == "script" else subflow("s", document([node]))) | {"retry": {"max": 3}}
    with pytest.raises(WorkflowExecutionError, match=r"timed out.*still running"):
        run(document([node]))
    assert shared.seen == [1]


def test_an_async_script_is_cancelled_at_its_timeout_and_retried(run):
    body = "import asyncio\nawait asyncio.sleep(60 * (ctx.attempt == 1))\nreturn ctx.attempt"
    assert run(
        alone(script("a", body, None, {"x": INT}, is_async=True, timeout=0.5, retry={"max": 1}))
    ).output == {"x": 2}


def test_after_a_failure_running_work_finishes_and_nothing_starts(run, shared):
    shared.begun = threading.Event()
    nodes = [
        meeting("bad", "shared.begun.wait(30)\nraise KeyError('k')"),
        meeting("slow", "shared.begun.set()\nshared.gate.wait(30)\nshared.seen.append('slow')"),
        meeting("next", "shared.seen.append('next')"),
    ]
    with pytest.raises(WorkflowExecutionError, match=r"'bad' failed: KeyError: 'k' \(line 4\)"):
        run(
            document(nodes, [edge("slow", "next")]),
            on_event=lambda e: isinstance(e, NodeFailed) and shared.gate.set(),
        )
    assert shared.seen == ["slow"]


def test_exiting_fails_only_the_node(run):
    assert run(document([script("a", "raise SystemExit(0)", on_error="isolate")])).failed == {
        "a": "SystemExit: 0 (line 2)"
    }


def test_a_deterministic_node_runs_once_for_equal_inputs(run, shared):
    worker = meeting("w", "shared.seen.append(x)\nreturn x * 2", {"x": INT}, {"x": INT}, deterministic=True)
    assert run(fan(worker, [1, 2, 1, 1])).output == {"results": [2, 4, 2, 2]}
    assert sorted(shared.seen) == [1, 2]


def test_events_and_metrics(run):
    flaky = script("a", "return 1 // (ctx.attempt - 1)", None, {"x": INT}, retry={"max": 1, "backoff": 0.01})
    content = document([flaky, increment("b")], [edge("a", "b", "x", when=when("x", "gt", 5))])
    events, metrics = [], MetricsCollector()
    run(content, on_event=lambda event: (events.append(event), metrics(event)))
    kinds = [type(event).__name__ for event in events]
    assert kinds == ["NodeStarted", "NodeRetrying", "NodeStarted", "NodeFinished", "NodeSkipped"]
    assert isinstance(events[1], NodeRetrying) and "ZeroDivisionError" in events[1].error
    assert events[-1] == NodeSkipped("b", "b", "no edge from 'a' is live")
    assert metrics.snapshot()["nodes"]["a"].items() >= {"runs": 1, "retries": 1, "failures": 0}.items()


def test_a_subflow_times_out_and_names_inner_failures(run):
    stuck = document([script("inner", "import asyncio\nawait asyncio.sleep(60)", is_async=True)])
    with pytest.raises(WorkflowExecutionError, match="'child' failed: timed out"):
        run(document([subflow("child", stuck, timeout=0.1)]))
    careless = document([script("inner", "1 / 0", on_error="isolate")])
    assert list(run(document([subflow("child", careless)])).failed) == ["child/inner"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "missing input 'x'"),
        ({"x": "many"}, "input 'x': expected integer"),
        ({"x": 1, "xx": 1}, "did you mean 'x'"),
    ],
)
def test_inputs_are_checked_before_the_first_node(run, shared, inputs, message):
    with pytest.raises(WorkflowExecutionError, match=message):
        run(document([meeting("a", "shared.seen.append(1)")], in_schema={"x": INT}), inputs=inputs)
    assert not shared.seen


def test_a_missing_import_is_found_before_the_first_node(run, shared):
    late = {"id": "b", "type": "script", "code": "import no_such_module\ndef step(ctx): pass"}
    with pytest.raises(WorkflowExecutionError, match=r"node 'b'.*no_such_module"):
        run(document([meeting("a", "shared.seen.append(1)"), late], [edge("a", "b")]))
    assert not shared.seen


def test_two_workflows_each_get_their_own_modules(tmp_path):
    node = {"id": "a", "type": "script", "run": "steps:name", "outputs": [{"name": "x", "schema": TEXT}]}
    for name in ("one", "two"):
        path = save(tmp_path / name, alone(node))
        (path.parent / "steps.py").write_text("from helper import NAME\ndef name(ctx): return NAME")
        (path.parent / "helper.py").write_text(f"NAME = {name!r}")
        assert execute_sync(load_workflow(path)).output == {"x": name}


def test_many_runs_share_a_workflow_and_a_loop():
    body = "items.append(x)\nreturn items"
    edges = [edge("$in", "a", "x items"), edge("a", "$output", "r")]
    workflow = parse_workflow(
        document(
            [script("a", body, {"x": INT, "items": ANY}, {"r": ANY})], edges, state={"x": 0, "items": []}
        )
    )

    async def together():
        return await asyncio.gather(*(execute(workflow, inputs={"x": x}) for x in range(200)))

    assert [result.output["r"] for result in asyncio.run(together())] == [[x] for x in range(200)]


def test_cancelling_the_task_cancels_the_run(shared):
    body = "shared.gate.set()\ntry:\n    await asyncio.sleep(60)\nfinally:\n    shared.seen.append('unwound')"
    workflow = parse_workflow(document([meeting("a", body, is_async=True)]))

    async def cancel():
        task = asyncio.create_task(execute(workflow))
        await asyncio.to_thread(shared.gate.wait, 30)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert shared.seen == ["unwound"]


def test_a_run_ends_when_its_loop_shuts_down():
    program = f"""
import asyncio, flow_engine, flow_schema
workflow = flow_schema.parse_workflow({fan(increment("w", is_async=True), [1, 2, 3])!r})
flow_engine.execute_sync(workflow)
async def main(turns):
    asyncio.create_task(flow_engine.execute(workflow))
    for _ in range(turns):
        await asyncio.sleep(0)
for turns in range(6):
    asyncio.run(main(turns))
"""
    assert run_program(sys.executable, "-c", program).exit_code == 0


def test_a_backlog_of_events_does_not_hold_the_run_up(run, shared):
    """The listener takes the first 40 events slowly, unless the run has got to its end meanwhile."""
    names = [f"n{number}" for number in range(41)]
    nodes = [
        *(script(name, "pass") for name in names[:-1]),
        meeting(names[-1], "time.sleep(0.01)"),
        meeting("last", "shared.gate.set()"),
    ]
    run(
        document(nodes, [edge(names[-1], "last")]),
        on_event=lambda _: shared.seen.append(shared.gate.wait(0.2)),
    )
    assert shared.seen.count(False) < 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checkpoint": "runs"}, "must be a store"),
        ({"inputs": [1]}, "must be a mapping"),
        ({"on_event": asyncio.sleep}, "plain function"),
        ({"rerun_from": "a"}, "needs rerun_of"),
        ({"input": {}}, "unknown option"),
    ],
)
def test_a_wrong_option_is_named(run, options, message):
    with pytest.raises(TypeError, match=message):
        run(document([script("a", "pass")]), **options)


def test_a_generator_is_refused(run):
    with pytest.raises(WorkflowExecutionError, match="would run nothing"):
        run(document([script("a", "yield")]))


def test_long_chains_and_loops_need_no_recursion(run):
    names = [f"n{number}" for number in range(3000)]
    edges = [edge(a, b, "x") for a, b in zip(["$in", *names], [*names, "$output"], strict=True)]
    edges.append(edge(names[-1], names[-1], "x", **{"while": {"cond": when("x", "lt", 6000), "max": 3000}}))
    assert run(document(map(increment, names), edges, state={"x": 0})).output == {"x": 6000}


def test_a_fan_out_past_the_limit_is_refused():
    nodes = [script("a", "return [0] * 1_000_001", None, {"xs": array(INT)}), increment("w")]
    with pytest.raises(WorkflowExecutionError, match="1,000,000 items"):
        execute_sync(parse_workflow(document(nodes, [edge("a", "w", "xs:x", fan_out="xs")])))
