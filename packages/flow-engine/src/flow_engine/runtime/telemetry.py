"""OpenTelemetry spans for a run and its activations, configured by the standard OTEL_* variables."""

from __future__ import annotations

import os
import re
import sys
import time
from functools import cache
from typing import Any

from .events import (
    AgentToolCall,
    Event,
    NodeCancelled,
    NodeFailed,
    NodeFinished,
    NodeRetrying,
    NodeStarted,
    NodeWaiting,
)

_FLUSH_MILLISECONDS = 5000
_QUEUED_SPANS = 200_000  # a fan-out makes spans far faster than a collector takes them


def open_spans(workflow: str, run_id: str | None) -> RunSpans | None:
    """None if tracing is switched off, or the `otel` extra is not installed."""
    if os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    try:
        return RunSpans(_tracer_provider(), workflow, run_id)
    except ImportError:
        return None
    except ValueError as error:
        print(f"no spans are sent, as the OTEL_* settings are wrong: {error}", file=sys.stderr)
        return None


@cache
def _tracer_provider() -> Any:
    """The application's own provider, if it has set one up."""
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    if isinstance(existing := trace.get_tracer_provider(), TracerProvider):
        return existing
    is_named = "OTEL_SERVICE_NAME" in os.environ or "service.name" in os.environ.get(
        "OTEL_RESOURCE_ATTRIBUTES", ""
    )
    provider = TracerProvider(resource=Resource.create({} if is_named else {"service.name": "flow"}))
    to_console = os.environ.get("OTEL_TRACES_EXPORTER") == "console"
    exporter = ConsoleSpanExporter(out=sys.stderr) if to_console else OTLPSpanExporter()
    room = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else _QUEUED_SPANS
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=room))
    return provider


class RunSpans:
    """A listener that keeps a span open for each attempt. Spans carry errors, but no other data."""

    def __init__(self, provider: Any, workflow: str, run_id: str | None) -> None:
        self._provider = provider
        self._tracer = provider.get_tracer("flow")
        attributes = {"flow.workflow": workflow, "flow.run_id": run_id or ""}
        self._run = self._tracer.start_span(f"flow {workflow}", attributes=attributes)
        self._open: dict[str, tuple[Any, int]] = {}

    def __call__(self, event: Event) -> None:
        from opentelemetry.trace import StatusCode, set_span_in_context

        if isinstance(event, NodeStarted):
            subflow = re.sub(r"@[0-9]+$", "", event.address.rpartition("/")[0])
            parent, _ = self._open.get(subflow, (self._run, 0))
            attributes = {"flow.address": event.address, "flow.attempt": event.attempt}
            now = time.time_ns()
            span = self._tracer.start_span(
                event.node_id, set_span_in_context(parent), attributes=attributes, start_time=now
            )
            self._open[event.address] = span, now
        elif event.address not in self._open:
            return
        elif isinstance(event, AgentToolCall):
            self._open[event.address][0].add_event("tool call", {"flow.tool": event.tool})
        elif isinstance(event, NodeWaiting):
            self._open[event.address][0].add_event("waiting")
        elif isinstance(event, NodeFinished | NodeFailed | NodeRetrying | NodeCancelled):
            span, started = self._open.pop(event.address)
            span.set_attribute("flow.tokens", event.tokens)
            if isinstance(event, NodeFailed | NodeRetrying):
                span.set_status(StatusCode.ERROR, event.error)
            span.end(min(time.time_ns(), started + int(event.duration_s * 1e9)))

    def close(self, envelope: dict[str, Any]) -> None:
        from opentelemetry.trace import StatusCode

        for span, _ in self._open.values():
            span.end()
        self._run.set_attribute("flow.tokens", envelope["context"]["tokensUsed"])
        if not envelope["success"] and "waiting" not in envelope["context"]:
            self._run.set_status(StatusCode.ERROR, envelope["message"])
        self._run.end()
        self._provider.force_flush(_FLUSH_MILLISECONDS)
