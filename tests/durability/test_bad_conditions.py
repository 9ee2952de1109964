"""Signals, rivals and a store in trouble: each gets a clear message, and what was recorded stays."""

import os
import resource
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from flow_engine import SQLiteCheckpointStore, StoreError, execute_sync
from support.command import FLOW, flow
from support.documents import INT, TEXT, alone, document, edge, fan, load, save, script, when
from support.processes import is_alive, read_when_written, result_of, started

SPAWNS = """
import subprocess
if not (ctx.workspace / 'child').exists():
    subprocess.run(['sh', '-c', 'sleep 100 & echo $! > child; wait'], cwd=ctx.workspace)
return x + 1
"""
MARKS = "with open(ctx.workspace / 'calls', 'a') as log:\n    log.write('x')\nreturn 1"


@pytest.fixture
def store_file():
    return Path(os.environ["XDG_STATE_HOME"], "flow/runs.sqlite")


@pytest.fixture
def quick(tmp_path):
    return save(tmp_path, alone(script("a", MARKS, None, {"x": INT})))


@contextmanager
def stuck_run(folder):
    nodes = [script("a", MARKS, None, {"x": INT}), script("b", SPAWNS, {"x": INT}, {"x": INT})]
    path = save(folder, document(nodes, [edge("a", "b", "x"), edge("b", "$output", "x")]))
    with started(FLOW, "run", path, "--run-id=r") as process:
        child = int(read_when_written(folder / "runtime/child"))
        try:
            yield process, child
        finally:
            if is_alive(child):
                os.kill(child, signal.SIGKILL)


def status_of_run():
    return flow("runs", "show", "r", "--json").json["status"]


def refusal(result):
    assert result.exit_code == 1 and "Traceback" not in result.stderr, str(result)
    return result.envelope["message"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_the_envelope_ends_children_and_leaves_the_run_resumable(tmp_path, number):
    with stuck_run(tmp_path) as (process, child):
        process.send_signal(number)
        result = result_of(process)
        assert not is_alive(child)
    assert (result.exit_code, result.context["stoppedBy"]) == (128 + number, {"reason": "cancelled"})
    assert "flow resume r" in result.stderr
    assert status_of_run() == "cancelled"
    assert flow("resume", "r").output == {"x": 2}
    assert (tmp_path / "runtime/calls").read_text() == "x"


@pytest.mark.parametrize("check", [False, True])
def test_work_whose_child_died_of_the_same_signal_is_not_recorded(tmp_path, check):
    body = f"""
        import subprocess
        command = f'echo start; test -e go || {{{{ echo up > up{{x}}; sleep 100; }}}}; echo end'
        options = dict(shell=True, cwd=ctx.workspace, capture_output=True, text=True)
        return subprocess.run(command, check={check}, **options).stdout
    """
    path = save(tmp_path, fan(script("w", body, {"x": INT}, {"x": TEXT}, on_error="drop_item"), [*range(8)]))
    with started(FLOW, "run", path, "--run-id=r", process_group=0) as process:
        for item in range(8):
            read_when_written(tmp_path / f"runtime/up{item}")
        os.killpg(process.pid, signal.SIGINT)
        assert result_of(process).exit_code == 130
    (tmp_path / "runtime/go").touch()
    assert flow("resume", "r").output == {"results": ["start\nend\n"] * 8}


def test_a_signal_that_lands_on_a_scripts_thread_is_noticed(tmp_path):
    body = "import signal, time\ntime.sleep(0.1)\nsignal.raise_signal(signal.SIGTERM)\ntime.sleep(999)"
    assert flow("run", save(tmp_path, document([script("a", body, timeout=999)]))).exit_code == 143


def test_a_live_run_is_left_alone_and_a_dead_one_shows_as_interrupted(tmp_path):
    with stuck_run(tmp_path) as (process, _):
        for command in ("resume", "rerun"):
            assert "already running" in refusal(flow(command, "r"))
        assert flow("runs", "prune", "--keep=0", "--include-paused", "--json").json == {"deleted": []}
        assert status_of_run() == "running"
        process.kill()
        process.wait()
        assert status_of_run() == "interrupted"
    assert "no request" in refusal(flow("resume", "r", "--answer=other=1"))
    assert [run["id"] for run in flow("runs", "list", "--status=interrupted", "--json").json] == ["r"]
    assert flow("resume", "r").output == {"x": 2}


def test_a_folder_that_cannot_hold_the_store_is_found_before_the_first_node(tmp_path, quick):
    assert "--checkpoint-dir" in refusal(flow("run", quick, f"--checkpoint-dir={quick}/store"))
    assert not (tmp_path / "runtime").exists()


def test_a_full_disk_stops_the_run_and_keeps_what_was_recorded(tmp_path):
    body = MARKS.replace("return 1", "import os\nreturn {'n': ctx.round, 'noise': os.urandom(50_000).hex()}")
    edges = [edge("a", "a", **{"while": when("n", "lt", 40)}), edge("a", "$output", "n")]
    path = save(tmp_path, document([script("a", body, None, {"n": INT, "noise": TEXT})], edges))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    with started(FLOW, "run", path, "--run-id=r", preexec_fn=limit_files) as process:
        assert "free some disk space" in refusal(result_of(process))
    assert 1 < len((tmp_path / "runtime/calls").read_text()) < 40
    assert flow("resume", "r").output == {"n": 40}
    assert len((tmp_path / "runtime/calls").read_text()) <= 41


def test_a_damaged_store_is_named_and_left_as_it_is(quick, store_file):
    store_file.parent.mkdir()
    store_file.write_bytes(b"not a database" * 100)
    assert f"{store_file} is damaged" in refusal(flow("run", quick))
    assert "is damaged" in flow("runs", "list").stderr
    assert store_file.read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 99", "newer Flow"),
        ("UPDATE runs SET details = replace(details, 'options', 'optiond')", "is damaged"),
        ("DELETE FROM journal WHERE key = (SELECT max(key) FROM journal)", "is damaged"),
        ("""UPDATE journal SET records = replace(records, '"x":1', '"x":2')""", "is damaged"),
        ("DELETE FROM journal WHERE key = (SELECT min(key) FROM journal)", "is damaged"),
    ],
)
def test_an_altered_or_newer_store_is_refused(quick, store_file, change, message):
    flow("run", quick, "--run-id=r")
    with closing(sqlite3.connect(store_file, isolation_level=None)) as database:
        database.execute(change)
    assert message in refusal(flow("resume", "r"))


def test_a_run_id_is_data_and_the_store_is_private(quick, store_file):
    assert flow("run", quick, "--run-id=../x").context["runId"] == "../x"
    assert [run["id"] for run in flow("runs", "list", "--json").json] == ["../x"]
    assert list(store_file.parents[1].iterdir()) == [store_file.parent]
    assert not any(path.stat().st_mode & 0o077 for path in [store_file.parent, *store_file.parent.rglob("*")])


def test_of_many_stores_that_claim_one_run_at_once_only_one_gets_it(tmp_path):
    content = document([script("a", "import time\ntime.sleep(0.05)\n" + MARKS, None, {"x": INT})])
    workflow = load(tmp_path, content)

    def attempt(run_id):
        with SQLiteCheckpointStore(tmp_path) as store:
            together.wait()
            try:
                return execute_sync(workflow, checkpoint=store, run_id=run_id).status
            except StoreError as error:
                return str(error)

    together = threading.Barrier(8, timeout=60)
    with ThreadPoolExecutor(8) as pool:
        for run_id in "abcdefghij":
            outcomes = list(pool.map(attempt, [run_id] * 8))
            assert all(each == "succeeded" or "already running" in each for each in outcomes), outcomes
    assert (tmp_path / "runtime/calls").read_text() == "x" * 10
