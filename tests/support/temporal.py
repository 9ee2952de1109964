"""A real Temporal server on loopback, and `flow worker` processes for it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec

from support.command import FLOW, flow, run_program
from support.ports import free_port
from support.processes import wait_until

MISSING = (
    "the `temporal` program is not installed (conda-forge: temporalio-cli)"
    if not shutil.which("temporal")
    else "the `temporal` extra of flow-engine is not installed"
    if not find_spec("temporalio")
    else None
)
_OWN_SETTINGS_ONLY = ("--disable-config-env", "--disable-config-file")


class TemporalServer:
    """With a `database` file, it can be started again. `settings` are its dynamic configuration."""

    def __init__(self, database=None, settings=()):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self._command = ["temporal", "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
        self._command += [*_OWN_SETTINGS_ONLY, *(f"--dynamic-config-value={each}" for each in settings)]
        self._command += [f"--db-filename={database}"] if database else []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """The server picks its inner ports before it binds them, and ends if one is taken by then."""
        with tempfile.TemporaryFile("w+") as log:
            for _ in range(3):
                self._process = subprocess.Popen(self._command, stdout=log, stderr=log)
                wait_until(lambda: self._has_ended() or self.cli("workflow", "count").exit_code == 0, 100)
                if not self._has_ended():
                    return
            log.seek(0)
            raise AssertionError(f"the Temporal server does not start:\n{log.read()}")

    def _has_ended(self):
        return self._process.poll() is not None

    def stop(self):
        self._process.kill()
        self._process.wait()

    def cli(self, *arguments):
        """Run Temporal's own command."""
        return run_program("temporal", *arguments, f"--address={self.address}", *_OWN_SETTINGS_ONLY)

    def flow(self, *arguments, **options):
        return flow(*arguments, f"--temporal={self.address}", **options)

    @contextmanager
    def workers(self, count, *arguments, log, env=None, cwd=None):
        """Gives the processes, once each of them is serving. Each leads a group, and writes to `log`."""
        command = [FLOW, "worker", f"--temporal={self.address}", *map(str, arguments)]
        with log.open("w") as stream:
            options = {"stdout": stream, "stderr": stream, "env": os.environ | (env or {}), "cwd": cwd}
            processes = [subprocess.Popen(command, process_group=0, **options) for _ in range(count)]

        def are_serving():
            assert all(process.poll() is None for process in processes), log.read_text()
            return log.read_text().count("Ready as ") == count

        try:
            wait_until(are_serving)
            yield processes
        finally:
            for process in processes:
                process.kill()
                process.wait()
