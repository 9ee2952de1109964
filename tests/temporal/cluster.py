"""One test's workflow, its workers and its one run."""

import json
import signal
import subprocess
import uuid

from support.command import FLOW, Result


def note(expression):
    """A line of a script that adds to `Cluster.notes`."""
    return f"with open(ctx.workspace / 'notes', 'a') as notes: print({expression}, file=notes)"


def await_file(name):
    return f"while not (ctx.workspace / {name!r}).exists(): __import__('time').sleep(0.02)"


def lines(*parts):
    return "\n".join(parts)


class Cluster:
    def __init__(self, server, file, cleanup):
        self.server, self.file, self._cleanup = server, file, cleanup
        self.id = uuid.uuid4().hex  # names both the run and the queue
        self.workspace = file.parent / "runtime"
        self.workers = []

    def add_workers(self, count, *options, env=None, file=None):
        log = self.file.with_name(f"workers-{len(self.workers)}.log")
        arguments = [file or self.file, f"--queue={self.id}", *options]
        self.workers += self._cleanup.enter_context(self.server.workers(count, *arguments, log=log, env=env))

    def kill_workers(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()

    def _run_command(self, options):
        return ["run", self.file, f"--queue={self.id}", f"--run-id={self.id}", *options]

    def run(self, *options, **settings):
        return self.server.flow(*self._run_command(options), **settings)

    def begin(self, *options):
        command = [FLOW, *self._run_command(options), f"--temporal={self.server.address}"]
        hangup = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, the client would ignore it too
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        signal.signal(signal.SIGHUP, hangup)
        self._cleanup.callback(process.kill)
        return process

    def resume(self, *options, **settings):
        return self.server.flow("resume", self.id, *options, **settings)

    def show(self):
        return self.server.flow("runs", "show", self.id, "--json").json

    def statuses(self):
        return {entry["address"]: entry["status"] for entry in self.show()["activations"]}

    @property
    def notes(self):
        file = self.workspace / "notes"
        return file.read_text().splitlines() if file.exists() else []

    def touch(self, name):
        self.workspace.mkdir(exist_ok=True)
        (self.workspace / name).touch()

    def has_continued_as_new(self):
        history = self.server.cli("workflow", "show", f"--workflow-id={self.id}", "--output=json").stdout
        started = json.loads(history)["events"][0]["workflowExecutionStartedEventAttributes"]
        return "continuedExecutionRunId" in started


def result_of(process):
    stdout, stderr = process.communicate(timeout=200)
    return Result(process.returncode, stdout, stderr)
