"""Workers and the server go away, and no finished work is lost."""

import os
import signal
import time
from collections import Counter

import pytest

from support.documents import INT, TEXT, alone, document, edge, fan, human, script
from support.processes import wait_until
from temporal.cluster import await_file, lines, note, result_of

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


def noting(id, *more):
    return script(id, lines(note("ctx.node_id"), *more, "return 1"), outputs={"x": INT})


def test_killing_one_of_three_workers_repeats_only_what_it_had_in_flight(serve):
    body = lines(
        "import os",
        "is_held = len(os.listdir(ctx.workspace)) > 30",
        "(ctx.workspace / str(x)).touch()",
        note("x, os.getpid(), is_held"),
        "if is_held:",
        "    " + await_file("go"),
        "return 2 * x",
    )
    cluster = serve(
        fan(script("w", body, {"x": INT}, {"x": INT}), list(range(90))), "--concurrency=4", workers=3
    )
    client, victim = cluster.begin(), cluster.workers[0]
    wait_until(lambda: sum(line.endswith("True") for line in cluster.notes) == 12)
    in_flight = {line.split()[0] for line in cluster.notes if line.endswith(f" {victim.pid} True")}
    victim.kill()
    cluster.touch("go")
    assert result_of(client).output == {"results": [2 * x for x in range(90)]}
    calls = Counter(line.split()[0] for line in cluster.notes)
    assert len(in_flight) == 4 and calls == {str(x): 1 + (str(x) in in_flight) for x in range(90)}


def test_a_pause_survives_restarting_the_server_and_every_worker(serve, own_server):
    edges = [edge("a", "h"), edge("h", "b"), edge("h", "$output", "answer")]
    cluster = serve(document([noting("a"), human("h"), noting("b")], edges), workers=3)
    assert cluster.run().exit_code == 3
    cluster.kill_workers()
    own_server.stop()
    own_server.start()
    assert cluster.statuses() == {"a": "done", "h": "waiting"}
    assert "no worker" in cluster.resume("--signal=go=yes").envelope["message"]
    cluster.add_workers(1)
    assert cluster.resume("--signal=go=yes").output == {"answer": "yes"} and cluster.notes == ["a", "b"]


def test_a_long_call_outlives_the_heartbeat_timeout_even_if_it_blocks_its_event_loop(serve):
    body = lines(note("'a'"), "import time; time.sleep(35)", "return 'done'")
    cluster = serve(alone(script("a", body, outputs={"r": TEXT}, is_async=True)))
    assert cluster.run().output == {"r": "done"} and cluster.notes == ["a"]


def test_a_stopped_worker_finishes_its_nodes_and_the_client_says_what_it_waits_for(serve):
    edges = [edge("a", "b"), edge("b", "$output", "x")]
    cluster = serve(document([noting("a", await_file("go")), noting("b")], edges))
    client = cluster.begin()
    wait_until(lambda: cluster.notes)
    cluster.workers[0].send_signal(signal.SIGTERM)
    assert "Waiting: no worker" in client.stderr.readline()
    cluster.touch("go")
    assert cluster.workers[0].wait(60) == 0
    cluster.add_workers(1)
    assert result_of(client).output == {"x": 1} and cluster.notes == ["a", "b"]


def test_a_run_that_was_terminated_on_temporal_resumes_with_its_finished_work(serve):
    edges = [edge("a", "b"), edge("b", "$output", "x")]
    cluster = serve(document([noting("a"), noting("b", await_file("go"))], edges))
    client = cluster.begin()
    wait_until(lambda: cluster.notes == ["a", "b"])
    assert cluster.server.cli("workflow", "terminate", f"--workflow-id={cluster.id}").exit_code == 0
    assert "was terminated" in result_of(client).envelope["message"]
    assert cluster.show()["status"] == "interrupted"
    cluster.touch("go")
    assert cluster.resume().output == {"x": 1} and cluster.notes == ["a", "b", "b"]


def test_of_two_answers_at_once_only_one_goes_on(serve):
    edges = [edge("h", "b"), edge("h", "$output", "answer")]
    cluster = serve(document([human("h"), noting("b")], edges))
    assert cluster.run().exit_code == 3
    clients = [cluster.begin(f"--signal=go={answer}") for answer in "wxyz"]
    messages = [result_of(client).envelope["message"] for client in clients]
    assert messages.count("Workflow completed") == 1 and cluster.notes == ["b"]
    assert all("already" in message for message in messages if message != "Workflow completed"), messages


def test_a_waiting_client_and_its_run_ride_out_a_restart_of_the_server(serve, own_server):
    edges = [edge("a", "b"), edge("b", "c"), edge("c", "$output", "x")]
    cluster = serve(document([noting("a"), noting("b", await_file("go")), noting("c")], edges))
    client = cluster.begin()
    wait_until(lambda: cluster.notes == ["a", "b"])
    own_server.stop()
    own_server.start()
    cluster.touch("go")
    assert result_of(client).output == {"x": 1}
    assert cluster.notes.count("a") == cluster.notes.count("c") == 1


def test_what_a_worker_finishes_while_the_server_is_away_is_not_done_again(serve, own_server):
    # With one place, the attempt cannot be handed out again before the worker has tried to report it.
    cluster = serve(alone(noting("a", await_file("go"), note("'finished'"))), "--concurrency=1")
    cluster.run("--detach")
    wait_until(lambda: cluster.notes)
    own_server.stop()
    cluster.touch("go")
    wait_until(lambda: "finished" in cluster.notes)
    time.sleep(31)  # until the worker seems lost
    own_server.start()
    assert cluster.resume().output == {"x": 1} and cluster.notes == ["a", "finished"]


def test_a_script_whose_child_got_the_workers_signal_runs_again(serve):
    shell = "echo half; touch begun; until test -e again; do sleep 0.1; done; echo whole"
    body = f"import subprocess; return subprocess.getoutput(f'cd {{ctx.workspace}}; {shell}')"
    cluster = serve(alone(script("a", body, outputs={"r": TEXT})))
    cluster.run("--detach")
    wait_until((cluster.workspace / "begun").exists)
    worker = cluster.workers[0]
    os.killpg(worker.pid, signal.SIGTERM)  # as Ctrl-C does, and systemd to a service
    assert worker.wait(60) == 0
    cluster.touch("again")
    cluster.add_workers(1)
    assert cluster.resume().output == {"r": "half\nwhole"}


def test_a_run_goes_on_when_its_clients_terminal_closes(serve):
    cluster = serve(alone(noting("a", await_file("go"))))
    client = cluster.begin()
    wait_until(lambda: cluster.notes)
    client.send_signal(signal.SIGHUP)
    result_of(client)
    assert cluster.show()["status"] == "running"
    cluster.touch("go")
    assert cluster.resume().output == {"x": 1} and cluster.notes == ["a"]


def test_a_full_load_of_scripts_that_compute_does_not_make_a_worker_seem_lost(serve):
    body = lines(
        note("x"), "import time", "end = time.time() + 45", "while time.time() < end: pass", "return x"
    )
    cluster = serve(fan(script("w", body, {"x": INT}, {"x": INT}), list(range(64))))
    assert cluster.run(timeout=250).output == {"results": list(range(64))} and len(cluster.notes) == 64
