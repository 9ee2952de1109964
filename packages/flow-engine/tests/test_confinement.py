"""What scripts may touch, with and without `--confined`."""

import sys

import pytest

from support.command import flow, run_program
from support.documents import ANY, agent, alone, document, edge, save, script

IMPORTS = """
import os, pathlib, shutil, subprocess, tempfile, zoneinfo
from concurrent.futures import ThreadPoolExecutor
"""
ALWAYS_ALLOWED = [
    "(ctx.workspace / 'a/b').mkdir(parents=True); shutil.rmtree(ctx.workspace / 'a')",
    "(ctx.workspace / 'note').write_text('x'); (ctx.workspace / 'note').read_text()",
    "pathlib.Path('granted/note').write_text('x')",
    "zoneinfo.ZoneInfo('Europe/Paris')",
    "import decimal, mimetypes, sqlite3; mimetypes.guess_type('a.txt')",
]
NEEDS_FREEDOM = [
    "pathlib.Path('beside.txt').read_text()",
    "pathlib.Path('made.txt').write_text('x')",
    "(ctx.workspace / '../made.txt').write_text('x')",
    "(ctx.workspace / 'link').symlink_to('../beside.txt'); (ctx.workspace / 'link').read_text()",
    "os.listdir('.')",
    "ThreadPoolExecutor(1).submit(open, 'beside.txt').result().close()",
    "subprocess.run(['true'])",
    "import glob; glob.glob('*.txt')",
    "import multiprocessing; multiprocessing.get_context('spawn').Process(target=int).start()",
]


def failures_in(folder, bodies, *flags):
    (folder / "beside.txt").write_text("private")
    (folder / "granted").mkdir()
    nodes = [
        script(f"n{at}", IMPORTS + body, on_error="isolate", is_async=at % 2)
        for at, body in enumerate(bodies)
    ]
    result = flow("run", save(folder, document(nodes)), "--allow-path=granted", *flags, cwd=folder)
    assert result.exit_code == 0, str(result)
    return {bodies[int(name[1:])]: error for name, error in result.context.get("failed", {}).items()}


def test_unconfined_scripts_are_ordinary_python(tmp_path):
    assert failures_in(tmp_path, [*ALWAYS_ALLOWED, *NEEDS_FREEDOM, "tempfile.TemporaryFile().close()"]) == {}


def test_confined_scripts_keep_to_their_folders(tmp_path):
    failures = failures_in(tmp_path, ALWAYS_ALLOWED + NEEDS_FREEDOM, "--confined")
    assert list(failures) == NEEDS_FREEDOM
    assert all("a confined script cannot" in error for error in failures.values())
    assert not (tmp_path / "made.txt").exists()


def test_import_time_code_is_confined(tmp_path):
    (tmp_path / "steps.py").write_text("open('made.txt', 'w')\ndef step(ctx): pass")
    path = save(tmp_path, document([{"id": "a", "type": "script", "run": "steps:step"}]))
    assert "cannot write" in flow("run", path, "--confined", cwd=tmp_path).envelope["message"]
    assert not (tmp_path / "made.txt").exists()


def test_confinement_follows_the_job_and_not_the_pools_thread(tmp_path):
    body = "import asyncio\nawait asyncio.get_running_loop().run_in_executor(None, open, 'by-script', 'w')"
    content = document([script("a", body, is_async=True, on_error="isolate")])
    program = f"""
import asyncio, flow_engine, flow_schema
async def main():
    workflow = flow_schema.parse_workflow({content!r})
    print(*(await flow_engine.execute(workflow, confined=True)).failed)
    loop = asyncio.get_running_loop()
    await asyncio.gather(*(loop.run_in_executor(None, open, "by-host", "w") for _ in range(20)))
asyncio.run(main())
"""
    result = run_program(sys.executable, "-c", program, cwd=tmp_path)
    assert (result.exit_code, result.stdout, [file.name for file in tmp_path.iterdir()]) == (
        0,
        "a\n",
        ["by-host"],
    )


def test_a_resume_stays_confined(tmp_path):
    nodes = [
        {"id": "ask", "type": "human", "signal": "go"},
        script("a", "return ctx.confined", None, {"x": ANY}),
    ]
    path = save(tmp_path, document(nodes, [edge("ask", "a"), edge("a", "$output", "x")]))
    flow("run", path, "--run-id=r", env={"FLOW_CONFINED": "1"})
    assert flow("resume", "r", "--signal=go").output == {"x": True}


@pytest.mark.parametrize(
    "fields", [{"tools": ["bash"]}, {"backend": "claude-cli"}, {"mcp_servers": {"s": {"command": "true"}}}]
)
def test_nodes_that_start_processes_are_refused(tmp_path, fields):
    result = flow("run", save(tmp_path, alone(agent("a", **fields), provider="openai")), "--confined")
    assert "a confined run does not allow" in result.envelope["message"]
