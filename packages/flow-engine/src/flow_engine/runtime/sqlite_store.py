"""Keep runs in SQLite. Any number of processes may share one folder."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from .database import connect_store, journal_keys, store_error
from .ownership import Ownership, is_owner_alive
from .packing import Packer, Unpacker, compact_json
from .records import Record, RunInfo, already_running

SUMMARY_COLUMNS = ("id", "workflow", "status", "started", "ended", "seconds", "tokens", "cost")
_RECORDS_PER_ROW = 512
_ROWS_PER_READ = 64
_JOURNAL_PAGE = "SELECT key, checksum, records FROM journal WHERE key > ? AND key <= ? ORDER BY key LIMIT ?"


def default_store_folder() -> Path:
    if chosen := os.environ.get("FLOW_CHECKPOINT_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "flow")


class _HeldRun:
    def __init__(self, number: int, last_key: int) -> None:
        self.number, self.last_key = number, last_key
        self.packer = Packer()


class SQLiteCheckpointStore:
    """Every append is one synced commit. Nothing is created until a run is recorded."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder or default_store_folder()).expanduser().absolute()
        self.file = self.folder / "runs.sqlite"
        self._owners = self.folder / "live"
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._ownership: Ownership | None = None
        self._held: dict[str, _HeldRun] = {}

    def __enter__(self) -> SQLiteCheckpointStore:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    @contextmanager
    def database(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """The connection, for one thread at a time; when `writing`, within a transaction."""
        with self._lock:
            try:
                connection = self._connection = self._connection or connect_store(self.file)
                if writing:
                    connection.execute("BEGIN IMMEDIATE")
                with connection if writing else nullcontext():  # a read within a transaction must not end it
                    yield connection
            except (sqlite3.Error, OSError, ValueError) as error:
                raise store_error(self.file, error) from None

    def rows(self, query: str, *values: Any) -> list[Any]:
        if self._connection is None and not os.access(self.file, os.F_OK):
            return []
        with self.database() as database:
            return database.execute(query, values).fetchall()

    def true_status(self, run_id: str, status: str, owner: str) -> str:
        """A run that is marked as running but whose process has died is `interrupted`."""
        if status != "running" or is_owner_alive(self._owners, owner):
            return status
        for now, holder in self.rows("SELECT status, owner FROM runs WHERE id = ?", run_id):
            if (now, holder) != (status, owner):  # it ended, or changed hands, while we looked
                return str(now)
        return "interrupted"

    def get(self, run_id: str) -> RunInfo | None:
        columns = ", ".join(SUMMARY_COLUMNS)
        if not run_id.isprintable():
            return None
        for owner, details, checksum, *summary in self.rows(
            f"SELECT owner, details, checksum, {columns} FROM runs WHERE id = ?", run_id
        ):
            info: RunInfo = json.loads(self._verified(details, checksum))
            info.update(zip(SUMMARY_COLUMNS, summary, strict=True))  # type: ignore[typeddict-item]
            status = self.true_status(run_id, info["status"], owner)
            if status not in (info["status"], "interrupted"):
                return self.get(run_id)  # it has just ended, so the rest of the row is out of date too
            info["status"] = status
            return info
        return None

    def claim(self, info: RunInfo, document: dict[str, Any], *, is_new: bool) -> None:
        run_id = info["id"]
        with self._lock:
            try:
                with self.database(writing=True) as database:
                    held = self._claim(database, info, is_new)
                    if not self.rows("SELECT 1 FROM documents WHERE fingerprint = ?", info["fingerprint"]):
                        database.execute(
                            "INSERT INTO documents VALUES (?, ?)",
                            (info["fingerprint"], compact_json(document)),
                        )
                self._held[run_id] = held
            finally:
                self._end_ownership_if_unused()

    def _claim(self, database: sqlite3.Connection, info: RunInfo, is_new: bool) -> _HeldRun:
        for status, owner in self.rows("SELECT status, owner FROM runs WHERE id = ?", info["id"]):
            if is_new or (status == "running" and is_owner_alive(self._owners, owner)):
                raise already_running(info["id"])
            if status == "running":
                (self._owners / owner).unlink(missing_ok=True)
        self._ownership = self._ownership or Ownership(self._owners)
        self._save(database, info, self._ownership.name)
        ((number,),) = self.rows("SELECT number FROM runs WHERE id = ?", info["id"])
        query = "SELECT coalesce(max(key), ?1) FROM journal WHERE key BETWEEN ?1 AND ?2"
        ((last_key,),) = self.rows(query, *journal_keys(number))
        return _HeldRun(number, last_key)

    @staticmethod
    def _save(database: sqlite3.Connection, info: Any, owner: str | None) -> None:
        row: dict[str, Any] = {name: info[name] for name in (*SUMMARY_COLUMNS, "fingerprint")} | {
            "owner": owner
        }
        row["workflow"] = info["workflow"].encode(errors="replace").decode()
        row["failures"] = len(info["envelope"]["context"].get("failed", ())) if info["envelope"] else 0
        row["details"] = compact_json(
            {name: value for name, value in info.items() if name not in SUMMARY_COLUMNS}
        )
        row["checksum"] = zlib.crc32(row["details"].encode())
        updates = ", ".join(f"{name} = excluded.{name}" for name in row if name != "id")
        database.execute(
            f"INSERT INTO runs ({', '.join(row)}) VALUES (:{', :'.join(row)}) "
            f"ON CONFLICT (id) DO UPDATE SET {updates}",
            row,
        )

    def append(self, run_id: str, records: Sequence[Record]) -> None:
        held = self._held[run_id]
        packer, held.packer = held.packer, Packer()  # if the commit fails, nothing counts as stored
        rows: list[tuple[int, int, str]] = []
        for start in range(0, len(records), _RECORDS_PER_ROW):
            text = packer.pack(records[start : start + _RECORDS_PER_ROW])
            rows.append((held.last_key + len(rows) + 1, zlib.crc32(text.encode()), text))
        spent = [record for record in records if "tokens" in record or "cost" in record]
        with self.database(writing=len(rows) > 1 or bool(packer.new_blobs or spent)) as database:
            for digest, text in packer.new_blobs.items():
                blob = (held.number, digest, zlib.crc32(text.encode()), text)
                database.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?, ?)", blob)
            for row in rows:
                database.execute("INSERT INTO journal VALUES (?, ?, ?)", row)
            if spent:
                self._add_spending(database, held.number, spent)
        packer.new_blobs.clear()
        held.packer = packer
        held.last_key += len(rows)

    @staticmethod
    def _add_spending(database: sqlite3.Connection, number: int, records: list[Record]) -> None:
        tokens = sum(record.get("tokens", 0) for record in records)
        costs = [record["cost"] for record in records if "cost" in record]
        database.execute(
            "UPDATE runs SET tokens = tokens + ?1, cost = coalesce(cost + ?2, cost, ?2) WHERE number = ?3",
            (tokens, sum(costs) if costs else None, number),
        )

    def records(self, run_id: str) -> Iterator[Record]:
        for _, records in self.commits(run_id):
            yield from records

    def commits(self, run_id: str, after: int = 0) -> Iterator[tuple[int, list[Record]]]:
        """The journal in groups, each with a position from which a later call can go on."""
        for number, known_end in self.rows("SELECT number, last_key FROM runs WHERE id = ?", run_id):
            unpacker = Unpacker(lambda digest, run=number: self._blob(run, digest))  # type: ignore[misc]
            first, last = journal_keys(number)
            while rows := self.rows(_JOURNAL_PAGE, first + after, last, _ROWS_PER_READ):
                for key, checksum, text in rows:
                    after += 1
                    is_next = key == first + after
                    yield after, unpacker.unpack(self._verified(text if is_next else None, checksum))
            if first + after < known_end:
                raise self._damage()

    def _blob(self, number: int, digest: str) -> str:
        found = self.rows("SELECT value, checksum FROM blobs WHERE run = ? AND digest = ?", number, digest)
        return self._verified(*(found[0] if found else (None, 0)))

    def _verified(self, text: object, checksum: int) -> str:
        if not isinstance(text, str) or zlib.crc32(text.encode()) != checksum:
            raise self._damage()
        return text

    def _damage(self) -> Exception:
        return store_error(self.file, ValueError("a part of this run's record is missing or altered"))

    def release(self, info: RunInfo) -> None:
        with self._lock:
            try:
                held = self._held[info["id"]]
                with self.database(writing=True) as database:
                    self._save(database, info, None)
                    ending = "UPDATE runs SET last_key = max(last_key, ?) WHERE number = ?"
                    database.execute(ending, (held.last_key, held.number))
            finally:
                del self._held[info["id"]]
                self._end_ownership_if_unused()

    def _end_ownership_if_unused(self) -> None:
        if self._ownership and not self._held:
            with suppress(OSError):
                self._ownership.end()
            self._ownership = None
