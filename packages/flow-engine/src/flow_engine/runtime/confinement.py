"""`--confined`: keep scripts to the workspace and the granted folders.

This watches Python's audit events, so it stops mistakes and not malice: it is no sandbox.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

from .environment import Environment
from .errors import WorkflowExecutionError

_STARTS_PROCESS = frozenset(
    (
        "subprocess.Popen",
        "os.system",
        "os.exec",
        "os.fork",
        "os.forkpty",
        "os.posix_spawn",
        "os.spawn",
        "pty.spawn",
    )
)
_READS = frozenset(("os.listdir", "os.scandir", "os.getxattr", "os.listxattr"))
# For each event, the positions of the paths that it changes, and of the folder descriptors they start from.
_CHANGES: dict[str, tuple[tuple[int, int | None], ...]] = {
    "os.mkdir": ((0, 2),),
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.link": ((0, 2), (1, 3)),
    "os.symlink": ((1, 2),),
    "os.chmod": ((0, 2),),
    "os.chown": ((0, 3),),
    "os.utime": ((0, 3),),
    "os.truncate": ((0, None),),
    "os.setxattr": ((0, None),),
    "os.removexattr": ((0, None),),
    "shutil.rmtree": ((0, 1),),
}
_ON_THE_LINK_ITSELF = ("os.remove", "os.rename", "os.symlink")
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_CODE_SUFFIXES = (".py", ".pyc", ".so")

_active_rules: ContextVar[_Rules | None] = ContextVar("flow_confinement", default=None)


def confine(environment: Environment) -> None:
    """Refuse nodes that cannot be confined, and give the environment the means to confine the rest."""
    for step in environment.plan.steps_of("agent"):
        fields = step.fields
        reasons = ["a CLI backend"] * ("backend" in fields)
        reasons += [f"the {tool} tool" for tool in ("bash", "flow") if tool in fields.get("tools", ())]
        reasons += [
            "a stdio MCP server" for server in fields.get("mcp_servers", {}).values() if "command" in server
        ]
        if reasons:
            raise WorkflowExecutionError(
                f"node {step.id!r} uses {reasons[0]}, which a confined run does not allow"
            )
    _watch_events()
    environment.confinement = partial(_under, _Rules(environment))


@contextmanager
def _under(rules: _Rules | None) -> Iterator[None]:
    token = _active_rules.set(rules)
    try:
        yield
    finally:
        _active_rules.reset(token)


def _is_within(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


class _Rules:
    def __init__(self, environment: Environment) -> None:
        import mimetypes
        import sysconfig

        settings = environment.settings
        self._workspace = os.path.realpath(settings.workspace)
        self._writable = [self._workspace, *settings.allow_paths, os.devnull]
        installation = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
        installation += [entry for entry in sys.path if entry.endswith(("-packages", ".zip"))]
        installation += (sysconfig.get_config_var("TZPATH") or "").split(os.pathsep)
        installation += map(str, mimetypes.knownfiles)
        self._readable = self._writable + [os.path.realpath(folder) for folder in installation if folder]
        self._code = [str(plan.folder) for plan in environment.plan.family] + list(
            map(os.path.realpath, sys.path)
        )

    def check(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_PROCESS:
            raise PermissionError("a confined script cannot start a process")
        if event == "open":
            self._require(arguments[0], None, event, writing=bool(arguments[2] & _WRITE_FLAGS))
        elif event in _READS:
            self._require("." if arguments[0] is None else arguments[0], None, event, writing=False)
        elif event == "sqlite3.connect" and arguments[0] not in (":memory:", ""):
            self._require(os.fsdecode(arguments[0]).removeprefix("file:"), None, event, writing=True)
        for path, folder in _CHANGES.get(event, ()):
            self._require(arguments[path], None if folder is None else arguments[folder], event, writing=True)

    def _require(self, target: Any, descriptor: int | None, event: str, *, writing: bool) -> None:
        if isinstance(target, int):
            return  # a descriptor that is already open
        path = os.fsdecode(target)
        if descriptor is not None and descriptor >= 0:
            path = os.path.join(f"/dev/fd/{descriptor}", path)  # noqa: PTH118
        if event in _ON_THE_LINK_ITSELF:
            folder, name = os.path.split(path)
            path = os.path.normpath(os.path.join(os.path.realpath(folder), name))  # noqa: PTH118
        else:
            path = os.path.realpath(path)
        if _is_within(path, self._writable if writing else self._readable):
            return
        if event == "os.mkdir" and _is_within(self._workspace, [path]):
            return  # the workspace is created on first use
        if not writing and (
            _is_module_search(event) or (path.endswith(_CODE_SUFFIXES) and _is_within(path, self._code))
        ):
            return
        if event == "open" and not writing and _is_called_from("shutil", "_rmtree_safe_fd"):
            return  # it opens folders by bare names, within one whose removal has been allowed
        verb = "write" if writing else "read"
        refusal = RuntimeError if event in _READS else PermissionError  # glob and os.walk swallow an OSError
        raise refusal(f"a confined script cannot {verb} {path}; grant its folder with --allow-path")


def _is_module_search(event: str) -> bool:
    return event == "os.listdir" and (
        _is_called_from("importlib._bootstrap_external", "_fill_cache")
        or _is_called_from("importlib.metadata", "children")
    )


def _is_called_from(module: str, function: str) -> bool:
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_globals is globals():
        frame = frame.f_back
    return bool(frame.f_globals.get("__name__") == module and frame.f_code.co_name.startswith(function))


@cache
def _watch_events() -> None:
    """An audit hook cannot be removed, so there is one for the process, idle outside confined code."""

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if rules := _active_rules.get():
            rules.check(event, arguments)

    from concurrent.futures import ThreadPoolExecutor
    from multiprocessing.process import BaseProcess

    start_thread, submit, start_process = threading.Thread.start, ThreadPoolExecutor.submit, BaseProcess.start

    def start_confined(thread: threading.Thread) -> None:
        if rules := _active_rules.get():
            thread.run = _under(rules)(thread.run)  # type: ignore[method-assign]
        start_thread(thread)

    def submit_confined(pool: ThreadPoolExecutor, job: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A pool's threads outlive the script that made them start, so each job brings its own rules."""
        rules = _active_rules.get()
        with _under(None):
            return submit(pool, _under(rules)(job) if rules else job, *args, **kwargs)

    def start_watched(process: BaseProcess) -> None:
        on_event("os.spawn", ())  # its `spawn` method raises no audit event
        start_process(process)

    sys.addaudithook(on_event)
    ThreadPoolExecutor.submit = submit_confined  # type: ignore[method-assign, assignment]
    BaseProcess.start = start_watched  # type: ignore[method-assign, assignment]
    threading.Thread.start = start_confined  # type: ignore[method-assign, assignment]
