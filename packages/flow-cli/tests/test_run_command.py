"""`flow run` and `flow validate` at the process boundary."""

import json
import sys
import sysconfig
from pathlib import Path

import pytest

from flow_schema import workflow_json_schema
from support.command import FLOW, flow, run_program
from support.documents import ANY, INT, TEXT, alone, document, edge, fan, increment, save, script


@pytest.fixture
def echo(tmp_path):
    edges = [edge("$in", "$output", "text number anything")]
    schemas = {"text": TEXT, "number": INT, "anything": ANY}
    state = {"text": "", "number": 0, "anything": 0}
    return save(tmp_path, document([script("a", "pass")], edges, in_schema=schemas, state=state))


def test_one_program_has_three_names(echo):
    for name in (
        [FLOW],
        [Path(sysconfig.get_path("scripts"), "xdog-flow")],
        [sys.executable, "-m", "flow_cli"],
    ):
        assert run_program(*name, "validate", echo).stdout == "OK: case\n"


def test_inputs_are_json_except_for_a_string_and_a_flag_beats_its_variable(echo):
    variables = {"FLOW_INPUTS": '{"number": 4, "text": "lost"}', "LC_ALL": "C"}
    result = flow("run", echo, "--input", "text=[1]=é", "--input", 'anything={"a": [1]}', env=variables)
    assert result.output == {"text": "[1]=é", "number": 4, "anything": {"a": [1]}}


@pytest.mark.parametrize(
    ("name", "data", "value"),
    [
        ("in.json", '{"a": "é"}'.encode("utf-16"), {"a": "é"}),
        ("in.JSONL", b'\xef\xbb\xbf1\r\n\r\n{"a": 2}', [1, {"a": 2}]),
        ("in.txt", b"[1]\r\n", "[1]\n"),
    ],
)
def test_an_input_from_a_file(echo, tmp_path, name, data, value):
    (tmp_path / name).write_bytes(data)
    assert flow("run", echo, f"--input-file=anything={name}", cwd=tmp_path).output["anything"] == value


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--input", "text"], 2, "NAME=VALUE"),
        (["--timeout", "soon"], 2, "--timeout"),
        (["--input-file", "text=broken.jsonl"], 2, "broken.jsonl, line 2"),
        (["--workspace", "broken.jsonl/work"], 1, "cannot use the workspace"),
        (["--events", "/dev/full"], 1, "No space left"),
        (["--input", "number=1.5"], 1, "input 'number'"),
    ],
)
def test_a_refusal_is_an_envelope_too(echo, tmp_path, arguments, code, message):
    (tmp_path / "broken.jsonl").write_text("1\n{\n")
    result = flow("run", echo, *arguments, cwd=tmp_path)
    assert (result.exit_code, result.envelope["success"]) == (code, False)
    assert message in result.envelope["message"]


def test_diagnostics_show_the_offending_line(tmp_path):
    path = save(tmp_path, document([script("a", "pass", timout=3)]))
    for command in ("validate", "run"):
        result = flow(command, path)
        assert result.exit_code == 1
        assert all(
            part in result.stderr for part in ('"timout": 3', "^", "did you mean 'timeout'", "flow.json:")
        )


def test_validate_json_has_one_form_whatever_was_wrong(tmp_path):
    report = flow("validate", "--json", tmp_path / "absent.json").json
    assert list(report) == ["ok", "path", "workflow", "errors", "warnings"]
    assert "cannot read" in report["errors"][0]["message"]


def test_schema_prints_the_published_schema():
    assert flow("schema").json == workflow_json_schema()


def test_children_print_to_standard_error_and_do_not_inherit_the_run(tmp_path):
    body = "import os\nos.system('echo \"from a child <$FLOW_RUN_ID$FLOW_INPUTS$FLOW_SIGNALS>\"')"
    variables = {"FLOW_RUN_ID": "r", "FLOW_INPUTS": "{}", "FLOW_SIGNALS": "go"}
    result = flow("run", save(tmp_path, document([script("a", body)])), env=variables)
    assert (result.context["runId"], result.stderr) == ("r", "from a child <>\n")


def test_a_stuck_script_does_not_keep_the_process_alive(tmp_path):
    body = """
        import threading, time
        threading.Thread(target=time.sleep, args=(999,), daemon=False).start()
        time.sleep(999)
    """
    assert (
        "timed out"
        in flow("run", save(tmp_path, document([script("a", body)])), "--timeout=0.5").envelope["message"]
    )


def test_events_go_to_a_file_and_the_log(tmp_path):
    result = flow(
        "run", save(tmp_path, fan(increment("w"), [1])), "-v", "--events=events.jsonl", cwd=tmp_path
    )
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert [event["event"] for event in events] == ["FanStarted", "NodeStarted", "NodeFinished"]
    assert "[w[0]] done in" in result.stderr


def test_no_record_leaves_no_trace(echo):
    assert flow("run", echo, "--no-record").context["runId"] is None
    assert flow("runs", "list", "--json").json == []


def test_scripts_alone_open_no_socket_and_never_import_the_sdk(tmp_path):
    watched = """
import atexit, sys
sockets = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and sockets.append(event))
heavy = {"pydantic_ai", "pydantic", "httpx", "temporalio", "opentelemetry", "rich", "click"}
atexit.register(lambda: print(sockets, heavy & set(sys.modules), file=sys.stderr))
from flow_cli.main import main
main()
"""
    path = save(tmp_path, alone(script("a", "return 1", None, {"x": INT})))
    result = run_program(sys.executable, "-c", watched, "run", path)
    assert (result.output, result.stderr) == ({"x": 1}, "[] set()\n")
