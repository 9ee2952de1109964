"""The SQLite file that holds runs: its tables, its version, and its errors in plain words."""

from __future__ import annotations

import fcntl
import os
import sqlite3
from pathlib import Path

from .errors import StoreError

STORE_VERSION = 1
_BUSY_SECONDS = 60
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, workflow TEXT NOT NULL,
    status TEXT NOT NULL, started REAL NOT NULL, ended REAL, seconds REAL NOT NULL, tokens INTEGER NOT NULL,
    cost REAL, failures INTEGER NOT NULL DEFAULT 0, owner TEXT, fingerprint TEXT NOT NULL,
    details TEXT NOT NULL, checksum INTEGER NOT NULL, last_key INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_status ON runs (status, number);
CREATE TABLE journal (key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, records TEXT NOT NULL);
CREATE TABLE blobs (
    run INTEGER, digest TEXT, checksum INTEGER NOT NULL, value TEXT NOT NULL, UNIQUE (run, digest)
);
CREATE TABLE documents (fingerprint TEXT PRIMARY KEY, document TEXT NOT NULL);
PRAGMA user_version = {STORE_VERSION};
COMMIT;
"""


def journal_keys(run: int) -> tuple[int, int]:
    """The range of a run's keys; a row's key is the first plus its position.

    With one integer for a key, a commit writes half as many pages as with two columns.
    """
    return run << 32, (run + 1 << 32) - 1


def connect_store(file: Path) -> sqlite3.Connection:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # SQLite does not wait for another process that is setting up WAL
        if not file.exists():
            file.touch(mode=0o600)
        connection = sqlite3.connect(
            file, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            _set_up(connection, file)
        except BaseException:
            connection.close()
            raise
    finally:
        os.close(folder)
    return connection


def _set_up(connection: sqlite3.Connection, file: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > STORE_VERSION:
        raise StoreError(
            f"the run store {file} was written by a newer Flow "
            f"(format {version}; this one reads {STORE_VERSION}): "
            "upgrade Flow, or choose another --checkpoint-dir"
        )
    if not version:
        connection.executescript(f"PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; {_TABLES}")
    # A short log is overwritten in place, which syncs faster than one that grows.
    connection.executescript("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 200")


def store_error(file: Path, error: Exception) -> StoreError:
    name = getattr(error, "sqlite_errorname", "")
    if isinstance(error, ValueError) or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
        return StoreError(
            f"the run store {file} is damaged ({error}): move it aside, or choose another --checkpoint-dir"
        )
    reason = getattr(error, "strerror", None) or error
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return StoreError(
            f"cannot write to the run store {file} ({reason}): free some disk space, then resume the run"
        )
    return StoreError(
        f"cannot use the run store {file} ({reason}): choose another --checkpoint-dir, or --no-record"
    )
