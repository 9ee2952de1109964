"""What the page is told about runs."""

import time
from contextlib import suppress
from itertools import pairwise

import pytest

from flow_engine import SQLiteCheckpointStore, WorkflowError, execute_sync
from flow_schema import parse_workflow
from support.documents import INT, alone, document, edge, fan, increment, script, subflow, when
from support.random_graphs import random_workflow
from support.ui import RefusedError, Ui


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with SQLiteCheckpointStore(tmp_path_factory.mktemp("runs")) as opened:
        yield opened


@pytest.fixture(scope="module")
def ui(store):
    with Ui(store.folder, f"--checkpoint-dir={store.folder}") as served:
        yield served


@pytest.fixture
def record(store, tmp_path):
    def run(run_id, content, **options):
        with suppress(WorkflowError):
            execute_sync(parse_workflow(content, folder=tmp_path), checkpoint=store, run_id=run_id, **options)
        return run_id

    return run


def texts(pairs):
    return {name: value["text"] for name, value in pairs}


def test_runs_are_listed_newest_first_in_pages_and_by_filter(ui, record):
    for number in range(52):
        record(f"many{number}", alone(script("a", f"return 1 // {number}", outputs={"x": INT}), name="many"))
    first, second = (ui.call("runs/list", workflow="many", page=page) for page in (0, 1))
    assert [run["id"] for run in first["runs"] + second["runs"]] == [f"many{n}" for n in range(51, -1, -1)]
    assert (first["more"], second["more"]) == (True, False)
    assert [run["id"] for run in ui.call("runs/list", workflow="many", status="failed")["runs"]] == ["many0"]


def test_the_list_tells_dry_runs_and_runs_that_dropped_items(ui, record):
    worker = script("w", "return 1 // x", {"x": INT}, {"x": INT}, on_error="drop_item")
    record("partial", fan(worker, [0, 1, 0], name="partial"), dry_run=True)
    (run,) = ui.call("runs/list", workflow="partial")["runs"]
    assert (run["status"], run["failures"], run["dry_run"]) == ("succeeded", 2, True)


def test_rounds_and_skips(ui, record):
    edges = [
        edge("$in", "a", "x"),
        edge("a", "a", "x", when=when("x", "lt", "3"), loop={"max": 5}),
        edge("a", "never", "x", when=when("x", "gt", "9")),
    ]
    run = record("loop", document([increment("a"), increment("never")], edges, state={"x": 0}))
    overview = ui.call("runs/show", run=run)
    assert overview["states"]["a"] == {"status": "done", "turns": 3} and overview["firings"] == {"a->a": 2}
    rounds = [ui.call("runs/node", run=run, node="a", turn=turn)["entry"] for turn in (1, 2, None)]
    assert [texts(each["outputs"])["x"] for each in rounds] == ["1", "2", "3"]
    assert "a" in ui.call("runs/node", run=run, node="never")["entry"]["reason"]["text"]
    assert ui.call("runs/show", run=run, known=overview["version"]) is None


def test_a_failure_deep_in_a_fan_leads_to_its_cause_whatever_the_ids(ui, record):
    inner = script("di/v[1]", "return 1 // x", {"x": INT}, {"x": INT}, retry={"max": 1})
    child = document(
        [inner], [edge("$in", inner["id"], "x"), edge(inner["id"], "$output", "x")], state={"x": 1}
    )
    run = record("deep", fan(subflow("e#a@ch%41", child, on_error="drop_item"), [*range(-450, 50)]))
    (failure,) = ui.call("runs/show", run=run)["failures"]["listed"]
    entry = ui.call("runs/node", run=run, **failure["place"])["entry"]
    assert "ZeroDivisionError" in entry["error"]["text"] and texts(entry["inputs"]) == {"x": "0"}
    assert [attempt["status"] for attempt in entry["attempts"]] == ["failed", "failed"]
    frame = failure["place"]["frame"]
    assert texts(ui.call("runs/values", run=run, frame=frame)["inputs"]) == {"x": "0"}
    (crumb,) = ui.call("runs/show", run=run, frame=frame)["crumbs"]
    assert texts(ui.call("runs/values", run=run, frame=crumb["next"])["outputs"]) == {"x": "1"}
    items = ui.call("runs/node", run=run, **crumb["place"])["fan"]
    assert (items["first"], len(items["statuses"]), items["statuses"][50]) == (400, 100, "failed")
    assert (items["counts"], items["next_failed"]) == ({"done": 499, "failed": 1}, 450)


def test_the_critical_path_is_the_chain_that_ended_last(ui, record, store):
    nodes = [script(name, "pass") for name in ("start", "quick", "slow", "end")]
    links = [("start", "quick"), ("start", "slow"), ("quick", "end"), ("slow", "end")]
    info = store.get(record("diamond", content := document(nodes, [edge(*link) for link in links])))
    # The same run with known times, and a night in which nothing worked.
    start, spans = (
        time.time() - 50_000,
        {"start": (0, 1), "quick": (1, 2), "slow": (1, 9), "end": (40_000, 40_001)},
    )
    store.claim(info := info | {"id": "timed"}, content, is_new=True)
    store.append("timed", [
        {"address": name, "type": "script", "status": "done", "started": start + begun, "time": start + ended}
        for name, (begun, ended) in spans.items()
    ])  # fmt: skip
    store.release(info)
    timeline = ui.call("runs/show", run="timed")["timeline"]
    assert timeline["critical"] == ["start", "slow", "end"]
    assert [round(fold["seconds"]) for fold in timeline["folds"]] == [39_991]
    since, until = timeline["rows"][2]["span"]
    assert until - since > 0.7


def test_a_long_value_is_cut_until_it_is_asked_for(ui, record):
    run = record("long", alone(script("a", "return 'é' * 50_000", outputs={"x": {}})))
    ((_, cut),), ((_, whole),) = (
        ui.call("runs/values", run=run, whole=each)["outputs"] for each in (False, True)
    )
    assert (len(cut["text"]), cut["cut"], whole["text"]) == (20_000, 30_000, "é" * 50_000)


def test_what_does_not_exist_is_named(ui, record):
    run = record("small", alone(script("a", "return 1", outputs={"x": INT})))
    for name, arguments, message in [
        ("runs/show", {"run": "nope"}, "no run 'nope'"),
        ("runs/node", {"run": run, "node": "b"}, "no node 'b'"),
        ("runs/graph", {"run": run, "frame": "a"}, "no subflow 'a'"),
    ]:
        with pytest.raises(RefusedError, match=message):
            ui.call(name, **arguments)


@pytest.mark.parametrize("seed", range(25))
def test_every_activation_of_a_random_run_can_be_reached(ui, record, store, seed):
    run = record(f"random{seed}", random_workflow(seed))
    for address in {each["address"] for each in store.records(run) if each["status"] in ("done", "failed")}:
        place = ui.call("runs/locate", run=run, address=address)
        assert ui.call("runs/node", run=run, **place)["entry"]["address"] == address
    rows = ui.call("runs/show", run=run)["timeline"]["rows"]
    assert all(0 <= row["span"][0] <= row["span"][1] <= 1 for row in rows)
    path = [row["span"] for row in rows if row["critical"]]
    assert all(before[1] <= after[0] for before, after in pairwise(path))
