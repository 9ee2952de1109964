"""Finding suites, and what is refused before any case runs."""

import copy
import json
import os
import random
from contextlib import suppress
from unittest.mock import Mock

import pytest

from flow_testing import Coverage, SuiteError, find_suites, load_suite, run_case
from flow_testing.discovery import SuiteFinder
from support.documents import agent, alone, document, save, subflow

LOW = {"level": "low"}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"expects": {}}, "did you mean 'expect'"),
        ({"expect": {"outputs": {}}}, "did you mean 'output'"),
        ({"agents": {"audit": [{"rond": 1, "then": LOW}]}}, "did you mean 'round'"),
        ({"agents": {"audits": LOW}}, "no node 'audits'"),
        ({"agents": {"approve": {"ship": True}}}, "stub it under 'humans'"),
        ({"agents": {"audit": {"levl": "low"}}}, "no output port 'levl'"),
        ({"agents": {"audit": [{"then": {"levl": "low"}}]}}, "no output port 'levl'"),
        ({"agents": {"audit": [{"when": {"chek": "a"}, "then": LOW}]}}, "no input port 'chek'"),
        ({"agents": {"audit": {"then": LOW}}}, "rules go in a list"),
        ({"agents": {"audit": []}}, "empty"),
        ({"agents": {"audit": [{"then": LOW}, {"index": 1, "then": LOW}]}}, "only the last rule"),
        ({"agents": {"audit": [{"then": LOW, "error": "x"}]}}, "exactly one of 'then' and 'error'"),
        ({"agents": {"audit": [{"index": 0}]}}, "exactly one of 'then' and 'error'"),
        ({"agents": {"audit": [{"round": 0, "then": LOW}]}}, "round"),
        ({"expect": {"success": True, "error": "x"}}, "one outcome"),
        ({"expect": {"success": False}}, "can only be true"),
        ({"expect": {"error": ""}}, "error"),
        ({"expect": {"paused": "plan"}}, "not human"),
        ({"expect": {"calls": {"publsh": 0}}}, "did you mean 'publish'"),
        ({"expect": {"prompts": {"count": "x"}}}, "not agent or human"),
        ({"answers": {"plan": "x"}}, "not human"),
    ],
)
def test_a_faulty_case_is_refused_with_its_line(write_suite, review, case, message):
    with pytest.raises(SuiteError, match=rf"(?s)flow\.test\.json:\d+:\d+.*{message}"):
        load_suite(write_suite(review, case))


def test_all_faults_are_reported_at_once(write_suite, review):
    cases = [{"name": "a"}, {"name": "a"}, {"colour": 1}, {"agents": {"ghost": {}}}]
    with pytest.raises(SuiteError, match=r"(?s)two cases are named 'a'.*'colour'.*'ghost'"):
        load_suite(write_suite(review, *cases))


@pytest.mark.parametrize("content", [[], {}, {"cases": []}, {"cases": [{}], "case": 1}])
def test_a_suite_has_cases_and_nothing_unknown(write_suite, review, content):
    path = write_suite(review)
    path.write_text(json.dumps(content))
    with pytest.raises(SuiteError, match=r"flow\.test\.json"):
        load_suite(path)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"agents": {"child/a": {"r": ""}}}, "inner nodes cannot be stubbed"),
        ({"subflows": {"child": {"r": ""}}, "expect": {"calls": {"child/a": 0}}}, "stubbed whole"),
    ],
)
def test_a_subflow_is_stubbed_whole_or_not_at_all(write_suite, case, message):
    with pytest.raises(SuiteError, match=message):
        load_suite(write_suite(document([subflow("child", alone(agent("a")))]), case))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(write_suite, tmp_path, encoding):
    path = write_suite(alone(agent("a")), {"agents": {"a": {"r": "é"}}, "expect": {"output": {"r": "\xe9"}}})
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    suite = load_suite(*find_suites(tmp_path)[0])
    assert run_case(suite, suite.cases[0]).passed


def test_mutated_suites_are_refused_or_run(write_suite, review, clean):
    rules = [{"when": {"check": "auth"}, "index": 0, "then": {"level": "high"}, "tokens": 3}, {"error": "x"}]
    expect = {"paused": "approve", "output": {"ship": True}, "calls": {"plan": 1}, "prompts": {"plan": "P"}}
    case = {"name": "a", "inputs": {"repo": "."}, "signals": ["go"], "answers": {"approve": True}}
    case |= {"max_tokens": 9, "agents": clean | {"audit": rules}, "expect": expect}
    dice, reports = random.Random(6), []
    for _ in range(200):
        holder = mutant = copy.deepcopy(case)
        while True:
            key = dice.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not isinstance(holder[key], dict | list) or dice.random() < 0.3:
                break
            holder = holder[key]
        holder[key] = dice.choice([None, True, -1, 2.0, 0.5, "", "plan/", "\ud800", [], [[]], {}, {"": {}}])
        with suppress(SuiteError):
            suite = load_suite(write_suite(review, mutant))
            result = run_case(suite, suite.cases[0])
            Coverage().add(suite, result)
            reports.append(result.report().encode())
    assert 20 < len(reports) < 180


class TestFinding:
    @staticmethod
    def names(target):
        return [found.path.name for found in find_suites(target)]

    def test_a_workflow_has_its_namesakes_and_those_that_name_it(self, write_suite, review, tmp_path):
        write_suite(review, {})
        write_suite(review, {}, name="other")
        (tmp_path / "edge.TEST.TOML").write_text('workflow = "flow.json"\n[[cases]]\n')
        assert self.names(tmp_path / "flow.json") == ["edge.TEST.TOML", "flow.test.json"]

    def test_a_folder_has_all_but_hidden_and_foreign_ones(self, write_suite, review, tmp_path):
        for name in ("b", "deep/a", ".venv/c", "node_modules/d"):
            write_suite(review, {}, name=name)
        (tmp_path / "tsconfig.json").write_text('{"compilerOptions": {}}')
        (tmp_path / "tsconfig.test.json").write_text('// for jest\n{"extends": "./tsconfig.json"}')
        (tmp_path / "settings.test.toml").write_text("debug = true")
        assert self.names(tmp_path) == ["b.test.json", "a.test.json"]
        assert self.names(tmp_path / "b.json") == ["b.test.json"]

    @pytest.mark.parametrize("text", ["", "{", '{"csaes": []}'])
    def test_a_broken_suite_is_not_taken_for_a_foreign_file(self, write_suite, review, tmp_path, text):
        write_suite(review).write_text(text)
        assert self.names(tmp_path) == ["flow.test.json"]

    def test_finding_nothing_is_an_error(self, review, tmp_path):
        workflow = save(tmp_path, review)
        for target, message in [(tmp_path, r"no \*\.test"), (workflow, "has no suite"), ("gone", "no file")]:
            with pytest.raises(SuiteError, match=message):
                find_suites(target)

    def test_the_workflow_is_never_guessed(self, write_suite, review, tmp_path):
        path = write_suite(review, {})
        (tmp_path / "flow.svg").write_text("a picture")
        assert load_suite(path).plan.path.name == "flow.json"
        (tmp_path / "flow.toml").touch()
        with pytest.raises(SuiteError, match=r"flow\.json or flow\.toml"):
            load_suite(path)

    def test_a_target_chooses_among_workflows_of_one_name(self, write_suite, review, tmp_path):
        write_suite(review, {})
        (tmp_path / "flow.toml").touch()
        assert load_suite(*find_suites(tmp_path / "flow.json")[0]).plan.path.name == "flow.json"

    def test_a_broken_suite_without_a_workflow_may_be_any_workflow_s(self, write_suite, review, tmp_path):
        write_suite(review, {})
        for path in (write_suite(review, name="other"), tmp_path / "extra.test.json"):
            path.write_text('{"workflow": ')
        assert self.names(tmp_path / "flow.json") == ["extra.test.json", "flow.test.json"]

    def test_a_folder_is_listed_once_however_many_suites_it_has(self, write_suite, tmp_path, monkeypatch):
        for name in "abc":
            write_suite(alone(agent("a")), {"agents": {"a": {"r": ""}}}, name=name)
        listings = Mock()
        for lister in ("listdir", "scandir"):
            listings.attach_mock(Mock(wraps=getattr(os, lister)), lister)
            monkeypatch.setattr(os, lister, getattr(listings, lister))
        finder = SuiteFinder()
        for name in "abc":
            load_suite(*finder.find(tmp_path / f"{name}.json")[0])
        assert [str(each.args[0]) for each in listings.mock_calls].count(str(tmp_path)) == 1

    def test_paths_start_at_the_suite(self, review, tmp_path):
        workflow = save(tmp_path, review)
        path = save(tmp_path, {"workflow": "../flow.json", "cases": [{}]}, "tests/any.test.json")
        assert load_suite(path).plan.path.samefile(workflow)

    def test_a_fault_of_an_inline_workflow_is_placed_in_the_suite(self, tmp_path):
        path = save(
            tmp_path, {"cases": [{}], "workflow": {"nodes": [{"id": "a", "promt": ""}]}}, "a.test.json"
        )
        with pytest.raises(SuiteError, match=r"a\.test\.json:9:.*'promt'"):
            load_suite(path)
