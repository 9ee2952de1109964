"""`flow test`, and the same suites under pytest."""

import os
import signal
import sys
from pathlib import Path
from subprocess import PIPE, Popen
from xml.etree import ElementTree

import pytest

from support.command import FLOW, flow, run_program
from support.documents import alone, document, edge, script


@pytest.fixture
def folder(write_suite, review, clean, tmp_path):
    """A broken suite, and after it one with a passing and a failing case."""
    write_suite(review, name="broken").write_text('{"cases": [,]}')
    wrong = {"name": "is <wrong> \x1b[2J", "agents": clean, "expect": {"output": {"ship": False}}}
    write_suite(review, {"name": "ships", "agents": clean}, wrong)
    return tmp_path


def test_a_broken_suite_is_reported_and_the_rest_run(folder):
    before = sorted(folder.rglob("*"))
    result = flow("test", ".", cwd=folder)
    assert (result.exit_code, result.stderr) == (1, "")
    assert "ERROR broken.test.json:1:12" in result.stdout
    assert "flow.test.json\n  PASS  ships\n  FAIL  is <wrong>" in result.stdout
    assert "output.ship: expected false, got true\n        trace:" in result.stdout
    assert "\n1 passed, 1 failed, 1 error in" in result.stdout and "\x1b" not in result.stdout
    assert sorted(folder.rglob("*")) == before
    assert list(Path(os.environ["XDG_STATE_HOME"]).iterdir()) == []


def test_one_case_with_its_trace(folder):
    result = flow("test", "flow.json", "--case", "ships", "-v", cwd=folder)
    assert result.exit_code == 0 and "publish   ran" in result.stdout and "wrong" not in result.stdout


def test_a_suite_runs_once_however_it_is_named(folder):
    result = flow("test", ".", "flow.json", "flow.test.json", cwd=folder)
    assert "\n1 passed, 1 failed, 1 error in" in result.stdout


def test_a_script_that_changes_folder_leaves_the_rest_alone(write_suite, tmp_path):
    for name in "ab":
        write_suite(alone(script("s", "import os\nos.chdir(ctx.workspace)")), {}, name=name)
    result = flow("test", ".", "--coverage", "--junit=report.xml", cwd=tmp_path)
    assert result.exit_code == 0 and (tmp_path / "report.xml").exists(), str(result)


def test_an_unknown_case_is_no_pass(folder):
    result = flow("test", "flow.json", "--case", "shps", cwd=folder)
    assert result.exit_code == 1 and "did you mean 'ships'" in result.stdout


@pytest.mark.parametrize(
    ("option", "exit_code"), [("--coverage", 0), ("--fail-under=58", 0), ("--fail-under=59", 1)]
)
def test_coverage(folder, option, exit_code):
    result = flow("test", "flow.test.json", "--case", "ships", option, cwd=folder)
    assert result.exit_code == exit_code, str(result)
    assert "58.3% flow.json\n        node 'approve' never ran\n" in result.stdout


def test_junit(folder):
    assert flow("test", ".", "--junit", "reports/flow.xml", cwd=folder).exit_code == 1
    root = ElementTree.parse(folder / "reports/flow.xml").getroot()
    assert [root.get(total) for total in ("tests", "failures", "errors")] == ["3", "1", "1"]
    broken, passed, failed = root.iter("testcase")
    assert "broken.test.json:1:12" in broken.find("error").text
    assert (passed.get("name"), passed.get("classname"), len(passed)) == ("ships", "flow.test.json", 0)
    assert failed.get("name") == "is <wrong> \\x1b[2J"
    assert failed.find("failure").get("message") == "output.ship: expected false, got true"
    assert "trace:" in failed.find("failure").text


def test_what_scripts_print_stays_out_of_the_report(write_suite):
    body = "import subprocess\nprint('noise')\nsubprocess.run(['echo', 'child noise'])"
    result = flow("test", write_suite(alone(script("s", body)), {}))
    assert result.exit_code == 0 and "noise" not in result.stdout
    assert sorted(result.stderr.splitlines()) == ["child noise", "noise"]


class TestStuckScripts:
    """The script's child shares our pipes, so these would time out if it outlived the command."""

    BODY = """
        import concurrent.futures, subprocess
        stuck = ['sh', '-c', 'echo $0 >&2; exec sleep 200', str(ctx.workspace)]
        concurrent.futures.ThreadPoolExecutor().submit(subprocess.run, stuck).result()
    """

    def test_a_timeout_does_not_hold_the_process(self, write_suite):
        # The child has started before the clock does, however slow the machine.
        start = """
            import concurrent.futures, subprocess
            concurrent.futures.ThreadPoolExecutor().submit(subprocess.Popen(['sleep', '200']).wait)
        """
        nodes = [script("start", start), script("s", "import time\ntime.sleep(200)", timeout=0.5)]
        suite = write_suite(document(nodes, [edge("start", "s")]), {"expect": {"error": "timed out"}})
        assert flow("test", suite).exit_code == 0

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
    def test_a_signal_ends_everything(self, write_suite, number):
        command = [FLOW, "test", write_suite(alone(script("s", self.BODY)), {}, {})]
        with Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
            workspace = Path(process.stderr.readline().strip())
            assert workspace.is_dir()
            process.send_signal(number)
            stdout, stderr = process.communicate(timeout=100)
        assert (process.returncode, stderr) == (128 + number, "")
        assert "passed" not in stdout and not workspace.exists()


def test_the_report_is_utf_8_in_any_locale(write_suite):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert (
        "PASS  café"
        in flow("test", write_suite(alone(script("s", "pass")), {"name": "café"}), env=env).stdout
    )


def test_no_model_library_is_imported(folder):
    result = flow("test", "flow.json", cwd=folder, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "flow_engine" in result.stderr and "pydantic" not in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        (".", "--fail-under=nan"),
        ("--from-run=r", "--coverage"),
        ("--from-run=r", "."),
        (".", "--replay-scripts"),
        ("--junit", "flow.json", "flow.test.json"),
    ],
)
def test_misuse(folder, arguments):
    assert flow("test", *arguments, cwd=folder).exit_code == 2


class TestPytestPlugin:
    @staticmethod
    def pytest(folder, *arguments):
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return run_program(
            sys.executable, "-m", "pytest", "-p", "flow", "-rA", *arguments, cwd=folder, env=env
        )

    def test_each_case_is_a_test(self, folder):
        (folder / "tsconfig.test.json").write_text('{"extends": "./tsconfig.json"}')
        result = self.pytest(folder)
        assert "PASSED flow.test.json::ships" in result.stdout, str(result)
        assert "FAILED broken.test.json::load" in result.stdout
        assert "output.ship: expected false, got true\ntrace:" in result.stdout
        assert "2 failed, 1 passed" in result.stdout and "\x1b" not in result.stdout

    def test_one_case_that_stubs_a_script(self, write_suite, tmp_path):
        write_suite(alone(script("s", "1 / 0")), {"name": "is stubbed", "scripts": {"s": {}}}, {})
        result = self.pytest(tmp_path, "flow.test.json::is stubbed", "--allow-script-stub")
        assert result.exit_code == 0 and "1 passed" in result.stdout, str(result)
