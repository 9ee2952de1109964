"""Every conformance case, through the installed command."""

import pytest

from support.command import flow
from support.conformance import CASES, INVALID_CASES


@pytest.mark.parametrize("case", CASES, ids=str)
def test_run(case, tmp_path):
    case.check(flow("run", case.write(tmp_path), *case.arguments))


@pytest.mark.parametrize("case", INVALID_CASES, ids=str)
def test_validate_names_the_problem(case, tmp_path):
    case.check_refused(flow("validate", "--json", case.write(tmp_path)))
