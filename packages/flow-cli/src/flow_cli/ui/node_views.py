"""What the page shows of one node in a run: its turns, a fan-out's items, and one activation in full."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import Any
from urllib.parse import unquote

from flow_engine.inspection import Entry
from flow_engine.runtime.plan import address_part, path_of

from .journals import FollowedRun, addresses_around
from .refusal import Refusal

_PREVIEW_CHARACTERS = 20_000
_ITEMS_PER_PAGE = 200
_FAILURES_LISTED = 20
_PLAIN_FIELDS = ("address", "type", "status", "started", "ended", "tokens", "cost", "provider", "model")
_TEXT_FIELDS = ("system_prompt", "prompt", "error", "traceback", "reason")


def shown(value: Any, whole: bool = False) -> dict[str, Any]:
    """A value as text, with the number of characters that were `cut` from its end."""
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    kept = text if whole else text[:_PREVIEW_CHARACTERS]
    return {"text": kept, "cut": len(text) - len(kept), "json": not isinstance(value, str)}


def describe_node(
    run: FollowedRun, frame: str, node_id: str, turn: int | None, item: int | None, whole: bool
) -> dict[str, Any]:
    """Without a `turn`, the latest."""
    nodes, name = run.document_of(frame)["nodes"], address_part(node_id)
    if not (node := next((node for node in nodes if node["id"] == node_id), None)):
        raise Refusal(f"run {run.info['id']!r} has no node {node_id!r}", 404)
    turns = run.turns[frame][name]
    view = {"id": node["id"], "type": node["type"], "turns": len(turns)}
    view["path"] = f"{path_of(frame)}/{name}" if frame else name
    if not turns:
        return view
    view["turn"] = number = len(turns) if turn is None else min(max(turn, 1), len(turns))
    entry: Entry | None = turns[number - 1]
    if entry and entry["type"] == "fan":
        view["fan"] = _describe_fan(run, entry, item)
        if (index := view["fan"]["item"]) is not None:
            entry = run.items[entry["address"]].get(index)
    if entry:
        view["entry"] = _describe_entry(entry, whole)
        if entry["type"] == "subflow" and entry["status"] != "skipped":
            view["frames"] = _frames_of(run, entry["address"])
            view["failures"] = failures_among(run, run.within(entry["address"], "/@"))
    return view


def _frames_of(run: FollowedRun, address: str) -> list[str]:
    """A subflow has a frame for each attempt."""
    frames = [address]
    while run.turns.get(frame := f"{address}@{len(frames) + 1}"):
        frames.append(frame)
    return frames


def _describe_fan(run: FollowedRun, turn: Entry, item: int | None) -> dict[str, Any]:
    items, count = run.items[turn["address"]], turn.get("count", 0)
    item = None if item is None or not count else min(max(item, 0), count - 1)
    first = (item or 0) // _ITEMS_PER_PAGE * _ITEMS_PER_PAGE
    page = range(first, min(count, first + _ITEMS_PER_PAGE))
    failed = sorted(index for index, entry in items.items() if entry["status"] == "failed")
    timed = [(e["ended"] - e["started"], index) for index, e in items.items() if e["ended"]]
    return {
        "count": count,
        "item": item,
        "first": first,
        "statuses": [items[index]["status"] if index in items else "pending" for index in page],
        "counts": Counter(entry["status"] for entry in items.values()),
        "next_failed": next((i for i in failed if item is None or i > item), failed[0] if failed else None),
        "slowest": max(timed)[1] if timed else None,
        "failures": failures_among(run, run.within(turn["address"], "[") if item is None else []),
    }


def failures_among(run: FollowedRun, entries: Iterable[Entry]) -> dict[str, Any]:
    """The causes: a fan-out or subflow that failed because of something inside it is left out."""
    failed = [entry for entry in entries if entry["status"] == "failed"]
    around = {address for entry in failed for address in addresses_around(entry["address"])}
    causes = [entry for entry in failed if entry["address"] not in around]
    listed = [
        {
            "label": unquote(e["address"]),
            "error": e.get("error", "")[:500],
            "place": run.place_of(e["address"]),
        }
        for e in causes[:_FAILURES_LISTED]
    ]
    return {"count": len(causes), "listed": listed}


def describe_ports(entry: Entry, whole: bool) -> dict[str, Any]:
    return {
        side: [[name, shown(value, whole)] for name, value in entry.get(side, {}).items()]
        for side in ("inputs", "outputs")
    }


def _describe_entry(entry: Entry, whole: bool) -> dict[str, Any]:
    view = {key: entry[key] for key in (*_PLAIN_FIELDS, "reused") if key in entry}
    view |= {key: shown(entry[key], whole) for key in _TEXT_FIELDS if key in entry}
    view |= describe_ports(entry, whole)
    view["attempts"] = [
        attempt | {key: shown(attempt[key], whole) for key in _TEXT_FIELDS if key in attempt}
        for attempt in entry["attempts"]
    ]
    view["transcript"] = _describe_transcript(entry.get("transcript", []), whole)
    return view


def _describe_transcript(transcript: list[dict[str, Any]], whole: bool) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = []
    for is_text, run_of_parts in groupby(transcript, lambda part: "text" in part):
        if is_text:  # a reply streams in as many pieces
            parts.append({"kind": "text", "value": shown("".join(p["text"] for p in run_of_parts), whole)})
            continue
        for part in run_of_parts:
            kind = "arguments" if "arguments" in part else "result"
            parts.append({"kind": kind, "tool": part.get("tool"), "value": shown(part.get(kind), whole)})
    return parts
