"""The scenarios that the default tests replay, through the real programs."""

import os

import pytest

from support.fake_cli import RECORDINGS, python_program
from support.fake_cli.scenarios import SCENARIOS
from support.model_server import ModelServer

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("scenario", SCENARIOS, ids=str)
def test_scenario(project, scenario):
    if os.environ.get("RECORD_CLIS"):
        (file := RECORDINGS / f"{scenario}.jsonl").write_text("")
        recorder = python_program(
            project.folder / "recorder", "record.py", file, project.programs / scenario.program
        )
        project.env[f"FLOW_CLI_BIN_{scenario.program.upper()}_CLI"] = recorder
    with ModelServer(scenario.reply_to) as server:
        result = project.run(server, scenario.workflow)
    scenario.check(result, project.entry)
