"""Fire the queued jobs, a few at a time, each as exactly one run.

A job's output file is locked before its process starts, and the process inherits the lock. So after a crash,
a locked file means that the firing lives on, an envelope in it that it has ended, and neither that it is
to be started, under the run id that it has always had.
"""

from __future__ import annotations

import asyncio
import json
import os
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from flow_engine import RunInfo, StoreError
from flow_engine.inspection import Timeline

from ..errors import SchedulingError
from ..launcher.locks import try_lock
from ..places import listener_folder, registry_file
from .desk import Desk, log
from .intake import Intake
from .queue import Job
from .refusal import Refusal

RETRY_SECONDS = 30
_ORPHAN_POLL_SECONDS = 0.1
_MOST_STARTS = 3
_CUT_SHORT = ("interrupted", "cancelled")


class Dispatcher:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._queue = desk, desk.queue
        self._folder = listener_folder() / "firings"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._taken: dict[int, tuple[str, asyncio.Task[None]]] = {}
        self._held_until: dict[str | int, float] = {}  # by hook, or by job
        self._is_closing = False

    def retry_now(self) -> None:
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
        try:
            if job.message:
                self._queue.note(job, None)
            for _ in range(_MOST_STARTS):
                if await self._advance(job):
                    break
            else:
                raise SchedulingError("its process keeps ending without a result")
        except (SchedulingError, StoreError, OSError) as error:
            self._held_until[job.number if self._has_begun(job) else job.hook] = (
                time.monotonic() + RETRY_SECONDS
            )
            log.error(
                "%r: %s stays queued, to be tried in %d s: %s", job.hook, job.run_id, RETRY_SECONDS, error
            )
            with suppress(SchedulingError):
                self._queue.note(job, str(error))
        finally:
            del self._taken[job.number]
        self.fill()

    def _has_begun(self, job: Job) -> bool:
        """What keeps a new run from starting would keep the hook's others too; not so with an old run."""
        with suppress(KeyError, StoreError):
            return bool(self._desk.store_of(self._desk.intakes[job.hook].hook).get(job.run_id))
        return False

    async def _advance(self, job: Job) -> bool:
        """Gives False if the job's process was cut short, and is to be started again."""
        file = self._folder / f"{job.number}-{job.run_id}"
        with file.open("a+b", buffering=0) as output:
            await _until_locked(output)
            if not (intake := self._desk.intakes.get(job.hook)):
                return True
            if not (envelope := _envelope_in(output)):
                output.truncate(0)
                try:
                    launch = self._launch_for(job, intake)
                except Refusal as refusal:
                    envelope = {
                        "success": False,
                        "message": f"the reinstalled workflow refuses it: {refusal}",
                    }
                    return self._finish(job, file, envelope)
                if launch is None:
                    return self._finish(job, file, None)
                await self._run(*launch, output)
                if not (envelope := _envelope_in(output)):
                    return False
        if _has_not_run(envelope, self._desk.store_of(intake.hook).get(job.run_id)):
            file.unlink()
            raise SchedulingError(envelope["message"])
        return self._finish(job, file, envelope)

    def _launch_for(self, job: Job, intake: Intake) -> tuple[list[str], dict[str, Any]] | None:
        """The command and its request, or None if the run has already done what the job asks."""
        hook, body = intake.hook, self._queue.body_of(job)
        store, request = self._desk.store_of(hook), {"run_id": job.run_id, "registry": str(registry_file())}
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
        withheld = {hook.listen.get("secret_env") for hook in self._desk.hooks}
        # Through a file, not a pipe: the process gets all of it even if the listener dies now.
        with tempfile.TemporaryFile(dir=self._folder) as stdin:
            stdin.write(json.dumps(request).encode())
            stdin.seek(0)
            process = await asyncio.create_subprocess_exec(
                *command,
                "--event",
                stdin=stdin,
                stdout=output,
                cwd=self._folder,
                env={name: value for name, value in os.environ.items() if name not in withheld},
                start_new_session=True,
            )
        try:
            await process.wait()
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
            raise

    def _finish(self, job: Job, file: Path, envelope: dict[str, Any] | None) -> bool:
        self._queue.finish(job, envelope["message"] if envelope and not envelope["success"] else None)
        file.unlink(missing_ok=True)
        if envelope:
            log.info("%r: %s: %s", job.hook, job.run_id, envelope["message"])
        return True


def _has_not_run(envelope: dict[str, Any], run: RunInfo | None) -> bool:
    """Whether the job was refused, as when a key is missing, and should wait for that to be mended."""
    if envelope["success"] or not run:
        return not envelope["success"]
    return "stoppedBy" not in envelope["context"] and run["status"] in _CUT_SHORT


async def _until_locked(file: IO[bytes]) -> None:
    while not try_lock(file.fileno()):
        await asyncio.sleep(_ORPHAN_POLL_SECONDS)


def _envelope_in(file: IO[bytes]) -> dict[str, Any] | None:
    file.seek(0)
    try:
        return dict(json.load(file))
    except ValueError:
        return None
