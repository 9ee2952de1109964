import pytest

from support.ui import Ui


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def ui(folder):
    with Ui(folder) as served:
        yield served
