"""Every workflow among the examples has a suite that passes with full coverage."""

import pytest

from flow_testing.discovery import is_suite_file
from support.command import REPOSITORY, flow

EXAMPLES = sorted(folder for folder in (REPOSITORY / "examples").iterdir() if folder.is_dir())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda folder: folder.name)
def test_suites_pass_and_cover_every_workflow(example):
    before = sorted(example.rglob("*"))

    result = flow("test", ".", "--fail-under=100", cwd=example)

    assert result.exit_code == 0, str(result)
    workflows = [file for file in before if file.suffix in (".json", ".toml") and not is_suite_file(file)]
    beside = [file.name for file in workflows if file.parent == example]
    assert beside and all(f"100% {name}\n" in result.stdout for name in beside), str(result)
    assert sorted(example.rglob("*")) == before
