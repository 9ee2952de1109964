"""Mermaid's own parser, from npm, must find in our output the graph that we meant."""

import json
import shutil
from pathlib import Path

import pytest

from flow_cli.diagrams.outline import outline_of
from flow_schema import read_source
from support.awkward import awkward_workflow
from support.command import REPOSITORY, flow, run_program
from support.documents import save

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(280),
    pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed"),
]


def meant_by(file):
    outline = outline_of(read_source(file).document)
    labels = {each.id: "\n".join(filter(None, (each.title, each.caption))) for each in outline.vertices}
    edges = [[labels[link.source], labels[link.target], "\n".join(link.label)] for link in outline.links]
    return {"nodes": list(labels.values()), "edges": edges}


@pytest.mark.parametrize("version", ["11", "13"])
def test_examples_and_awkward_ids_parse_as_meant(tmp_path, version):
    options = ["--ignore-scripts", "--no-audit", "--no-fund", f"--prefix={tmp_path}"]
    installed = run_program("npm", "install", *options, f"mermaid@{version}", "jsdom@26", timeout=200)
    assert installed.exit_code == 0, str(installed)
    parser = shutil.copy(Path(__file__).with_name("parse_mermaid.mjs"), tmp_path)
    examples = [file for file in sorted(REPOSITORY.glob("examples/*/*.toml")) if ".test." not in file.name]
    assert examples
    files = [*examples, save(tmp_path, awkward_workflow())]
    charts = [flow("graph", file, "--mermaid").stdout for file in files]
    found = run_program("node", parser, stdin=json.dumps(charts)).json
    if version == "11":
        assert found == list(map(meant_by, files))
    else:
        assert len(found) == len(files) and all(kind.startswith("flowchart") for kind in found)
    assert run_program("node", parser, stdin=json.dumps(['flowchart TB\n a["b"] --> end'])).exit_code == 1
