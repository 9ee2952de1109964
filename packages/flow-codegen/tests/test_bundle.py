"""`flow generate --portable`."""

import shutil
from importlib import metadata

import pytest

from flow_codegen import BundleError, write_bundle
from flow_schema import load_workflow
from support.command import flow, run_program
from support.documents import TEXT, agent, alone, document, edge, ports, save, subflow

OWN_FILES = {"README.md", "__main__.py", "flow-bundle.json", "requirements.txt", "workflow.py"}
NODE = {"id": "a", "type": "script", "run": "steps:go", "outputs": ports({"r": TEXT})}


def steps(body):
    return f"from pathlib import Path\n\ndef go(ctx):\n    {body}\n"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def source(tmp_path, write):
    write({"source/steps.py": steps("return str(ctx.workspace)")})
    return save(tmp_path / "source", alone(NODE))


@pytest.fixture
def bundle(tmp_path):
    return tmp_path / "bundle"


def test_runs_elsewhere_without_its_sources(tmp_path, write, bundle, bare_python):
    write(
        {
            "source/top/steps.py": steps("import kit.words; return kit.words.read()"),
            "source/top/neighbour.py": "",
            "source/top/notes.txt": "",
            "source/top/unrelated/other.py": "",
            "source/top/kit/__init__.py": "",
            "source/top/kit/words.py": "from . import files\nread = files.read\n",
            "source/top/kit/files.py": steps("pass") + "read = Path(__file__).with_name('w.txt').read_text",
            "source/top/kit/w.txt": "packaged",
            "source/child/steps.py": steps(
                "return Path(__file__).with_name('data').joinpath('d.txt').read_text()"
            ),
            "source/child/data/d.txt": "included",
        }
    )
    save(tmp_path / "source/child", alone(NODE))
    edges = [edge("a", "$output", "r:top"), edge("b", "$output", "r:child")]
    path = save(tmp_path / "source/top", document([NODE, subflow("b", "../child/flow.json")], edges))
    made = flow("generate", path, "--portable", "-o", bundle, "--include", "source/child/data", cwd=tmp_path)
    assert made.exit_code == 0 and "Third-party imports: none" in made.stderr, str(made)
    assert {name.removeprefix("code/") for name in contents(bundle).keys() - OWN_FILES} == {
        *("top/steps.py", "top/neighbour.py", "child/steps.py", "child/data/d.txt"),
        *("top/kit/__init__.py", "top/kit/words.py", "top/kit/files.py", "top/kit/w.txt"),
    }
    assert not any(str(tmp_path).encode() in data for data in contents(bundle).values())
    shutil.rmtree(tmp_path / "source")
    moved = shutil.move(bundle, tmp_path / "moved")
    assert run_program(bare_python, moved, cwd="/").output == {"top": "packaged", "child": "included"}


def test_requirements_are_pinned_at_any_remove(source, write, bundle):
    write({"source/steps.py": steps("import os, pytest, nobody_has_this")})
    made = write_bundle(load_workflow(source), bundle)
    assert (made.third_party, made.unresolved) == (("nobody_has_this", "pytest"), ("nobody_has_this",))
    lines = made.requirements_file.read_text().splitlines()
    assert {f"{name}=={metadata.version(name)}" for name in ("pytest", "pluggy")} <= set(lines)
    assert [line[0] for line in lines if "nobody_has_this" in line] == ["#"]
    assert "`nobody_has_this`, `pytest`" in (bundle / "README.md").read_text()


def test_skills_and_tools_are_carried(tmp_path, write, bundle):
    skill = "---\nname: tone\ndescription: d\n---\nBe brief.\n"
    write({"source/skills/tone/SKILL.md": skill, "source/kit.py": "def add(a: int): ...\n"})
    node = agent("a", tools=["add"], skills=["tone"], model="m")
    path = save(tmp_path / "source", alone(node, provider="openai", tools={"add": "kit:add"}))
    made = write_bundle(load_workflow(path), bundle)
    assert (bundle / "code/kit.py").exists() and '"Be brief."' in (bundle / "workflow.py").read_text()
    assert f"openai=={metadata.version('openai')}" in made.requirements
    assert not any(line.startswith("flow") for line in made.requirements)


def test_secrets_and_workspaces_stay_behind(source, tmp_path, write, monkeypatch):
    private = [".env", ".env.local", "data/prod.env", "runtime/out.txt", "work/out.txt", ".git/config"]
    write(
        {f"source/{name}": "PRIVATE" for name in [*private, ".venv/pyvenv.cfg"]} | {"source/data/a.csv": ""}
    )
    (tmp_path / "source/data/settings").symlink_to("../.env")
    (tmp_path / "source/data/loop").symlink_to("..")
    monkeypatch.setenv("FLOW_WORKSPACE", str(tmp_path / "source/work"))
    inside = tmp_path / "source/bundle"
    for _ in range(2):
        write_bundle(load_workflow(source), inside, include=[source.parent])
        assert contents(inside).keys() - OWN_FILES == {"code/steps.py", "code/flow.json", "code/data/a.csv"}


@pytest.mark.parametrize(
    ("name", "reason"), [(".env", ".env files"), ("runtime", "the workspace"), ("absent", "no such file")]
)
def test_refused_includes(name, reason, source, write, bundle):
    write({"source/.env": "", "source/runtime/a": ""})
    with pytest.raises(BundleError, match=reason):
        write_bundle(load_workflow(source), bundle, include=[source.parent / name])
    assert not bundle.exists()


@pytest.mark.parametrize(
    "name", ["bundle", "bundle/mine.txt", "bundle/flow-bundle.json", "bundle/workflow.py"]
)
def test_what_is_not_a_bundle_is_left_alone(name, source, tmp_path, write, bundle):
    write({name: "[]"})
    before = contents(tmp_path)
    with pytest.raises(BundleError, match="not a bundle"):
        write_bundle(load_workflow(source), bundle)
    assert contents(tmp_path) == before


def test_regenerating_keeps_the_workspace_and_drops_old_code(source, write, bundle, bare_python, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    write({"source/old.py": ""})
    write_bundle(load_workflow(source), bundle)
    assert run_program(bare_python, bundle).output == {"r": str(bundle / "runtime")}
    write({"bundle/runtime/result.txt": "kept", "bundle/.env": "kept"})
    (source.parent / "old.py").unlink()
    save(source.parent, document([NODE], [edge("a", "$output", "r:s")]))
    write_bundle(load_workflow(source), bundle)
    assert run_program(bare_python, bundle).output == {"s": str(bundle / "runtime")}
    assert not (bundle / "code/old.py").exists()
    assert (bundle / "runtime/result.txt").read_text() == (bundle / ".env").read_text() == "kept"


def test_file_added_to_a_bundle_is_not_replaced(source, write, bundle):
    write_bundle(load_workflow(source), bundle)
    write({"bundle/code/extra.py": "mine", "source/extra.py": "theirs"})
    before = contents(bundle)
    with pytest.raises(BundleError, match=r"extra\.py is not part of the earlier bundle"):
        write_bundle(load_workflow(source), bundle)
    assert contents(bundle) == before


def test_failure_to_fetch_wheels_keeps_the_earlier_bundle(source, write, bundle, monkeypatch):
    write_bundle(load_workflow(source), bundle)
    before = contents(bundle)
    write({"source/steps.py": steps("import pluggy")})
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(BundleError, match=r"(?s)cannot fetch the wheels.*pluggy"):
        write_bundle(load_workflow(source), bundle, offline=True)
    assert contents(bundle) == before


def test_offline_warns_of_an_import_that_it_cannot_supply(source, write, bundle):
    write({"source/steps.py": steps("import nobody_has_this")})
    made = flow("generate", source, "--portable", "--offline", "-o", bundle)
    assert made.exit_code == 0 and "warning" in made.stderr and "nobody_has_this" in made.stderr


def test_same_workflow_gives_same_bundle(source, tmp_path):
    first, second = (write_bundle(load_workflow(source), tmp_path / name).folder for name in "ab")
    assert contents(first) == contents(second)


@pytest.mark.parametrize(
    "server",
    [
        {"command": "python", "args": ["tools/server.py"]},
        {"command": "python", "args": ["./server.py"], "cwd": "tools"},
        {"command": "python", "args": ["../child/tools/server.py", "/etc", "x" * 5000]},
        {"command": "python", "args": ["-m", "server"], "cwd": "tools"},
    ],
)
def test_a_subflows_mcp_server_is_carried(tmp_path, write, bundle, server):
    write({"child/tools/server.py": "import sums", "child/tools/sums.py": "import pluggy"})
    save(tmp_path / "child", alone(agent("a", backend="claude-cli", mcp_servers={"s": server})))
    save(tmp_path / "other", alone(agent("a", backend="claude-cli", mcp_servers={"s": {"command": "npx"}})))
    children = [subflow(name, f"{name}/flow.json") for name in ("child", "other")]
    made = write_bundle(load_workflow(save(tmp_path, document(children, []))), bundle)
    assert contents(bundle).keys() - OWN_FILES == {"code/child/tools/server.py", "code/child/tools/sums.py"}
    assert made.third_party == ("pluggy",) and (bundle / "code/other").is_dir()
