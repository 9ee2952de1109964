from contextlib import ExitStack, contextmanager

import pytest

from support.documents import save
from support.temporal import MISSING, TemporalServer
from temporal.cluster import Cluster

# Temporal suggests continuing as new after 4,096 events. This has every test of some length cross that line.
SHORT_HISTORIES = ["limit.historyCount.suggestContinueAsNew=40"]


@contextmanager
def _server(**options):
    if MISSING:
        pytest.skip(MISSING)
    with TemporalServer(**options) as server:
        yield server


@pytest.fixture(scope="session")
def server():
    with _server(settings=SHORT_HISTORIES) as server:
        yield server


@pytest.fixture
def own_server(tmp_path):
    """One with Temporal's own limits, which a test may restart."""
    with _server(database=tmp_path / "temporal.db") as server:
        yield server


@pytest.fixture
def serve(request, tmp_path):
    """Saves a workflow and starts workers for it, on `own_server` if the test has one."""
    server = request.getfixturevalue("own_server" if "own_server" in request.fixturenames else "server")
    with ExitStack() as cleanup:

        def serve(document, *options, workers=1, env=None):
            cluster = Cluster(server, save(tmp_path, document), cleanup)
            cluster.add_workers(workers, *options, env=env)
            return cluster

        yield serve
