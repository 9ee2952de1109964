"""`--temporal` as a user meets it."""

import json
import sys

import pytest

from support.command import flow, run_program
from support.documents import INT, TEXT, alone, document, edge, human, increment, save, script
from support.ports import free_port
from support.processes import wait_until
from support.temporal import MISSING
from temporal.cluster import await_file, lines, note

ADDS_ONE = document([increment("a")], [edge("$in", "a", "x"), edge("a", "$output", "x")], state={"x": 1})
ASKS = document(
    [
        script("draft", lines(note("'draft'"), "return 'text'"), outputs={"r": TEXT}),
        human("rate", "stars", {"r": TEXT}, {"n": INT}, prompt="Is {{ r }} good?"),
    ],
    [edge("draft", "rate", "r"), edge("rate", "$output", "n")],
)
needs_extra = pytest.mark.skipif(bool(MISSING), reason=f"{MISSING}")


def test_a_local_run_imports_none_of_it(tmp_path):
    result = run_program(
        sys.executable, "-X", "importtime", "-m", "flow_cli", "run", save(tmp_path, ADDS_ONE)
    )
    assert result.output == {"x": 2} and "flow_engine.runtime.driver" in result.stderr
    assert not [name for name in ("temporal", "fsspec", "flow_cli.remote") if name in result.stderr]


@pytest.mark.parametrize("options", [["--detach"], ["--queue=q"], ["--temporal=127.0.0.1:1", "--no-record"]])
def test_options_that_do_not_go_together(options, tmp_path):
    result = flow("run", save(tmp_path, ADDS_ONE), *options)
    assert result.exit_code == 2 and "--temporal" in result.envelope["message"]


@needs_extra
def test_an_unreachable_server_is_named(tmp_path):
    address, file = f"127.0.0.1:{free_port()}", save(tmp_path, ADDS_ONE)
    message = f"cannot reach a Temporal server at {address}: Connection refused"
    assert flow("run", file, "--temporal", address).envelope["message"] == message
    for command in (["worker", file], ["runs", "list"]):
        result = flow(*command, "--temporal", address)
        assert (result.exit_code, result.stderr) == (1, f"Error: {message}\n")
    assert "HOST:PORT" in flow("run", file, "--temporal=7233").envelope["message"]


def test_a_pause_is_shown_and_answered(serve):
    cluster = serve(ASKS)
    paused = cluster.run()
    assert paused.exit_code == 3 and paused.context["waiting"][0]["prompt"] == "Is text good?"
    assert f"flow resume {cluster.id} --temporal {cluster.server.address} --signal stars=" in paused.stderr
    assert cluster.statuses() == {"draft": "done", "rate": "waiting"}
    assert "is refused" in cluster.resume("--signal=stars=many").envelope["message"]
    assert cluster.resume("--signal=stars=4").output == {"n": 4}
    again = cluster.resume()
    assert again.output == {"n": 4} and "already completed" in again.envelope["message"]
    assert cluster.notes == ["draft"]

    def listed():
        runs = cluster.server.flow("runs", "list", "--json").json
        return [run["status"] for run in runs if run["id"] == cluster.id]

    wait_until(lambda: listed() == ["succeeded"])


def test_a_detached_run_goes_on_and_can_be_waited_for(serve):
    cluster = serve(alone(script("a", lines(note("'a'"), await_file("go"), "return 1"), outputs={"x": INT})))
    started = cluster.run("--detach")
    assert started.exit_code == 0 and started.context["runId"] == cluster.id
    wait_until(lambda: cluster.notes)
    assert cluster.show()["status"] == "running" and cluster.statuses() == {"a": "running"}
    for second in (cluster.run(), cluster.resume("--max-tokens=0")):
        assert "already running" in second.envelope["message"]
    cluster.touch("go")
    assert cluster.resume().output == {"x": 1} and cluster.notes == ["a"]


def test_resume_and_rerun_repeat_only_what_failed(serve):
    first = script("a", lines(note("'a'"), "return 1"), outputs={"x": INT})
    second = script(
        "b", lines(note("'b'"), "open(ctx.workspace / 'fixed')", "return x"), {"x": INT}, {"x": INT}
    )
    cluster = serve(document([first, second], [edge("a", "b", "x"), edge("b", "$output", "x")]))
    failed = cluster.run()
    assert failed.exit_code == 1 and "node 'b' failed: FileNotFoundError" in failed.envelope["message"]
    assert "open(ctx.workspace / 'fixed')" in cluster.show()["activations"][1]["traceback"]
    cluster.touch("fixed")
    assert cluster.resume().output == {"x": 1} and cluster.notes == ["a", "b", "b"]
    assert cluster.server.flow("rerun", cluster.id, "--from=b").output == {"x": 1}
    assert cluster.notes == ["a", "b", "b", "b"]


def test_events_arrive_once_each_although_the_workflow_continues_as_new(serve, tmp_path):
    edges = [edge("$in", "a", "x"), edge("a", "a", "x", loop={"max": 19}), edge("a", "$output", "x")]
    cluster = serve(document([increment("a")], edges, state={"x": 0}))
    assert cluster.run(f"--events={tmp_path / 'remote'}").output == {"x": 20}
    assert cluster.has_continued_as_new()
    flow("run", cluster.file, f"--events={tmp_path / 'local'}")

    def events(name):
        return [(each["event"], each["address"]) for each in map(json.loads, (tmp_path / name).open())]

    assert events("remote") == events("local")


def test_the_workspace_is_the_workers_own_unless_the_run_names_one(serve, tmp_path):
    cluster = serve(alone(script("a", "return str(ctx.workspace)", outputs={"r": TEXT})), workers=0)
    elsewhere = save(tmp_path / "machine", json.loads(cluster.file.read_text()))
    cluster.add_workers(1, file=elsewhere)
    assert cluster.run().output == {"r": str(tmp_path / "machine/runtime")}
    named = cluster.run(f"--run-id={cluster.id}-2", f"--workspace={tmp_path / 'shared'}")
    assert named.output == {"r": str(tmp_path / "shared")}


@pytest.mark.slow
def test_a_missing_worker_and_one_with_another_version_are_told_apart(serve):
    cluster = serve(alone(script("a", "import steps; return steps.X", outputs={"x": INT})), workers=0)
    assert "no worker serves 'case'" in cluster.run().envelope["message"]
    cluster.file.with_name("steps.py").write_text("X = 1")
    cluster.add_workers(1)
    cluster.file.with_name("steps.py").write_text("X = 2")
    assert "the worker has another version of 'case' or its code" in cluster.run().envelope["message"]
    cluster.add_workers(1)
    assert cluster.run().output == {"x": 2}


def test_a_missing_namespace_or_run_is_named(server, tmp_path):
    assert "there is no run 'nothing'" in server.flow("runs", "show", "nothing").stderr
    for command in ("run", "worker"):
        result = server.flow(command, save(tmp_path, ADDS_ONE), env={"TEMPORAL_NAMESPACE": "absent"})
        assert result.exit_code == 1 and "Namespace absent is not found" in result.stdout + result.stderr


def test_temporals_own_client_settings_apply_and_its_key_is_kept_from_nodes(serve):
    keyed = {"TEMPORAL_API_KEY": "made-up-key"}
    node = script("a", "import os; return os.environ.get('TEMPORAL_API_KEY', 'unset')", outputs={"r": TEXT})
    cluster = serve(alone(node), env=keyed | {"TEMPORAL_TLS": "false"})
    # A key turns TLS on, which this server does not speak.
    assert "cannot reach a Temporal server" in cluster.run(env=keyed).envelope["message"]
    assert cluster.run(env=keyed | {"TEMPORAL_TLS": "false"}).output == {"r": "unset"}


def test_one_worker_serves_two_files_of_the_same_name(serve, tmp_path):
    other = save(tmp_path / "other", alone(script("a", "return 'other'", outputs={"r": TEXT})))
    cluster = serve(ADDS_ONE, other)
    assert cluster.run().output == {"x": 2}
    assert cluster.server.flow("run", other, f"--queue={cluster.id}").output == {"r": "other"}


def test_a_worker_keeps_the_code_that_it_started_with(serve, tmp_path):
    cluster = serve(alone(script("a", "import steps; return steps.X", outputs={"x": INT})), workers=0)
    deployed = save(tmp_path / "machine", json.loads(cluster.file.read_text()))
    for file in (cluster.file, deployed):
        file.with_name("steps.py").write_text("X = 1")
    cluster.add_workers(1, file=deployed)
    deployed.with_name("steps.py").write_text("X = 2")
    assert cluster.run().output == {"x": 1}


@pytest.mark.parametrize(("verb", "status"), [("cancel", "cancelled"), ("terminate", "interrupted")])
def test_a_pause_that_is_ended_on_temporal_no_longer_shows_as_waiting(serve, verb, status):
    cluster = serve(ASKS)
    assert cluster.run().exit_code == 3
    assert cluster.server.cli("workflow", verb, f"--workflow-id={cluster.id}").exit_code == 0
    wait_until(lambda: cluster.show()["status"] == status)
    assert cluster.show()["envelope"] is None
    assert cluster.resume("--signal=stars=4").output == {"n": 4} and cluster.notes == ["draft"]


@pytest.mark.parametrize("command", ["run", "worker"])
def test_a_queue_that_is_not_text_is_refused(server, command, tmp_path):
    result = server.flow(command, save(tmp_path, ADDS_ONE), "--queue=\udcff")
    assert result.exit_code == 1 and "--queue must be printable" in result.stdout + result.stderr
