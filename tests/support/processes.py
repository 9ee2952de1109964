"""Wait for things that other processes do."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support.command import Result


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def is_alive(process_id):
    try:
        return Path(f"/proc/{int(process_id)}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def read_when_written(file):
    return wait_until(lambda: file.exists() and file.read_text().strip())


@contextmanager
def started(*command, **options):
    """A process with its output captured, which is killed on leaving if it is still there."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def result_of(process):
    stdout, stderr = process.communicate(timeout=100)
    return Result(process.returncode, stdout, stderr)
