"""What clients and workflows tell each other, and the names under which Temporal knows them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any, NotRequired, TypedDict
from urllib.parse import quote

from ..runtime.errors import WorkflowExecutionError
from ..runtime.packing import Packer, Unpacker
from ..runtime.plan import Plan
from ..runtime.records import Record, RunInfo
from ..runtime.sqlite_store import SUMMARY_COLUMNS
from .shelf import Parcel

FORMAT = 1
DEFAULT_QUEUE = "flow"
RUN, PAUSED, CHECK = "flow.run", "flow.paused", "flow.check"
PERFORM, PREPARE = "flow.perform", "flow.prepare"
MEMO = "flow"
EVENTS_PER_PAGE = 2000
TASK_SECONDS = 20  # for one workflow task; if its worker dies, another takes over after this
JOURNAL_ROOM = 400_000  # a message holds up to four parcels of this size, and Temporal takes 2 MB


class Memo(TypedDict):
    """What Temporal lists about a run without reading its history."""

    format: int
    queue: str
    storage: str
    summary: dict[str, Any]


class Check(TypedDict):
    """Asks a worker whether it could do a run."""

    edition: str
    settings: dict[str, Any]


class Verdict(TypedDict):
    worker: str
    storage: str
    refusal: NotRequired[str]


class Start(TypedDict):
    """The input of a `flow.run` workflow."""

    info: Parcel  # the RunInfo, as the client made it
    earlier: Parcel  # `[RunInfo, StoredJournal]` for this run so far, and for those that it is a rerun of
    replies: Parcel  # the signals and answers that were given
    log: list[Parcel]  # what happened in each workflow that has continued as this one


class Kept(TypedDict):
    """A stopped run: the result of `flow.run`, the detail of its failure, or the input of `flow.paused`."""

    info: Parcel
    journal: Parcel


class StoredJournal(TypedDict):
    records: str
    blobs: dict[str, str]


def store_journal(records: Iterable[Record]) -> StoredJournal:
    packer = Packer()
    return {"records": packer.pack(list(records)), "blobs": packer.new_blobs}


def load_journal(stored: StoredJournal) -> list[Record]:
    return Unpacker(stored["blobs"].__getitem__).unpack(stored["records"])


def summary_of(info: RunInfo) -> dict[str, Any]:
    fields: Mapping[str, Any] = info
    return {name: fields[name] for name in SUMMARY_COLUMNS}


def edition_of(plan: Plan) -> str:
    """Workers can replay each other's workflows only if both the file and the engine are the same."""
    return f"{plan.fingerprint}/{version('flow-engine')}"


def name_queue(queue: str, plan: Plan) -> str:
    """The task queue on which a worker with any version of a workflow answers checks."""
    if not (queue.isprintable() and len(queue) <= 200):
        raise WorkflowExecutionError("--queue must be printable text of at most 200 characters")
    return f"{queue}/{quote(plan.name, safe='', errors='replace')[:100]}"


def work_queue(queue: str, plan: Plan) -> str:
    """Each version has a task queue to itself, so no worker is ever handed a run that it has no code for."""
    return f"{name_queue(queue, plan)}/{edition_of(plan)}"
