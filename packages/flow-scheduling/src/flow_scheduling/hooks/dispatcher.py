"""Fire the queued jobs, a few at a time, each as exactly one run.

A job's output file is locked before its process starts, and the process inherits the lock. So after a crash,
a locked file means that the firing lives on, an envelope in it that it has ended, and neither that it is
to be started, under the run id that it has always had.
"""

from __future__ import annotations

import asyncio
import json
import os
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import IO, Any, NamedTuple

from flow_engine import RunInfo, StoreError
from flow_engine.inspection import Timeline

from ..errors import SchedulingError
from ..launcher.locks import try_lock
from ..launcher.schedule import Schedule
from ..places import listener_folder
from .desk import Desk, log
from .failures import keep_failed_event
from .intake import Intake
from .queue import Job
from .refusal import Refusal

RETRY_SECONDS = 30
_ORPHAN_POLL_SECONDS = 0.1
_MOST_STARTS = 3
_CUT_SHORT = ("interrupted", "cancelled")


class _Setback(NamedTuple):
    """A start that came to nothing. Without a `refusal`, its process was cut short."""

    hook: Schedule
    command: list[str]
    refusal: str | None


class _HoldsUpNoOther(SchedulingError):
    """The job has to wait, but the hook's others may do better."""


class Dispatcher:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._queue = desk, desk.queue
        self._folder = listener_folder() / "firings"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._taken: dict[int, tuple[str, asyncio.Task[None]]] = {}
        self._held_until: dict[str | int, float] = {}  # by hook, or by job
        self._changes = 0
        self._is_closing = False

    def retry_now(self) -> None:
        self._changes += 1
        self._held_until.clear()

    def fill(self) -> None:
        """Start what there is room for. The hook with the fewest firings goes first, so none is starved."""
        while not self._is_closing and len(self._taken) < self._desk.limits.max_firings:
            busy, now = Counter(hook for hook, _ in self._taken.values()), time.monotonic()
            self._held_until = {key: until for key, until in self._held_until.items() if until > now}
            passed_over = [*self._taken, *(key for key in self._held_until if isinstance(key, int))]
            ready = (self._queue.counts().keys() & self._desk.intakes.keys()) - self._held_until.keys()
            jobs = [self._queue.next_of(name, passed_over) for name in ready]
            job = min(filter(None, jobs), key=lambda job: (busy[job.hook], job.number), default=None)
            if job is None:
                return
            self._taken[job.number] = job.hook, asyncio.create_task(self._see_through(job))

    async def close(self) -> None:
        """Interrupt the firings. Their jobs stay in the queue, and the next listener resumes them."""
        self._is_closing = True
        tasks = [task for _, task in self._taken.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _see_through(self, job: Job) -> None:
        changes = self._changes
        try:
            if job.message:
                self._queue.note(job, None)
            await self._settle(job)
        except (SchedulingError, StoreError, OSError) as error:
            if changes == self._changes:  # or what mends it may have come meanwhile
                self._hold(job, error)
        finally:
            del self._taken[job.number]
        self.fill()

    def _hold(self, job: Job, error: Exception) -> None:
        """What keeps a new run from starting mostly keeps the hook's others too; not so with an old run."""
        is_alone = isinstance(error, _HoldsUpNoOther) or self._has_begun(job)
        self._held_until[job.number if is_alone else job.hook] = time.monotonic() + RETRY_SECONDS
        log.error("%r: %s stays queued, to be tried in %d s: %s", job.hook, job.run_id, RETRY_SECONDS, error)
        with suppress(SchedulingError):
            self._queue.note(job, str(error))

    def _has_begun(self, job: Job) -> bool:
        with suppress(KeyError, StoreError):
            return bool(self._desk.store_of(self._desk.intakes[job.hook].hook).get(job.run_id))
        return False

    async def _settle(self, job: Job) -> None:
        """Raises if the job is to wait.

        It fails only if it is refused each time while its bundle passes the check, which points at the job.
        """
        setbacks = []
        for _ in range(_MOST_STARTS):
            if not (setback := await self._advance(job)):
                return
            if problem := await self._problem_of(setback.command, setback.hook.timeout):
                raise SchedulingError(setback.refusal or problem)
            setbacks.append(setback)
        hook, _, refusal = setbacks[-1]
        if not refusal or not all(each.refusal for each in setbacks):
            raise _HoldsUpNoOther("its process keeps ending without a result")
        if str(self._desk.store_of(hook).file) in refusal:  # full or locked, which the check does not try
            raise _HoldsUpNoOther(refusal)
        self._give_up(job, hook, refusal)

    async def _advance(self, job: Job) -> _Setback | None:
        with self._output_of(job).open("a+b", buffering=0) as output:
            await _until_locked(output)
            if not (intake := self._desk.intakes.get(job.hook)):
                return None
            store, envelope = self._desk.store_of(intake.hook), _envelope_in(output)
            if not envelope or _has_not_run(envelope, store.get(job.run_id)):
                output.truncate(0)
                try:
                    launch = self._launch_for(job, intake)
                except Refusal as refusal:
                    self._give_up(job, intake.hook, f"the reinstalled workflow refuses it: {refusal}")
                    return None
                envelope = None
                if launch:
                    await self._run(*launch, output)
                    if not (envelope := _envelope_in(output)):
                        return _Setback(intake.hook, launch[0], None)
                    if _has_not_run(envelope, store.get(job.run_id)):
                        self._output_of(job).unlink()
                        return _Setback(intake.hook, launch[0], envelope["message"])
        self._finish(job, envelope)
        return None

    def _output_of(self, job: Job) -> Path:
        return self._folder / f"{job.number}-{job.run_id}"

    def _launch_for(self, job: Job, intake: Intake) -> tuple[list[str], dict[str, Any]] | None:
        """The command and its request, or None if the run has already done what the job asks."""
        hook, body = intake.hook, self._queue.body_of(job)
        store, request = self._desk.store_of(hook), {"run_id": job.run_id}
        if not (run := store.get(job.run_id)):
            is_new = job.kind == "event"
            return ([hook.python, str(hook.bundle)], request | intake.options_for(body)) if is_new else None
        if run["status"] == "running":
            raise SchedulingError("another process has its run")
        answers = {}
        if job.kind == "answers":
            entries = Timeline(store.records(job.run_id)).entries
            waiting = {each["address"] for each in entries if each["status"] == "waiting"}
            answers = {address: value for address, value in body.items() if address in waiting}
        if not answers and run["status"] not in _CUT_SHORT:
            return None
        # Only the bundle that began a run can continue it, whatever has been installed since.
        return [run["python"], str(run["file"])], request | {"answers": answers}

    async def _run(self, command: list[str], request: dict[str, Any], output: IO[bytes]) -> None:
        # Through a file, not a pipe: the process gets all of it even if the listener dies now.
        with tempfile.TemporaryFile(dir=self._folder) as stdin:
            stdin.write(json.dumps(request).encode())
            stdin.seek(0)
            await self._call([*command, "--event"], signal.SIGTERM, stdin=stdin, stdout=output)

    async def _problem_of(self, command: list[str], seconds: int) -> str | None:
        """What would keep any run of this bundle from starting."""
        with tempfile.TemporaryFile(dir=self._folder) as errors:
            streams = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": errors}
            try:
                async with asyncio.timeout(seconds):
                    code = await self._call([*command, "--check"], signal.SIGKILL, **streams)
            except TimeoutError:
                return f"the workflow does not load within {seconds} s"
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return (said or f"{command[0]} exits with code {code}") if code else None

    async def _call(self, command: list[str], ending: signal.Signals, **streams: Any) -> int:
        """Gives the exit code. If the wait is cancelled, the process is sent the signal `ending`."""
        withheld = {hook.listen.get("secret_env") for hook in self._desk.hooks}
        process = await asyncio.create_subprocess_exec(
            *command,
            **streams,
            cwd=self._folder,
            env={name: value for name, value in os.environ.items() if name not in withheld},
            start_new_session=True,
        )
        try:
            return await process.wait()
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.send_signal(ending)
            await process.wait()
            raise

    def _give_up(self, job: Job, hook: Schedule, cause: str) -> None:
        if job.kind == "event" and not self._has_begun(job):
            keep_failed_event(hook, job.run_id, self._queue.body_of(job), cause)
        self._finish(job, {"success": False, "message": cause})

    def _finish(self, job: Job, envelope: dict[str, Any] | None) -> None:
        self._queue.finish(job, envelope["message"] if envelope and not envelope["success"] else None)
        self._output_of(job).unlink(missing_ok=True)
        if envelope:
            log.info("%r: %s: %s", job.hook, job.run_id, envelope["message"])


def _has_not_run(envelope: dict[str, Any], run: RunInfo | None) -> bool:
    """Whether the job was refused, as when a key is missing."""
    if envelope["success"] or not run:
        return not envelope["success"]
    return "stoppedBy" not in envelope["context"] and run["status"] in (*_CUT_SHORT, "paused")


async def _until_locked(file: IO[bytes]) -> None:
    while not try_lock(file.fileno()):
        await asyncio.sleep(_ORPHAN_POLL_SECONDS)


def _envelope_in(file: IO[bytes]) -> dict[str, Any] | None:
    file.seek(0)
    try:
        return dict(json.load(file))
    except ValueError:
        return None
