"""Spans reach a collector on loopback through the standard settings."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.command import flow
from support.documents import document, save, script, subflow


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
        self.server.spans += [
            span for each in request.resource_spans for scope in each.scope_spans for span in scope.spans
        ]
        self.send_response(200)
        self.end_headers()


@pytest.fixture
def collector():
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_span_for_the_run_and_each_activation(tmp_path, collector):
    content = document([subflow("child", document([script("bad", "1 / 0", on_error="isolate")]))])
    endpoint = f"http://127.0.0.1:{collector.server_port}"
    assert flow("run", save(tmp_path, content), env={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}).output == {}
    names = {span.span_id: span.name for span in collector.spans}
    parents = {span.name: names.get(span.parent_span_id) for span in collector.spans}
    assert parents == {"flow case": None, "child": "flow case", "child/bad": "child"}
    assert [span.name for span in collector.spans if "ZeroDivisionError" in span.status.message] == [
        "child/bad"
    ]
