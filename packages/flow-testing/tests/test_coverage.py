import pytest

from flow_testing import Coverage, load_suite, run_case
from support.documents import INT, TEXT, agent, alone, document, edge, increment, save, subflow, when


def measure(*paths):
    coverage = Coverage()
    for suite in map(load_suite, paths):
        for case in suite.cases:
            coverage.add(suite, run_case(suite, case))
    return coverage


def gaps(*paths):
    return [gap for workflow in measure(*paths).workflows for gap in workflow.gaps]


def test_nodes_guards_and_loops_are_named(write_suite, review, clean):
    path = write_suite(review, {"agents": clean})
    assert gaps(path) == [
        "node 'approve' never ran",
        "guard on 'plan'->'plan' was never true",
        "loop 'plan'->'plan' never repeated",
        "guard on 'count'->'approve' was never true",
        "guard 'else' on 'count'->'publish' was never false",
    ]
    assert measure(path).percent == pytest.approx(100 * 7 / 12)


def test_suites_of_one_workflow_add_up(write_suite, review, clean, tmp_path):
    agents = {"plan": {"checks": ["auth"], "score": 1}, "audit": {"level": "high"}}
    cases = [{"agents": agents, "signals": {"go": False}}]
    other = save(tmp_path, {"workflow": "flow.json", "cases": cases}, "other.test.json")
    assert measure(write_suite(review, {"agents": clean}), other).percent == 100


def test_a_failed_edge_must_be_taken_and_not_taken(write_suite):
    workflow = document([agent("a"), agent("b")], [edge("a", "b", when="failed")])
    works, fails = {"agents": {"a": {"r": ""}}}, {"agents": {"a": [{"error": "x"}], "b": {"r": ""}}}
    assert gaps(write_suite(workflow, fails)) == ["guard 'failed' on 'a'->'b' was never false"]
    assert gaps(write_suite(workflow, works, fails)) == []


def test_a_guard_whose_source_was_skipped_went_neither_way(write_suite):
    positive = when("x", "gt", "0")
    edges = [edge("$in", "a", "x", when=positive), edge("a", "$output", "x", when=positive)]
    workflow = document([increment("a")], edges, state={"x": 1}, in_schema={"x": INT})
    assert gaps(write_suite(workflow, {}, {"inputs": {"x": 0}})) == [
        "guard on 'a'->'$output' was never false"
    ]


def test_a_guard_on_a_gathered_list(write_suite, review, clean):
    review["edges"].append(edge("audit", "$output", "level:bad", when=when("level", "contains", "high")))
    assert "guard on 'audit'->'$output' (edges[9]) was never true" in gaps(
        write_suite(review, {"agents": clean})
    )


def test_a_subflow_is_measured_once_a_case_runs_inside_it(write_suite):
    child = alone(increment("s"), state={"x": 1}, in_schema={"x": INT})
    child["edges"].append(edge("$in", "s", "x", when=when("x", "gt", "0")))
    workflow = document([subflow("child", child)])
    assert gaps(write_suite(workflow, {"subflows": {"child": {"x": 2}}})) == []
    _, inner = measure(write_suite(workflow, {})).workflows
    assert (inner.within, inner.gaps) == ("child", ["guard on '$in'->'s' was never false"])


def test_a_refused_run_covers_nothing(write_suite):
    workflow = alone(agent("a"), in_schema={"topic": TEXT})
    assert measure(write_suite(workflow, {"expect": {"error": "topic"}})).percent == 0
