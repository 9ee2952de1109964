"""The examples in the README and the manual work as printed. docs/contributing.md gives the conventions."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.command import FLOW, REPOSITORY, run_program

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def check_command(command, expected, folder):
    path = f"{Path(FLOW).parent}{os.pathsep}{os.environ['PATH']}"
    printed = run_program("bash", "-c", f"exec 2>&1\n{command}", cwd=folder, env={"PATH": path})
    assert expected.strip() or printed.exit_code == 0, f"$ {command}\n{printed}"
    for line in expected.splitlines():
        pattern = ".*".join(re.escape(part) for part in " ".join(line.split()).split("..."))
        assert re.search(pattern, " ".join(printed.stdout.split())), f"$ {command}\nno {line!r} in {printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    shutil.copytree(REPOSITORY / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("runtime"))
    for language, file, text in FENCE.findall(page.read_text()):
        if file:
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_text(text)
        elif language == "python":
            result = run_program(sys.executable, "-c", text, cwd=tmp_path)
            assert result.exit_code == 0, f"{text}\n{result}"
        elif language == "console":
            for command, expected in COMMAND.findall(text):
                check_command(command, expected, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], anchor
