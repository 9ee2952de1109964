"""How a run came out: its envelope, and the result or exception that the API gives."""

from __future__ import annotations

import marshal
import re
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from .activations import DONE, Activation
from .attempts import Run
from .errors import Failure
from .outputs import final_outputs
from .values import Values, copy_value


def make_envelope(workflow: str | None, run_id: str | None, started: float, message: str) -> dict[str, Any]:
    """The envelope of a run that did not succeed and did nothing."""
    ended = time.time()
    context = {
        "workflow": workflow,
        "runId": run_id,
        "startTime": iso_time(started),
        "endTime": iso_time(ended),
        "durationMs": round((ended - started) * 1000),
        "tokensUsed": 0,
        "lastNode": None,
    }
    return {"success": False, "message": message, "output": {}, "context": context}


def iso_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{int(seconds % 1 * 1000):03d}Z"


def natural_order(address: str) -> list[Any]:
    """Sorts `w[2]` before `w[10]`."""
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", address))
    ]


class ExecResult:
    """What a run did. `status` is `succeeded`, `failed`, `paused` or `cancelled`."""

    def __init__(self, run: Run, inputs: Values, started: float, was_complete: bool = False) -> None:
        self._run, self._inputs, self._started = run, inputs, started
        self.was_complete = was_complete  # the run had succeeded before, and nothing ran now
        self.run_id = run.environment.run_id
        self.is_dry_run = run.environment.settings.dry_run
        self.failure: Failure | None = run.root.failure
        self.requests = (
            [] if self.failure else sorted(run.requests, key=lambda each: natural_order(each["id"]))
        )
        if not (self.failure or self.requests or run.root.is_closed):
            self.failure = Failure("failed", "internal error: the run stalled with nodes still to run")
        if self.failure:
            self.status = "cancelled" if self.failure.reason == "cancelled" else "failed"
        else:
            self.status = "paused" if self.requests else "succeeded"
        self.output: Values = copy_value(final_outputs(run.root)) if self.status == "succeeded" else {}
        self.envelope = self._envelope()

    def __repr__(self) -> str:
        return f"<ExecResult {self.status}: {self.output!r:.200}>"

    @property
    def activations(self) -> Sequence[Activation]:
        """The finished activations, in the order of finishing."""
        return self._run.trace

    @cached_property
    def failed(self) -> dict[str, str]:
        failed = self._run.root.failed
        return {address: failed[address] for address in sorted(failed, key=natural_order)}

    @property
    def stopped_by(self) -> dict[str, str] | None:
        if failure := self.failure:
            return {"reason": failure.reason} | ({"node": failure.node} if failure.node else {})
        if self.requests:
            return {
                "reason": "paused",
                "node": self.requests[0]["node"],
                "signal": self.requests[0]["signal"],
            }
        if exhausted := self._run.root.exhausted:
            return {
                "reason": "loop_exhausted",
                "edge": min(exhausted, key=lambda edge: (edge.count("/"), edge)),
            }
        return None

    def _message(self) -> str:
        if self.failure:
            return self.failure.message
        if self.requests:
            first, more = self.requests[0], len(self.requests) - 1
            others = f", and {more} more" if more else ""
            return f"Workflow paused: {first['id']!r} is waiting for the signal {first['signal']!r}{others}"
        return (
            "Workflow already completed; this is its recorded result"
            if self.was_complete
            else "Workflow completed"
        )

    def _envelope(self) -> dict[str, Any]:
        environment, trace = self._run.environment, self._run.trace
        envelope = make_envelope(environment.plan.name, self.run_id, self._started, self._message())
        envelope.update(success=self.status == "succeeded", output=self.output)
        context = envelope["context"]
        context.update(tokensUsed=environment.tokens, lastNode=trace[-1].path if trace else None)
        if environment.cost is not None:
            context["costUsd"] = round(environment.cost, 8)
        optional = {"failed": self.failed, "waiting": self.requests, "stoppedBy": self.stopped_by}
        context.update({key: value for key, value in optional.items() if value})
        return envelope

    @cached_property
    def runtime(self) -> dict[str, Any]:
        run, root = self._run, self._run.root
        last = run.trace[-1] if run.trace else None
        details = {
            "ctx": {
                "step": last.number if last else None,
                "node_id": last.step.id if last else None,
                "workflow_name": (last.frame if last else root).plan.name,
            },
            "stack": [
                {"step": a.number, "node": a.path, "in": a.inputs, "out": a.outputs} for a in run.trace
            ],
            "state": {a.step.id: a.outputs for a in root.latest if a and root.status[a.step.index] is DONE},
            "in": self._inputs,
            "failed": self.failed,
            "memo": {f"{path}:{inputs}": outputs for (path, inputs), outputs in run.memo.items()},
            "tokens_used": run.environment.tokens,
            "stopped_by": self.stopped_by,
        }
        # Values may be the plan's own defaults, so the caller gets copies; shared values stay shared.
        return marshal.loads(marshal.dumps(details)) | {"out": self.output}  # type: ignore[no-any-return]
