"""Random graphs give the reference's result in whatever order their nodes finish, and from any crash."""

import random

import pytest

from flow_engine import MemoryCheckpointStore, WorkflowExecutionError, execute_sync
from flow_engine.lowering import lower
from flow_engine.runtime.sessions import RunSession
from flow_schema import parse_workflow
from support.random_graphs import random_workflow
from support.reference import Failed, reference_run


def expected_of(document):
    try:
        return reference_run(document)
    except Failed:
        return None


def outcome_of(envelope):
    context = envelope["context"]
    assert "internal error" not in envelope["message"]
    if not envelope["success"]:
        return None
    return envelope["output"], set(context.get("failed", ())), "stoppedBy" in context


def envelope_of(workflow, **options):
    try:
        return execute_sync(workflow, **options).envelope
    except WorkflowExecutionError as error:
        return error.envelope


def perform(activation, environment):
    result = activation.step.work.perform(activation, environment)
    try:
        return result if isinstance(result, dict) else result.send(None)
    except StopIteration as finished:
        return finished.value


def run_shuffled(workflow, dice, **options):
    """Drive a run by hand, letting chance pick what finishes next. Each finished attempt costs a token."""
    session = RunSession(lower(workflow), options)
    run = session.open(None)
    run.advance()
    while not run.is_idle:
        chosen = dice.randrange(len(run.work) + len(run.timers))
        if chosen >= len(run.work):
            run.timers.pop(chosen - len(run.work))[1]()
        else:
            activation = run.work.pop(chosen)
            run.environment.spend(activation, 1)
            try:
                activation.outputs = perform(activation, run.environment)
            except Exception as error:
                activation.error = error
            run.ended(activation)
        run.advance()
    return session.close(run).envelope


@pytest.mark.parametrize("batch", range(8))
def test_any_finishing_order_gives_the_reference_result(batch):
    for seed in range(batch * 100, batch * 100 + 100):
        document = random_workflow(seed)
        workflow, expected = parse_workflow(document), expected_of(document)
        assert outcome_of(envelope_of(workflow)) == expected, f"seed {seed}"
        for order in range(6):
            assert outcome_of(run_shuffled(workflow, random.Random(order))) == expected, f"seed {seed}"


def test_a_rerun_of_an_unchanged_run_repeats_nothing_and_a_changed_one_is_right():
    for seed in range(150):
        document, dice, store = random_workflow(seed), random.Random(seed), MemoryCheckpointStore()
        workflow = parse_workflow(document)
        first = run_shuffled(workflow, dice, checkpoint=store, run_id="r")
        same = run_shuffled(workflow, dice, checkpoint=store, rerun_of="r")
        assert outcome_of(same) == outcome_of(first), f"seed {seed}"
        if not any(record["status"] == "failed" for record in store.records("r")):
            assert same["context"]["tokensUsed"] == 0, f"seed {seed}"
        changed = run_shuffled(workflow, dice, checkpoint=store, rerun_of="r", inputs={"seed": 7})
        assert outcome_of(changed) == expected_of(document | {"state": {"seed": 7}}), f"seed {seed}"


def crashed_copy(info, records):
    store = MemoryCheckpointStore()
    store.claim(info, {}, is_new=True)
    store.append(info["id"], records)
    store.release(info | {"status": "interrupted"})
    return store


def finished_in(records):
    return sorted(record["address"] for record in records if record["status"] == "done")


@pytest.mark.parametrize("batch", range(4))
def test_a_resume_from_every_prefix_of_the_journal_gives_the_same_result(batch):
    for seed in range(batch * 40, batch * 40 + 40):
        workflow, dice, store = (
            parse_workflow(random_workflow(seed)),
            random.Random(seed),
            MemoryCheckpointStore(),
        )
        whole = run_shuffled(workflow, dice, checkpoint=store, run_id="r")
        journal = store.records("r")
        # What runs beside a failure that stops a subflow or fan-out is a matter of timing.
        is_cut_short = any(each["status"] == "failed" and each["type"] != "script" for each in journal)
        for length in range(len(journal) + 1):
            copy = crashed_copy(store.get("r"), journal[:length])
            resumed = run_shuffled(workflow, dice, checkpoint=copy, run_id="r")
            place = f"seed {seed}, after {length} records"
            assert outcome_of(resumed) == outcome_of(whole), place
            finished = finished_in(copy.records("r"))
            assert len(finished) == len(set(finished)), place
            if whole["success"] and not is_cut_short:
                assert finished == finished_in(journal), place
                assert resumed["context"]["tokensUsed"] == whole["context"]["tokensUsed"], place
