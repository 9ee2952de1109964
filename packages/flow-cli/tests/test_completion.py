"""Completion, by typing Tab at a real interactive bash."""

import os
import sys
from pathlib import Path

import pexpect
import pytest

from flow_cli.group import COMMANDS
from support.command import FLOW, flow, run_program


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    """Gives what the line has become after a Tab."""
    folder = tmp_path_factory.mktemp("completion")
    (folder / "my review.toml").touch()
    (folder / "scratch").mkdir()
    (folder / "screen.json").touch()
    env = {"PATH": f"{Path(FLOW).parent}:{os.environ['PATH']}", "HOME": str(folder), "TERM": "dumb"}
    bash = pexpect.spawn("bash", ["--norc", "-i"], cwd=folder, env=env, encoding="utf-8", timeout=60)
    bash.sendline('eval "$(_FLOW_COMPLETE=bash_source flow)"; complete -F _flow_completion xdog-flow')
    bash.sendline(r"""bind -x '"\C-t": echo "LINE""<$READLINE_LINE>"; READLINE_LINE='; echo RE''ADY""")
    bash.expect("READY")

    def press_tab(line):
        bash.send(f"{line}\t\x14")
        bash.expect("LINE<(.*?)>")
        return bash.match[1]

    yield press_tab
    bash.close(force=True)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("flow val", "flow validate "),
        ("xdog-flow gen", "xdog-flow generate "),
        ("flow runs pr", "flow runs prune "),
        ("flow runs list --status pau", "flow runs list --status paused "),
        ("flow run x.json --max-t", "flow run x.json --max-tokens "),
        ("flow run x.json --input a=1 --no-rec", "flow run x.json --input a=1 --no-record "),
        ("flow rerun RUN --fr", "flow rerun RUN --from "),
        ("flow run my", r"flow run my\ review.toml "),
        ("flow run --dry-run my", r"flow run --dry-run my\ review.toml "),
        ("flow run x.json --workspace scr", "flow run x.json --workspace scratch/"),
        ("flow mcp screen.json my", r"flow mcp screen.json my\ review.toml "),
        ("flow init --skill scr", "flow init --skill scratch/"),
    ],
)
def test_bash(complete, typed, completed):
    assert complete(typed) == completed


def test_the_commands_are_listed_without_importing_them():
    env = {"_FLOW_COMPLETE": "bash_complete", "COMP_WORDS": "flow ", "COMP_CWORD": "1"}
    result = run_program(sys.executable, "-v", "-m", "flow_cli", env=env)
    assert result.stdout.split() == [f"plain,{name}" for name in COMMANDS]
    assert "flow_cli.commands" not in result.stderr


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_script(shell):
    assert f"_FLOW_COMPLETE={shell}_complete" in flow(env={"_FLOW_COMPLETE": f"{shell}_source"}).stdout
