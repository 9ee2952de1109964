"""The rules that the runtime must keep, so that one file can carry it."""

import ast
import dis
import sys
from types import CodeType

import pytest

from flow_codegen import generate_module
from flow_codegen.module import ROOTS
from flow_codegen.runtime_source import Import
from flow_codegen.selection import Selection
from flow_codegen.vendoring import RuntimeWriter
from flow_schema import load_workflow
from support.command import REPOSITORY, run_program
from support.documents import INT, agent, alone, document, load, script

PLAIN = alone(script("a", "return 1", outputs={"x": INT}))
MODEL = {"provider": "openai", "defaults": {"model": "m"}}
SERVERS = {"mcp_servers": {"s": {"command": "server"}}}
KINDS = {
    "plain": PLAIN,
    "rich": alone(script("a", "return 1", outputs={"x": {"type": "integer", "minimum": 0}})),
    "sdk": alone(agent("a"), **MODEL),
    "claude": alone(agent("a", backend="claude-cli", **SERVERS)),
    "codex": alone(agent("a", backend="codex-cli")),
    "everything": document(
        [agent("a", **SERVERS), agent("b", backend="claude-cli"), agent("c", backend="codex-cli")], **MODEL
    ),
}


def test_no_top_level_name_stands_for_two_things():
    assert {name: found for name, found in Selection(ROOTS).meanings().items() if len(found) > 1} == {}


def global_names(code):
    """The names that the code looks up in its module when it runs."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        yield from global_names(constant) if isinstance(constant, CodeType) else ()


@pytest.mark.parametrize("kind", KINDS)
def test_every_name_is_defined_when_the_module_runs(kind, tmp_path, import_file):
    """Ruff would also accept a name that is imported only for type checkers."""
    text = generate_module(load(tmp_path, KINDS[kind]))
    (tmp_path / "wf.py").write_text(text)
    module = import_file(tmp_path / "wf.py")
    on_demand = getattr(module, "_sources_by_name", {})
    assert bool(on_demand) == (kind in ("plain", "rich"))
    for name in on_demand:
        getattr(module, name)
    text = "\n".join([text, *set(on_demand.values())])
    assert set(global_names(compile(text, "wf.py", "exec"))) - {*vars(module), *module.__builtins__} == set()
    imports = [ast.unparse(node) for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
    assert [line for line in imports if line.startswith(("from .", "from flow_"))] == []


@pytest.mark.parametrize(
    "settings", [["--isolated"], ["--config", REPOSITORY / "pyproject.toml"]], ids=["default", "strict"]
)
def test_modules_pass_ruff(settings, tmp_path):
    pytest.importorskip("ruff")
    for kind, content in KINDS.items():
        (tmp_path / f"{kind}.py").write_text(generate_module(load(tmp_path, content)))
    for path in REPOSITORY.glob("examples/*/workflow.toml"):
        (tmp_path / f"{path.parent.name}.py").write_text(generate_module(load_workflow(path)))
    # A script's lines are longer once it is nested.
    options = ["--no-cache", "--output-format=concise", "--extend-ignore=E501"]
    result = run_program(sys.executable, "-m", "ruff", "check", *settings, *options, tmp_path)
    assert result.exit_code == 0, result.stdout


def test_a_part_that_is_compiled_on_demand_keeps_its_line_numbers(tmp_path, import_file):
    text = generate_module(load(tmp_path, PLAIN))
    (tmp_path / "wf.py").write_text(text)
    line = import_file(tmp_path / "wf.py").default_store_folder.__code__.co_firstlineno
    assert text.splitlines()[line - 1].startswith("def default_store_folder(")


def imports_of(*command):
    result = run_program(command[0], "-X", "importtime", *command[1:])
    assert result.exit_code == 0, str(result)
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_plain_run_imports_nothing_slow(tmp_path, bare_python):
    (tmp_path / "wf.py").write_text(generate_module(load(tmp_path, PLAIN)))
    slow = {
        "asyncio",
        "sqlite3",
        "subprocess",
        "inspect",
        "dataclasses",
        "shutil",
        "hashlib",
        "logging",
        "ast",
    }
    # From Python 3.14, argparse itself imports some of them.
    slow -= imports_of(bare_python, "-c", "import argparse; argparse.HelpFormatter('', width=80)")
    assert imports_of(bare_python, tmp_path / "wf.py", "--no-record") & slow == set()
    assert "sqlite3" in imports_of(bare_python, tmp_path / "wf.py")


def test_dry_run_needs_no_model_client(tmp_path, bare_python):
    (tmp_path / "wf.py").write_text(generate_module(load(tmp_path, KINDS["sdk"])))
    assert run_program(bare_python, tmp_path / "wf.py", "--dry-run").output == {"r": "DRYRUN:m"}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("plain", []), ("sdk", ["Sdk"]), ("claude", ["Claude"]), ("everything", ["Sdk", "Claude", "Codex"])],
)
def test_only_the_backends_in_use_are_carried(kind, expected, tmp_path):
    text = generate_module(load(tmp_path, KINDS[kind]))
    assert [name for name in ("Sdk", "Claude", "Codex") if f"class {name}Backend" in text] == expected


LATER = '''\
"""Loaded on first use."""

import decimal
import fractions
import statistics
from string import Template, digits

try:
    from math import tau as TURN
except ImportError:
    TURN = 6.28

GREETING = Template("""a
  $b""")


def unused():
    return "never carried"


def short(): return fractions.Fraction(1, 2)


def mean(digits):
    """Its parameter has the name of an import."""
    # A comment stays with its statement.
    return statistics.mean(digits)


def answer(places: decimal.Context | None = None):
    return [GREETING.substitute(b=digits[1]), mean([1, 3]), str(short()), str(decimal.Decimal(int(TURN)))]
'''
FIRST = "def start():\n    from .later import answer as reply\n\n    return reply()\n"


def test_other_styles_of_source_are_carried(write, tmp_path, monkeypatch):
    import flow_codegen

    write({"first.py": FIRST, "later.py": LATER})
    monkeypatch.setattr(flow_codegen, "__path__", [*flow_codegen.__path__, str(tmp_path)])
    text = RuntimeWriter(Selection([Import("flow_codegen.first", "start", None)]), ()).text()
    namespace = {}
    exec(f"from __future__ import annotations\n{text}", namespace)
    assert namespace["start"]() == ["a\n  1", 2, "1/2", "6"]
    assert namespace.keys().isdisjoint({"decimal", "statistics", "unused"})
    assert "    import statistics\n\n    # A comment stays" in text
