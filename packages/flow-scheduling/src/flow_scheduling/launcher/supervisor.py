"""Watch over one firing: keep it to its time limit, end it when told to, and note how it went."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .env_files import EnvFileError
from .environment import firing_environment
from .locks import locked
from .schedule import Schedule

GRACE_SECONDS = 10
_TICK_SECONDS = 0.25
_STATUSES = {0: "succeeded", 3: "paused"}
Envelope = dict[str, Any]


class Supervisor:
    """The request has a `run_id`, and may have `inputs`, `signals` and `answers`."""

    def __init__(self, schedule: Schedule, request: dict[str, Any]) -> None:
        self._schedule, self._request = schedule, request
        self._is_interrupted = False
        self._registry_stamp = (0, 0)

    def main(self) -> int:
        """Prints the envelope. An event's firing that was interrupted prints none, so that it is resumed."""
        schedule, run_id, started = self._schedule, self._request["run_id"], time.time()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        Path(schedule.state_folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            locked(Path(schedule.build), shared=True, patience=GRACE_SECONDS),
            locked(schedule.firing_lock, shared=not schedule.timer, patience=1) as turn,
        ):
            if turn is None:
                print("Skipped: an earlier firing is still running.", file=sys.stderr)
                return 0
            if self._is_stopped():
                return 1
            schedule.note_firing(run_id, started, "running")
            try:
                envelope, code = self._run(turn)
            except (EnvFileError, OSError) as error:
                envelope, code = self._failure(str(error)), 1
            if code in _STATUSES or not self._is_interrupted or schedule.timer:
                print(json.dumps(envelope), flush=True)
            schedule.note_firing(run_id, started, _STATUSES.get(code, "failed"), envelope["message"])
        return code

    def _on_signal(self, *_: object) -> None:
        self._is_interrupted = True

    def _run(self, turn: int) -> tuple[Envelope, int]:
        # The run shares our locks, so that it still counts as running if we are killed.
        locks = [turn, os.dup(1)]
        with tempfile.TemporaryFile() as request, tempfile.TemporaryFile() as output:
            request.write(json.dumps(self._request | {"locks": locks}).encode())
            request.seek(0)
            process = subprocess.Popen(
                [sys.executable, self._schedule.bundle, "--fired"],
                env=firing_environment(self._schedule),
                stdin=request,
                stdout=output,
                pass_fds=locks,
                start_new_session=True,
            )
            reason = self._wait(process)
            output.seek(0)
            code = process.returncode
            try:
                envelope: Envelope = json.load(output)
            except ValueError:
                ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
                message = reason or f"the firing's process {ending}, and gave no result"
                return self._failure(message, stoppedBy={"reason": "cancelled" if reason else "failed"}), 1
        if envelope["success"]:
            return envelope, 0
        return (envelope | {"message": reason}, 1) if reason and code != 3 else (envelope, code)

    def _wait(self, process: subprocess.Popen[bytes]) -> str | None:
        """Gives the reason, if the run had to be ended."""
        deadline = time.monotonic() + self._schedule.timeout
        while not (reason := self._reason_to_end(deadline)):
            with suppress(subprocess.TimeoutExpired):
                process.wait(_TICK_SECONDS)
                return None
        process.terminate()
        try:
            process.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return reason

    def _reason_to_end(self, deadline: float) -> str | None:
        if self._is_stopped():
            return "the schedule was stopped"
        if self._is_interrupted:
            return "the firing was interrupted"
        if time.monotonic() > deadline:
            return f"the firing timed out after {self._schedule.timeout} s"
        return None

    def _is_stopped(self) -> bool:
        """A hook's firing can outlive its listener, so it reads the registry itself."""
        schedule = self._schedule
        with suppress(OSError, ValueError, KeyError):
            facts = Path(schedule.registry).stat()
            if schedule.listen and (stamp := (facts.st_ino, facts.st_mtime_ns)) != self._registry_stamp:
                self._registry_stamp = stamp
                entry = schedule.all_installed().get(schedule.name)
                return entry is None or entry["state"] == "stopped"
        return False

    def _failure(self, message: str, **more: Any) -> Envelope:
        context = {"workflow": self._schedule.workflow, "runId": self._request["run_id"], **more}
        return {"success": False, "message": message, "output": {}, "context": context}
