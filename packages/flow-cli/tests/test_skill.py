import re
from importlib.resources import files

import pytest

from flow_cli.group import COMMANDS
from flow_schema import load_workflow
from support.command import flow
from support.documents import agent, alone, save
from support.model_server import ModelServer

SKILL = files("flow_cli.skills.flow").joinpath("SKILL.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"^```\w+ file=(\S+)\n(.*?)^```$", SKILL, re.MULTILINE | re.DOTALL))


def test_every_example_is_valid_and_passes_its_suite(tmp_path):
    assert SKILL.count("```") == 2 * len(EXAMPLES)
    for name, text in EXAMPLES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    for name in EXAMPLES:
        assert ".test." in name or load_workflow(tmp_path / name).warnings == ()
    result = flow("test", tmp_path)
    assert result.exit_code == 0 and "4 passed" in result.stdout, result


def test_every_command_and_option_that_it_names_exists():
    options = {}
    for command, rest in re.findall(r"`flow (\w+)([^`]*)`", SKILL):
        assert command in COMMANDS
        options.setdefault(command, set()).update(re.findall(r"--[\w-]+", rest))
    for command, named in options.items():
        assert not named or named <= set(re.findall(r"--[\w-]+", flow(command, "--help").stdout))


@pytest.mark.parametrize("skills", [[], ["flow"]])
def test_it_reaches_only_a_node_that_lists_it(tmp_path, skills):
    path = save(tmp_path, alone(agent("a", skills=skills), provider="anthropic", defaults={"model": "m"}))
    with ModelServer(["done"]) as server:
        assert flow("run", path, env=server.env).output == {"r": "done"}
    instructions = server.requests[0].system or ""
    assert ("## The cycle" in instructions) == bool(skills)
    assert "name: flow" not in instructions
