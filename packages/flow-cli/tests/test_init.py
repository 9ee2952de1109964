import json
import shlex

import jsonschema
import pytest

from flow_schema import load_workflow, read_source
from support.command import flow
from support.model_server import ModelServer


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("path", "file", "name"),
    [
        ("it's new/v1.2", "it's new/v1.2/workflow.json", "v1.2"),
        ('say "hé".TOML', 'say "hé".TOML', 'say "hé"'),
    ],
)
def test_the_suggested_commands_work_without_a_key(tmp_path, path, file, name):
    lines = flow("init", path, cwd=tmp_path).stdout.splitlines()
    test, dry_run, _ = (shlex.split(line)[1:] for line in lines if line.startswith("  flow "))

    tested = flow(*test, cwd=tmp_path)
    assert tested.exit_code == 0 and "3 passed" in tested.stdout, tested
    assert flow(*dry_run, cwd=tmp_path).output["tagline"].startswith("DRYRUN")
    workflow = load_workflow(tmp_path / file)
    assert (workflow.name, workflow.warnings) == (name, ())


def test_the_starter_revises_with_a_model(tmp_path):
    flow("init", cwd=tmp_path)
    with ModelServer(["one two three", "one two"]) as server:
        result = flow("run", "workflow.json", "--input", "max_words=2", cwd=tmp_path, env=server.env)
    assert result.output == {"tagline": "one two"}
    assert "Use at most 2." in server.requests[1].last.text


@pytest.mark.parametrize("file", ["a.json", "a.toml"])
def test_the_schema_is_beside_the_starter_and_accepts_it(tmp_path, file):
    flow("init", tmp_path / file)
    document = read_source(tmp_path / file).document
    validator = jsonschema.Draft202012Validator(json.loads((tmp_path / document["$schema"]).read_bytes()))
    validator.validate(document)
    assert not validator.is_valid(document | {"nodez": []})


@pytest.mark.parametrize("existing", ["workflow.json", "workflow.test.json"])
def test_a_file_in_the_way_stops_everything(tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    result = flow("init", ".", "--skill", "skills", cwd=tmp_path)
    assert result.exit_code == 1 and f"{existing} already exists" in result.stderr
    assert contents(tmp_path) == {existing: b"mine"}


def test_a_dangling_link_is_not_written_through(tmp_path):
    (tmp_path / "workflow.json").symlink_to("elsewhere.json")
    assert flow("init", cwd=tmp_path).exit_code == 1
    assert contents(tmp_path) == {}


def test_a_schema_that_is_there_is_shared(tmp_path):
    (tmp_path / "flow.schema.json").write_text("{}")
    assert flow("init", "second.json", cwd=tmp_path).exit_code == 0
    assert sorted(contents(tmp_path)) == ["flow.schema.json", "second.json", "second.test.json"]
    assert (tmp_path / "flow.schema.json").read_text() == "{}"


@pytest.mark.parametrize("path", ["a.yaml", "a.svg", "a.test.json", "flow.schema.json", "notes/a.json"])
def test_an_unusable_path_is_explained(tmp_path, path):
    (tmp_path / "notes").write_text("a file")
    result = flow("init", path, cwd=tmp_path)
    assert result.exit_code in (1, 2) and "Error: " in result.stderr and "Traceback" not in result.stderr
    assert list(contents(tmp_path)) == ["notes"]


@pytest.mark.parametrize("folder", [".claude/skills", ".claude/skills/flow"])
def test_the_skill_is_copied_alone_and_an_edited_copy_is_kept(tmp_path, folder):
    copy = tmp_path / ".claude/skills/flow/SKILL.md"
    assert flow("init", "--skill", folder, cwd=tmp_path).exit_code == 0
    assert list(contents(tmp_path)) == [".claude/skills/flow/SKILL.md"]
    assert copy.read_text(encoding="utf-8").startswith("---\nname: flow\ndescription: ")
    assert "Unchanged" in flow("init", "--skill", folder, cwd=tmp_path).stdout

    copy.write_text("edited")
    assert flow("init", "--skill", folder, cwd=tmp_path).exit_code == 1
    assert copy.read_text() == "edited"
