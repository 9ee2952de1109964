"""Open a run whose work is done elsewhere. A client does so to find any refusal, then its workflow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..runtime.activations import Activation
from ..runtime.agents.dry_run import DryRun
from ..runtime.attempts import Run
from ..runtime.environment import Environment
from ..runtime.events import Listener
from ..runtime.options import RunOptions, signals_from
from ..runtime.ports import TypedText
from ..runtime.records import MemoryCheckpointStore, Record, RunInfo
from ..runtime.sessions import RunSession
from ..runtime.values import Values


class KnownRuns(MemoryCheckpointStore):
    def add(self, info: RunInfo, records: Iterable[Record]) -> None:
        self.claim(info, {}, is_new=True)
        self.append(info["id"], list(records))
        self.release(info)


class _Elsewhere:
    """Stands in for every node while a run is opened, so that no code is imported and no key is needed."""

    def replaces(self, path: str, kind: str) -> bool:
        return True

    def answer(self, activation: Activation, environment: Environment) -> Values:
        raise AssertionError("it is removed before any node starts")


def open_run(session: RunSession, emit: Listener | None = None) -> Run:
    session.options["stand_in"] = _Elsewhere()
    run = session.open(emit)
    environment = run.environment
    environment.stand_in = DryRun() if environment.settings.dry_run else None
    environment.waits_to_retry = True
    return run


def replies_in(options: RunOptions) -> dict[str, Any]:
    """The signals and answers as JSON, which must tell text as it was typed from a string."""

    def marked(values: Mapping[str, Any]) -> Values:
        return {name: [isinstance(value, TypedText), value] for name, value in values.items()}

    return {
        "signals": marked(signals_from(options)),
        "answers": marked(options.get("answers") or {}),
        "all": bool(options.get("answer_all")),
    }


def options_for(info: RunInfo, replies: Mapping[str, Any]) -> RunOptions:
    """The options that open the run which a client has opened as `info`."""

    def unmarked(values: Values) -> Values:
        return {name: TypedText(value) if is_typed else value for name, (is_typed, value) in values.items()}

    settings = info["options"]
    return {
        "run_id": info["id"],
        "rerun_of": info["rerun_of"],
        "rerun_from": info["rerun_from"],
        "inputs": info["inputs"],
        "signals": unmarked(replies["signals"]),
        "answers": unmarked(replies["answers"]),
        "answer_all": replies["all"],
        "provider": settings["provider"],
        "model": settings["model"],
        "timeout": settings["timeout"],
        "max_tokens": settings["max_tokens"],
        "max_concurrency": settings["max_concurrency"],
        "dry_run": settings["dry_run"],
    }
