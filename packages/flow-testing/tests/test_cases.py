"""What makes a case pass, and each way that it must fail."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flow_testing import load_suite, run_case
from flow_testing.matching import is_subset
from support.documents import ANY, INT, TEXT, agent, alone, document, edge, fan, human, script, subflow


def test_stubs_answer_and_everything_else_runs(check, review, clean):
    expect = {
        "output": {"ship": True, "levels": ["low", "low"]},
        "calls": {"plan": 1, "audit": 2, "approve": 0, "publish": 1},
        "prompts": {"plan": "for shop", "audit": "Audit docs"},
    }
    assert check(review, inputs={"repo": "shop"}, agents=clean, expect=expect).problems == []


class TestExpectations:
    def test_wrong_output_gives_the_path_both_values_and_the_trace(self, check, review, clean):
        result = check(review, agents=clean, expect={"output": {"levels": ["low", "high"]}})
        assert result.report().splitlines() == [
            'output.levels[1]: expected "high", got "low"',
            "trace:",
            '  plan      stub     {"checks": ["auth", "docs"], "score": 9}',
            '  audit[0]  stub     {"level": "low"}',
            '  audit[1]  stub     {"level": "low"}',
            '  count     ran      {"severe": 0}',
            "  approve   skipped  no edge from 'count' is live",
            '  publish   ran      {"ship": true}',
        ]

    @pytest.mark.parametrize(
        ("expected", "actual", "problem"),
        [
            ({"a": {"b": 1}}, {"a": {"b": 1, "c": 2}, "d": 3}, None),
            ([{"a": 1}], [{"a": 1.0, "b": 2}], None),
            ({"a": [{"b c": 1}]}, {"a": [{"b c": 2}]}, 'output.r.a[0]["b c"]: expected 1, got 2'),
            ([1], [1, 2], "output.r: expected 1 item [1], got 2 items [1, 2]"),
            (True, 1, "output.r: expected true, got 1"),
            ([0], [False], "output.r[0]: expected 0, got false"),
            ("1", 1, 'output.r: expected "1", got 1'),
            ({}, [], "output.r: expected {}, got []"),
            ({"a": None}, {}, "output.r.a: expected null, but there is no such key"),
        ],
    )
    def test_output_is_a_deep_subset(self, check, expected, actual, problem):
        workflow = alone(agent("a", outputs={"r": ANY}))
        result = check(workflow, agents={"a": {"r": actual}}, expect={"output": {"r": expected}})
        assert result.problems == ([problem] if problem else [])

    def test_long_texts_are_shown_where_they_differ(self, check):
        agents, output = {"a": {"r": "x" * 5000 + "cat"}}, {"r": "x" * 5000 + "dog"}
        (problem,) = check(alone(agent("a")), agents=agents, expect={"output": output}).problems
        assert 'xdog", got ..."x' in problem and problem.endswith('xcat"')

    def test_wrong_count(self, check, review, clean):
        result = check(review, agents=clean, expect={"calls": {"audit": 1, "approve": 1, "plan": 1}})
        assert result.problems == ["calls.audit: expected 1, got 2", "calls.approve: expected 1, got 0"]

    def test_wrong_prompt(self, check, review, clean):
        result = check(review, agents=clean, expect={"prompts": {"plan": "shop", "approve": "Ship"}})
        assert result.problems == [
            'prompts.plan: expected a prompt containing "shop", got "Plan for ."',
            'prompts.approve: expected a prompt containing "Ship", got no prompt',
        ]

    @pytest.mark.parametrize("outcome", ["success", "error", "paused"])
    @pytest.mark.parametrize("expect", [{}, {"error": "boom"}, {"error": "pause"}, {"paused": "approve"}])
    def test_only_the_expected_outcome_passes(self, check, review, clean, outcome, expect):
        audit = {"success": {"level": "low"}, "error": [{"error": "boom"}], "paused": {"level": "high"}}
        right = {"success": {}, "error": {"error": "boom"}, "paused": {"paused": "approve"}}
        result = check(review, agents=clean | {"audit": audit[outcome]}, expect=expect)
        assert result.passed == (expect == right[outcome]), result.report()

    def test_a_wrong_input_fails_the_case(self, check, review, clean):
        (problem,) = check(review, inputs={"rep": "."}, agents=clean).problems
        assert problem.startswith("expected success, but the run failed") and "'rep'" in problem

    def test_stub_tokens_count_towards_the_ceiling(self, check, review, clean):
        agents = clean | {"audit": [{"then": {"level": "low"}, "tokens": 40}]}
        assert check(review, agents=agents, max_tokens=80).passed
        assert check(review, agents=agents, max_tokens=79, expect={"error": "used 80 of 79"}).passed


class TestStubs:
    @pytest.mark.parametrize("expect", [{}, {"error": "no stub"}])
    @pytest.mark.parametrize(
        "fields", [{}, {"on_error": "isolate"}, {"retry": {"max": 2}}, {"backend": "claude-cli"}]
    )
    def test_a_missing_stub_fails_whatever_else_is_said(self, check, fields, expect):
        result = check(alone(agent("a", **fields)), expect=expect)
        assert result.problems == ["no stub for the agent 'a', called with {}; add one under 'agents'"]

    def test_a_missing_stub_is_not_a_dropped_item(self, check):
        worker = agent("a", inputs={"x": INT}, outputs={"x": INT}, on_error="drop_item")
        assert "no stub for the agent 'a'" in check(fan(worker, [1])).problems[0]

    def test_no_rule_matching_shows_the_call(self, check, review, clean):
        agents = clean | {"audit": [{"when": {"check": "auth"}, "then": {"level": "low"}}]}
        (problem,) = check(review, agents=agents, expect={"error": "no rule"}).problems
        assert problem == (
            "no rule matched the call of 'audit' (index 1, round 1, attempt 1) "
            'with the inputs {"check": "docs"}'
        )

    @pytest.mark.parametrize(
        "selector", [{"when": {"check": "x"}}, {"index": 2}, {"round": 2}, {"attempt": 2}]
    )
    def test_a_stale_selector_fails(self, check, review, clean, selector):
        rules = [selector | {"then": {"level": "high"}}, {"then": {"level": "low"}}]
        (problem,) = check(review, agents=clean | {"audit": rules}).problems
        assert problem.startswith(f"stale selector: rule 1 of 'audit', {{\"{next(iter(selector))}\"")

    def test_selectors_of_a_node_that_did_not_run_are_not_stale(self, check, review, clean):
        assert check(review, agents=clean, humans={"approve": [{"round": 3, "then": {"ship": True}}]}).passed

    @pytest.mark.parametrize("ports", [{"level": "dire"}, {"level": None}, {}])
    def test_a_stub_that_breaks_its_ports_schema_fails(self, check, review, clean, ports):
        (problem,) = check(review, agents=clean | {"audit": ports}).problems
        assert "node 'audit[0]' failed" in problem and "'level'" in problem

    def test_the_first_matching_rule_wins(self, check, review):
        agents = {
            "plan": [
                {"round": 2, "then": {"checks": ["a", "b", "b"], "score": 7}},
                {"then": {"checks": [], "score": 1}},
            ],
            "audit": [
                {"when": {"check": "b"}, "index": 2, "then": {"level": "low"}},
                {"when": {"check": "b"}, "then": {"level": "high"}},
                {"then": {"level": "low"}},
            ],
        }
        expect = {"output": {"levels": ["low", "high", "low"]}, "calls": {"plan": 2}}
        assert check(review, agents=agents, signals={"go": True}, expect=expect).problems == []

    def test_when_is_a_deep_subset(self, check):
        wanted = [{"a": True}, {"a": 1}, {"a": None}, {"a": {"b": [{"c": 1}]}}, {"a": {}}]
        rules = [{"when": {"x": x}, "then": {"x": number}} for number, x in enumerate(wanted)]
        items = [
            {"a": 1.0, "z": 0},
            {"a": True},
            {"a": {"b": [{"c": 1, "d": 2}]}},
            {"a": {"b": []}},
            {"a": None},
            {},
            5,
        ]
        workflow = fan(agent("a", inputs={"x": ANY}, outputs={"x": INT}), items)
        expect = {"output": {"results": [1, 0, 3, 4, 2, -1, -1]}}
        assert check(workflow, agents={"a": [*rules, {"then": {"x": -1}}]}, expect=expect).problems == []

    def test_retries_do_not_wait(self, check):
        workflow = alone(agent("a", retry={"max": 1, "backoff": 3600}))
        result = check(workflow, agents={"a": [{"attempt": 1, "error": "busy"}, {"then": {"r": "ok"}}]})
        assert result.report().splitlines() == [
            "trace:",
            "  a  stub     attempt 1: failed: busy",
            '  a  stub     attempt 2: {"r": "ok"}',
        ]

    @pytest.mark.parametrize(
        "fields",
        [
            {"backend": "codex-cli"},
            {"provider": "ollama", "model": "m", "web_search": True},
            {"mcp_servers": {"vault": {"command": "no-such-program", "env": {"TOKEN": "${NOT_SET}"}}}},
            {"tools": ["lookup"]},
            {"skills": ["flow"]},
        ],
    )
    def test_a_stubbed_agent_needs_nothing(self, check, fields):
        workflow = alone(agent("a", **fields), tools={"lookup": "no_such_module:lookup"})
        assert check(workflow, agents={"a": {"r": "ok"}}).problems == []

    def test_scripts_are_stubbed_only_when_allowed(self, check):
        workflow = alone({"id": "s", "type": "script", "run": "no_such_module:step", "outputs": []})
        assert check(workflow, scripts={"s": {}}).problems == [
            "stubbing a script ('s') needs --allow-script-stub"
        ]
        assert check(workflow, scripts={"s": {}}, allow_script_stub=True).problems == []

    def test_ids_are_text(self, check):
        name = "a/b#2[0]"
        expect = {"calls": {name: 1}, "prompts": {name: "Go"}}
        assert check(alone(agent(name)), agents={name: {"r": "ok"}}, expect=expect).problems == []


class TestSubflows:
    @staticmethod
    def around(node):
        return document([subflow("child", alone(node))], [edge("child", "$output", "r")])

    def test_a_stub_replaces_it_whole(self, check):
        fields = {"subflows": {"child": {"r": "hi"}}, "expect": {"output": {"r": "hi"}}}
        assert check(self.around(agent("a")), **fields).problems == []

    def test_without_a_stub_it_runs(self, check):
        expect = {"output": {"r": "real"}, "calls": {"child": 1, "child/s": 1}}
        assert check(self.around(script("s", "return 'real'", {}, {"r": TEXT})), expect=expect).problems == []

    def test_an_agent_inside_is_a_missing_stub(self, check):
        (problem,) = check(self.around(agent("a", on_error="isolate"))).problems
        assert "'child/a'" in problem and "stub the subflow 'child' whole" in problem

    def test_a_person_inside_can_be_awaited_or_answer(self, check):
        workflow = self.around(human("h", outputs={"r": TEXT}))
        assert check(workflow, expect={"paused": "child/h"}).problems == []
        assert check(workflow, signals=["go"], expect={"output": {"r": "approved"}}).problems == []
        assert check(workflow, answers={"child/h": "no"}, expect={"output": {"r": "no"}}).problems == []
        assert check(workflow, signals=["go"], answers={"child#2/h": "no"}).problems == [
            "the answer to 'child#2/h' was never asked for"
        ]


def test_each_case_has_an_empty_workspace_that_is_then_removed(write_suite):
    body = """
        assert not list(ctx.workspace.iterdir())
        (ctx.workspace / 'left').touch()
        return str(ctx.workspace)
    """
    suite = load_suite(write_suite(alone(script("s", body, {}, {"r": TEXT})), {}, {}))
    results = [run_case(suite, case) for case in suite.cases]
    assert [result.problems for result in results] == [[], []]
    assert not any(Path(result.seen.envelope["output"]["r"]).exists() for result in results)


def test_a_long_trace_loses_its_middle_unless_it_is_asked_for(check):
    result = check(fan(agent("a", inputs={"x": INT}, outputs={"x": INT}), [1] * 100), agents={"a": {"x": 2}})
    assert "... 40 more" in result.report() and "a[50]" not in result.report()
    assert result.report(whole_trace=True).count(" stub ") == 100


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "1"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)


@given(JSON, JSON)
def test_values_are_subsets_of_each_other_only_if_they_are_the_same(first, second):
    assert is_subset(first, first) and is_subset({"a": first}, {"a": first, "b": second})
    is_same = json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)
    assert (is_subset(first, second) and is_subset(second, first)) == is_same
