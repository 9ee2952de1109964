"""What every `CheckpointStore` must do, as pytest tests.

Subclass `StoreContract` as `TestMyStore`, and give it a `store` fixture that makes an empty store.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from flow_engine import CheckpointStore, Record, RunInfo, StoreError, WorkflowPaused, execute_sync
from flow_schema import parse_workflow

_AWKWARD_VALUES = [
    None,
    True,
    2**80,
    0.1,
    "",
    "é\n\x00\ud800",
    "x" * 100_000,
    {"b": [{}], "a": ["y" * 999] * 99},
]
_ASKING = {
    "nodes": [{"id": "ask", "type": "human", "signal": "go", "outputs": ["answer"]}],
    "edges": [{"from": "ask", "to": "$output", "map": {"answer": "answer"}}],
}


def _info(run_id: str, status: str = "running") -> RunInfo:
    return {
        "id": run_id,
        "workflow": "contract",
        "file": None,
        "python": "python",
        "cwd": None,
        "pid": None,
        "fingerprint": "f",
        "status": status,
        "started": 1.5,
        "ended": None,
        "seconds": 0,
        "tokens": 0,
        "cost": None,
        "rerun_of": None,
        "rerun_from": None,
        "options": {},
        "inputs": {"values": _AWKWARD_VALUES},
        "signals": {},
        "envelope": None,
    }


def _record(value: Any) -> Record:
    values = {"x": value}
    return {
        "address": "a",
        "type": "script",
        "status": "done",
        "time": 2.5,
        "inputs": values,
        "outputs": values,
    }


class StoreContract:
    def test_an_unknown_run_is_absent(self, store: CheckpointStore) -> None:
        assert store.get("unknown") is None
        assert not list(store.records("unknown"))

    @pytest.mark.parametrize("run_id", ["r", "../x", "a/b", "it's; é %"])
    def test_a_run_comes_back_as_saved(self, store: CheckpointStore, run_id: str) -> None:
        store.claim(_info(run_id), {}, is_new=True)
        assert store.get(run_id) == _info(run_id)
        store.release(_info(run_id, "failed"))
        assert store.get(run_id) == _info(run_id, "failed")

    def test_records_keep_their_values_and_order_across_claims(self, store: CheckpointStore) -> None:
        batches = [list(map(_record, _AWKWARD_VALUES)), list(map(_record, range(1500)))]
        for number, batch in enumerate(batches):
            store.claim(_info("r"), {}, is_new=not number)
            store.append("r", batch)
            store.release(_info("r", "paused"))
        assert repr(list(store.records("r"))) == repr(batches[0] + batches[1])

    def test_a_held_run_cannot_be_claimed(self, store: CheckpointStore) -> None:
        store.claim(_info("r"), {}, is_new=True)
        with pytest.raises(StoreError):
            store.claim(_info("r"), {}, is_new=False)
        store.append("r", [_record(1)])
        store.release(_info("r", "failed"))
        assert list(store.records("r")) == [_record(1)]

    def test_a_new_run_never_replaces_an_old_one(self, store: CheckpointStore) -> None:
        store.claim(_info("r"), {}, is_new=True)
        store.release(_info("r", "succeeded"))
        with pytest.raises(StoreError):
            store.claim(_info("r"), {}, is_new=True)
        assert store.get("r") == _info("r", "succeeded")

    def test_runs_on_many_threads_stay_apart(self, store: CheckpointStore) -> None:
        def record_run(run_id: str) -> list[Record]:
            store.claim(_info(run_id), {}, is_new=True)
            for number in range(10):
                store.append(run_id, [_record([run_id, number])])
            store.release(_info(run_id, "succeeded"))
            return list(store.records(run_id))

        with ThreadPoolExecutor(8) as pool:
            journals = list(pool.map(record_run, "abcdefgh"))
        assert journals == [[_record([run_id, number]) for number in range(10)] for run_id in "abcdefgh"]

    def test_a_paused_run_resumes(self, store: CheckpointStore) -> None:
        workflow = parse_workflow(_ASKING)
        with pytest.raises(WorkflowPaused):
            execute_sync(workflow, checkpoint=store, run_id="r")
        resumed = execute_sync(workflow, checkpoint=store, run_id="r", answers={"ask": "yes"})
        assert (
            resumed.output == execute_sync(workflow, checkpoint=store, run_id="r").output == {"answer": "yes"}
        )
