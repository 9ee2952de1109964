import os
import shutil

import pytest

import flow_scheduling
from support.documents import save
from support.hooks import Listener
from support.systemd import FakeSystemd


@pytest.fixture(autouse=True)
def systemd(tmp_path, monkeypatch, _own_user_folders):
    """No test here can reach the real systemctl."""
    fake = FakeSystemd(tmp_path / "systemd")
    monkeypatch.setenv("PATH", str(fake.folder), prepend=os.pathsep)
    return fake


@pytest.fixture
def analyze():
    return shutil.which("systemd-analyze") or pytest.skip("needs systemd-analyze")


@pytest.fixture
def install(tmp_path, systemd):
    """Installs a document, without an environment of its own unless one is asked for."""

    def install(content, **options):
        options = flow_scheduling.InstallOptions(**{"venv": False, **options})
        return flow_scheduling.install(save(tmp_path / "project", content), options)

    return install


@pytest.fixture
def listener(systemd):
    listener = Listener()
    yield listener
    if listener.process:
        listener.stop()
