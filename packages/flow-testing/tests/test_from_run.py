"""A recorded run becomes a case that passes."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from flow_engine import MemoryCheckpointStore, WorkflowError, execute_sync
from flow_schema import load_workflow, read_source
from flow_testing import Coverage, SuiteError, append_case_from_run, load_suite, run_case
from support.command import flow
from support.documents import (
    ANY,
    INT,
    TEXT,
    agent,
    alone,
    document,
    edge,
    fan,
    human,
    save,
    script,
    subflow,
    when,
)
from support.model_server import HttpError, ModelServer
from support.random_graphs import random_workflow

GREETING = alone(script("s", "return 'héllo'", {}, {"r": TEXT}))


@pytest.fixture
def store():
    return MemoryCheckpointStore()


@pytest.fixture
def record(store, tmp_path, monkeypatch):
    """Run a workflow as `r`, or resume it, however it comes out."""

    def record(workflow, replies=(), **options):
        path = save(tmp_path, {"provider": "ollama", "defaults": {"model": "scripted"}} | workflow)
        with ModelServer(replies) as server, suppress(WorkflowError):
            server.configure(monkeypatch)
            execute_sync(load_workflow(path), checkpoint=store, run_id="r", **options)

    return record


def passing_case(path):
    """The last case of a suite, which must pass."""
    suite = load_suite(path)
    assert run_case(suite, suite.cases[-1]).problems == []
    return read_source(path).document["cases"][-1]


def test_a_loop_a_fan_out_and_an_answer_become_a_case_that_guards_the_workflow(review, tmp_path):
    plans = [{"checks": ["auth"], "score": 4}, {"checks": ["auth", "docs"], "score": 8}]
    remaining = iter(plans)

    def model(request):
        level = "high" if "auth" in request.prompt else "low"
        return request.result(next(remaining) if "Plan" in request.prompt else {"level": level})

    review["edges"].append(edge("plan", "$output", "score"))
    save(tmp_path, review)
    with ModelServer(model) as server:
        recording = {"cwd": tmp_path, "env": server.env}
        assert flow("run", "flow.json", "--run-id=r", "--input=repo=shop", **recording).exit_code == 3
        assert flow("resume", "r", "--signal=go=false", **recording).exit_code == 0

    added = flow("test", "--from-run", "r", "--case", "auth blocks", cwd=tmp_path)

    assert added.exit_code == 0 and "flow.test.json" in added.stdout, str(added)
    assert "--replay-scripts" in added.stdout
    assert passing_case(tmp_path / "flow.test.json") == {
        "name": "auth blocks",
        "inputs": {"repo": "shop"},
        "agents": {
            "plan": [{"round": 1, "then": plans[0]}, {"round": 2, "then": plans[1]}],
            "audit": [{"index": 0, "then": {"level": "high"}}, {"index": 1, "then": {"level": "low"}}],
        },
        "humans": {"approve": {"ship": False}},
        "expect": {
            "output": {"levels": ["high", "low"], "ship": False, "score": 8},
            "calls": {"plan": 2, "audit": 2, "count": 1, "approve": 1, "publish": 0},
        },
    }
    assert len(flow("runs", "list", "--json").json) == 1
    review["edges"][4]["when"] = when("severe", "gt", "1")
    save(tmp_path, review)
    changed = flow("test", "flow.json", cwd=tmp_path)
    assert changed.exit_code == 1 and "calls.publish: expected 0, got 1" in changed.stdout


@pytest.mark.parametrize(("options", "effects"), [((), 3), (("--replay-scripts",), 1)])
def test_scripts_run_again_unless_they_are_replayed(tmp_path, options, effects):
    log = tmp_path / "log"
    body = f"import os\nopen({str(log)!r}, 'a').write('sent ')\nreturn os.urandom(8).hex()"
    path = save(tmp_path, alone(script("send", body, {}, {"receipt": TEXT})))
    for command in (("run", path, "--run-id=r"), ("test", "--from-run=r", *options), ("test", path)):
        result = flow(*command)
        assert result.exit_code == 0, str(result)
    assert log.read_text().count("sent") == effects


@pytest.mark.parametrize(("options", "exit_code"), [((), 1), (("--replay-scripts",), 0)])
def test_a_changed_script_fails_the_case_unless_it_is_replayed(tmp_path, options, exit_code):
    flow("run", path := save(tmp_path, GREETING), "--run-id=r")
    assert flow("test", "--from-run=r", *options).exit_code == 0
    save(tmp_path, alone(script("s", "return 'bye'", {}, {"r": TEXT})))
    assert flow("test", path).exit_code == exit_code


class TestOutcomes:
    def test_a_retry_keeps_its_failed_attempt(self, record, store):
        record(alone(agent("a", retry={"max": 1, "backoff": 0})), [HttpError(400, "busy"), "fine"])
        first, second = passing_case(append_case_from_run(store, "r"))["agents"]["a"]
        assert (first["attempt"], "busy" in first["error"], second) == (1, True, {"then": {"r": "fine"}})

    def test_a_failure_is_expected_until_a_resume_mends_it(self, record, store):
        record(alone(agent("a")), [HttpError(400, "no credit")])
        assert "no credit" in passing_case(append_case_from_run(store, "r"))["expect"]["error"]
        record(alone(agent("a")), ["fine"])
        assert passing_case(append_case_from_run(store, "r", name="mended"))["agents"] == {"a": {"r": "fine"}}

    def test_branches_beside_a_failure_are_not_counted(self, record, store):
        nodes = [
            script(name, "1 / 0" if name == "bad" else "pass") for name in ("first", "bad", "next", "side")
        ]
        record(document(nodes, [edge("first", "bad"), edge("bad", "next"), edge("first", "side")]))
        case = passing_case(append_case_from_run(store, "r"))
        assert (
            case["expect"]["calls"] == {"first": 1, "bad": 0, "next": 0} and "'side'" in case["description"]
        )

    def test_any_of_several_failures_may_come_first(self, record, store):
        worker = script("s", "BOTH.wait(60)\nraise OSError('disk full')", {"x": INT}, {"x": INT})
        worker["code"] += "import threading\nBOTH = threading.Barrier(2)\n"
        record(fan(worker, [1, 2]))
        expect = passing_case(append_case_from_run(store, "r"))["expect"]
        assert expect == {"error": "failed: OSError: disk full (line 3)", "calls": {}}

    def test_a_token_ceiling(self, record, store):
        record(document([agent("a"), agent("b")], [edge("a", "b")]), ["one"], max_tokens=10)
        case = passing_case(append_case_from_run(store, "r"))
        assert case["max_tokens"] == 10 and "used 15 of 10" in case["expect"]["error"]

    def test_a_pause_with_some_requests_answered(self, record, store):
        workflow = fan(human("h", inputs={"x": INT}, outputs={"x": INT}), [1, 2])
        record(workflow)
        record(workflow, answers={"h[1]": 7})
        case = passing_case(append_case_from_run(store, "r"))
        assert (case["answers"], case["expect"]) == ({"h[1]": 7}, {"paused": "h", "calls": {"h": 1}})

    def test_only_a_subflow_that_called_a_model_is_stubbed(self, record, store):
        nodes = [subflow("asks", alone(agent("a"))), subflow("waits", alone(human("h")))]
        record(document(nodes), ["fine"], signals=["go"])
        case = passing_case(append_case_from_run(store, "r"))
        assert (case["subflows"], case["answers"]) == ({"asks": {"r": "fine"}}, {"waits/h": "approved"})

    def test_a_dry_run_is_marked(self, record, store):
        record(alone(agent("a")), dry_run=True)
        assert "dry run" in passing_case(append_case_from_run(store, "r"))["description"]

    def test_what_varies_is_left_out_and_said_so(self, record, store):
        record(
            alone(script("s", "return {'path': str(ctx.workspace), 'n': 1}", {}, {"path": TEXT, "n": INT}))
        )
        case = passing_case(append_case_from_run(store, "r"))
        assert case["expect"]["output"] == {"n": 1} and "Not checked: output.path" in case["description"]

    def test_a_script_that_cannot_run_again_is_replayed(self, record, store, tmp_path):
        (tmp_path / "data").write_text("once")
        record(
            alone(script("s", "return (ctx.workspace / 'data').read_text()", {}, {"r": TEXT})),
            workspace=tmp_path,
        )
        with pytest.raises(SuiteError, match="With --replay-scripts"):
            append_case_from_run(store, "r")
        case = passing_case(append_case_from_run(store, "r", replay_scripts=True))
        assert (case["run_scripts"], case["scripts"]) == (False, {"s": {"r": "once"}})

    def test_a_replay_does_not_run_a_script_that_the_run_skipped(self, record, store, tmp_path):
        nodes = [
            script("s", "return 1", {}, {"n": INT}),
            script("send", f"open({str(tmp_path / 'sent')!r}, 'w')"),
        ]
        record(document(nodes, [edge("s", "send", when=when("n", "gt", "1"))]))
        save(tmp_path, document(nodes, [edge("s", "send")]))
        with pytest.raises(SuiteError, match="no stub for the script 'send'"):
            append_case_from_run(store, "r", replay_scripts=True)
        assert not (tmp_path / "sent").exists()

    def test_a_case_that_would_fail_is_not_written(self, record, store, tmp_path):
        record(GREETING)
        save(tmp_path, alone(script("s", "return 'bye'", {}, {"r": TEXT})))
        with pytest.raises(SuiteError, match=r'(?s)got "bye".*has changed since'):
            append_case_from_run(store, "r")
        assert not (tmp_path / "flow.test.json").exists()

    def test_a_workflow_that_moved_is_named(self, record, store, tmp_path):
        record(GREETING)
        moved = (tmp_path / "flow.json").rename(tmp_path / "moved.json")
        with pytest.raises(SuiteError, match="is gone"):
            append_case_from_run(store, "r")
        assert append_case_from_run(store, "r", workflow_file=moved) == tmp_path / "moved.test.json"

    def test_an_unknown_run(self):
        result = flow("test", "--from-run", "ghost")
        assert result.exit_code == 1 and "there is no run 'ghost'" in result.stderr


@pytest.mark.parametrize("replay_scripts", [False, True])
def test_any_run_becomes_a_passing_case(store, tmp_path, replay_scripts):
    for seed in range(25):
        path = save(tmp_path, random_workflow(seed), f"{seed}.json")
        with suppress(WorkflowError):
            execute_sync(load_workflow(path), checkpoint=store, run_id=path.stem)
        suite = load_suite(append_case_from_run(store, path.stem, replay_scripts=replay_scripts))
        (case,) = suite.cases
        result = run_case(suite, case)
        assert result.problems == [], seed
        assert case.expect.output == store.get(path.stem)["envelope"]["output"], seed
        coverage = Coverage()
        coverage.add(suite, result)
        for node, count in case.expect.calls.items():
            assert not count or f"node {node!r} never ran" not in coverage.workflows[0].gaps, seed


class TestAppending:
    @pytest.mark.parametrize(
        ("name", "head", "tail"),
        [
            ("flow.test.json", '{"cases":[{"name":"a ]"}', '],\n\t"x-note": [1.50]}'),
            ("flow.test.json", '{"x-a": {"cases": []},\r\n "cases": [\r\n  {}', "\r\n ]\r\n}\r\n"),
            ("flow.test.json", '{"cases": [', "]}"),
            ("flow.test.toml", "# Mine\r\n[[cases]]\r\nname   = 'a' # first", ""),
            ("flow.test.toml", "cases = [{ name = 'a' }", "] # mine\nx-list = [1]\n"),
            ("flow.test.toml", "cases = [\n  { name = 'a' }, # mine\n", "]\n"),
        ],
    )
    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_what_was_there_stays_as_it_was(self, record, store, tmp_path, name, head, tail, encoding):
        record(GREETING)
        path = tmp_path / name
        path.write_bytes((head + tail).encode(encoding))
        before = read_source(path).document["cases"]
        assert append_case_from_run(store, "r") == path
        text = path.read_bytes().decode(encoding)
        assert text.startswith(head) and text.endswith(tail)
        assert text.count("\r\n") == (text.count("\n") if "\r" in head else 0)
        assert read_source(path).document["cases"] == [*before, passing_case(path)]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ('{"cases": [{"name": "run r"}]}', "already has a case"),
            ('{"cases": [', "invalid JSON"),
            ('{"workflow": "other.json", "cases": [{}]}', "not a suite of"),
        ],
    )
    def test_a_refusal_changes_nothing(self, record, store, tmp_path, text, message):
        record(GREETING)
        path = tmp_path / "flow.test.json"
        path.write_text(text)
        with pytest.raises(SuiteError, match=message):
            append_case_from_run(store, "r", suite=path)
        assert path.read_text() == text

    def test_a_null_goes_to_json(self, record, store, tmp_path):
        record(alone(script("s", "return [None]", {}, {"r": ANY})))
        (tmp_path / "flow.test.toml").write_text("[[cases]]\n")
        assert append_case_from_run(store, "r") == tmp_path / "flow.test.json"
        with pytest.raises(SuiteError, match="TOML cannot"):
            append_case_from_run(store, "r", suite=tmp_path / "flow.test.toml")

    @pytest.mark.parametrize("name", ["tests/new.test.json", "tests/new.test.toml"])
    def test_any_text_survives_in_a_new_suite_elsewhere(self, record, store, tmp_path, name):
        text = "'''\"\"\" \\ {{ x }}\r\n\x00\x1b\x7f\u2028 \U0001f600\n[[cases]]\r"
        value = {text: [text, {"": 1e-7}, [], 2**70], "a.b": [{"c": {}}]}
        record(alone(human("h", outputs={"r": ANY})), signals={"go": value})
        case = passing_case(append_case_from_run(store, "r", name=text, suite=tmp_path / name))
        assert (case["name"], case["humans"]["h"]["r"]) == (text, value)

    def test_cases_added_at_once_all_arrive(self, record, store):
        record(GREETING)
        with ThreadPoolExecutor(8) as pool:
            (path,) = set(pool.map(lambda name: append_case_from_run(store, "r", name=name), "abcdefgh"))
        assert sorted(case["name"] for case in json.loads(path.read_bytes())["cases"]) == list("abcdefgh")
