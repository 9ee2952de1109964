"""Put the page's parts together and serve them on loopback."""

from __future__ import annotations

import secrets
import signal
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.responses import FileResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from flow_engine import SQLiteCheckpointStore

from .actions import Actions
from .calls import route_for
from .editors import Editors
from .folder import Folder
from .guard import Guard
from .inbox import Inbox
from .journals import Journals
from .launcher import Launcher
from .run_views import RunViews

_STATIC = Path(__file__).with_name("static")


class Site:
    """It listens from the moment that it is made, so its `url` may be opened before `serve` is called."""

    def __init__(self, root: Path, checkpoint_dir: str | None = None, port: int = 0) -> None:
        self._listener = socket.create_server(("127.0.0.1", port))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/?token={self._token}"
        self._folder = Folder(root)
        self._journals = Journals(SQLiteCheckpointStore(checkpoint_dir))
        self._launcher = Launcher(self._journals, self._folder.root)
        self.inbox = Inbox(self._journals, self._launcher)
        self.editors = Editors(self._folder)

    def _calls(self) -> dict[str, Callable[..., Any]]:
        views = RunViews(self._journals, self._folder)
        actions = Actions(self._journals, self._launcher, self._folder)
        return {
            "runs/list": views.listing,
            "runs/show": views.overview,
            "runs/graph": views.graph,
            "runs/node": views.node,
            "runs/locate": views.locate,
            "runs/values": views.values,
            "runs/start": actions.start,
            "runs/cancel": actions.cancel,
            "runs/resume": actions.resume,
            "runs/rerun": actions.rerun,
            "runs/save-case": actions.save_case,
            "inbox/list": self.inbox.listing,
            "inbox/count": self.inbox.count,
            "inbox/answer": self.inbox.answer,
            "workflows/list": self._folder.listing,
            "workflows/signature": self._folder.signature,
            "editor/create": self.editors.create,
            "editor/unsaved": self.editors.unsaved,
            "editor/status": self.editors.status,
            "editor/show": self.editors.show,
            "editor/form": self.editors.form,
            "editor/preview": self.editors.preview,
            "editor/edit": self.editors.edit,
            "editor/save": self.editors.save,
        }

    def serve(self, *, open_browser: bool = False) -> None:
        """Serve until SIGINT, SIGTERM or SIGHUP."""
        routes = [
            Route("/", lambda _: FileResponse(_STATIC / "index.html")),
            Mount("/static", StaticFiles(directory=_STATIC)),
            *(route_for(name, function) for name, function in self._calls().items()),
        ]
        config = uvicorn.Config(
            Guard(Starlette(routes=routes), self._token),
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        # uvicorn raises the signal again once it has stopped; this lets our caller finish.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        self.inbox.take_over()
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(self.url,), daemon=True).start()
        with self._listener, self._journals.store, suppress(KeyboardInterrupt):
            server.run([self._listener])
