"""A run as a whole process: `flow run` and every generated module end up here.

Standard output gets exactly one envelope, whatever happens; all else goes to standard error.
"""

from __future__ import annotations

import argparse
import gc
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from .errors import WorkflowError, describe_error
from .execution import Execution
from .flags import RunParser, UsageError, options_from
from .options import RunOptions, real_path
from .outcome import ExecResult, make_envelope
from .plan import Plan
from .records import CheckpointStore, MemoryCheckpointStore

if TYPE_CHECKING:
    from .events import Event, Listener

EXIT_CODES = {"succeeded": 0, "failed": 1, "cancelled": 1, "paused": 3}
EXIT_USAGE = 2

LoadPlan = Callable[[argparse.Namespace, RunOptions], Plan]
"""Finds the plan that the command line means. It may add to the options."""
ShowProgress = Callable[[Plan], AbstractContextManager["Listener"]]


class Signalled(KeyboardInterrupt):
    """SIGINT, SIGTERM or SIGHUP arrived."""


def run_module(build: Callable[[], Plan], argv: Sequence[str] | None = None) -> int:
    """The main function of a generated module."""
    parser = RunParser(None, "Run this workflow, and print the result as JSON.")
    return RunProcess(parser, lambda *_: build()).main(argv)


class RunProcess:
    def __init__(
        self,
        parser: RunParser,
        load: LoadPlan,
        show_progress: ShowProgress | None = None,
        resume_command: Sequence[str] | None = None,
    ) -> None:
        """`resume_command`, followed by a run's id, continues the run; by default it is this program."""
        self._parser, self._load, self._show_progress = parser, load, show_progress
        self._resume_command = resume_command
        self._started = time.time()
        self._plan: Plan | None = None
        self._execution: Execution | None = None
        self._signal = 0

    def main(self, argv: Sequence[str] | None) -> int:
        try:
            arguments = self._parser.parse_args(argv)
        except UsageError as error:
            return self._print(sys.stdout, *self._refusal(error, EXIT_USAGE))
        stdout = take_stdout()
        collect_garbage_less_often()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup stays in force
                before = signal.signal(number, self._on_signal)
                os.register_at_fork(after_in_child=partial(signal.signal, number, before))
        envelope, code = self._outcome(arguments)
        was_signalled, self._signal = self._signal, -1
        driver = self._execution and self._execution.driver
        if must_leave := was_signalled or (driver and driver.has_abandoned):
            from .children import end_own_descendants

            end_own_descendants()
        self._explain_resuming(arguments)
        self._print(stdout, envelope, code)
        if must_leave:
            os._exit(code)  # a normal exit would wait for any thread that a stuck script has started
        return code

    def _on_signal(self, number: int, _: object) -> None:
        if not self._signal:
            self._signal = number
            raise Signalled

    def _outcome(self, arguments: argparse.Namespace) -> tuple[dict[str, Any], int]:
        try:
            with ExitStack() as cleanup:
                result = self._run(arguments, cleanup)
            return result.envelope, EXIT_CODES[result.status]
        except Signalled:
            if self._execution and (ended := self._execution.result):
                return ended.envelope, 0 if ended.status == "succeeded" else 128 + self._signal
            envelope, code = self._refusal("Workflow cancelled", 128 + self._signal)
            envelope["context"]["stoppedBy"] = {"reason": "cancelled"}
            return envelope, code
        except UsageError as error:
            return self._refusal(error, EXIT_USAGE)
        except WorkflowError as error:
            return getattr(error, "envelope", None) or self._refusal(error, 1)[0], 1
        except Exception as error:
            return self._refusal(f"internal error: {describe_error(error)}", 1)

    def _refusal(self, reason: object, code: int) -> tuple[dict[str, Any], int]:
        return make_envelope(self._plan.name if self._plan else None, None, self._started, str(reason)), code

    def _run(self, arguments: argparse.Namespace, cleanup: ExitStack) -> ExecResult:
        options = options_from(arguments)
        is_interactive = os.isatty(0) and os.isatty(2)
        if not arguments.no_record:
            options["checkpoint"] = _open_store(arguments.checkpoint_dir, cleanup)
        plan = self._plan = self._load(arguments, options)
        can_ask = is_interactive and any(plan.steps_of("human"))
        if arguments.no_record and can_ask:
            options["checkpoint"] = MemoryCheckpointStore()
        listeners = _listeners(arguments, cleanup)
        _return_to_first_folder(options)
        result = self._execute(plan, options, listeners, arguments.verbose)
        began = result.envelope["context"]["startTime"]
        while can_ask and result.status == "paused":
            from .terminal import ask_about

            if not (answers := ask_about(plan, result.requests)):
                break
            options = {"checkpoint": options["checkpoint"], "run_id": result.run_id, "answers": answers}
            options["dry_run"] = result.is_dry_run
            result = self._execute(plan, options, listeners, arguments.verbose)
            took = round((time.time() - self._started) * 1000)
            result.envelope["context"].update(startTime=began, durationMs=took)
        return result

    def _explain_resuming(self, arguments: argparse.Namespace) -> None:
        result = self._execution and self._execution.result
        if self._plan and result and result.status != "succeeded" and not arguments.no_record:
            from .terminal import explain_resuming

            with suppress(OSError):  # the terminal has gone
                explain_resuming(self._plan, result, self._command_to_resume(arguments, str(result.run_id)))

    def _execute(
        self, plan: Plan, options: RunOptions, listeners: list[Listener], verbose: bool
    ) -> ExecResult:
        with ExitStack() as display:
            if self._show_progress and os.isatty(2) and not verbose:
                listeners = [*listeners, display.enter_context(self._show_progress(plan))]
            self._execution = Execution(plan, options, listeners, os.getpid())
            return self._execution.run_sync()

    def _command_to_resume(self, arguments: argparse.Namespace, run_id: str) -> list[str]:
        if self._resume_command:
            command = [*self._resume_command, run_id]
        else:
            command = [Path(sys.executable).name, sys.argv[0], f"--run-id={run_id}"]
            command += ["--dry-run"] if arguments.dry_run else []
        return command + (["--checkpoint-dir", arguments.checkpoint_dir] if arguments.checkpoint_dir else [])

    @staticmethod
    def _print(stdout: TextIO, envelope: dict[str, Any], code: int) -> int:
        with suppress(OSError):  # nobody is reading any more
            sys.stderr.flush()
        with suppress(OSError):
            text = json.dumps(envelope, ensure_ascii=False, indent=2 if stdout.isatty() else None)
            stdout.buffer.write(text.encode(errors="backslashreplace") + b"\n")
            stdout.flush()
        return code


def collect_garbage_less_often() -> None:
    """With the default threshold, a run of many model calls spends half its time scanning live objects."""
    gc.set_threshold(50_000)
    gc.freeze()  # what has been imported stays to the end, and need not be scanned even then


def take_stdout() -> TextIO:
    """Keep standard output for the envelope; what scripts and their children print goes to standard error."""
    sys.stdout.flush()
    envelope_stream = os.fdopen(os.dup(1), "w", closefd=False)
    os.dup2(2, 1)
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    sys.stdout = sys.stderr
    return envelope_stream


def _open_store(folder: str | None, cleanup: ExitStack) -> CheckpointStore:
    from .sqlite_store import SQLiteCheckpointStore

    return cleanup.enter_context(SQLiteCheckpointStore(folder))


def _return_to_first_folder(options: RunOptions) -> None:
    """Relative paths among a run's recorded inputs must go on meaning what they meant."""
    store = options.get("checkpoint")
    kept_inputs_of = None if options.get("inputs") else options.get("rerun_of")
    run_id = kept_inputs_of or options.get("run_id")
    if not (store and run_id and (run := store.get(run_id)) and run["cwd"]):
        return
    if workspace := options.get("workspace"):
        options["workspace"] = real_path(workspace)
    if paths := options.get("allow_paths"):
        options["allow_paths"] = list(map(real_path, paths))
    with suppress(OSError):  # it is gone, and there is no better folder than this one
        os.chdir(run["cwd"])


def _listeners(arguments: argparse.Namespace, cleanup: ExitStack) -> list[Listener]:
    listeners: list[Listener] = []
    if arguments.verbose:
        from .terminal import log_event

        listeners.append(log_event)
    if arguments.events:
        try:
            stream = cleanup.enter_context(Path(arguments.events).open("ab", buffering=0))  # noqa: SIM115
        except OSError as error:
            raise UsageError(f"cannot write --events {arguments.events}: {error.strerror}") from None

        def write_event(event: Event) -> None:
            fields = {"event": type(event).__name__, "time": time.time(), **event._asdict()}
            stream.write(f"{json.dumps(fields)}\n".encode())

        listeners.append(write_event)
    return listeners
