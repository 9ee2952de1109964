"""`flow generate` without `--portable`."""

import asyncio
import os
import shutil
import sys

import pytest

from flow_codegen import BundleError, generate_module, make_module, write_module
from support.command import REPOSITORY, flow, run_program
from support.documents import (
    INT,
    TEXT,
    agent,
    alone,
    document,
    edge,
    human,
    increment,
    load,
    ports,
    save,
    script,
    subflow,
)

ADDS_ONE = document([increment("a")], [edge("$in", "a", "x"), edge("a", "$output", "x")], state={"x": 1})
LOCAL = alone({"id": "a", "type": "script", "run": "steps:go", "outputs": ports({"r": TEXT})})
STEPS = {"steps.py": "def go(ctx):\n    return str(ctx.workspace)\n"}
RICH = alone(script("a", "(ctx.workspace / 'ran').touch(); return 1", outputs={"x": {"minimum": 0}}))
MODEL = {"provider": "openai", "defaults": {"model": "m"}}


def test_standard_output_is_the_module(tmp_path, bare_python):
    made = flow(
        "generate", save(tmp_path, ADDS_ONE | {"name": "café"}), env={"LC_ALL": "C", "PYTHONUTF8": "0"}
    )
    assert (made.exit_code, made.stderr) == (0, "")
    (tmp_path / "wf.py").write_text(made.stdout, encoding="utf-8")
    result = run_program(bare_python, tmp_path / "wf.py", "--input", "x=41")
    assert (result.output, result.context["workflow"]) == ({"x": 42}, "café")


def test_same_workflow_gives_same_bytes_anywhere(tmp_path):
    texts = set()
    for seed in "12":
        shutil.copytree(REPOSITORY / "examples/tickets", tmp_path / seed)
        texts.add(flow("generate", tmp_path / seed / "workflow.toml", env={"PYTHONHASHSEED": seed}).stdout)
    [text] = texts
    assert text.index("def script_tally") < text.index("def build()") < text.index("class Builder")


def test_can_be_imported_and_called(tmp_path, import_file):
    write_module(load(tmp_path, ADDS_ONE), tmp_path / "wf.py")
    module = import_file(tmp_path / "wf.py")
    assert module.run_sync(inputs={"x": 2}).output == {"x": 3}
    assert asyncio.run(module.run(inputs={"x": 3})).output == {"x": 4}
    with pytest.raises(module.WorkflowExecutionError, match="'x'"):
        module.run_sync(inputs={"x": "two"})


def test_imported_module_pauses_and_resumes(tmp_path, import_file):
    write_module(load(tmp_path, alone(human("h"))), tmp_path / "wf.py")
    module = import_file(tmp_path / "wf.py")
    with module.SQLiteCheckpointStore(tmp_path / "runs") as store:
        with pytest.raises(module.WorkflowPaused):
            module.run_sync(checkpoint=store, run_id="r")
        assert module.run_sync(checkpoint=store, run_id="r", signals={"go": "ok"}).output == {"answer": "ok"}


def test_imported_module_is_unaffected_by_a_later_edit(tmp_path, import_file):
    path = tmp_path / "wf.py"
    text = write_module(load(tmp_path, ADDS_ONE), path).text
    module = import_file(path)
    path.write_text(text.replace("return x + 1", "return x + 5"))
    assert module.run_sync().output == {"x": 2}
    assert import_file(path).run_sync().output == {"x": 6}


def test_can_be_extended_by_hand(tmp_path, bare_python):
    added = (
        'flow.human("h", signal="go", outputs={"said": {"type": "string"}})\n'
        '    flow.edge("a", "h", when={"gt": {"value": "{{ x }}", "text": "1"}})\n'
        '    flow.edge("h", "$output", {"said": "said"})\n'
        "    return flow.build()"
    )
    text = generate_module(load(tmp_path, ADDS_ONE))
    (tmp_path / "wf.py").write_text(text.replace("return flow.build()", added), newline="\r\n")
    assert run_program(bare_python, tmp_path / "wf.py", "--signal=go=hi").output == {"x": 2, "said": "hi"}
    (tmp_path / "wf.py").write_text(text.replace("return flow.build()", 'flow.agent("b")'))
    assert "generate it again" in run_program(bare_python, tmp_path / "wf.py").envelope["message"]


def test_piped_module_asks_to_be_saved(tmp_path, bare_python):
    result = run_program(bare_python, "-", stdin=generate_module(load(tmp_path, ADDS_ONE)), cwd=tmp_path)
    assert result.exit_code == 1 and "save it" in result.envelope["message"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (ADDS_ONE, []),
        (alone(agent("a", backend="claude-cli")), []),
        (RICH, ["fastjsonschema", "jsonschema"]),
        (document([increment("a")], [edge("$in", "a", {"$.xs[0].n": "x"})], state={"xs": []}), []),
        (
            document([script("a", "pass")], [edge("$in", "$output", {"$.xs[*]": "x"})], state={"xs": []}),
            ["jsonpath-ng"],
        ),
        (alone(agent("a"), **MODEL), ["pydantic-ai-slim"]),
        (alone(script("a", "import json, _pytest; return 1", outputs={"x": INT})), ["pytest"]),
    ],
)
def test_header_names_only_what_is_needed(content, expected, tmp_path):
    module = make_module(load(tmp_path, content))
    assert [line.partition("<")[0].partition("[")[0] for line in module.requirements] == expected
    assert all(f'#     "{line}",\n' in module.text for line in module.requirements)


def test_missing_library_is_named_before_any_node_runs(tmp_path, bare_python):
    write_module(load(tmp_path, RICH), tmp_path / "wf.py")
    result = run_program(bare_python, tmp_path / "wf.py")
    assert result.exit_code == 1 and "needs fastjsonschema, jsonschema" in result.envelope["message"]
    assert not (tmp_path / "runtime").exists()


def test_package_is_never_guessed_from_an_import(tmp_path):
    made = flow("generate", save(tmp_path, document([script("a", "import nobody_has_this")])))
    assert "# dependencies = []" in made.stdout and "`import nobody_has_this`" in made.stderr


def test_tool_that_needs_flow_is_pointed_out(tmp_path):
    assert make_module(load(tmp_path, alone(agent("a", tools=["flow"]), **MODEL))).unresolved == ("flow_cli",)


def test_local_code_is_found_from_another_folder(tmp_path, write, bare_python):
    write(STEPS)
    made = flow("generate", save(tmp_path, LOCAL), "-o", "out/wf.py", cwd=tmp_path)
    assert "imports steps.py" in made.stderr
    assert run_program(bare_python, tmp_path / "out/wf.py", cwd="/").output == {
        "r": f"{tmp_path}/out/runtime"
    }


@pytest.mark.parametrize("arguments", [[], ["-o", "out"], ["--portable", "-o", "out"]])
def test_a_syntax_error_in_local_code_is_named(arguments, tmp_path, write):
    path = save(tmp_path, LOCAL)
    write({"steps.py": "def go(ctx):\n    return 1\nreturn\n"})
    refused = flow("generate", path, *arguments, cwd=tmp_path)
    assert (refused.exit_code, refused.stdout) == (1, "") and not (tmp_path / "out").exists()
    assert f"{tmp_path}/steps.py:3: syntax error: 'return' outside function" in refused.stderr
    write({"steps.py": "def go(ctx):\n    import seldom\n", "seldom.py": "\nprint 'hello'\n"})
    made = flow("generate", path, *arguments, cwd=tmp_path)
    assert made.exit_code == 0 and f"warning: {tmp_path}/seldom.py:2: syntax error" in made.stderr


@pytest.mark.parametrize("broken", ["kit/__init__.py", "kit/tools.py"])
@pytest.mark.parametrize("text", ["def (", "\0"])
def test_a_syntax_error_in_a_subflows_tool_is_refused(broken, text, tmp_path, write):
    write({"child/kit/__init__.py": "", "child/kit/tools.py": "", f"child/{broken}": text})
    save(tmp_path / "child", alone(agent("a", tools=["add"]), tools={"add": "kit.tools:add"}, **MODEL))
    with pytest.raises(BundleError, match=f"child/{broken}.*syntax error"):
        make_module(load(tmp_path, document([subflow("b", "child/flow.json")], [])))


def test_special_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    result = flow("generate", save(tmp_path, ADDS_ONE), "-o", tmp_path / "pipe")
    assert "not a regular file" in result.stderr and (tmp_path / "pipe").is_fifo()


def test_provider_can_be_left_to_the_run(tmp_path, bare_python):
    path = save(tmp_path, alone(agent("a", model="m")))
    assert "provider-required" in flow("generate", path).stderr
    assert flow("generate", path, "--provider=openai", "-o", tmp_path / "wf.py").exit_code == 0
    assert "no provider" in run_program(sys.executable, tmp_path / "wf.py").envelope["message"]
    assert "pydantic-ai-slim" in run_program(bare_python, tmp_path / "wf.py").envelope["message"]


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["-o", "flow.json"], 1, "workflow's own files"),
        (["-o", "steps.py"], 1, "workflow's own files"),
        (["-o", "csv.py"], 1, "would hide the module 'csv'"),
        (["-o", "."], 1, "is a folder"),
        (["-o", "steps.py/wf.py"], 1, "steps.py"),
        (["--portable"], 2, "-o DIR"),
        (["--offline"], 2, "--portable"),
        (["--include", "steps.py"], 2, "--portable"),
    ],
)
def test_refusals_change_nothing(arguments, exit_code, message, tmp_path, write):
    write({"steps.py": "import csv\n" + STEPS["steps.py"]})
    path = save(tmp_path, LOCAL)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    result = flow("generate", path, *arguments, cwd=tmp_path)
    assert result.exit_code == exit_code and message in result.stderr and "Traceback" not in result.stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_mcp_servers_start_beside_the_files_that_they_name(tmp_path, write, import_file):
    write({"source/server.js": ""})
    servers = {"s": {"command": "node", "args": ["server.js"]}}
    workflow = load(tmp_path / "source", alone(agent("a", backend="claude-cli", mcp_servers=servers)))
    write_module(workflow, tmp_path / "out/flow_module.py")
    assert import_file(tmp_path / "out/flow_module.py").build().folder == tmp_path / "source"


def test_an_older_python_is_told_so(tmp_path, import_file, monkeypatch):
    write_module(load(tmp_path, alone(human("ask"))), tmp_path / "asking.py")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 10, 0))
        with pytest.raises(SystemExit, match=r"needs Python 3\.11"):
            import_file(tmp_path / "asking.py")
