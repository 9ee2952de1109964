"""The interpreter, the module and the bundle do the same."""

import pytest

from parity.features import FEATURES
from parity.harness import assert_parity
from parity.scenarios import CONFORMANCE, EXAMPLES, random_graphs
from support.command import REPOSITORY, flow
from support.conformance import INVALID_CASES

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]


@pytest.mark.parametrize("scenario", [*CONFORMANCE, *EXAMPLES, *FEATURES, *random_graphs(150)], ids=str)
def test_engines_agree(scenario, generated, tmp_path):
    assert_parity(scenario, tmp_path, **generated)


def test_no_example_is_left_out():
    folders = {path.parent.name for path in REPOSITORY.glob("examples/*/workflow.toml")}
    assert folders <= {scenario.name for scenario in EXAMPLES}


@pytest.mark.parametrize("case", INVALID_CASES, ids=str)
def test_what_cannot_run_is_not_generated(case, tmp_path):
    workflow = case.write(tmp_path)
    refused = flow("run", workflow)
    for options in ([], ["--portable"]):
        result = flow("generate", workflow, "-o", tmp_path / "out", *options)
        assert (result.exit_code, result.stdout) == (1, "")
        assert case.expect["invalid"] in result.stderr and refused.stderr in result.stderr
        assert not (tmp_path / "out").exists()
