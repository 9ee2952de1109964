"""Resuming, rerunning and answering, through the API."""

import pytest

from flow_engine import SQLiteCheckpointStore, WorkflowExecutionError, WorkflowPaused, execute_sync
from support.documents import (
    BOOL,
    INT,
    TEXT,
    agent,
    alone,
    array,
    chain,
    document,
    edge,
    fan,
    human,
    load,
    script,
    subflow,
    when,
)


class Bench:
    """Runs workflows on one store, and notes which scripts really ran."""

    def __init__(self, folder, store):
        self.folder, self.store = folder, store

    def node(self, id, expression="x + 1", **fields):
        body = f"""
            with open(ctx.workspace / 'calls', 'a') as log:
                print(ctx.key.partition(':')[2], file=log)
            assert not (ctx.workspace / f'break-{id}-{{x}}').exists()
            return {expression}
        """
        return script(id, body, {"x": INT}, {"x": INT}, **fields)

    def breaking(self, name):
        (self.folder / "runtime").mkdir(exist_ok=True)
        (switch := self.folder / "runtime" / f"break-{name}").touch()
        return switch

    def run(self, content, run_id="r", **options):
        (self.folder / "runtime/calls").unlink(missing_ok=True)
        return execute_sync(load(self.folder, content), checkpoint=self.store, run_id=run_id, **options)

    def requests(self, content, **options):
        with pytest.raises(WorkflowPaused) as pause:
            self.run(content, **options)
        return [request["id"] for request in pause.value.requests]

    @property
    def calls(self):
        log = self.folder / "runtime/calls"
        return sorted(log.read_text().split()) if log.exists() else []


@pytest.fixture
def bench(tmp_path):
    with SQLiteCheckpointStore(tmp_path / "store") as store:
        yield Bench(tmp_path, store)


def test_a_resume_retries_only_what_failed_and_then_returns_the_result(bench):
    content, switch = chain(bench.node("a"), bench.node("b"), bench.node("c")), bench.breaking("b-1")
    with pytest.raises(WorkflowExecutionError, match="'b' failed"):
        bench.run(content)
    switch.unlink()
    assert (bench.run(content).output, bench.calls) == ({"x": 3}, ["b", "c"])
    again = bench.run(content)
    assert (again.output, bench.calls) == ({"x": 3}, [])
    assert "already completed" in again.envelope["message"]


def test_a_changed_run_is_refused_with_a_pointer_to_rerun(bench):
    (bench.folder / "steps.py").write_text("from rule import STEP\ndef b(ctx, x): return x + STEP")
    (bench.folder / "rule.py").write_text("STEP = 1")
    imported = {key: value for key, value in bench.node("b", run="steps:b").items() if key != "code"}
    content = chain(bench.node("a"), imported)
    bench.run(content)
    assert bench.run(content | {"description": "A note changes nothing"}).output == {"x": 2}
    for changed, options in [(content, {"inputs": {"x": 1}}), (chain(bench.node("a", "x"), imported), {})]:
        with pytest.raises(WorkflowExecutionError, match="`flow rerun r`"):
            bench.run(changed, **options)
    (bench.folder / "rule.py").write_text("STEP = 10")
    with pytest.raises(WorkflowExecutionError, match="`flow rerun r`"):
        bench.run(content)
    assert (bench.run(content, "again", rerun_of="r").output, bench.calls) == ({"x": 11}, [])


@pytest.mark.parametrize(
    ("expression", "options", "calls"),
    [
        ("x + 1", {}, []),
        ("1 + x", {}, ["b"]),
        ("x + 2", {}, ["b", "c"]),
        ("x + 1", {"rerun_from": "b"}, ["b", "c"]),
        ("x + 1", {"inputs": {"x": 1}}, ["a", "b", "c"]),
    ],
)
def test_a_rerun_does_only_what_a_change_reaches(bench, expression, options, calls):
    bench.run(chain(bench.node("a"), bench.node("b"), bench.node("c")))
    bench.run(
        chain(bench.node("a"), bench.node("b", expression), bench.node("c")), "new", rerun_of="r", **options
    )
    assert bench.calls == calls


def test_a_rerun_repeats_what_is_only_ordered_after_new_work(bench):
    def ordered(expression):
        edges = [edge("$in", "a", "x"), edge("$in", "b", "x"), edge("a", "b")]
        return document([bench.node("a", expression), bench.node("b")], edges, state={"x": 0})

    bench.run(ordered("x"))
    bench.run(ordered("x * 1"), "new", rerun_of="r")
    assert bench.calls == ["a", "b"]


def test_a_rerun_of_a_fan_out_does_only_the_failed_items(bench):
    content = fan(subflow("s", chain(bench.node("a"), bench.node("b")), on_error="drop_item"), [10, 20, 30])
    switch = bench.breaking("b-21")
    assert list(bench.run(content).failed) == ["s[1]"]
    switch.unlink()
    assert (bench.run(content, "new", rerun_of="r").output, bench.calls) == (
        {"results": [12, 22, 32]},
        ["s[1]/b"],
    )


def test_memo_holds_across_a_resume(bench):
    content = fan(bench.node("w", deterministic=True), [1, 2, 1], fan_max_concurrency=1)
    switch = bench.breaking("w-2")
    with pytest.raises(WorkflowExecutionError):
        bench.run(content)
    switch.unlink()
    assert (bench.run(content).output, bench.calls) == ({"results": [2, 3, 2]}, ["w[1]"])


def test_a_real_run_never_continues_or_reuses_a_dry_run(bench):
    content = chain(bench.node("a"))
    bench.run(content, dry_run=True)
    with pytest.raises(WorkflowExecutionError, match="is a dry run"):
        bench.run(content)
    bench.run(content, "real", rerun_of="r", dry_run=False)
    assert bench.calls == ["a"]


def test_options_are_kept_unless_given_again(bench):
    content = alone(agent("a"), provider="openai")
    bench.run(content, dry_run=True, model="first")
    assert bench.run(content, "kept", rerun_of="r").output == {"r": "DRYRUN:first"}
    assert bench.run(content, "replaced", rerun_of="r", model="second").output == {"r": "DRYRUN:second"}


def test_requests_in_a_fan_of_subflows_are_answered_singly_or_all(bench):
    content = fan(subflow("s", chain(human("ask", inputs={"x": INT}, outputs={"x": INT}))), [1, 2, 3])
    assert bench.requests(content) == ["s[0]/ask", "s[1]/ask", "s[2]/ask"]
    for wrong, reason in [({"signals": {"go": 5}}, "--all"), ({"answers": {"s[0]/ask": "many"}}, "refused")]:
        with pytest.raises(WorkflowExecutionError, match=reason):
            bench.run(content, **wrong)
        assert bench.store.get("r")["status"] == "paused"
    assert bench.requests(content, answers={"s[1]/ask": 7}) == ["s[0]/ask", "s[2]/ask"]
    assert bench.run(content, signals={"go": 5}, answer_all=True).output == {"results": [5, 7, 5]}


def test_a_signal_on_resume_answers_one_round_of_a_loop(bench):
    edges = [
        edge("ask", "ask", when=when("ok", "equals", False), loop={"max": 2}),
        edge("ask", "$output", "ok"),
    ]
    content = document([human("ask", outputs={"ok": BOOL})], edges)
    assert bench.requests(content) == ["ask"]
    assert bench.requests(content, signals={"go": False}) == ["ask#2"]
    assert bench.run(content, signals={"go": True}).output == {"ok": True}
    assert bench.run(content, "standing", signals={"go": False}).stopped_by["reason"] == "loop_exhausted"


def test_other_branches_go_on_while_a_person_is_awaited(bench):
    content = chain(bench.node("a"), bench.node("b")) | {"max_concurrency": 1}
    content["nodes"].insert(0, human("ask"))
    assert (bench.requests(content), bench.calls) == (["ask"], ["a", "b"])


def test_an_answer_is_reused_only_if_all_before_it_was(bench):
    def approving(expression):
        return chain(
            bench.node("a", expression), bench.node("b"), human("ask", inputs={"x": INT}, outputs={"x": INT})
        )

    bench.run(approving("x"), signals={"go": 9})
    assert bench.run(approving("x"), "same", rerun_of="r").output == {"x": 9}
    assert bench.requests(approving("x * 1"), run_id="edited", rerun_of="r") == ["ask"]


def asking(id="ask"):
    return human(id, inputs={"x": INT}, outputs={"x": INT})


def test_an_answer_given_to_a_rerun_wins(bench):
    content = chain(asking(), bench.node("a"))
    bench.run(content, signals={"go": 1})
    assert (bench.run(content, "same", rerun_of="r", signals={"go": 1}).output, bench.calls) == ({"x": 2}, [])
    assert bench.run(content, "other", rerun_of="r", answers={"ask": 5}).output == {"x": 6}
    with pytest.raises(WorkflowExecutionError, match="exists already"):
        bench.run(content, "other", rerun_of="r", rerun_from="a")


def test_a_refusal_does_not_approve_a_node_without_ports(bench):
    content = document([human("ask", outputs={})])
    with pytest.raises(WorkflowExecutionError, match="can only be approved"):
        bench.run(content, signals={"go": "no"})
    assert bench.run(content, signals=["go"]).output == {}


def test_an_answer_follows_its_item_even_if_the_question_does_not_show_it(bench):
    worker = subflow("s", document([human("ask")], [edge("ask", "$output", "answer:x")], state={"x": 0}))
    bench.run(fan(worker, [1, 2]), answers={"s[0]/ask": "yes", "s[1]/ask": "no"})
    assert bench.run(fan(worker, [2]), "moved", rerun_of="r").output == {"results": ["no"]}
    assert bench.requests(fan(worker, [3, 1]), run_id="new", rerun_of="r") == ["s[0]/ask"]


@pytest.mark.parametrize("items", [[1], []])
def test_what_comes_after_a_fan_out_that_shrank_is_not_reused(bench, items):
    def approving(items):
        content = fan(bench.node("w"), items)
        return content | {
            "nodes": [*content["nodes"], human("ask")],
            "edges": [*content["edges"], edge("w", "ask")],
        }

    bench.run(approving([1, 2]), signals=["go"])
    assert bench.requests(approving(items), run_id="new", rerun_of="r") == ["ask"]


def test_a_memo_hit_on_new_work_is_new_work(bench):
    def approving(expression):
        return fan(subflow("s", chain(bench.node("a", expression, deterministic=True), asking())), [1, 1])

    bench.run(approving("x"), signals={"go": 0})
    assert bench.run(approving("x"), "same", rerun_of="r").output == {"results": [0, 0]}
    assert bench.requests(approving("x * 1"), run_id="new", rerun_of="r") == ["s[0]/ask", "s[1]/ask"]


def test_a_rerun_that_failed_passes_on_what_it_had_not_reached(bench):
    nodes = [bench.node("first"), bench.node("later"), bench.node("other")]
    edges = [edge("$in", "first", "x"), edge("first", "later", "x"), edge("$in", "other", "x")]
    content = document(nodes, edges, state={"x": 0}, max_concurrency=1)
    bench.run(content)
    switch = bench.breaking("first-0")
    with pytest.raises(WorkflowExecutionError):
        bench.run(content, "failed", rerun_of="r", rerun_from="first")
    switch.unlink()
    bench.run(content, "last", rerun_of="failed")
    assert bench.calls == ["first", "later"]


def test_resuming_a_rerun_does_not_hand_out_an_answer_again(bench):
    bench.run(fan(asking(), [1]), signals={"go": 5})
    for _ in range(3):
        assert bench.requests(fan(asking(), [1, 1, 1]), run_id="new", rerun_of="r") == ["ask[1]", "ask[2]"]


def test_a_script_runs_again_if_only_the_order_of_keys_has_changed(bench):
    def ranking(counts):
        nodes = [
            script("count", f"return {counts}", None, {"d": {}}),
            script("top", "return next(iter(d))", {"d": {}}, {"x": TEXT}),
        ]
        return document(nodes, [edge("count", "top", "d"), edge("top", "$output", "x")])

    bench.run(ranking({"low": 1, "high": 9}))
    assert bench.run(ranking({"high": 9, "low": 1}), "new", rerun_of="r").output == {"x": "high"}


def test_a_result_is_recorded_under_the_code_that_gave_it(bench):
    content = alone({"id": "a", "type": "script", "run": "steps:a", "outputs": [{"name": "x"}]})
    (bench.folder / "steps.py").write_text("def a(ctx): return 'old'")
    execute_sync(loaded := load(bench.folder, content))
    (bench.folder / "steps.py").write_text("def a(ctx): return 'new'")
    assert execute_sync(loaded, checkpoint=bench.store, run_id="r").output == {"x": "old"}
    assert bench.run(content, "new", rerun_of="r").output == {"x": "new"}


def test_a_late_import_runs_the_code_that_the_run_began_with(bench):
    (bench.folder / "rule.py").write_text("X = 'old'")
    body = "(ctx.workspace.parent / 'rule.py').write_text('X = 0')\nimport rule\nreturn rule.X"
    assert bench.run(alone(script("a", body, None, {"x": TEXT}))).output == {"x": "old"}


def test_an_answer_after_subflows_that_a_memo_served_is_reused(bench):
    content = fan(subflow("s", chain(bench.node("a")), deterministic=True), [1, 1])
    content["nodes"].append(human("ask"))
    content["edges"].append(edge("s", "ask"))
    bench.run(content, signals=["go"])
    assert (bench.run(content, "new", rerun_of="r").output, bench.calls) == ({"results": [2, 2]}, [])


def test_a_run_that_ends_while_it_is_being_read_comes_with_its_result(bench, monkeypatch):
    bench.run(chain(bench.node("a")))
    ended = bench.store.get("r")
    bench.store.claim(ended | {"status": "running", "envelope": None}, {}, is_new=False)
    monkeypatch.setattr(
        "flow_engine.runtime.sqlite_store.is_owner_alive", lambda *_: bench.store.release(ended)
    )
    assert bench.store.get("r") == ended


def stored_bytes(store):
    store.close()
    return sum(file.stat().st_size for file in store.folder.glob("runs.*"))


def test_a_large_value_shared_by_many_activations_is_stored_once(bench):
    worker = script("w", "return len(text) + x", {"x": INT, "text": TEXT}, {"x": INT})
    nodes = [
        script(
            "a", "return {'text': 'é' * 200_000, 'xs': [*range(300)]}", None, {"text": TEXT, "xs": array(INT)}
        ),
        worker,
    ]
    bench.run(document(nodes, [edge("a", "w", "xs:x text", fan_out="xs")]))
    assert stored_bytes(bench.store) < 2_000_000


@pytest.mark.parametrize(
    ("schema", "addition", "passes"),
    [
        (array(TEXT), "[f'{ctx.round:2000}']", 200),
        (array(TEXT), "[f'{ctx.round:99}']", 800),
        (TEXT, "f'{ctx.round:99}'", 800),
    ],
)
def test_a_value_that_a_loop_grows_is_not_stored_whole_each_time(bench, schema, addition, passes):
    body = f"return {{'notes': notes + {addition}, 'round': ctx.round}}"
    grow = script("grow", body, {"notes?": schema}, {"notes": schema, "round": INT})
    again = edge("grow", "grow", "notes", when=when("round", "lt", passes), loop={"max": passes})
    content = document([grow], [again, edge("grow", "$output", "notes")])
    assert bench.run(content).output == bench.run(content).output
    assert stored_bytes(bench.store) < 3_000_000
