"""Open a run, new or recorded, and close it again. Everything that can refuse a run happens on opening."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .attempts import Run
from .environment import Environment
from .errors import Failure, WorkflowExecutionError
from .history import History
from .humans import Answers
from .inputs import checked_inputs, require_inputs, with_defaults
from .options import RunOptions, check_options, settings_from, signals_from
from .outcome import ExecResult
from .plan import Plan
from .ports import TypedText
from .preflight import prepare_run
from .records import Record, RunInfo, already_running
from .values import BadValueError, Values, canonical_json, to_json_value

if TYPE_CHECKING:
    from .events import Listener
    from .reuse import Reuse


def new_run_id() -> str:
    return time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(4).hex()


class RunSession:
    """One stretch of a run, from its start or resume to its end or pause."""

    def __init__(self, plan: Plan, options: RunOptions, pid: int | None = None) -> None:
        check_options(options)
        self.plan, self.options, self._pid = plan, options, pid
        self.store = options.get("checkpoint")
        self.run_id = options.get("run_id") or (new_run_id() if self.store else None)
        self.started = time.time()
        self._claimed: RunInfo | None = None
        self._was_complete = False
        self._inputs: Values = {}

    def open(self, emit: Listener | None) -> Run:
        """Raises `WorkflowExecutionError`, leaving the record as it was, if the run cannot go ahead."""
        plan, options, store = self.plan, self.options, self.store
        if self.run_id and not (self.run_id.isprintable() and len(self.run_id) <= 200):
            raise WorkflowExecutionError("a run id must be printable text of at most 200 characters")
        earlier = store.get(self.run_id) if store and self.run_id and options.get("run_id") else None
        source = None if earlier else self._rerun_source()
        recorded = earlier or source
        environment = Environment(
            plan, settings_from(plan, options, recorded["options"] if recorded else {}), self.run_id
        )
        environment.emit, environment.stand_in = emit, options.get("stand_in")
        environment.waits_to_retry = environment.stand_in is None
        given = checked_inputs(plan, options.get("inputs") or {})
        if earlier:
            self._require_same_run(earlier, given)
            given = earlier["inputs"]
        elif source:
            given = (
                checked_inputs(
                    plan, {k: v for k, v in source["inputs"].items() if k in plan.inputs and k not in given}
                )
                | given
            )
        require_inputs(plan, given)
        self._inputs = with_defaults(plan, given)
        self._was_complete = bool(earlier and earlier["status"] == "succeeded")
        if self._was_complete:
            environment.settings = environment.settings._replace(max_tokens=None)
        else:
            prepare_run(environment)
        try:
            return self._resume(environment, earlier) if earlier else self._begin(environment, given, source)
        except BaseException:
            if store and self._claimed and earlier:
                store.release(earlier)
                self._claimed = None
            raise

    def _rerun_source(self) -> RunInfo | None:
        run_id, start = self.options.get("rerun_of"), self.options.get("rerun_from")
        if run_id is None:
            return None
        if not self.store or not (source := self.store.get(run_id)):
            raise WorkflowExecutionError(f"there is no recorded run {run_id!r}")
        if source["status"] == "running":
            raise already_running(run_id)
        if start and not self.plan.step_at(start):
            raise WorkflowExecutionError(f"there is no node {start!r} to rerun from")
        return source

    def _require_same_run(self, earlier: RunInfo, given: Values) -> None:
        run_id = earlier["id"]
        if earlier["status"] == "running":
            raise already_running(run_id)
        if earlier["options"]["dry_run"] != bool(self.options.get("dry_run")):
            kinds = ("a real run", "a dry run")[:: -1 if earlier["options"]["dry_run"] else 1]
            raise WorkflowExecutionError(
                f"run {run_id!r} is {kinds[0]}, which {kinds[1]} cannot continue; use a new run id"
            )
        asked = self.options.get("rerun_of"), self.options.get("rerun_from")
        if asked[0] and asked != (earlier["rerun_of"], earlier["rerun_from"]):
            raise WorkflowExecutionError(f"run {run_id!r} exists already; give this rerun another id")
        problem = None
        if earlier["fingerprint"] != self.plan.fingerprint:
            problem = f"the workflow or its code has changed since run {run_id!r} started"
        else:
            before = with_defaults(self.plan, earlier["inputs"])
            for name, value in given.items():
                if name not in before or canonical_json(before[name]) != canonical_json(value):
                    problem = f"run {run_id!r} started with another value for the input {name!r}"
        if problem:
            import shlex

            raise WorkflowExecutionError(
                f"{problem}; `flow rerun {shlex.quote(run_id)}` starts anew and reuses what still holds"
            )

    def _begin(self, environment: Environment, given: Values, source: RunInfo | None) -> Run:
        signals = signals_from(self.options)
        answers = Answers(self.plan, signals)
        answers.give(self.options.get("answers") or {}, None)
        history, reuse = History(self.plan), None
        if self.store and self.run_id:
            info: RunInfo = {
                "id": self.run_id,
                "workflow": self.plan.name,
                "file": str(self.plan.path) if self.plan.path else None,
                "python": sys.executable,
                "cwd": _working_folder() if self._pid else None,
                "pid": self._pid,
                "fingerprint": self.plan.fingerprint,
                "status": "running",
                "started": self.started,
                "ended": None,
                "seconds": 0,
                "tokens": 0,
                "cost": None,
                "rerun_of": source and source["id"],
                "rerun_from": self.options.get("rerun_from"),
                "options": environment.settings._asdict(),
                "inputs": given,
                "signals": {name: _stored_signal(name, value) for name, value in signals.items()},
                "envelope": None,
            }
            reuse = self._reuse(info, history)
            self._claim(info, is_new=True)
        return self._make_run(environment, history, answers, reuse)

    def _resume(self, environment: Environment, earlier: RunInfo) -> Run:
        assert self.store
        standing = {
            name: TypedText(signal["text"]) if "text" in signal else signal["value"]
            for name, signal in earlier["signals"].items()
        }
        answers, reuse = Answers(self.plan, standing), None
        if not self._was_complete:
            info = earlier.copy()
            info.update(
                {
                    "status": "running",
                    "pid": self._pid,
                    "ended": None,
                    "envelope": None,
                    "options": environment.settings._asdict(),
                }
            )
            self._claim(info, is_new=False)
        history = History(self.plan, self.store.records(earlier["id"]))
        if not self._was_complete:
            reuse = self._reuse(info, history)
            answers.give(self.options.get("answers") or {}, history.requests)
            answers.signal(signals_from(self.options), history.requests, bool(self.options.get("answer_all")))
        return self._make_run(environment, history, answers, reuse)

    def _claim(self, info: RunInfo, *, is_new: bool) -> None:
        assert self.store
        self.store.claim(info, self.plan.document, is_new=is_new)
        self._claimed = info

    def _reuse(self, info: RunInfo, history: History) -> Reuse | None:
        if not (self.store and info["rerun_of"]):
            return None
        from .reuse import Reuse

        return Reuse(self.plan, self.store, info, {each.origin for each in history.settled.values()})

    def _make_run(
        self, environment: Environment, history: History, answers: Answers, reuse: Reuse | None
    ) -> Run:
        keep = self._claimed is not None
        journal = None
        if keep or environment.emit:
            from .journal import Journal

            journal = Journal(environment, history, keep=keep)
        return Run(environment, self._inputs, history, answers, journal, reuse)

    @property
    def is_recording(self) -> bool:
        return self._claimed is not None

    def commit(self, records: Sequence[Record]) -> None:
        assert self.store and self.run_id
        self.store.append(self.run_id, records)

    def close(self, run: Run) -> ExecResult:
        if run.journal and run.journal.pending:
            with suppress(Exception):  # the run has already failed for this reason
                self.commit(run.journal.pending)
        result = ExecResult(run, self._inputs, self.started, self._was_complete)
        if self.store and (info := self._claimed):
            self._claimed = None
            now, environment = time.time(), run.environment
            info.update(
                {"status": result.status, "ended": now, "seconds": info["seconds"] + now - self.started}
            )
            info.update({"tokens": environment.tokens, "cost": environment.cost, "envelope": result.envelope})
            try:
                self.store.release(info)
            except Exception as error:
                run.stop(Failure("failed", str(error)))
                return ExecResult(run, self._inputs, self.started)
        return result


def _working_folder() -> str | None:
    with suppress(OSError):  # it has been deleted
        return os.getcwd()  # noqa: PTH109
    return None


def _stored_signal(name: str, value: Any) -> dict[str, Any]:
    try:
        return {"text" if isinstance(value, TypedText) else "value": to_json_value(value)}
    except BadValueError as error:
        raise WorkflowExecutionError(f"signal {name!r}: {error}") from None
