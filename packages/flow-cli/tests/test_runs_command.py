"""Understanding, finishing and clearing away recorded runs from the command line."""

import shlex

import pytest

from support.command import flow
from support.documents import (
    INT,
    TEXT,
    agent,
    alone,
    document,
    edge,
    fan,
    human,
    increment,
    save,
    script,
    when,
)
from support.model_server import HttpError, ModelServer


def test_show_explains_attempts_failures_and_skips(tmp_path):
    nodes = [
        increment("a"),
        script("bad", "return 1 // 0", {"x": INT}, {"x": INT}, retry={"max": 1}, on_error="isolate"),
        increment("never"),
    ]
    edges = [edge("$in", "a", "x"), edge("a", "bad", "x"), edge("a", "never", "x", when=when("x", "gt", 99))]
    flow("run", save(tmp_path, document(nodes, edges, state={"x": 41})), "--run-id=r")
    assert "succeeded (1 failed)" in flow("runs", "list").stdout
    assert "2 attempts" in flow("runs", "show", "r").stdout
    detail = flow("runs", "show", "r", "bad").stdout
    assert all(part in detail for part in ('"x": 42', "return 1 // 0", "ZeroDivisionError", "attempts:"))
    assert "no edge from 'a' is live" in flow("runs", "show", "r", "never").stdout
    assert "did you mean 'bad'" in flow("runs", "show", "r", "bda").stderr


def test_the_printed_command_answers_a_paused_run(tmp_path):
    path = save(tmp_path, alone(human("ask", "it's a signal", prompt="Ship?")))
    paused = flow("run", path, "--run-id=my run", f"--checkpoint-dir={tmp_path / 'a store'}")
    assert (paused.exit_code, paused.context["waiting"][0]["prompt"]) == (3, "Ship?")
    assert flow(*shlex.split(paused.stderr.splitlines()[-1])[1:]).output == {"answer": "approved"}


def test_a_failed_fan_out_finishes_with_only_the_unfinished_calls(tmp_path):
    def classifying(prompt):
        worker = agent("classify", prompt, {"x": INT}, {"x": TEXT}, model="gpt-4o")
        return save(tmp_path, fan(worker, [*range(20)], provider="openai", fan_max_concurrency=1))

    with ModelServer(lambda request: HttpError(400) if request.index == 17 else request.prompt) as server:
        assert flow("run", classifying("n{{ x }}"), "--run-id=r", env=server.env).exit_code == 1
        finished = flow("resume", "r", env=server.env)
        assert [request.prompt for request in server.requests[18:]] == ["n17", "n18", "n19"]
        assert (
            finished.output
            == flow("rerun", "r", env=server.env).output
            == {"results": [f"n{n}" for n in range(20)]}
        )
        assert len(server.requests) == 21
    (shown,) = flow("runs", "show", "r", "classify[17]", "--json").json["activations"]
    assert (shown["prompt"], [each["status"] for each in shown["attempts"]]) == ("n17", ["failed", "done"])
    again, first = flow("runs", "list", "--json").json
    assert (first["tokens"], again["tokens"]) == (finished.context["tokensUsed"], 0) == (300, 0)
    assert first["cost"] == pytest.approx(finished.context["costUsd"])


def test_a_run_goes_on_in_the_folder_where_it_began(tmp_path):
    reader = script("read", "return open('note').read()", None, {"text": TEXT})
    path = save(
        tmp_path,
        document([human("ask", outputs={}), reader], [edge("ask", "read"), edge("read", "$output", "text")]),
    )
    for name in ("first", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "note").write_text(name)
    flow("run", path, "--run-id=r", cwd=tmp_path / "first")
    assert flow("resume", "r", '--answer=ask="approved"', cwd=tmp_path / "other").output == {"text": "first"}
    assert flow("rerun", "r", "--from=read", cwd=tmp_path / "other").output == {"text": "first"}


def test_prune_spares_what_an_unfinished_rerun_draws_on(tmp_path):
    flow("run", save(tmp_path, alone(human("ask"))), "--run-id=first", "--signal=go")
    assert flow("rerun", "first", "--from=ask", "--run-id=second").exit_code == 3
    assert flow("runs", "prune", "--keep=0", "--json").json == {"deleted": []}
    assert "unfinished rerun 'second'" in flow("runs", "prune", "first").stderr
    flow("resume", "second", "--signal=go")
    assert flow("runs", "prune", "--keep=1", "--json").json == {"deleted": ["first"]}


def test_prune_spares_recent_and_paused_runs_unless_told(tmp_path):
    path = save(tmp_path, alone(human("ask")))
    flow("run", path, "--run-id=paused")
    flow("run", path, "--run-id=done", "--signal=go")
    assert flow("runs", "prune", "--json").json == {"deleted": []}
    assert "is paused" in flow("runs", "prune", "paused").stderr
    assert flow("runs", "prune", "--older-than=0s", "--json").json == {"deleted": ["done"]}
    assert flow("runs", "prune", "paused", "--include-paused", "--json").json == {"deleted": ["paused"]}


@pytest.mark.parametrize("command", [["resume"], ["rerun"], ["runs", "show"]])
def test_a_run_that_is_not_here_may_be_on_temporal(command):
    result = flow(*command, "elsewhere")
    assert result.exit_code == 1 and "needs --temporal" in result.stdout + result.stderr
