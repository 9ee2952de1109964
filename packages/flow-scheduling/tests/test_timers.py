"""Firings, started with exactly the command and the variables of their units."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from flow_scheduling import SchedulingError, list_schedules, start, stop, uninstall
from support.command import flow
from support.documents import TEXT, agent, alone, save
from support.model_server import ModelServer
from support.processes import is_alive, wait_until
from support.schedules import GATED, asking, hook, one_step, open_gate, recorded_runs, started_in, timer
from support.systemd import environment_of, finish, run_unit, settings_in, start_unit, unit_files

AWKWARD = "a b \"c\" 'd' 100%h $HOME ${X} \\ é;\n[Service]\nExecStartPre=/bin/false \\"


def service():
    (unit,) = unit_files("flow-timer-*.service")
    return unit


def assert_verified(analyze):
    command = [analyze, "--user", "verify", "--recursive-errors=no", "--man=no", *unit_files()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_a_unit_runs_twice_in_its_own_environment(tmp_path):
    body = (
        "import sys, importlib.util\nreturn [text, sys.prefix, bool(importlib.util.find_spec('flow_engine'))]"
    )
    file = save(tmp_path, one_step(timer(inputs={"text": "hello"}), body))
    assert flow("scheduling", "install", file).exit_code == 0
    file.unlink()
    results = [run_unit(service()) for _ in range(2)]
    (listed,) = flow("scheduling", "list", "--json").json
    venv = str(Path(listed["bundle"]).with_name("venv"))
    assert [result.output for result in results] == [{"result": ["hello", venv, False]}] * 2
    ids = [result.context["runId"] for result in results]
    recorded = [(run["id"], run["status"]) for run in flow("runs", "list", "--json").json]
    assert ids[0] != ids[1] and recorded == [(ids[1], "succeeded"), (ids[0], "succeeded")]
    assert (listed["state"], listed["last"]["run"], listed["last"]["status"]) == (
        "armed",
        ids[1],
        "succeeded",
    )
    assert listed["next"] > listed["last"]["started"]
    assert ids[1] in flow("scheduling", "list").stdout


@pytest.fixture
def awkward_places(tmp_path, monkeypatch):
    folder = tmp_path / AWKWARD.replace("/", "")
    for name in ("DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(folder / name))
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return folder


@pytest.mark.parametrize("venv", [False, True])
def test_awkward_text_stays_data(install, awkward_places, venv):
    body = "import os\nreturn [text, str(ctx.workspace), os.getcwd(), os.environ['PATH'].split(':')[0]]"
    workspace = str(awkward_places / "work")
    install(
        one_step(timer(inputs={"text": AWKWARD}), body), name="../" + AWKWARD, workspace=workspace, venv=venv
    )
    assert run_unit(service()).output == {"result": [AWKWARD, workspace, workspace, str(awkward_places)]}
    assert not settings_in(service(), "ExecStartPre")
    assert [each["name"] for each in list_schedules()] == ["../" + AWKWARD]


def test_units_pass_verification(install, analyze, awkward_places):
    install(
        one_step(timer(cron="30 2 1 * MON", timezone="Europe/Berlin", jitter="5m")), name=AWKWARD, venv=True
    )
    install(one_step(timer(every="90m", timeout="2d")), name="uneven")
    install(one_step(timer(cron="* * * * *", timezone="America/New_York")), name="x" * 300)
    install(one_step(hook()))
    assert len(unit_files()) == 7
    assert_verified(analyze)
    for unit in unit_files("*.timer"):
        assert settings_in(unit, "Persistent") == ["true"]
    assert [delay for unit in unit_files() for delay in settings_in(unit, "RandomizedDelaySec")] == ["300s"]


def test_firings_never_overlap(install):
    schedule = install(one_step(timer(), GATED)).schedule
    first = start_unit(service())
    wait_until(lambda: started_in(schedule))
    install(one_step(timer(), GATED))
    second = run_unit(service())
    assert list_schedules()[0]["last"]["status"] == "running"
    open_gate(schedule)
    assert finish(first).output == {"result": "default"}
    assert "still running" in second.stderr and len(recorded_runs()) == 1


def test_a_firing_that_takes_too_long_is_ended(install):
    schedule = install(one_step(timer(timeout="1s"), GATED)).schedule
    result = run_unit(service())
    assert (result.exit_code, result.envelope["message"]) == (1, "the firing timed out after 1 s")
    assert not any(map(is_alive, started_in(schedule)))
    assert "timed out" in flow("scheduling", "list").stdout


def test_a_firing_that_systemd_stops_can_be_resumed(install):
    schedule = install(one_step(timer(), GATED)).schedule
    firing = start_unit(service())
    wait_until(lambda: started_in(schedule))
    firing.terminate()
    run_id = finish(firing).context["runId"]
    assert list_schedules()[0]["last"]["status"] == "cancelled"
    open_gate(schedule)
    assert flow("resume", run_id).output == {"result": "default"}
    assert list_schedules()[0]["last"]["status"] == "succeeded"


DECADES, OTHER_DECADES = "15000d", "14999d"  # each fell due in 2011, and does not again until 2052


def is_due():
    return {0: True, 1: False}[run_unit(service(), "ExecCondition").exit_code]


def install_long_ago(install, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1e9)
        return install(one_step(timer(every=DECADES))).schedule


def test_an_uneven_interval_catches_up_once(install, monkeypatch):
    install(one_step(timer(every=OTHER_DECADES)))
    assert not is_due()
    schedule = install_long_ago(install, monkeypatch)
    schedule.note_firing("long-ago", schedule.installed, "succeeded")
    install(one_step(timer(every=DECADES)))
    assert is_due()
    assert run_unit(service()).exit_code == 0
    assert not is_due()


@pytest.mark.parametrize("change", ["stop and start", "another interval"])
def test_an_uneven_interval_makes_up_for_nothing_after(install, monkeypatch, change):
    schedule = install_long_ago(install, monkeypatch)
    Path(schedule.state_folder).mkdir(parents=True, exist_ok=True)
    schedule.note_firing("long-ago", schedule.installed, "succeeded")
    assert is_due()
    if change == "stop and start":
        stop("case")
        start("case")
    else:
        install(one_step(timer(every=OTHER_DECADES)))
    assert not is_due()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_come_from_the_env_file_at_each_firing(install, tmp_path, encoding):
    keys = tmp_path / "keys.env"
    keys.write_text("KEY=first-secret\n")
    body = "import os\nreturn [os.environ['KEY'], os.environ['OTHER']]"
    install(one_step(timer(), body), env_file=str(keys))
    assert "first-secret" not in service().read_text()
    keys.write_bytes("export KEY = new # rotated\r\n\r\n# note\r\nOTHER='é $x ${KEY}'".encode(encoding))
    assert run_unit(service()).output == {"result": ["new", "é $x ${KEY}"]}


def test_a_firing_that_cannot_start_shows_in_the_list(install, tmp_path):
    keys = tmp_path / "keys.env"
    keys.touch()
    install(one_step(timer()), env_file=str(keys))
    keys.write_text("A=1\n\nsk-pasted-without-a-name\n")
    assert run_unit(service()).exit_code == 1
    last = list_schedules()[0]["last"]
    assert (last["status"], last["message"]) == ("failed", f"{keys}, line 3: expected NAME=value")


def test_a_paused_firing_outlives_its_schedule_and_resumes_with_its_keys(install, tmp_path):
    (keys := tmp_path / "keys.env").write_text(f"KEY=value\nFLOW_CHECKPOINT_DIR={tmp_path / 'elsewhere'}")
    content = asking(timer(), "approve", {"answer": TEXT}, "import os\nreturn answer + os.environ['KEY']")
    first = install(content, env_file=str(keys), venv=True).schedule
    paused = run_unit(service())
    assert [str(paused.exit_code)] == settings_in(service(), "SuccessExitStatus") == ["3"]
    assert f"flow resume {paused.context['runId']} " in paused.stderr
    install(one_step(timer()))
    assert first.build in uninstall("case").notes[0]
    assert flow("resume", paused.context["runId"], "--signal", "approve=yes ").output == {
        "result": "yes value"
    }
    install(one_step(timer()))
    assert not Path(first.build).exists()


def test_the_unit_finds_the_cli_backend_of_the_shell_that_installed_it(install, tmp_path, monkeypatch):
    content = alone(agent("write", backend="claude-cli"), schedule=timer())
    monkeypatch.setenv("PATH", str(tmp_path / "tools"), prepend=os.pathsep)
    monkeypatch.setenv("FLOW_CLI_BIN", "stand-in")
    with pytest.raises(SchedulingError, match="cannot find the program 'stand-in'"):
        install(content)
    reply = {"type": "result", "subtype": "success", "is_error": False, "result": "found", "usage": {}}
    (program := tmp_path / "tools/stand-in").parent.mkdir()
    program.write_text(f"#!{sys.executable}\nimport sys\nsys.stdin.read()\nprint({json.dumps(reply)!r})")
    program.chmod(0o755)
    install(content)
    assert str(program.parent) in environment_of(service())["PATH"]
    assert run_unit(service()).output == {"r": "found"}


@pytest.mark.slow
@pytest.mark.timeout(280)
def test_an_agent_fires_with_the_packages_and_keys_of_its_schedule(install, tmp_path):
    with ModelServer(["first", "second"]) as server:
        (keys := tmp_path / "keys").write_text("".join(f"{k}={v}\n" for k, v in server.env.items()))
        content = alone(agent("write", model="m"), provider="openai", schedule=timer())
        install(content, env_file=str(keys), venv=True)
        assert [run_unit(service()).output for _ in range(2)] == [{"r": "first"}, {"r": "second"}]


def test_confinement_reaches_the_firing(install, tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    for folder, exit_code in ((allowed, 0), (tmp_path, 1)):
        content = one_step(timer(inputs={"text": str(folder / "out")}), "return open(text, 'w').write('x')")
        install(content, confined=True, allow_paths=[str(allowed)])
        assert run_unit(service()).exit_code == exit_code
        assert (folder / "out").exists() == (not exit_code)
