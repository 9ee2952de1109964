"""What the page's buttons do to runs."""

from __future__ import annotations

import base64
import os
import shlex
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from flow_engine import RunInfo
from flow_engine.inspection import recorded_document
from flow_engine.runtime.sessions import new_run_id

from .folder import Folder
from .journals import Journals
from .launcher import Launcher
from .refusal import Refusal


class Actions:
    def __init__(self, journals: Journals, launcher: Launcher, folder: Folder) -> None:
        self._journals, self._launcher, self._folder = journals, launcher, folder

    def start(
        self,
        file: str,
        inputs: dict[str, Any],
        uploads: dict[str, Any],
        dry_run: bool = False,
        provider: str | None = None,
        model: str | None = None,
        max_tokens: int | None = None,
    ) -> dict[str, str]:
        """An input is JSON text. An upload is a file's name and its content in Base64."""
        workflow = self._folder.load(file, provider or os.environ.get("FLOW_PROVIDER"))
        flags = _flags(provider=provider, model=model, max_tokens=max_tokens) + ["--dry-run"] * dry_run
        with tempfile.TemporaryDirectory() as folder:  # a command line is short, and other users can read it
            for number, (name, (file_name, content)) in enumerate(_input_files(inputs, uploads).items()):
                path = Path(folder, f"{number}-{Path(file_name).name}")
                path.write_bytes(content)
                flags.append(f"--input-file={name}={path}")
            return self._begin("run", str(workflow.path), flags)

    def rerun(self, run: str, node: str | None = None) -> dict[str, str]:
        info = self._journals.info(run)
        self._folder.load(self._own_file(info, "flow rerun"), info["options"]["provider"])
        return self._begin("rerun", run, _flags(**{"from": node}))

    def _begin(self, verb: str, target: str, flags: list[str]) -> dict[str, str]:
        run_id = new_run_id()
        self._launcher.launch(run_id, self._launcher.command(verb, target, [f"--run-id={run_id}", *flags]))
        return {"run": run_id}

    def resume(self, run: str, max_tokens: int | None = None) -> None:
        self._journals.info(run)
        self._launcher.launch(run, self._launcher.command("resume", run, _flags(max_tokens=max_tokens)))

    def cancel(self, run: str) -> None:
        info = self._journals.info(run)
        if info["status"] in ("paused", "interrupted"):
            self._cancel_stopped(info)
        elif info["status"] != "running":
            raise Refusal(f"run {run!r} is not running: it is {info['status']}", 409)
        elif not (pid := info["pid"]):
            raise Refusal(
                f"run {run!r} is part of an application, which a signal would stop too; cancel it there", 409
            )
        elif _holds_a_run(pid, self._journals.store.folder):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        elif self._journals.info(run)["status"] == "running":
            raise Refusal(
                f"run {run!r} is in a container, on another machine or another user's; cancel it there", 409
            )

    def _cancel_stopped(self, info: RunInfo) -> None:
        """No process holds the run, so its record is all that there is to change."""
        store = self._journals.store
        if envelope := info["envelope"]:  # an interrupted run has none
            envelope["message"] = "Workflow cancelled"
            envelope["context"]["stoppedBy"] = {"reason": "cancelled"}
            envelope["context"].pop("waiting", None)
        info.update({"status": "running", "pid": None})
        store.claim(info, recorded_document(store, info["id"]) or {}, is_new=False)
        info.update({"status": "cancelled", "ended": time.time()})
        store.release(info)

    def save_case(self, run: str, name: str | None = None, replay_scripts: bool = True) -> dict[str, str]:
        info = self._journals.info(run)
        path = self._folder.load(self._own_file(info, "flow test --from-run"), "openai").path
        assert path
        for syntax in ("json", "toml"):
            if not self._folder.holds(suite := path.with_suffix(f".test.{syntax}")):
                raise Refusal(f"{suite.name} leads outside {self._folder.root}", 403)
        # The case is tried before it is written, which may run scripts, so this is a process too.
        flags = _flags(from_run=run, case=name) + ["--replay-scripts"] * replay_scripts
        command = self._launcher.command("test", str(path), flags)
        return {"message": self._launcher.complete(command)}

    def _own_file(self, info: RunInfo, command: str) -> str:
        if name := self._folder.name_of(info["file"]):
            return name
        raise Refusal(
            f"this run did not come from a workflow file that is under {self._folder.root}; "
            f"use `{command} {shlex.quote(info['id'])}`",
            403,
        )


def _holds_a_run(pid: int, store: Path) -> bool:
    """A run in a container records a number that is some other process's here. Its lock tells them apart."""
    if sys.platform != "linux":
        return True
    locks = {os.path.realpath(lock) for lock in store.glob(f"live/{pid}-*")}
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # it has just been closed
                if str(descriptor.readlink()) in locks:
                    return True
    return False


def _input_files(inputs: dict[str, Any], uploads: dict[str, Any]) -> dict[str, tuple[str, bytes]]:
    try:
        files = {name: ("typed.json", text.encode()) for name, text in inputs.items()}
        return files | {name: (str(file), base64.b64decode(data)) for name, (file, data) in uploads.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise Refusal(f"the request is malformed: {error}") from None


def _flags(**options: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]
