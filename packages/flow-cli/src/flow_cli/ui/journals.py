"""Follow recorded runs, reading each part of a journal once.

A *frame* is one execution of a workflow: the run's own, `""`, or a subflow's, such as `review#2/audit[3]`.
A *turn* is one activation or skip of a node in a frame, and a turn that fans out has *items*.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import unquote

from flow_engine import RunInfo, SQLiteCheckpointStore
from flow_engine.inspection import Entry, Timeline, recorded_document
from flow_engine.runtime.plan import address_part, path_of

from .refusal import Refusal

_RUNS_KEPT = 8
_FACTS_KEPT = 2000


def frame_of(entry: Entry) -> str:
    return str(entry["address"].rpartition("/")[0])


def name_of(entry: Entry) -> str:
    """The node's id as addresses spell it."""
    return str(entry["node"].rpartition("/")[2])


def addresses_around(address: str) -> list[str]:
    """Those of the fan-outs and subflow activations that it lies within."""
    return [address[:at] for at, mark in enumerate(address) if mark in "/[@"]


def _node_at(document: dict[str, Any], path: str) -> dict[str, Any]:
    """Empty if there is none."""
    node: dict[str, Any] = {"subflow": document}
    for name in path.split("/") if path else ():
        nodes = node.get("subflow", {}).get("nodes", ())
        node = next((each for each in nodes if address_part(each["id"]) == name), {})
    return node


class FollowedRun:
    def __init__(self, store: SQLiteCheckpointStore, info: RunInfo) -> None:
        self.info = info
        self.position = 0
        self.timeline = Timeline()
        self.turns: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        self.items: dict[str, dict[int, Entry]] = defaultdict(dict)  # by the address of their turn
        self.firings: dict[str, dict[str, int]] = defaultdict(dict)  # by frame and loop edge
        self._store = store

    @cached_property
    def _document(self) -> dict[str, Any]:
        return recorded_document(self._store, self.info["id"]) or {"nodes": [], "edges": []}

    @property
    def version(self) -> str:
        """Changes whenever there is something new to show."""
        return "/".join(map(str, (self.position, *_stretch(self.info))))

    def catch_up(self) -> None:
        known = len(self.timeline.entries)
        try:
            for position, records in self._store.commits(self.info["id"], self.position):
                self.position = position
                self.timeline.add(records)
        finally:
            for entry in self.timeline.entries[known:]:
                self._file(entry)
        self.timeline.mark_unfinished(self.info["status"])

    def _file(self, entry: Entry) -> None:
        address = entry["address"]
        if entry["status"] == "looped":
            firings = self.firings[frame_of(entry)]
            firings[entry["edge"]] = firings.get(entry["edge"], 0) + 1
        elif address.endswith("]"):
            whole, _, index = address[:-1].rpartition("[")
            self.items[whole][int(index)] = entry
        else:
            self.turns[frame_of(entry)][name_of(entry)].append(entry)

    def document_of(self, frame: str) -> dict[str, Any]:
        document: dict[str, Any] = _node_at(self._document, path_of(frame)).get("subflow", {})
        if not document:
            raise Refusal(f"run {self.info['id']!r} has no subflow {frame!r}", 404)
        return document

    def within(self, address: str, marks: str = "/") -> list[Entry]:
        """What lies under an address: `/` marks its frame, `@` its later attempts' and `[` its items."""
        prefixes = tuple(address + mark for mark in marks) if address else ""
        return [entry for entry in self.timeline.entries if entry["address"].startswith(prefixes)]

    def activation_of(self, frame: str) -> Entry:
        """The subflow activation that a frame belongs to, or an empty entry if there is none."""
        around, slash, last = frame.rpartition("/")
        address = around + slash + last.partition("@")[0]
        return next((entry for entry in reversed(self.timeline.entries) if entry["address"] == address), {})

    def place_of(self, address: str) -> dict[str, Any]:
        """Where the page shows an activation, or the subflow activation that a frame belongs to."""
        frame, _, last = address.rpartition("/")
        turn, _, item = last.partition("@")[0].partition("[")
        wanted = f"{frame}/{turn}" if frame else turn
        turns = self.turns[frame][name := path_of(turn)]
        numbers = (number for number in range(len(turns), 0, -1) if turns[number - 1]["address"] == wanted)
        place = {"frame": frame, "node": unquote(name), "turn": next(numbers, None)}
        return place | ({"item": int(item[:-1])} if item[:-1].isdecimal() else {})


class Journals:
    def __init__(self, store: SQLiteCheckpointStore) -> None:
        self.store = store
        self._runs: dict[str, FollowedRun] = {}
        self._lock = threading.RLock()
        # This never changes in a run. Its start is in the key because a deleted run's id may be used again.
        self._is_dry = lru_cache(_FACTS_KEPT)(self._read_is_dry)

    def info(self, run_id: str) -> RunInfo:
        if not (info := self.store.get(run_id)):
            raise Refusal(f"there is no run {run_id!r} in {self.store.folder}", 404)
        return info

    def is_dry(self, run: Entry) -> bool:
        return self._is_dry(run["id"], run["started"])

    def _read_is_dry(self, run_id: str, _started: float) -> bool:
        return bool((info := self.store.get(run_id)) and info["options"]["dry_run"])

    @contextmanager
    def follow(self, run_id: str) -> Iterator[FollowedRun]:
        """The run as it is now. It does not change during the block."""
        with self._lock:
            info, run = self.info(run_id), self._runs.pop(run_id, None)
            # Stopping marks what was unfinished, so a run that has moved on since is read afresh.
            goes_on = run and run.info["status"] == "running" and run.info["started"] == info["started"]
            if not run or not (goes_on or _stretch(run.info) == _stretch(info)):
                run = FollowedRun(self.store, info)
            run.info = info
            run.catch_up()
            self._runs[run_id] = run
            if len(self._runs) > _RUNS_KEPT:
                del self._runs[next(iter(self._runs))]
            yield run


def _stretch(info: RunInfo) -> tuple[object, ...]:
    return info["status"], info["started"], info["ended"]
