"""Flow's own stores keep the contract."""

import pytest

from flow_engine import MemoryCheckpointStore, SQLiteCheckpointStore
from flow_testing.store_contract import StoreContract


class TestMemoryStore(StoreContract):
    @pytest.fixture
    def store(self):
        return MemoryCheckpointStore()


class TestSQLiteStore(StoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        with SQLiteCheckpointStore(tmp_path) as store:
            yield store
