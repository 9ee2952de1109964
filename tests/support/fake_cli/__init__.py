"""Stand-ins for `claude` and `codex` that replay what the real programs printed.

`RECORD_CLIS=1 nox -s real_clis` makes the recordings afresh, from the scenarios in scenarios.py.
"""

import json
import shlex
import sys
from pathlib import Path

RECORDINGS = Path(__file__).with_name("recordings")


def recording(name):
    """What a program did at each start: `stdout` (a list of events), `stderr`, `exit_code`."""
    starts = [{"stdout": []}]
    for line in (RECORDINGS / f"{name}.jsonl").read_text().splitlines():
        if "exit_code" in (event := json.loads(line)):
            starts[-1] |= event
            starts.append({"stdout": []})
        else:
            starts[-1]["stdout"].append(event)
    return starts[:-1]


class FakeCli:
    """A program at `path` that follows `starts`. One with `hang` starts a process and then never ends."""

    def __init__(self, folder, starts):
        self.folder = folder
        folder.mkdir()
        (folder / "starts.json").write_text(json.dumps(starts))
        self.path = python_program(folder / "program", "replay.py", folder)

    @property
    def calls(self):
        """Each start's `arguments`, `stdin`, `cwd` and `env`, and the text of the `files` it was given."""
        return [json.loads(file.read_text()) for file in sorted(self.folder.glob("call-*.json"))]


def python_program(path, script, *arguments):
    command = [sys.executable, "-IS", Path(__file__).with_name(script), *arguments]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)
    return str(path)
