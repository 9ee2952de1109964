"""Look at recorded runs, and clear old ones away. The command and the web page both use this."""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from .runtime.database import journal_keys
from .runtime.plan import path_of
from .runtime.records import Record
from .runtime.reuse import sources_of
from .runtime.sqlite_store import SUMMARY_COLUMNS, SQLiteCheckpointStore

STATUSES = ("running", "succeeded", "failed", "paused", "cancelled", "interrupted")
_LISTED = (*SUMMARY_COLUMNS, "failures")
Entry = dict[str, Any]


def list_runs(
    store: SQLiteCheckpointStore,
    *,
    limit: int | None = None,
    offset: int = 0,
    status: str | None = None,
    workflow: str | None = None,
) -> list[Entry]:
    """Summaries, newest first: id, workflow, status, started, ended, seconds, tokens, cost and failures."""
    workflow = workflow and workflow.encode(errors="replace").decode()  # as it is stored
    # Only a look at its process tells a running run from an interrupted one, so those are paged afterwards.
    is_unended = status in ("running", "interrupted")
    of_status = "status IN (?, 'running')" if is_unended else "status = ?"
    filters = {test: value for test, value in ((of_status, status), ("workflow = ?", workflow)) if value}
    where = " AND ".join(filters) or "1"
    selected = ", ".join(_LISTED)
    query = f"SELECT owner, {selected} FROM runs WHERE {where} ORDER BY number DESC LIMIT ? OFFSET ?"
    page = (-1, 0) if is_unended else (-1 if limit is None else limit, offset)
    runs = []
    for owner, *columns in store.rows(query, *filters.values(), *page):
        run = dict(zip(_LISTED, columns, strict=True))
        run["status"] = store.true_status(run["id"], run["status"], owner)
        runs.append(run)
    return [run for run in runs if run["status"] == status][offset:][:limit] if is_unended else runs


def recorded_document(store: SQLiteCheckpointStore, run_id: str) -> dict[str, Any] | None:
    """The workflow as it was when the run started, with its subflows inline and its ports in long form."""
    rows = store.rows("SELECT document FROM documents JOIN runs USING (fingerprint) WHERE id = ?", run_id)
    return json.loads(rows[0][0]) if rows else None


def runs_to_prune(
    store: SQLiteCheckpointStore, *, older_than: float, keep: int = 0, paused: bool = False
) -> list[str]:
    """Runs that ended more than `older_than` seconds ago, but not the `keep` newest, and never live ones."""
    spared = ("running",) if paused else ("running", "paused")
    before = time.time() - older_than
    return [
        run["id"]
        for run in list_runs(store, offset=keep)
        if run["status"] not in spared and (run["ended"] or run["started"]) <= before
    ]


def still_needed(store: SQLiteCheckpointStore, doomed: Collection[str]) -> dict[str, str]:
    """The runs that an unfinished rerun, not itself doomed, still draws on; each with that rerun."""
    query = "SELECT id FROM runs WHERE status != 'succeeded' AND json_type(details, '$.rerun_of') = 'text'"
    reruns = [store.get(run_id) for (run_id,) in store.rows(query) if run_id not in doomed]
    return {source: rerun["id"] for rerun in reruns if rerun for source in sources_of(store, rerun)}


def delete_runs(store: SQLiteCheckpointStore, run_ids: Sequence[str], *, paused: bool = False) -> list[str]:
    """Delete runs, unless they are live or, without `paused`, paused. Returns those that were deleted."""
    spared = ("running",) if paused else ("running", "paused")
    deleted = []
    if not run_ids:
        return []
    with store.database(writing=True) as database:
        for run_id in run_ids:
            for number, status, owner in database.execute(
                "SELECT number, status, owner FROM runs WHERE id = ?", (run_id,)
            ).fetchall():
                if store.true_status(run_id, status, owner) not in spared:
                    database.execute("DELETE FROM journal WHERE key BETWEEN ? AND ?", journal_keys(number))
                    database.execute("DELETE FROM blobs WHERE run = ?", (number,))
                    database.execute("DELETE FROM runs WHERE number = ?", (number,))
                    deleted.append(run_id)
        database.execute("DELETE FROM documents WHERE fingerprint NOT IN (SELECT fingerprint FROM runs)")
    with store.database() as database:
        database.executescript("PRAGMA incremental_vacuum")
    return deleted


class Timeline:
    """A journal folded into one entry for each activation, skip and loop firing, in order of first mention.

    An entry has `address`, `node`, `type`, `status`, `started`, `ended`, `tokens`, `cost` and `attempts`, and
    whichever it has of `inputs`, `outputs`, `prompt`, `system_prompt`, `provider`, `model`, `transcript`,
    `error`, `traceback`, `reason`, `request`, `reused`, `count` and `edge`. Its status is that of its last
    record, with `running` for one that has started.
    """

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.entries: list[Entry] = []
        self._by_address: dict[str, Entry] = {}
        self.add(records)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            address, status = record["address"], record["status"]
            is_notice = status in ("skipped", "looped")
            entry = None if is_notice else self._by_address.get(address)
            if entry is None:
                entry = {
                    "address": address,
                    "node": path_of(address),
                    "type": record["type"],
                    "status": status,
                }
                entry |= {"started": record.get("started", record["time"]), "ended": None}
                entry |= {"tokens": 0, "cost": None, "attempts": []}
                self.entries.append(entry)
                if not is_notice:
                    self._by_address[address] = entry
            if status == "progress":
                if entry["status"] == "running":
                    entry.setdefault("transcript", []).extend(record["details"]["transcript"])
            else:
                _apply(entry, record)

    def mark_unfinished(self, run_status: str) -> None:
        """Once a run has stopped, what it left running is waiting or was interrupted."""
        for entry in self.entries if run_status != "running" else ():
            if entry["status"] in ("running", "retrying"):
                entry["status"] = "waiting" if run_status == "paused" else "interrupted"

    def find(self, name: str) -> list[Entry]:
        """All the activations of a node, or else the one at an address."""
        of_node = [entry for entry in self.entries if entry["node"] == name and entry["status"] != "looped"]
        return of_node or [
            entry for entry in self.entries if entry["address"] == name and entry["status"] != "looped"
        ]


def _apply(entry: Entry, record: Any) -> None:
    status = record["status"]
    for stale in ("error", "traceback", "transcript"):
        entry.pop(stale, None)
    copied = ("inputs", "outputs", "error", "traceback", "reason", "request", "reused", "count", "edge")
    entry |= {key: record[key] for key in copied if key in record}
    entry |= {key: "".join(record[key]) for key in ("prompt", "system_prompt") if key in record}
    entry |= {
        key: value
        for key, value in record.get("details", {}).items()
        if key not in ("conversation", "so_far")
    }
    entry["status"] = "running" if status == "started" else status
    entry["ended"] = None if status in ("started", "waiting", "retrying") else record["time"]
    entry["tokens"] += record.get("tokens", 0)
    if "cost" in record:
        entry["cost"] = (entry["cost"] or 0) + record["cost"]
    if status in ("done", "failed", "retrying", "cancelled") and "started" in record:
        if not entry["attempts"]:
            entry["started"] = record["started"]
        attempt = {
            "attempt": record.get("attempt", 1),
            "status": "failed" if status == "retrying" else status,
        }
        attempt |= {"started": record["started"], "ended": record["time"], "tokens": record.get("tokens", 0)}
        entry["attempts"].append(
            attempt | {key: record[key] for key in ("error", "traceback") if key in record}
        )
