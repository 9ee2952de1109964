"""Recorded runs as text for a person."""

from __future__ import annotations

import json
import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from flow_engine import RunInfo
from flow_engine.inspection import Entry
from flow_engine.runtime.terminal import printable

_FOLD_FROM = 12


def describe_runs(runs: Sequence[Entry]) -> str:
    now = time.time()
    rows = [
        (
            run["id"],
            run["workflow"],
            run["status"] + (f" ({run['failures']:,} failed)" if run.get("failures") else ""),
            _span(now - run["started"]),
            _span(now - run["started"] if run["status"] == "running" else run["seconds"] or None),
            f"{run['tokens']:,}",
            _money(run["cost"]),
        )
        for run in runs
    ]
    return text_table([("RUN", "WORKFLOW", "STATUS", "AGE", "DURATION", "TOKENS", "COST"), *rows])


def describe_run(run: RunInfo, entries: Sequence[Entry]) -> str:
    status = run["status"] + (" (dry run)" if run["options"].get("dry_run") else "")
    facts = [
        ("run", run["id"] + (f" (rerun of {run['rerun_of']})" if run["rerun_of"] else "")),
        ("workflow", run["workflow"] + (f" ({run['file']})" if run["file"] else "")),
        ("status", f"{status}: {run['envelope']['message']}" if run["envelope"] else status),
        ("started", time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(run["started"]))),
        ("spent", f"{_span(run['seconds'] or None)}, {run['tokens']:,} tokens, cost {_money(run['cost'])}"),
    ]
    context = run["envelope"]["context"] if run["envelope"] else {}
    if "failed" in context:
        facts.append(("failed", f"{len(context['failed']):,}, which did not stop the run"))
    if edge := context.get("stoppedBy", {}).get("edge"):
        facts.append(("ran out", f"the loop {edge} reached its max"))
    rows = [("AT", "NODE", "STATUS", "DURATION", "TOKENS", ""), *_timeline_rows(entries, run["started"])]
    text = f"{text_table(facts)}\n\n{text_table(rows)}"
    if run["envelope"] and run["envelope"]["output"]:
        text += "\n\n" + _section("output", run["envelope"]["output"])
    return text


def _timeline_rows(entries: Sequence[Entry], origin: float) -> Iterator[tuple[str, ...]]:
    """A node with many activations gets one row for those that went well."""

    def foldable(entry: Entry) -> bool:
        return (
            entry["type"] != "fan"
            and entry["status"] in ("done", "skipped", "looped")
            and len(entry["attempts"]) < 2
        )

    def kind(entry: Entry) -> tuple[str, str]:
        return entry["node"], entry["status"]

    ordinary = sorted(filter(foldable, entries), key=kind)
    groups = {
        key: group for key, members in groupby(ordinary, kind) if len(group := list(members)) >= _FOLD_FROM
    }
    for entry in sorted(entries, key=lambda entry: entry["started"]):
        at = f"+{max(0, entry['started'] - origin):.2f}s"
        if not (folded := groups.get(kind(entry)) if foldable(entry) else None):
            took = entry["ended"] - entry["started"] if entry["ended"] and entry["attempts"] else None
            yield at, entry["address"], entry["status"], _span(took), _count(entry["tokens"]), _remark(entry)
        elif entry is folded[0]:
            took = max(each["ended"] for each in folded) - min(each["started"] for each in folded)
            reused = Counter("reused" in each for each in folded)[True]
            tokens = _count(sum(each["tokens"] for each in folded))
            yield (
                at,
                f"{entry['node']} ×{len(folded)}",
                entry["status"],
                _span(took),
                tokens,
                f"{reused} reused" * bool(reused),
            )


def _remark(entry: Entry) -> str:
    if entry["status"] == "looped":
        return f"{entry['edge']}, firing {entry['count']}"
    remarks = [entry.get("error"), entry.get("reason"), entry["status"] == "waiting" and entry.get("prompt")]
    remarks += [f"{entry['count']} items"] if "count" in entry else []
    remarks += [f"reused ({entry['reused']})"] if "reused" in entry else []
    remarks += [f"{len(entry['attempts'])} attempts"] if len(entry["attempts"]) > 1 else []
    return textwrap.shorten("; ".join(filter(None, remarks))[:1000], 140, placeholder="...")


def describe_activations(entries: Sequence[Entry]) -> str:
    return "\n\n".join("\n".join(_activation_lines(entry)) for entry in entries)


def _activation_lines(entry: Entry) -> Iterator[str]:
    about = [entry["type"], entry.get("model"), entry["tokens"] and f"{entry['tokens']:,} tokens"]
    about += [entry["cost"] and _money(entry["cost"]), "reused" in entry and f"reused ({entry['reused']})"]
    yield printable(f"{entry['address']}: {entry['status']} ({', '.join(filter(None, about))})")
    for key in ("reason", "inputs", "system_prompt", "prompt"):
        if key in entry:
            yield _section(key.replace("_", " "), entry[key])
    if entry.get("transcript"):
        yield _section("transcript", "\n".join(map(_transcript_line, entry["transcript"])))
    if entry["status"] == "waiting" and "request" in entry:
        yield _section("answer's schema", entry["request"]["schema"])
    if len(entry["attempts"]) > 1 or (entry["attempts"] and entry["status"] == "cancelled"):
        attempts = [
            (
                str(each["attempt"]),
                each["status"],
                _span(each["ended"] - each["started"]),
                each.get("error", ""),
            )
            for each in entry["attempts"]
        ]
        yield _section("attempts", text_table(attempts))
    for key in ("outputs", "error", "traceback"):
        if key in entry:
            yield _section(key, entry[key])


def _transcript_line(item: dict[str, Any]) -> str:
    if "text" in item:
        return str(item["text"])
    if "arguments" in item:
        return f"→ {item['tool']} {json.dumps(item['arguments'], ensure_ascii=False)}"
    return f"← {item['result']}"


def _section(title: str, value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return f"{title}:\n{textwrap.indent(printable(text.rstrip()), '  ')}"


def text_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return printable("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def _span(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        if seconds >= size:
            return f"{seconds / size:.1f}{unit}"
    return f"{max(0, seconds) * 1000:.0f}ms"


def _count(tokens: int) -> str:
    return f"{tokens:,}" if tokens else ""


def _money(dollars: float | None) -> str:
    return "-" if dollars is None else f"${dollars:.4f}"
