"""A copy of the repository, its wheels, and an index of decoys that bear the same names."""

import shutil
import sys
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.command import REPOSITORY, run_program
from support.git import commit, git

# One version inside the siblings' ranges and one beyond them, each higher than any real one.
DECOY_VERSIONS = ("{major}.{minor}.9999", "9999")


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    clone = tmp_path_factory.mktemp("clone")
    for name in git(REPOSITORY, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (REPOSITORY / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, clone / name)
    commit(clone)
    return clone


@pytest.fixture(scope="session")
def projects(clone):
    """Distribution name → (folder, version), for the six packages and the meta-package."""
    files = [*clone.glob("packages/*/pyproject.toml"), clone / "pyproject.toml"]
    tables = {file.parent: tomllib.loads(file.read_text(encoding="utf-8"))["project"] for file in files}
    return {table["name"]: (folder, table["version"]) for folder, table in tables.items()}


@pytest.fixture(scope="session")
def build_wheel(tmp_path_factory):
    def build_wheel(folder):
        """A release wheel, built by way of the sdist."""
        out = tmp_path_factory.mktemp("dist")
        result = run_program("uv", "build", "--out-dir", out, folder, env={"FLOW_RELEASE_BUILD": "1"})
        assert result.exit_code == 0, str(result)
        return next(out.glob("*.whl"))

    return build_wheel


@pytest.fixture(scope="session")
def wheels(projects, build_wheel):
    return {name: build_wheel(folder) for name, (folder, _) in projects.items()}


@pytest.fixture(scope="session")
def decoy_index(projects, tmp_path_factory):
    index = tmp_path_factory.mktemp("decoys")
    for name, (_, version) in projects.items():
        major, minor, _ = version.split(".")
        (index / name).mkdir()
        files = [write_decoy(index / name, one.format(major=major, minor=minor)) for one in DECOY_VERSIONS]
        links = "".join(f'<a href="{file}">{file}</a>' for file in files)
        (index / name / "index.html").write_text(f"<!DOCTYPE html>{links}")
    return index.as_uri()


def write_decoy(folder, version):
    stem = f"{folder.name.replace('-', '_')}-{version}"
    contents = {
        "METADATA": f"Metadata-Version: 2.1\nName: {folder.name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "".join(f"{stem}.dist-info/{name},,\n" for name in ("METADATA", "WHEEL", "RECORD")),
    }
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for name, text in contents.items():
            wheel.writestr(f"{stem}.dist-info/{name}", text)
    return Path(wheel.filename).name


@dataclass
class Environment:
    """A virtual environment whose installer can always see the decoys."""

    folder: Path
    installer: str
    decoy_index: str

    def run(self, program, *arguments, cwd=None):
        return run_program(self.folder / "bin" / program, *arguments, cwd=cwd or self.folder, timeout=600)

    def pip(self, command, *arguments):
        python = self.folder / "bin/python"
        program = (
            ["uv", "pip", command, "-p", python] if self.installer == "uv" else [python, "-m", "pip", command]
        )
        result = run_program(*program, *arguments, cwd=self.folder, timeout=600)
        assert result.exit_code == 0, str(result)
        return result

    def install(self, *arguments):
        self.pip("install", "--no-compile", "--extra-index-url", self.decoy_index, *arguments)

    def versions(self):
        return {
            row["name"].replace("_", "-"): row["version"] for row in self.pip("list", "--format=json").json
        }


@pytest.fixture
def environment(tmp_path, decoy_index):
    folder = tmp_path / "venv"

    def environment(installer):
        without_pip = ["--without-pip"] if installer == "uv" else []
        result = run_program(sys.executable, "-m", "venv", *without_pip, folder)
        assert result.exit_code == 0, str(result)
        return Environment(folder, installer, decoy_index)

    yield environment
    shutil.rmtree(folder, ignore_errors=True)
