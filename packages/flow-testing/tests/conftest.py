import pytest

from flow_testing import load_suite, run_case
from support.documents import BOOL, INT, TEXT, agent, array, document, edge, human, save, script, when


@pytest.fixture
def review():
    """Plans in a loop, audits each check, and asks a person if any finding is severe."""
    nodes = [
        agent("plan", "Plan for {{ repo }}", {"repo": TEXT}, {"checks": array(TEXT), "score": INT}),
        agent("audit", "Audit {{ check }}", {"check": TEXT}, {"level": {"enum": ["low", "high"]}}),
        script("count", "return levels.count('high')", {"levels": array({})}, {"severe": INT}),
        human("approve", "go", {"severe": INT}, {"ship": BOOL}, prompt="Ship with {{ severe }} severe?"),
        script("publish", "return True", {}, {"ship": BOOL}),
    ]
    edges = [
        edge("$in", "plan", "repo"),
        edge("plan", "plan", when=when("score", "lt", "7"), loop={"max": 2}),
        edge("plan", "audit", "checks:check", fan_out="checks"),
        edge("audit", "count", "level:levels"),
        edge("count", "approve", "severe", when=when("severe", "gt", "0")),
        edge("count", "publish", when="else"),
        edge("audit", "$output", "level:levels"),
        edge("approve", "$output", "ship"),
        edge("publish", "$output", "ship"),
    ]
    return document(nodes, edges, state={"repo": "."}, provider="openai", defaults={"model": "scripted"})


@pytest.fixture
def clean():
    """Stubs with which `review` finds nothing and publishes."""
    return {"plan": {"checks": ["auth", "docs"], "score": 9}, "audit": {"level": "low"}}


@pytest.fixture
def write_suite(tmp_path):
    def write_suite(workflow, *cases, name="flow"):
        save(tmp_path, {"provider": "openai", "defaults": {"model": "unused"}} | workflow, f"{name}.json")
        return save(tmp_path, {"cases": cases}, f"{name}.test.json")

    return write_suite


@pytest.fixture
def check(write_suite):
    """Run one case, given by its fields."""

    def check(workflow, allow_script_stub=False, **fields):
        suite = load_suite(write_suite(workflow, fields))
        return run_case(suite, suite.cases[0], allow_script_stub=allow_script_stub)

    return check
