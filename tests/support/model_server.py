"""A scripted model on loopback, for the real provider clients and coding CLIs to talk to.

    with ModelServer([call("bash", command="ls"), "done"]) as server:
        flow("run", path, env=server.env)
    assert server.requests[1].last.text == "README.md"

The script is a list of replies, served in order, or a function from a `Request` to a reply. A function runs
on its request's own thread, so it may block. A reply is text, a `Reply` (see `call` and `Request.result`),
an `HttpError` or a `Hang`. A script that raises or runs out answers 400 and fails the `with` block.
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.wires import wire_for
from support.wires.neutral import Hang, HttpError, Message, Reply, Request, ToolCall, Usage, call

__all__ = ["Hang", "HttpError", "Message", "ModelServer", "Reply", "Request", "ToolCall", "Usage", "call"]


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 4096

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests = []
        self.most_at_once = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._in_flight = 0
        self._errors = []
        self._changed = threading.Condition()
        self._closing = threading.Event()

    @property
    def env(self):
        """Variables that point every provider with a configurable address at this server."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "test-key",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "test-key",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_API_KEY": "test-key",
            "OLLAMA_BASE_URL": f"{self.url}/v1",
            "GITHUB_COPILOT_BASE_URL": self.url,
            "GITHUB_COPILOT_API_KEY": "test-key",
        }

    def configure(self, monkeypatch):
        """Set `env` in this process."""
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)

    def wait_for_requests(self, count, timeout=60):
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, timeout)
        assert arrived, f"{len(self.requests)} of {count} requests arrived"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self.shutdown()
        self.server_close()
        if self._errors:
            raise self._errors[0]

    def answer(self, wire, path, headers, body):
        """Record a request and return it with the script's reply."""
        try:
            request = wire.read(path, headers, json.loads(body))
            return request, self._follow_script(request)
        except Exception as error:
            self._errors.append(error)
            return None, HttpError(400, f"the test's script failed: {error!r}")

    def _follow_script(self, request):
        with self._changed:
            request.index = len(self.requests)
            self.requests.append(request)
            self._in_flight += 1
            self.most_at_once = max(self.most_at_once, self._in_flight)
            self._changed.notify_all()
        try:
            if callable(self.script):
                reply = self.script(request)
            else:
                assert request.index < len(self.script), f"no reply is left for {request}"
                reply = self.script[request.index]
            if isinstance(reply, Hang):
                self._closing.wait()
            assert isinstance(reply, str | Reply | HttpError | Hang), f"{reply!r} is not a reply"
            return Reply(reply) if isinstance(reply, str) else reply
        finally:
            with self._changed:
                self._in_flight -= 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Tests cancel and kill their clients.
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send_error(HttpError(404, f"nothing is served at {self.path}"))

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        wire = wire_for(self.path)
        if wire is None:
            self.do_GET()
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request, reply = self.server.answer(wire, self.path, headers, body)
        if isinstance(reply, Hang):
            self.close_connection = True
        elif isinstance(reply, HttpError):
            self._send_error(reply)
        elif request.stream:
            events = list(map(_server_sent, wire.stream(request, reply)))
            self._send(200, "text/event-stream", "".join(events[: len(events) // (1 + reply.breaks_off)]))
        else:
            self._send(200, "application/json", json.dumps(wire.whole(request, reply)))

    def _send_error(self, error):
        # One body holds the fields that each provider's client looks for.
        detail = {"type": "api_error", "code": error.status, "status": "ERROR", "message": error.message}
        body = json.dumps({"type": "error", "error": detail})
        self._send(error.status, "application/json", body, error.headers)

    def _send(self, status, content_type, text, headers=None):
        body = text.encode()
        self.send_response(status)
        for name, value in {
            "content-type": content_type,
            "content-length": len(body),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def _server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
