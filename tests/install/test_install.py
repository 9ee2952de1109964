"""Every documented way to install Flow. These download dependencies; run them with `nox -s install`."""

import shutil
import tomllib
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.git import git

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
either_installer = pytest.mark.parametrize("installer", ["pip", "uv"])

RELEASE_CHECK = "examples/release_check/workflow.toml"


def ours(env):
    return {name: version for name, version in env.versions().items() if name.startswith("flow-")}


@either_installer
def test_a_bare_range_takes_the_decoy(environment, projects, installer):
    """The control: without it, the other tests could pass only because the decoys are out of sight."""
    series = projects["flow-schema"][1].rpartition(".")[0]
    env = environment(installer)
    env.install("--no-deps", f"flow-schema=={series}.*")
    assert ours(env) == {"flow-schema": f"{series}.9999"}


@either_installer
@pytest.mark.parametrize("source", ["clone", "git", "wheels"])
def test_full_install_runs_the_example(environment, clone, projects, wheels, tmp_path, installer, source):
    env = environment(installer)
    env.install(*{"clone": [clone], "git": [f"git+{clone.as_uri()}"], "wheels": wheels.values()}[source])

    assert ours(env) == {name: version for name, (_, version) in projects.items()}
    assert "pydantic-ai-slim" in env.versions()
    env.pip("check")
    output = env.run("flow", "run", RELEASE_CHECK, "--workspace", tmp_path / "work", cwd=clone).output
    assert output["files"] == len(git(clone, "ls-files").splitlines())
    assert output["verdict"] in Path(output["report"]).read_text(encoding="utf-8")
    for command in (["xdog-flow"], ["python", "-m", "flow_cli"]):
        assert env.run(*command, "validate", clone / RELEASE_CHECK).stdout == "OK: release_check\n"
    suites = env.run("flow", "test", clone / "examples")
    assert suites.exit_code == 0, str(suites)


def test_extras_of_the_meta_package(environment, clone, projects):
    env = environment("uv")
    env.install(f"{clone}[otel,temporal]")
    assert ours(env) == {name: version for name, (_, version) in projects.items()}
    assert {"opentelemetry-sdk", "temporalio"} <= set(env.versions())


@either_installer
def test_schema_alone(environment, clone, wheels, installer):
    env = environment(installer)
    env.install(wheels["flow-schema"])
    assert list(ours(env)) == ["flow-schema"]
    code = "import sys, flow_schema; print(flow_schema.load_workflow(sys.argv[1]).name)"
    result = env.run("python", "-c", code, clone / "examples/tickets/workflow.toml")
    assert result.stdout == "tickets\n", str(result)


@either_installer
def test_engine_without_extras(environment, clone, wheels, tmp_path, installer):
    env = environment(installer)
    env.install(wheels["flow-schema"], wheels["flow-engine"])
    assert not {"pydantic-ai-slim", "opentelemetry-sdk", "temporalio", "click"} & set(env.versions())
    code = (
        "import json, sys, flow_engine, flow_schema\n"
        "workflow = flow_schema.load_workflow(sys.argv[1])\n"
        "print(json.dumps(flow_engine.execute_sync(workflow, workspace=sys.argv[2]).output))"
    )
    output = env.run("python", "-c", code, RELEASE_CHECK, tmp_path / "work", cwd=clone).json
    assert output["verdict"] in Path(output["report"]).read_text(encoding="utf-8")


def test_one_package_released_alone(environment, clone, projects, wheels, build_wheel, tmp_path):
    """flow-schema, which all the others stand on, is bumped and built away from the repository."""
    folder, version = projects["flow-schema"]
    series, _, patch = version.rpartition(".")
    bumped = f"{series}.{int(patch) + 1}"
    settings = shutil.copytree(folder, tmp_path / "alone") / "pyproject.toml"
    settings.write_text(settings.read_text().replace(f'version = "{version}"', f'version = "{bumped}"'))
    test_tools = tomllib.loads((clone / "pyproject.toml").read_text())["dependency-groups"]["test"]

    env = environment("uv")
    env.install(*{**wheels, "flow-schema": build_wheel(settings.parent)}.values(), *test_tools)

    assert ours(env) == {name: one for name, (_, one) in projects.items()} | {"flow-schema": bumped}
    env.pip("check")
    suites = [*folder.glob("tests"), "tests/conformance/test_conformance.py"]
    result = env.run("pytest", "-q", "-n", "2", *suites, cwd=clone)
    assert result.exit_code == 0, str(result)


def test_wheels_hold_all_of_the_source(clone, wheels):
    for source in clone.glob("packages/*/src"):
        with zipfile.ZipFile(wheels[source.parent.name]) as wheel:
            shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
        assert shipped == set(git(source, "ls-files").splitlines())


def test_release_wheels_name_siblings_by_bounded_range(wheels):
    for name, path in wheels.items():
        with zipfile.ZipFile(path) as wheel:
            (entry,) = (entry for entry in wheel.namelist() if entry.endswith(".dist-info/METADATA"))
            requirements = map(Requirement, message_from_bytes(wheel.read(entry)).get_all("Requires-Dist"))
        siblings = [one for one in requirements if one.name in wheels]
        assert siblings or name == "flow-schema"
        for sibling in siblings:
            assert {bound.operator for bound in sibling.specifier} == {">=", "<"}, f"{name} needs {sibling}"
