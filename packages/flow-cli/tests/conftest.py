from functools import partial

import pytest

from support.mcp_client import connect


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def serve(tmp_path):
    return partial(connect, tmp_path)
