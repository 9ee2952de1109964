"""Installing, starting, stopping and uninstalling."""

import json
import socket
from pathlib import Path

import pytest

from flow_scheduling import SchedulingError, list_schedules, start, stop, uninstall
from flow_scheduling.places import registry_file
from support.command import flow
from support.documents import ANY, BOOL, INT, agent, alone, document, human, save
from support.schedules import hook, one_step, recorded_runs, timer, user_files
from support.systemd import run_unit, settings_in, unit_files

TIMER, LISTENER = "flow-timer-case.timer", "flow-listener.service"


def everything(systemd):
    return user_files(), systemd.units("enabled"), systemd.units("active")


def states():
    return {each["name"]: each["state"] for each in list_schedules()}


def test_a_timer_from_install_to_uninstall(install, systemd):
    schedule = install(one_step(timer(), "(ctx.workspace / 'kept').touch()\nreturn 1"), start=False).schedule
    assert (systemd.units("enabled"), systemd.units("active"), states()) == (
        [TIMER],
        [],
        {"case": "not started"},
    )
    start("case")
    assert (systemd.units("active"), states()) == ([TIMER], {"case": "armed"})
    assert run_unit(unit_files("*.service")[0]).exit_code == 0
    stop("case")
    assert (systemd.units("enabled"), systemd.units("active"), states()) == ([], [], {"case": "stopped"})
    assert "stop flow-timer-case.service" in systemd.calls
    start("case")
    uninstall("case")
    assert (systemd.units("enabled"), systemd.units("active"), unit_files(), states()) == ([], [], [], {})
    assert not Path(schedule.build).exists()
    assert Path(schedule.workspace, "kept").exists() and len(recorded_runs()) == 1


def test_hooks_share_one_unit_for_as_long_as_any_needs_it(install, systemd):
    for name in "ab":
        install(one_step(hook()), name=name)
    assert [unit.name for unit in unit_files()] == systemd.units("active") == [LISTENER]
    assert systemd.calls.count(f"restart {LISTENER}") == 1
    uninstall("a")
    assert systemd.units("active") == [LISTENER]
    stop("b")
    assert systemd.units("active") == []
    start("b")
    assert systemd.units("active") == [LISTENER]
    uninstall("b")
    assert unit_files() == systemd.units("active") == systemd.units("enabled") == []


def test_a_reinstall_leaves_nothing_of_the_earlier_one(install, systemd):
    first = install(one_step(timer())).schedule
    install(one_step(timer(cron="0 9 * * *", timezone="UTC")))
    assert settings_in(unit_files("*.timer")[0], "OnCalendar") == ["*-*-* 09:00:00 UTC"]
    last = install(one_step(hook())).schedule
    assert [unit.name for unit in unit_files()] == systemd.units("active") == [LISTENER]
    assert list(Path(first.build).parent.iterdir()) == [Path(last.build)]
    install(one_step(timer()))
    assert systemd.units("active") == systemd.units("enabled") == [TIMER] and len(unit_files()) == 2


@pytest.mark.parametrize(
    "verb", ["show-environment", "daemon-reload", pytest.param("enable", marks=pytest.mark.slow), "restart"]
)
@pytest.mark.parametrize(
    ("earlier", "new"), [(None, timer), (None, hook), (timer, timer), (timer, hook), (hook, timer)]
)
def test_a_failed_install_changes_nothing(install, systemd, verb, earlier, new):
    if earlier:
        install(one_step(earlier(**{"every": "1h"} if earlier is timer else {})))
    before = everything(systemd)
    systemd.fail_once(verb)
    with pytest.raises(SchedulingError, match=f"Failed to {verb}: out of luck"):
        install(one_step(new()))
    assert everything(systemd) == before


@pytest.mark.parametrize(
    ("action", "verb"), [(stop, "disable"), (uninstall, "stop"), (uninstall, "daemon-reload")]
)
def test_a_failed_stop_or_uninstall_changes_nothing(install, systemd, action, verb):
    install(one_step(timer()))
    before = everything(systemd)
    systemd.fail_once(verb)
    with pytest.raises(SchedulingError, match="out of luck"):
        action("case")
    assert everything(systemd) == before


def test_without_systemd_only_a_foreground_hook_installs(tmp_path):
    file, bare = save(tmp_path, one_step(hook())), {"PATH": str(tmp_path / "empty")}
    refused = flow("scheduling", "install", file, "--no-venv", env=bare)
    assert refused.exit_code == 1 and "--no-systemd" in refused.stderr and user_files() == {}
    done = flow("scheduling", "install", file, "--no-venv", "--no-systemd", env=bare)
    assert "Bearer token" in done.stdout and "flow scheduling listen" in done.stderr and unit_files() == []
    token = done.stdout.split()[-1].encode()
    assert not any(token in data for data in user_files().values() if data)
    assert "no listener is running" in flow("scheduling", "list", env=bare).stdout
    assert flow("scheduling", "uninstall", "case", env=bare).exit_code == 0


def test_a_dry_run_prints_units_and_actions_and_changes_nothing(tmp_path, install, systemd):
    file = save(tmp_path / "project", one_step(timer()))
    shown = flow("scheduling", "install", file, "--dry-run").stdout
    for text in (
        "OnCalendar=*-*-* *:00/15:00 UTC",
        "ExecStart=",
        "with uv",
        f"systemctl --user enable {TIMER}",
    ):
        assert text in shown
    assert user_files() == {} and systemd.calls == []
    install(one_step(timer()))
    before = everything(systemd), systemd.calls
    for command, verb in (("start", "start"), ("stop", "stop"), ("uninstall", "disable")):
        assert f"systemctl --user {verb} {TIMER}" in flow("scheduling", command, "case", "--dry-run").stdout
    assert (everything(systemd), systemd.calls) == before


def test_it_says_when_lingering_is_off(install, systemd):
    assert "loginctl enable-linger" in install(one_step(timer())).notes[0]
    (systemd.folder / "linger").touch()
    assert install(one_step(timer())).notes == []


def test_keys_events_and_the_workspace_stay_out_of_the_bundle(install, tmp_path):
    project = tmp_path / "project"
    for name in ("keys", "work/result.txt", "inbox/accepted/event.json", "data/words.txt"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("KEY=private")
    options = {"env_file": str(project / "keys"), "workspace": str(project / "work")}
    content = one_step(hook({"type": "file", "dir": "inbox"}))
    code = install(content, include=[str(project)], **options).schedule.bundle / "code"
    assert {file.name for file in code.rglob("*") if file.is_file()} == {"flow.json", "words.txt"}


def two_kinds_of_answer():
    return document([human("a"), human("b", outputs={"ok": BOOL})], schedule=hook())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (alone(human("ask")), {}, "has no 'schedule'"),
        (one_step(timer(), state={}), {}, "the input 'text' has no default"),
        (one_step(timer(inputs={"n": "x"}), in_schema={"n": INT}), {}, "expected integer"),
        (one_step(timer()), {"systemd": False}, "a timer needs systemd"),
        (one_step(timer()), {"name": " "}, "cannot be empty"),
        (one_step(timer()), {"python": "/no/python"}, "no such program"),
        (one_step(timer()), {"python": "/no/python", "venv": True}, "cannot make the bundle's environment"),
        (one_step(timer()), {"env_file": "/no/keys"}, "cannot read the env file /no/keys"),
        (one_step(timer()), {"include": ["/no/data"]}, "cannot include"),
        (one_step(hook({"secret_env": "HOOK_SECRET"})), {}, "HOOK_SECRET has no value"),
        (one_step(hook({"path": "/runs/x"})), {}, "status URLs"),
        (one_step(hook({"type": "file", "dir": "."})), {}, "a folder of its own"),
        (one_step(hook({"type": "socket", "path": "/" + "s" * 200})), {}, "is longer than"),
        (two_kinds_of_answer(), {}, "take different answers"),
        (
            document([human("a", outputs={"event": ANY}), human("b", outputs={})], [], schedule=hook()),
            {},
            "take different answers",
        ),
    ],
)
def test_what_could_never_fire_is_refused(install, content, options, message):
    with pytest.raises(SchedulingError, match=message):
        install(content, **options)
    assert user_files() == {}


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("#!/bin/sh\nexit 0", "not Python 3.11 or newer"),
        ("#!/bin/sh\necho Python 3.9.2", "not Python 3.11 or newer"),
        ("#!/bin/sh\necho Python 3.12.0", "ends without loading the workflow"),
        ("no program", "cannot be run"),
    ],
)
def test_an_interpreter_that_cannot_run_the_bundle_is_refused(install, tmp_path, program, message):
    (python := tmp_path / "python").write_text(program)
    python.chmod(0o755)
    with pytest.raises(SchedulingError, match=message):
        install(one_step(timer()), python=str(python))
    assert user_files() == {}


@pytest.mark.slow
def test_a_key_that_is_only_in_the_shell_is_missed_at_install(install, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "only-in-this-shell")
    with pytest.raises(SchedulingError, match=r"--env-file.*OPENAI_API_KEY"):
        install(alone(agent("write", model="m"), provider="openai", schedule=timer()))


def test_names_and_addresses_are_not_taken_over(install, tmp_path):
    first = hook()
    install(one_step(first))
    with pytest.raises(SchedulingError, match="'case' already listens"):
        install(one_step(first), name="second")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SchedulingError, match="in use"):
        install(one_step(hook({"port": taken.getsockname()[1]})), name="second")
    assert "give --name" in flow("scheduling", "install", save(tmp_path, one_step(timer()))).stderr
    assert "did you mean 'case'?" in flow("scheduling", "stop", "cases").stderr


def test_units_deleted_by_hand_are_put_back_or_passed_over(install):
    install(one_step(timer()))
    unit_files("*.timer")[0].unlink()
    start("case")
    assert len(unit_files()) == 2
    unit_files("*.timer")[0].unlink()
    uninstall("case")
    assert unit_files() == []


@pytest.mark.parametrize(
    ("text", "message"), [(json.dumps({"format": 99}), "newer Flow"), ("[", "is damaged")]
)
def test_a_registry_that_cannot_be_read_is_left_alone(install, text, message):
    registry_file().parent.mkdir(parents=True)
    registry_file().write_text(text)
    with pytest.raises(SchedulingError, match=message):
        install(one_step(timer()))
    assert registry_file().read_text() == text
