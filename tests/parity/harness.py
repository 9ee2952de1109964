"""Run one scenario on several engines, and compare what they did.

An engine is a function from a workflow's path to the command that runs it with `flow run`'s options:

    assert_parity(scenario, tmp_path, another=lambda workflow: [FLOW, "run", workflow, "--its-flag"])

It must print an envelope, and record the run under `--checkpoint-dir`.
"""

import json
import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

from flow_engine import SQLiteCheckpointStore
from support.command import FLOW, Result, run_program
from support.conformance import canonical
from support.documents import save
from support.model_server import ModelServer

RUN_ID = "parity"
DESCRIPTIVE = ("startTime", "endTime", "durationMs", "lastNode")
COMPARED = ("type", "inputs", "outputs", "prompt", "system_prompt", "error", "reason", "request", "tokens")


@dataclass(frozen=True)
class Scenario:
    """`write(folder)` saves a workflow and gives its path. `check(result)` is what any engine must pass.

    `model` is a `ModelServer` script. `env` is added to the environment.
    """

    name: str
    write: Callable
    arguments: tuple = ()
    check: Callable | None = None
    model: Callable | list | None = None
    env: dict = field(default_factory=dict)

    def __str__(self):
        return self.name


def writing(document, files=None):
    """A `Scenario.write` for a document and the files beside it."""

    def write(folder):
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
            if text.startswith("#!"):
                (folder / name).chmod(0o755)
        return save(folder, document)

    return write


@dataclass(frozen=True)
class Observation:
    result: Result
    envelope: dict
    activations: dict  # by address, status and attempt
    requests: list  # what the model was sent


def interpreter(workflow):
    return [FLOW, "run", workflow]


def observe(command, scenario, folder):
    """Every engine gets the same paths, as a result may mention them."""
    records, workspace = folder / "records", folder / "workspace"
    for used in (records, workspace):
        shutil.rmtree(used, ignore_errors=True)
    options = [f"--checkpoint-dir={records}", f"--workspace={workspace}", f"--run-id={RUN_ID}"]
    with ModelServer(scenario.model) if scenario.model else nullcontext() as server:
        env = scenario.env | (server.env if server else {})
        result = run_program(*command, *options, *scenario.arguments, cwd=folder, env=env)
    if scenario.check:
        scenario.check(result)
    envelope = result.envelope
    envelope["context"] = {key: value for key, value in result.context.items() if key not in DESCRIPTIVE}
    requests = (
        [[each.model, each.system, each.prompt, each.tools] for each in server.requests] if server else []
    )
    return Observation(result, envelope, activations_in(records), sorted(requests, key=canonical))


def activations_in(records, run_id=RUN_ID):
    with SQLiteCheckpointStore(records) as store:
        found = list(store.records(run_id)) if store.get(run_id) else []
    activations = {}
    for record in found:
        if record["status"] not in ("started", "progress"):
            key = f"{record['address']} {record['status']} {record.get('attempt', 1)}"
            activations.setdefault(key, []).append(
                {name: record[name] for name in COMPARED if name in record}
            )
    return activations


def assert_same(expected, actual, engine):
    told = f"{engine} differs from the interpreter: {actual.result}"
    assert actual.result.exit_code == expected.result.exit_code, told
    ours, theirs = actual.activations, expected.activations
    if expected.result.exit_code == 1:
        # How far other branches get before a failure stops them is a matter of timing.
        shared = ours.keys() & theirs.keys()
        assert shared or not theirs, told
        ours, theirs = ({key: each[key] for key in shared} for each in (ours, theirs))
    else:
        assert actual.requests == expected.requests, told
    # Compared as JSON text, because Python holds that 1 == 1.0 == True.
    assert canonical(actual.envelope) == canonical(expected.envelope), told
    assert json.dumps(actual.envelope["output"]) == json.dumps(expected.envelope["output"]), told
    assert canonical(ours) == canonical(theirs), told


def assert_parity(scenario, folder, **engines):
    """Each engine must do what the interpreter does. Gives the interpreter's `Observation`."""
    source = folder / "source"
    source.mkdir()
    workflow = scenario.write(source)
    expected = observe(interpreter(workflow), scenario, folder)
    for name, engine in engines.items():
        assert_same(expected, observe(engine(workflow), scenario, folder), name)
    return expected
