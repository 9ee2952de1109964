"""Wait for things that other processes do."""

import time
from pathlib import Path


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
