"""The runs of served workflows. Each is a `flow` process, whose prints cannot reach the client."""

from __future__ import annotations

import asyncio
import json
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from flow_engine import RunInfo, SQLiteCheckpointStore, WorkflowError
from flow_engine.runtime.errors import name_hint
from flow_engine.runtime.ports import TypedText, ValuePort
from flow_engine.runtime.results import APPROVAL
from flow_engine.runtime.values import MISSING, canonical_json, digest_of
from flow_schema import Workflow

from ..agent_tool import run_flow

MAX_ANSWER_BYTES = 120_000  # an answer is one argument of a command

Request = dict[str, Any]


class RefusedError(WorkflowError):
    """The client asked for something that cannot be done, and nothing ran."""


class Outcome(NamedTuple):
    """`run_id` is None if no run was recorded."""

    run_id: str | None
    envelope: dict[str, Any]

    @property
    def is_waiting(self) -> bool:
        return bool(self.envelope["context"].get("waiting"))


class Runs:
    def __init__(self, workflows: Iterable[Workflow], *, dry_run: bool) -> None:
        self._files = {str(workflow.path) for workflow in workflows}
        self._mode = "--dry-run" if dry_run else "--no-dry-run"

    def call_digest(self, workflow: Workflow, inputs: Mapping[str, Any]) -> str:
        """Equal for calls that ask for the same run, from any server."""
        settings = {name: value for name, value in os.environ.items() if name.startswith("FLOW_")}
        return digest_of([str(workflow.path), inputs, self._mode, str(Path.cwd()), settings])

    async def start(self, run_id: str, workflow: Workflow, inputs: Mapping[str, Any]) -> Outcome:
        known = workflow.signature.inputs
        # In files, the inputs keep their JSON types, may be large, and stay out of the list of processes.
        with tempfile.TemporaryDirectory(prefix="flow-inputs-") as folder:
            options = []
            for number, (name, value) in enumerate(inputs.items()):
                if name not in known:
                    raise RefusedError(f"unknown input {name!r}{name_hint(name, known)}")
                file = Path(folder, f"{number}.json")
                file.write_text(json.dumps(value))
                options.append(f"--input-file={name}={file}")
            return await self._run(run_id, "run", f"--run-id={run_id}", *options, "--", str(workflow.path))

    async def resume(self, run_id: str, answers: Mapping[str, str]) -> Outcome:
        await at_rest(run_id)
        options = [f"--answer={address}={text}" for address, text in answers.items()]
        return await self._run(run_id, "resume", *options, "--", run_id)

    async def rerun(self, run_id: str, source: str) -> Outcome:
        return await self._run(run_id, "rerun", f"--run-id={run_id}", "--", source)

    def waiting(self, run_id: str) -> dict[str, Request]:
        """The open requests of a served workflow's run. The store holds the user's other runs too."""
        run = recorded_run(run_id)
        if not run or run["file"] not in self._files:
            raise RefusedError(f"there is no run {run_id!r} of the workflows served here")
        requests = _sendable(run["envelope"]["context"].get("waiting", [])) if run["envelope"] else []
        return {request["id"]: request for request in requests}

    async def _run(self, run_id: str, command: str, *arguments: str) -> Outcome:
        ended = await run_flow([command, self._mode, *arguments], Path.cwd())
        try:
            envelope = json.loads(ended.stdout)
        except ValueError:
            message = f"the run's process ended with exit code {ended.exit_code}\n{ended.stderr[-2000:]}"
            envelope = {"success": False, "message": message.strip(), "output": {}, "context": {}}
        return Outcome(run_id if recorded_run(run_id) else None, _sendable(envelope))


def _sendable(value: Any) -> Any:
    """Spell out lone surrogates, as in a file name that is not UTF-8: sending one ends the server."""
    text = json.dumps(value, ensure_ascii=False)
    return json.loads(re.sub(r"[\ud800-\udfff]", lambda found: rf"\\u{ord(found[0]):04x}", text))


def recorded_run(run_id: str) -> RunInfo | None:
    with SQLiteCheckpointStore() as store:
        return store.get(run_id)


async def at_rest(run_id: str) -> RunInfo | None:
    """A run's record, once no process has it: one may be dying, or have outlived its server."""
    while (run := recorded_run(run_id)) and run["status"] == "running":
        await asyncio.sleep(0.1)
    return run


def answer_texts(answers: Mapping[str, Any], waiting: Mapping[str, Request]) -> dict[str, str]:
    texts = {}
    for address, value in answers.items():
        if address not in waiting:
            raise RefusedError(f"no request {address!r} is waiting{name_hint(address, waiting)}")
        try:
            texts[address] = answer_text(value, waiting[address])
        except ValueError as error:
            raise RefusedError(f"the answer to {address!r} is refused: {error}") from None
    return texts


def answer_text(value: Any, request: Request) -> str:
    """The text that `--answer` reads as exactly this value. Raises `ValueError` if the value does not fit."""
    port = ValuePort("answer", request["schema"])
    if port.schema == APPROVAL and value not in APPROVAL["enum"]:
        raise ValueError("this can only be approved, with true; to decline, leave it unanswered")
    if (meant := port.accept(value)) is MISSING:
        raise ValueError("it cannot be null")
    text = meant if isinstance(meant, str) and port.types else json.dumps(meant, ensure_ascii=False)
    if len(text.encode()) > MAX_ANSWER_BYTES:
        raise ValueError(f"it is longer than the limit of {MAX_ANSWER_BYTES:,} bytes")
    if "\0" in text or canonical_json(port.accept(TypedText(text))) != canonical_json(meant):
        raise ValueError("it would not stay the same as an argument of `flow resume --answer`")
    return text
