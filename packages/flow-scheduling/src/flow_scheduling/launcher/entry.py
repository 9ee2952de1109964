"""The main program of an installed bundle.

`--fire` is a timer's firing, and `--event` a hook's, with its request on standard input. Both start the run
itself as `--fired`. `--due` and `--check` answer by their exit code; the check is made as `--checking`, in a
process that starts as a run's does. Any other arguments are those of `flow run`, which is how `flow resume`
comes to have the schedule's keys.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from .env_files import EnvFileError
from .environment import firing_environment, hook_secrets
from .schedule import Schedule, schedule_of

CHECK_PASSED = "The workflow is ready to run."


def main(bundle: Path, arguments: list[str]) -> int | str:
    schedule = schedule_of(bundle)
    match arguments:
        case ["--due"]:
            return 0 if _is_due(schedule) else 1
        case ["--fire"]:
            return _supervise(schedule, {"run_id": new_run_id(), "inputs": schedule.inputs})
        case ["--event"]:
            return _supervise(schedule, json.load(sys.stdin.buffer))
        case ["--fired"]:
            return _run_request(schedule, json.load(sys.stdin.buffer))
        case ["--checking"]:
            return _check(schedule)
    try:
        variables, secrets = firing_environment(schedule), hook_secrets(schedule)
    except EnvFileError as error:
        return str(error)
    if arguments == ["--check"]:
        os.execve(sys.executable, [sys.executable, str(bundle), "--checking"], variables)
    for name in secrets:
        os.environ.pop(name, None)
    os.environ.update(variables)
    return _run(schedule, arguments, {})


def new_run_id() -> str:
    """In the engine's form, with more random digits: a burst of events shares one second."""
    return time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + os.urandom(6).hex()


def _is_due(schedule: Schedule) -> bool:
    """Whether a multiple of the interval has passed since the timer last fired or was armed."""
    last, interval = schedule.last_firing(), schedule.timer["every"]
    since = max(schedule.armed_at(), last["started"] if last else 0)
    return bool(time.time() // interval != since // interval)


def _supervise(schedule: Schedule, request: dict[str, Any]) -> int:
    from .supervisor import Supervisor

    return Supervisor(schedule, request).main()


def _run_request(schedule: Schedule, request: dict[str, Any]) -> int:
    for descriptor in request["locks"]:
        os.set_inheritable(descriptor, False)
    signal.alarm(min(schedule.timeout + 60, 2**31 - 1))  # in case the supervisor is killed
    flags = [f"--run-id={request['run_id']}", *(f"--allow-path={path}" for path in schedule.allow_paths)]
    flags += ["--confined"] if schedule.confined else []
    return _run(schedule, flags, {key: request.get(key) for key in ("inputs", "signals", "answers")})


def _run(schedule: Schedule, flags: list[str], given: dict[str, Any]) -> int:
    workflow = import_module("workflow")

    def load(arguments: Any, options: dict[str, Any]) -> Any:
        options.update(given)
        # The paths of a command line start from where it was typed.
        arguments.events = arguments.events and _absolute(arguments.events)
        options["workspace"] = options["workspace"] and _absolute(options["workspace"])
        options["allow_paths"] = options["allow_paths"] and list(map(_absolute, options["allow_paths"]))
        _enter_workspace(schedule)
        return workflow.build()

    parser = workflow.RunParser(None, "Run this workflow, and print the result as JSON.")
    places = [f"--checkpoint-dir={schedule.store}", f"--workspace={schedule.workspace}"]
    return int(workflow.RunProcess(parser, load, resume_command=["flow", "resume"]).main(places + flags))


def _enter_workspace(schedule: Schedule) -> None:
    Path(schedule.workspace).mkdir(mode=0o700, parents=True, exist_ok=True)
    os.chdir(schedule.workspace)


def _absolute(path: str) -> Path:
    return Path(path).expanduser().absolute()


def _check(schedule: Schedule) -> int | str:
    """Do what a run does before its first node: import its code, and look for its keys and programs."""
    workflow = import_module("workflow")
    try:
        import_module("sqlite3")  # some Pythons are built without it
        _enter_workspace(schedule)
        plan = workflow.build()
        options = workflow.options_from(workflow.RunParser(None, "").parse_args([]))
        options.update(
            workspace=schedule.workspace, confined=schedule.confined, allow_paths=schedule.allow_paths
        )
        workflow.prepare_run(workflow.Environment(plan, workflow.settings_from(plan, options, {})))
    except (workflow.WorkflowError, workflow.UsageError, ImportError, OSError) as error:
        return str(error)
    print(CHECK_PASSED, file=sys.__stdout__)
    return 0
