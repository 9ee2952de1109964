"""Temporal's workers do what the interpreter does."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from flow_engine import SQLiteCheckpointStore
from parity.features import FEATURES
from parity.harness import RUN_ID, activations_in, assert_parity, assert_same, observe
from parity.scenarios import CONFORMANCE, EXAMPLES
from support.command import FLOW
from support.conformance import canonical
from support.model_server import ModelServer
from support.temporal import MISSING, TemporalServer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(400),
    pytest.mark.skipif(bool(MISSING), reason=f"{MISSING}"),
]


@pytest.fixture(scope="module")
def server():
    with TemporalServer() as server:
        yield server


def activations_on(server, folder):
    """The harness reads a journal from a local store, so it is copied to one."""
    from flow_engine.temporal.records import find_run
    from flow_engine.temporal.server import Server

    if run := find_run(Server(server.address), RUN_ID):
        with SQLiteCheckpointStore(folder) as store:
            store.claim(run.info, {}, is_new=True)
            store.append(RUN_ID, run.records)
            store.release(run.info)
    return activations_in(folder)


@pytest.mark.parametrize("scenario", [*CONFORMANCE, *EXAMPLES, *FEATURES], ids=str)
def test_temporal_agrees(scenario, server, tmp_path, monkeypatch):
    written = []
    expected = assert_parity(
        replace(scenario, write=lambda folder: written.append(scenario.write(folder)) or written[0]), tmp_path
    )
    # Every scenario has the same run id.
    monkeypatch.setenv("TEMPORAL_NAMESPACE", namespace := tmp_path.name)
    assert server.cli("operator", "namespace", "create", f"--namespace={namespace}").exit_code == 0
    with ModelServer(scenario.model) if scenario.model else nullcontext() as model:
        env = scenario.env | (model.env if model else {})  # the client gets no key
        with server.workers(1, *written, log=tmp_path / "worker.log", env=env, cwd=tmp_path):
            command = [FLOW, "run", *written, f"--temporal={server.address}"]
            actual = observe(command, replace(scenario, model=None), tmp_path)
    requests = (
        [[each.model, each.system, each.prompt, each.tools] for each in model.requests] if model else []
    )
    actual = replace(
        actual,
        activations=activations_on(server, tmp_path / "copy"),
        requests=sorted(requests, key=canonical),
    )
    assert_same(expected, actual, "Temporal")
