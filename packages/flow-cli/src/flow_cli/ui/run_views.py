"""What the page shows of runs. Each answer is bounded, however large the run or the store."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any
from urllib.parse import unquote

from flow_engine.inspection import Entry, list_runs
from flow_engine.runtime.plan import address_part
from flow_engine.runtime.sqlite_store import SUMMARY_COLUMNS

from ..diagrams.layout import layout
from .folder import Folder
from .journals import FollowedRun, Journals, name_of
from .node_views import describe_node, describe_ports, failures_among
from .timing import Axis, Span, critical_path

_RUNS_PER_PAGE = 50
_ROWS_PER_PAGE = 100
_WORKERS = ("agent", "script")


class RunViews:
    def __init__(self, journals: Journals, folder: Folder) -> None:
        self._journals, self._folder = journals, folder

    def listing(
        self, page: int = 0, status: str | None = None, workflow: str | None = None
    ) -> dict[str, Any]:
        store, offset = self._journals.store, min(max(page, 0), 10**9) * _RUNS_PER_PAGE
        runs = list_runs(store, limit=_RUNS_PER_PAGE + 1, offset=offset, status=status, workflow=workflow)
        return {
            "runs": [run | {"dry_run": self._journals.is_dry(run)} for run in runs[:_RUNS_PER_PAGE]],
            "more": len(runs) > _RUNS_PER_PAGE,
            "workflows": [name for (name,) in store.rows("SELECT DISTINCT workflow FROM runs ORDER BY 1")],
            "store": str(store.folder),
        }

    def graph(self, run: str, frame: str = "") -> dict[str, Any]:
        with self._journals.follow(run) as followed:
            document = followed.document_of(frame)
        return layout(document).to_json()

    def overview(self, run: str, frame: str = "", page: int = 0, known: str = "") -> dict[str, Any] | None:
        """None if the run has stopped and is still at the version that the page has `known`."""
        with self._journals.follow(run) as followed:
            if known == followed.version and followed.info["status"] != "running":
                return None
            document, turns = followed.document_of(frame), followed.turns[frame]
            names = (address_part(node["id"]) for node in document["nodes"])
            return {
                "version": followed.version,
                "run": self._summary(followed),
                "crumbs": _crumbs(followed, frame),
                "states": {unquote(name): _state(followed, turns[name]) for name in names if turns.get(name)},
                "firings": dict(followed.firings[frame]),
                "timeline": _timeline(followed, frame, max(page, 0)),
                "failures": failures_among(followed, followed.within(frame)),
            }

    def node(
        self,
        run: str,
        node: str,
        frame: str = "",
        turn: int | None = None,
        item: int | None = None,
        whole: bool = False,
    ) -> dict[str, Any]:
        with self._journals.follow(run) as followed:
            return describe_node(followed, frame, node, turn, item, whole)

    def locate(self, run: str, address: str) -> dict[str, Any]:
        with self._journals.follow(run) as followed:
            return followed.place_of(address)

    def values(self, run: str, frame: str = "", whole: bool = False) -> dict[str, Any]:
        """The inputs and output of the run, or of one of its subflows."""
        with self._journals.follow(run) as followed:
            if frame:
                return describe_ports(followed.activation_of(frame), whole)
            inputs = followed.document_of("").get("state", {}) | followed.info["inputs"]
            envelope = followed.info["envelope"]
        return describe_ports({"inputs": inputs, "outputs": envelope["output"] if envelope else {}}, whole)

    def _summary(self, followed: FollowedRun) -> dict[str, Any]:
        info: Any = followed.info
        envelope = info["envelope"] or {"message": None, "context": {}}
        return {key: info[key] for key in (*SUMMARY_COLUMNS, "file", "rerun_of")} | {
            "message": envelope["message"] and envelope["message"][:2000],
            "stopped_by": envelope["context"].get("stoppedBy"),
            "dry_run": info["options"]["dry_run"],
            "failures": len(envelope["context"].get("failed", ())),
            "editable": self._folder.name_of(info["file"]),
            "waiting": sum("request" in e and e["status"] == "waiting" for e in followed.timeline.entries),
        }


def _crumbs(followed: FollowedRun, frame: str) -> list[dict[str, Any]]:
    """The subflow activations that lead down to a frame, each with the neighbouring items of its fan-out."""
    parts = frame.split("/") if frame else []
    crumbs = []
    for depth, part in enumerate(parts, 1):
        address = "/".join(parts[:depth])
        place = followed.place_of(address)
        crumb = {"label": unquote(part), "frame": address, "place": place}
        if "item" in place and place["turn"]:
            whole = followed.turns[place["frame"]][address_part(place["node"])][place["turn"] - 1]
            for name, index in (("previous", place["item"] - 1), ("next", place["item"] + 1)):
                if neighbour := followed.items[whole["address"]].get(index):
                    crumb[name] = neighbour["address"]
        crumbs.append(crumb)
    return crumbs


def _state(followed: FollowedRun, turns: list[Entry]) -> dict[str, Any]:
    last = turns[-1]
    state = {"status": last["status"], "turns": len(turns)}
    if last["type"] == "fan":
        items = followed.items[last["address"]].values()
        state |= {"count": last.get("count", 0), "items": Counter(item["status"] for item in items)}
    return state


def _timeline(followed: FollowedRun, frame: str, page: int) -> dict[str, Any]:
    info, by_node = followed.info, followed.turns[frame]
    is_open = info["status"] in ("running", "paused")
    inside = followed.within(frame)
    latest = max((entry["ended"] or entry["started"] for entry in inside), default=info["started"])
    numbered = [(turn, number) for turns in by_node.values() for number, turn in enumerate(turns, 1)]
    numbered.sort(key=lambda pair: pair[0]["started"])
    is_unfinished = any(not turn["ended"] for turn, _ in numbered)
    now = max(latest, time.time() if is_open else info["ended"] or latest) if is_unfinished else latest
    axis = Axis(numbered[0][0]["started"] if numbered else now, now, _work_spans(followed, inside, now))
    path = critical_path(followed.document_of(frame), by_node, now)
    critical, tokens = set(map(id, path)), _tokens_by_turn(inside, frame)
    rows = [
        _row(turn, axis)
        | {"turn": number, "critical": id(turn) in critical}
        | {"tokens": tokens[turn["address"]] if turn["status"] != "skipped" else 0}
        for turn, number in numbered[page * _ROWS_PER_PAGE :][:_ROWS_PER_PAGE]
    ]
    return {
        "rows": rows,
        "more": len(numbered) > (page + 1) * _ROWS_PER_PAGE,
        "seconds": now - axis.start,
        "folds": [{"span": axis.span(*fold), "seconds": fold[1] - fold[0]} for fold in axis.folds],
        "critical": [unquote(name) for name in dict.fromkeys(map(name_of, path))],
    }


def _work_spans(followed: FollowedRun, entries: list[Entry], now: float) -> list[Span]:
    workers = [entry for entry in entries if entry["type"] in _WORKERS]
    spans = [(each["started"], each["ended"]) for entry in workers for each in entry["attempts"]]
    if followed.info["status"] == "running":
        spans += [
            (entry["attempts"][-1]["ended"] if entry["attempts"] else entry["started"], now)
            for entry in entries
            if entry["status"] == "running" and entry["type"] != "subflow"
        ]
    return spans


def _tokens_by_turn(entries: list[Entry], frame: str) -> Counter[str]:
    """A turn's tokens include those of its items and subflows."""
    prefix, tokens = frame and frame + "/", Counter[str]()
    for entry in entries:
        if entry["tokens"]:
            part = entry["address"].removeprefix(prefix).partition("/")[0]
            tokens[prefix + part.partition("@")[0].partition("[")[0]] += entry["tokens"]
    return tokens


def _row(turn: Entry, axis: Axis) -> dict[str, Any]:
    ended = turn["ended"] or axis.end
    row = {
        "node": unquote(name_of(turn)),
        "label": unquote(turn["address"].rpartition("/")[2]),
        "status": turn["status"],
        "seconds": None if turn["status"] == "skipped" else ended - turn["started"],
        "span": axis.span(turn["started"], ended),
        "reused": "reused" in turn,
        "failed_attempts": [
            axis.span(each["started"], each["ended"]) for each in turn["attempts"][-20:] if "error" in each
        ],
    }
    return row | ({"count": turn.get("count", 0)} if turn["type"] == "fan" else {})
