"""Tell what happened in a case, a line for each attempt, skip and loop firing."""

from __future__ import annotations

from flow_engine import Record
from flow_engine.runtime.values import brief

from .observing import Observation
from .stubs import Stubs

_VALUE_WIDTH = 100
_ADDRESS_WIDTH = 40
_KEPT_AT_EACH_END = 30


def trace_lines(seen: Observation, *, whole: bool) -> list[str]:
    """Unless it is to be `whole`, a long trace loses its middle."""
    records = [record for record in seen.records if _is_told(record)]
    left_out = 0 if whole else len(records) - 2 * _KEPT_AT_EACH_END
    if left_out > 1:
        del records[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
    width = min(max((len(record["address"]) for record in records), default=0), _ADDRESS_WIDTH)
    lines = []
    for record in records:
        mark, detail = _describe(record, seen.stubs)
        lines.append(f"{record['address']:<{width}}  {mark:<7}  {detail}".rstrip())
    if left_out > 1:
        lines.insert(_KEPT_AT_EACH_END, f"... {left_out:,} more, which -v shows")
    return lines


def _is_told(record: Record) -> bool:
    if record["type"] == "fan":
        return record["status"] == "failed" or (record["status"] == "done" and not record.get("count"))
    return record["status"] not in ("started", "progress")


def _describe(record: Record, stubs: Stubs) -> tuple[str, str]:
    address, status, attempt = record["address"], record["status"], record.get("attempt", 1)
    match status:
        case "skipped":
            return status, record["reason"]
        case "looped":
            return status, f"{record['edge']}, firing {record['count']}"
        case "waiting":
            return status, brief(record["request"]["prompt"], _VALUE_WIDTH)
        case "cancelled":
            return "no stub" if address in stubs.unanswered else "stopped", ""
    mark = "memo" if "reused" in record else "stub" if (address, attempt) in stubs.answered else "ran"
    which = f"attempt {attempt}: " if attempt > 1 or status == "retrying" else ""
    if status != "done":
        return mark, f"{which}failed: {record['error']}"
    return mark, which + (brief(record["outputs"], _VALUE_WIDTH) if "outputs" in record else "over no items")
